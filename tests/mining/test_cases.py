"""Small inputs that miners get wrong, each with its right answer."""

from datetime import date
from decimal import Decimal
from math import comb
from uuid import UUID

import numpy as np
import pytest

import fpcore
from tests.support.oracle import counts_of, rows_of, shorthand

pytestmark = pytest.mark.kernel
PAIR_COLUMNS = ["support_count", "left_count", "right_count", "support", "confidence", "lift"]


def baskets(text):
    return fpcore.from_lists(shorthand(text))


def sets(result):
    return {"".join(items): count for items, count in counts_of(result).items()}


def arrows(result):
    return {f"{''.join(row[0])}>{''.join(row[1])}" for row in result}


def test_a_fraction_is_not_rounded_up():
    assert [row.support_count for row in baskets("ab*7, c*93").pairs(min_support=0.07)] == [7]
    for total in (3, 10, 49, 100):
        for count in range(1, total + 1):
            loaded = fpcore.from_lists([["a"]] * count + [[]] * (total - count))
            assert loaded.count_itemsets(min_support=count / total) == {1: 1}
            assert count == total or loaded.count_itemsets(min_support=np.nextafter(count / total, 1)) == {}


def test_both_thresholds_must_hold():
    loaded = baskets("ab*3, cd*2")
    assert len(loaded.pairs(min_count=3, min_support=0.1)) == len(loaded.pairs(min_count=1, min_support=0.6)) == 1


def test_a_rule_at_the_threshold():
    assert arrows(baskets("ab*3, a").rules(min_count=1, min_confidence=0.75)) == {"a>b", "b>a"}
    assert arrows(baskets("ab*3, a").pairs(min_count=1, min_confidence=0.75, directed=True)) == {"a>b", "b>a"}


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("pairs", {"min_support": 10}, "use min_count="),
        ("pairs", {"min_support": 0}, "above 0"),
        ("pairs", {"min_support": float("nan")}, "min_support="),
        ("pairs", {"min_count": 0.5}, "use min_support="),
        ("pairs", {"min_count": True}, "whole number"),
        ("pairs", {}, "min_count=.*min_support="),
        ("pairs", {"min_count": 1, "min_confidence": 50}, "at most 1"),
        ("pairs", {"min_count": 1, "orient": "value", "min_confidence": 0.5}, "no meaning"),
        ("pairs", {"min_count": 1, "orient": "value", "per_item": 2}, "both directions"),
        ("pairs", {"min_count": 1, "rank_by": "lift"}, "needs per_item="),
        ("pairs", {"min_count": 1, "measures": ["jacard"]}, "Did you mean 'jaccard'"),
        ("pairs", {"min_count": 1, "threads": 0}, "threads="),
        ("itemsets", {"top": 3, "kind": "maximal"}, "depends on the threshold"),
        ("itemsets", {"min_count": 1, "kind": "open"}, "'closed'"),
        ("itemsets", {"min_count": 1, "min_size": 3, "max_size": 2}, "above max_size"),
        ("rules", {"min_count": 1}, "min_confidence="),
        ("rules", {"min_count": 1, "min_confidence": 0, "max_size": 1}, "2 or more"),
        ("rules", {"min_count": 1, "min_confidence": 0, "rank_by": "lift"}, "needs top="),
        ("rules", {"top": 1, "rank_by": "lyft"}, "Did you mean 'lift'"),
    ],
)
def test_bad_arguments(method, arguments, message):
    with pytest.raises(ValueError, match=message) as caught:
        getattr(baskets("ab"), method)(**arguments)
    assert isinstance(caught.value, fpcore.FPCoreError)


def test_repeated_lines_count_once():
    assert sets(baskets("aaab, ab, a").itemsets(min_count=1)) == {"a": 3, "b": 2, "ab": 2}


def test_missing_values_are_no_items():
    loaded = fpcore.from_lists(iter([("a", None), {"a", float("nan")}, [], np.array([np.nan])]))
    assert len(loaded) == 4
    assert sets(loaded.itemsets(min_count=1)) == {"a": 2}


@pytest.mark.parametrize(
    "items",
    [[7, 9000000000], [-1, 0], [0.5, 1.5], ["", "é"], [b"", b"\0"], [False, True], [UUID(int=0), UUID(int=2**127)],
     [date(2024, 1, 1), date(2024, 1, 2)], [Decimal("1.50"), Decimal("10")]],
)  # fmt: skip
def test_items_keep_their_value_and_type(items):
    (pair,) = fpcore.from_lists([items, items[::-1]]).pairs(min_count=2, orient="value")
    assert list(pair[:2]) == items
    assert type(pair.left_item) is type(items[0])


@pytest.mark.parametrize(
    ("lists", "message"),
    [
        ([[1, "a"]], "1 and 'a' cannot be ordered|'a' and 1 cannot"),
        ([["a", b"a"]], "cannot be ordered"),
        (["a,b"], "not a list of items"),
        ([[["a"]]], "cannot be an item"),
        ([[(1, 2)]], "single values"),
        ([[2**70]], "64-bit"),
        ("abc", "iterable of baskets"),
    ],
)
def test_what_cannot_be_items(lists, message):
    with pytest.raises(fpcore.FPCoreError, match=message):
        fpcore.from_lists(lists)


def test_many_rare_items():
    loaded = fpcore.from_lists([0, n] for n in range(1, 100_001))
    assert counts_of(loaded.itemsets(min_count=2)) == {(0,): 100_000}
    assert len(loaded.pairs(min_count=1)) == 100_000


