"""Filtering and summarising baskets, and looking at results."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from uuid import UUID

import pyarrow as pa
import pytest

import fpcore
from tests.support import oracle
from tests.support.oracle import rows_of, shorthand
from tests.support.shops import lines

SHOP = fpcore.from_lists(shorthand("abec, abc, ad, ab, ae"))


def test_too_many_results_names_the_segment():
    rows = [("small", 1, 0), *(("big", 7, n) for n in range(40))]
    with pytest.raises(fpcore.TooManyResults, match=r"store='big'.* 7 \(40 items\)"):
        lines(rows, "store n item", basket="n", item="item", by="store").itemsets(min_count=1)


def test_summary():
    summary = SHOP.summary()
    assert (summary.baskets, summary.items, summary.rows_read) == (5, 5, 13)
    assert summary.largest_baskets[:3] == [{"basket": 0, "size": 4}, {"basket": 1, "size": 3}, {"basket": 2, "size": 2}]
    assert summary.commonest_items[0] == {"item": "a", "count": 5}
    assert summary.thresholds == [{"min_count": 2, "items": 4, "pairs": 4}, {"min_count": 5, "items": 1, "pairs": 0}]


def test_top():
    pairs = SHOP.pairs(min_count=2, measures=["p_value"])
    assert [row[:2] for row in pairs.top(2, rank_by="lift")] == [("c", "b"), ("b", "a")]
    assert [row[:2] for row in pairs.top(1, rank_by="p_value")] == [("c", "b")]
    assert len(pairs.top(99)) == 4
    assert repr(SHOP.itemsets(min_count=1)).splitlines()[1].split()[:3] == ["a", "1", "5"]
    with pytest.raises(fpcore.ArgumentError, match=r"measures=\['jaccard'\]"):
        pairs.top(1, rank_by="jaccard")


def test_top_of_many_batches():
    result = fpcore.from_lists([range(18), range(3), range(2)]).itemsets(min_count=1)
    assert result.to_arrow()["size"].num_chunks > 1
    assert rows_of(result.top(9)) == sorted(rows_of(result), key=lambda row: -row[2])[:9]


def test_recommend():
    expected = [("a", 3, 1.0, 1.0), ("c", 2, 2 / 3, 5 / 3)]
    for result in (
        SHOP.pairs(min_count=2),
        SHOP.pairs(min_count=2, per_item=3),
        SHOP.rules(min_count=2, min_confidence=0),
    ):
        assert rows_of(result.recommend(["b", "unsold"], 5)) == expected
        assert [row.item for row in result.recommend(["b"], 1, rank_by="lift")] == ["c"]
        assert [row.item for row in result.recommend(["a", "b", "c"])] == ["e"]
        assert len(result.recommend([])) == 0
    assert [row.item for row in SHOP.rules(min_count=2, min_confidence=1, max_right_size=None).recommend("c")] in (
        ["a", "b"],
        ["b", "a"],
    )


def test_recommend_in_each_segment():
    rows = [(store, 1, item, item.upper()) for store, items in (("x", "abc"), ("y", "ad")) for item in items]
    pairs = lines(rows, "store n item name", basket="n", item="item", by="store", label="name").pairs(min_count=1)
    assert [row[:3] for row in pairs.recommend(["a"], 1)] == [("x", "b", "B"), ("y", "d", "D")]


def test_text_stays_text():
    pairs = fpcore.from_lists([["<script>", "\x1b[2J\n"]]).pairs(min_count=1)
    assert "&lt;script&gt;" in pairs._repr_html_()
    assert "\x1b" not in repr(pairs)


def test_pickles():
    baskets = pickle.loads(pickle.dumps(SHOP))
    result = pickle.loads(pickle.dumps(baskets.rules(min_count=1, min_confidence=0)))
    assert rows_of(result) == rows_of(SHOP.rules(min_count=1, min_confidence=0))


def test_one_baskets_from_many_threads():
    baskets = fpcore.from_lists(oracle.random_baskets(11, 12, 300))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: baskets.itemsets(top=50).to_arrow(), range(20)))
    assert all(result == results[0] for result in results)


def test_recommend_keeps_to_min_confidence():
    pairs = fpcore.from_lists(shorthand("ab*2, a*8")).pairs(min_count=1, min_confidence=0.9)
    assert (len(pairs.recommend(["a"])), len(pairs.recommend(["b"]))) == (0, 1)


@pytest.mark.parametrize(
    ("items", "unsold"),
    [
        (pa.array([1, 2], pa.uint8()), 300),
        (pa.array([Decimal("1.5"), Decimal("2.5")]), Decimal("100.25")),
        (pa.array([timedelta(1), timedelta(2)]), timedelta(9)),
        (pa.array([UUID(int=n).bytes for n in (1, 2)], pa.uuid()), UUID(int=9)),
    ],
)
def test_odd_types_as_items_and_segments(items, unsold):
    frame = pa.table({"n": [1, 1], "item": items, "store": items.take([0, 0])})
    pairs = fpcore.from_frame(frame, basket="n", item="item", by="store").filter(max_basket_size=2).pairs(min_count=1)
    assert [row.item for row in pairs.recommend([items[0].as_py(), unsold])] == [items[1].as_py()]
    assert "Only store=" in pairs.plot().get_suptitle()
