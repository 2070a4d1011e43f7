"""Making new baskets from part of some others."""

import pytest

import fpcore
from tests.support import oracle
from tests.support.choices import seeds
from tests.support.oracle import rows_of
from tests.support.shops import lines


@pytest.mark.filterwarnings("ignore:exclude_")
def test_filter():
    for seed in seeds(60):
        lists = oracle.random_baskets(seed)
        excluded = {item for basket in lists[:1] for item in basket[:2]}
        kept = [
            items for n, basket in enumerate(lists) if n not in (1, 3) and len(items := set(basket) - excluded) <= 3
        ]
        filtered = fpcore.from_lists(lists).filter(
            exclude_items=excluded, exclude_baskets=[1, 3, 999], max_basket_size=3
        )
        assert len(filtered) == len(kept)
        assert rows_of(filtered.pairs(min_count=1)) == oracle.pairs(kept, 1)
        summary = filtered.summary()
        assert summary.rows_read - sum(summary.rows_dropped.values()) == sum(map(len, kept))


@pytest.mark.filterwarnings("ignore:exclude_")
def test_filter_by_composite_key_and_in_steps():
    rows = [("x", 1, "a"), ("x", 2, "a"), ("y", 1, "b"), ("y", 2, "c")]
    baskets = lines(rows, "store n item", basket=["store", "n"], item="item", by="store")
    rest = baskets.filter(exclude_baskets=[("x", 1), ("z", 2)]).filter(exclude_baskets=[("x", 2), ("y", 1)])
    assert rows_of(rest.itemsets(min_support=1)) == [("y", ["c"], 1, 1, 1.0)]
    assert len(baskets) == 4
    with pytest.raises(fpcore.ArgumentError, match=r"\(store, n\) tuples"):
        baskets.filter(exclude_baskets=[1])
    with pytest.raises(fpcore.ArgumentError, match="exclude_items= must hold values of type int64"):
        fpcore.from_lists([[1]]).filter(exclude_items=["POST"])