def test_outlier_baskets():
    loaded = fpcore.from_lists([range(40)] * 2)
    assert len(loaded.pairs(min_count=2)) == 780
    assert counts_of(loaded.itemsets(min_count=2, kind="closed")) == {tuple(range(40)): 2}
    assert len(loaded.itemsets(min_count=2, max_size=2)) == 820
    assert len(loaded.itemsets(min_count=2, min_size=39)) == 41
    assert len(loaded.itemsets(top=7)) == 7
    assert sum(loaded.count_itemsets(min_count=2).values()) == 2**40 - 1
    with pytest.raises(fpcore.TooManyResults, match=r"count of 2 .* 0 \(40 items\), 1 \(40 items\).*max_size="):
        loaded.itemsets(min_count=2)
    with pytest.raises(fpcore.TooManyResults, match="max_size="):
        loaded.rules(min_count=2, min_confidence=1)


def test_counts_beyond_64_bits():
    assert fpcore.from_lists([range(200)]).count_itemsets(min_count=1) == {n: comb(200, n) for n in range(1, 201)}


def test_too_many_rules():
    six = fpcore.from_lists([range(6)])
    assert len(six.itemsets(min_count=1)) == 63
    assert len(six.rules(min_count=1, min_confidence=0)) == 186
    assert len(six.rules(min_count=1, min_confidence=0, max_right_size=None)) == 602
    with pytest.raises(fpcore.TooManyResults, match="max_right_size="):
        fpcore.from_lists([range(18)]).rules(min_count=1, min_confidence=0, max_right_size=None, max_results=10**6)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("pairs", {}), ("pairs", {"per_item": 2}), ("pairs", {"top": 9}), ("itemsets", {}), ("itemsets", {"top": 9}),
     ("itemsets", {"kind": "closed"}), ("rules", {"min_confidence": 1, "max_size": 2}), ("tree", {}),
     ("rules", {"top": 9}), ("rules", {"top": 9, "rank_by": "lift"})],
)  # fmt: skip
def test_max_results_is_exact(method, arguments):
    mine = getattr(baskets("abcdef, abc, de"), method)
    n = len(mine(min_count=1, **arguments))
    assert len(mine(min_count=1, max_results=n, **arguments)) == n
    with pytest.raises(fpcore.TooManyResults):
        mine(min_count=1, max_results=n - 1, **arguments)


@pytest.mark.parametrize("few", [0, 5, 1000])
def test_rules_that_are_counted_before_they_are_kept(few, monkeypatch):
    monkeypatch.setattr("fpcore.mining.rules.miner.FEW_RULES", few)
    monkeypatch.setattr("fpcore.mining.rules.splitting.BATCH_ROWS", 2)
    loaded = baskets("abcd, abc, ab, cd")
    expected = loaded.rules(min_count=1, min_confidence=0.7)
    assert loaded.rules(min_count=1, min_confidence=0.7, max_results=len(expected)).to_arrow() == expected.to_arrow()


def test_the_count_of_a_maximal_set():
    assert sets(baskets("pq, pr*2, r*3").itemsets(min_count=1, kind="maximal")) == {"pq": 1, "pr": 2}


@pytest.mark.parametrize("lists", [shorthand("a, b, c"), [], [[]]])
def test_nothing_frequent(lists):
    loaded = fpcore.from_lists(lists)
    for result, columns in [
        (loaded.pairs(min_count=2), ["left_item", "right_item", *PAIR_COLUMNS]),
        (loaded.itemsets(min_count=2), ["items", "size", "support_count", "support"]),
        (loaded.itemsets(min_count=2, kind="maximal", containing=["a"]), ["items", "size", "support_count", "support"]),
        (loaded.rules(min_count=2, min_confidence=0), ["left_items", "right_items", *PAIR_COLUMNS]),
    ]:
        assert (len(result), result.columns) == (0, columns)
        assert str(result.to_arrow().schema.field("support_count").type) == "int64"
        assert "(0 " in repr(result)
    assert loaded.summary().baskets == len(lists)


def test_an_item_in_every_basket():
    loaded = baskets("ab*2, a")
    assert sets(loaded.itemsets(min_count=2)) == {"a": 3, "b": 2, "ab": 2}
    assert sorted(rows_of(loaded.rules(min_count=2, min_confidence=0.5))) == [
        (["a"], ["b"], 2, 3, 2, 2 / 3, 2 / 3, 1.0),
        (["b"], ["a"], 2, 2, 3, 2 / 3, 1.0, 1.0),
    ]


def test_rules_that_share_a_left_side():
    assert {"a>b", "a>c"} <= arrows(baskets("ab, ac").rules(min_count=1, min_confidence=0.5))


def test_redundant_rules():
    loaded = baskets("abc*2, d")
    assert "ab>c" in arrows(loaded.rules(min_count=2, min_confidence=0.5))
    assert arrows(loaded.rules(min_count=2, min_confidence=0.5, non_redundant=True)) == {
        "a>b",
        "a>c",
        "b>a",
        "b>c",
        "c>a",
        "c>b",
    }


def test_items_in_a_list_are_in_value_order():
    assert counts_of(fpcore.from_lists([(30, 4, 100), (100, 30, 4)]).itemsets(min_count=2, min_size=3)) == {
        (4, 30, 100): 2
    }


def test_the_tree():
    assert rows_of(baskets("ABEC, ABC, AD, AB, AE").tree(min_count=2)) == [
        (0, None, 0, 1, 0, 0), (1, "A", 5, 2, 0, 0), (2, "B", 3, 3, 5, 1),
        (3, "C", 2, 4, 0, 2), (4, "E", 1, 0, 0, 3), (5, "E", 1, 0, 0, 1),
    ]  # fmt: skip


def test_a_deep_search():
    """Each of 150 baskets lacks one item, so the search goes that many frames down."""
    loaded = fpcore.from_lists([item for item in range(150) if item != missing] for missing in range(150))
    assert len(loaded.itemsets(min_count=1, kind="closed", min_size=149)) == 150
