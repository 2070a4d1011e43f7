"""`Baskets.summary`, and the rows that long texts make."""

import pyarrow as pa
import pytest

import fpcore
from tests.support import oracle
from tests.support.choices import seeds
from tests.support.shops import lines


@pytest.mark.parametrize("huge_basket", [1, 10**6])
def test_thresholds_are_what_mining_would_give(monkeypatch, huge_basket):
    monkeypatch.setattr("fpcore.mining.itemsets.plan.LONG_BASKET", huge_basket)
    for seed in seeds(30):
        baskets = [[*basket, *(f"twin {item}" for item in basket[:1])] for basket in oracle.random_baskets(seed)]
        rows = [(n % 2, n, str(item)) for n, basket in enumerate([*baskets, "xyz", "xyz", "xyz"]) for item in basket]
        mined = lines(rows, "shop order item", basket="order", item="item", by="shop" if seed % 2 else None)
        for row in mined.summary().thresholds:
            assert row["pairs"] == len(mined.pairs(min_count=row["min_count"]))
            assert row["items"] == len(mined.itemsets(min_count=row["min_count"], max_size=1))


def test_two_equal_huge_baskets_are_not_counted_pair_by_pair():
    n = 300_000
    summary = fpcore.from_lists([list(range(n))] * 2 + [[0, 1]]).summary()
    assert summary.thresholds == [{"min_count": 2, "items": n, "pairs": n * (n - 1) // 2}]


def test_figures_follow_the_filter_and_say_how_segments_count():
    rows = [("N", 1, "a"), ("N", 1, "b"), ("S", 2, "a"), ("S", 2, "c")]
    baskets = lines(rows, "shop order item", basket="order", item="item", by="shop").filter(exclude_items=["c"])
    assert baskets.summary().items == baskets.pairs(min_count=1).run.items == 2
    assert "over all segments" in repr(baskets.summary()) and "each segment alone" in repr(baskets.summary())


def test_odd_and_long_texts():
    rows = [("\x1b[2J", "<b>", "x" * 40_000), ("\x1b[2J", "tea", None)]
    baskets = lines(rows, "order item name", basket="order", item="item", label="name")
    text = repr(baskets.summary())
    assert "\x1b" not in text and len(text) < 1000 and "&lt;b&gt;" in baskets.summary()._repr_html_()
    labels = baskets.pairs(min_count=1).to_arrow()["right_label"]
    assert labels.type == pa.large_string() and labels.to_pylist() == ["x" * 40_000]
