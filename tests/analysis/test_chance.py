"""The chance model and its tests, against a plain fit and SciPy's own correction."""

import random
from itertools import combinations, pairwise

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import fpcore
from tests.analysis.support import (
    CATEGORY_OF,
    by_key,
    by_polynomials,
    corrected,
    count,
    expected_counts,
    from_arrays,
    random_lines,
    read,
    segments_of,
)

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("many_threads")]
CHANCE = ["expected_count", "adjusted_lift", "q_value"]
SHOPS = pytest.mark.parametrize("seed, by", [(seed, "shop" if seed % 2 else None) for seed in range(8)])


def linked_lines(seed, items="abcdefgh", follower="b"):
    """Random lines in which "a" brings a follower and keeps "c" away, so that some tests find something."""
    lines = [
        (shop, basket + 1000 * n, *rest) for n in range(4) for shop, basket, *rest in random_lines(4 * seed + n, items)
    ]
    with_a = {(shop, basket) for shop, basket, item, _ in lines if item == "a"}
    return [line for line in lines if line[2] != "c" or line[:2] not in with_a] + [
        (*key, follower, 0) for key in with_a
    ]


def close(values):
    return tuple(None if value is None else pytest.approx(value, rel=1e-5) for value in values)


@SHOPS
def test_pairs_against_chance(seed, by):
    lines, expected = linked_lines(seed), {}
    for key, baskets in segments_of(lines, by).items():
        means = expected_counts(baskets)
        counts = {pair: count(baskets, pair) for pair in means}
        q = corrected({pair: stats.poisson.sf(n - 1, means[pair]) if n >= 4 else 1 for pair, n in counts.items()})
        expected |= {
            (*key, *pair): close((means[pair], n / means[pair], q[pair])) for pair, n in counts.items() if n >= 4
        }
    baskets, width = read(lines, by).with_categories(CATEGORY_OF), 3 if by else 2

    def figures(**options):
        rows = by_key(baskets.pairs(min_count=4, measures=CHANCE, **options), width)
        return {(*key[:-2], *sorted(key[-2:])): tuple(row[name] for name in CHANCE) for key, row in rows.items()}

    everything = figures()
    assert everything == expected
    for options in {"top": 2}, {"per_item": 1}, {"min_lift": 1}, {"left_only": ["a"]}, {"category_rule": "same"}:
        assert figures(**options).items() <= everything.items()
    sure = {key: row for key, row in everything.items() if row[-1] <= 0.5}
    assert figures(max_q=0.5) == figures(max_q=0.5, per_item=9) == figures(max_q=0.5, top=99) == sure
    ranked = baskets.pairs(min_count=4, per_item=9, rank_by="q_value", measures=CHANCE)
    rows = list(ranked)
    assert all(row.rank == 1 or before.q_value <= row.q_value for before, row in pairwise(rows))
    assert next(iter(ranked.top(1, rank_by="q_value"))).q_value == min(row.q_value for row in rows)


@SHOPS
def test_avoided_pairs(seed, by):
    lines, expected = linked_lines(seed), {}
    for key, baskets in segments_of(lines, by).items():
        means = {pair: mean for pair, mean in expected_counts(baskets).items() if mean >= 6}
        counts = {pair: count(baskets, pair) for pair in means}
        q = corrected({pair: stats.poisson.cdf(n, means[pair]) for pair, n in counts.items()})
        for pair, n in counts.items():
            if n < means[pair]:
                sides = count(baskets, pair[:1]), count(baskets, pair[1:])
                expected[*key, *pair] = close((n, *sides, means[pair], n / means[pair], q[pair]))
    baskets, width = read(lines, by).with_categories(CATEGORY_OF), 3 if by else 2

    def figures(**options):
        rows = by_key(baskets.avoided_pairs(min_expected=6, **options), width)
        return {key: tuple(row.values())[width:] for key, row in rows.items()}

    everything = figures(max_q=1)
    assert everything == expected
    assert figures() == {key: row for key, row in everything.items() if row[-1] <= 0.05}
    is_same = {key: CATEGORY_OF.get(key[-1], 0) == CATEGORY_OF.get(key[-2], 1) for key in everything}
    assert figures(max_q=None, category_rule="same") == {key: row for key, row in everything.items() if is_same[key]}


@SHOPS
def test_compare(seed, by):
    now, before = linked_lines(seed, "abcdefg"), linked_lines(seed + 50, "abcdefh", follower="d")
    before = [("W" if shop == "N" and seed % 4 == 1 else shop, *rest) for shop, *rest in before]
    later, earlier, expected = segments_of(now, by), segments_of(before, by), {}
    for key in later.keys() | earlier.keys():
        sides = [later.get(key, []), earlier.get(key, [])]
        means = [expected_counts(baskets) if baskets else {} for baskets in sides]
        rows, p_values = {}, {}
        for pair in combinations(sorted({item for baskets in sides for basket in baskets for item in basket}), 2):
            counts, p_values[pair] = [count(baskets, pair) for baskets in sides], 1
            if max(counts) >= 5:
                rows[pair] = (
                    *counts,
                    *(n / of[pair] if pair in of else None for n, of in zip(counts, means, strict=True)),
                )
                if None not in rows[pair]:
                    split = stats.binom(sum(counts), means[0][pair] / (means[0][pair] + means[1][pair]))
                    p_values[pair] = min(1, 2 * split.cdf(counts[0]), 2 * split.sf(counts[0] - 1))
        q = corrected(p_values)
        expected |= {(*key, *pair): close((*row, q[pair])) for pair, row in rows.items()}

    def figures(**options):
        rows = by_key(read(now, by).compare(read(before, by), min_count=5, **options), 3 if by else 2)
        return {key: tuple(row.values())[len(key) :] for key, row in rows.items()}

    everything = figures()
    assert everything == expected
    assert figures(max_q=0.1) == {key: row for key, row in everything.items() if row[-1] <= 0.1}


def test_pairs_that_meet_once_are_each_a_test():
    lists = [
        range(40),
        *([n % 30, n % 7 + 30] for n in range(45)),
        *[[0, 1]] * 30,
        *([n, n + 1] for n in range(50, 90, 2)),
    ]
    rows = list(fpcore.from_lists(lists).pairs(min_count=1, measures=CHANCE))
    p_values = np.ones(80 * 79 // 2)
    p_values[: len(rows)] = [stats.poisson.sf(row.support_count - 1, row.expected_count) for row in rows]
    assert [row.q_value for row in rows] == pytest.approx(stats.false_discovery_control(p_values)[: len(rows)])


@pytest.mark.parametrize("sizes", [[2], [1, 1, 1, 2, 3], [1, 2, 60], [140, 149, 150]])
@pytest.mark.parametrize("skew", [0.5, 1.5])
def test_expected_counts_are_exact_for_many_items(sizes, skew):
    rng = np.random.default_rng(0)
    places = (rng.exponential(size=(600, 150)) * np.arange(1, 151) ** skew).argsort(1).argsort(1)
    held = places < rng.choice(sizes, (600, 1))
    rows = by_key(from_arrays(*np.nonzero(held)).pairs(min_count=1, orient="value", measures=CHANCE), 2)
    pairs = list(rows)[:: 1 + len(rows) // 50]
    assert [rows[pair]["expected_count"] for pair in pairs] == pytest.approx(by_polynomials(held, pairs), rel=1e-5)


def test_no_figure_depends_on_the_order_of_rows_or_on_threads():
    lines, found = linked_lines(1), []
    for threads in 1, 3:
        baskets = read(lines, "shop")
        results = [
            baskets.pairs(min_count=1, measures=[*CHANCE, "left_value"], threads=threads),
            baskets.avoided_pairs(max_q=1, threads=threads),
            baskets.compare(baskets.filter(max_basket_size=3), min_count=1, threads=threads),
        ]
        found.append([result.to_arrow().to_pylist() for result in results])
        random.Random(0).shuffle(lines)
    assert found[0] == found[1]


@pytest.mark.parametrize("lists", [[["a", "b"]] * 9, *([list(range(n)) for n in range(most)] * 9 for most in (4, 65))])
def test_margins_that_leave_nothing_to_chance(lists):
    baskets = fpcore.from_lists(lists)
    for row in baskets.pairs(min_count=1, measures=CHANCE):
        assert (row.adjusted_lift, row.q_value > 0.4) == (pytest.approx(1, rel=0.01), True)
    assert len(baskets.avoided_pairs()) == 0


@pytest.mark.parametrize("lists", [[], [[]], [["a"], ["b"]]])
def test_baskets_with_no_pair(lists):
    baskets = fpcore.from_lists(lists)
    assert len(baskets.pairs(min_count=1, measures=CHANCE, max_q=1)) == len(baskets.avoided_pairs()) == 0


def test_compare_joins_items_and_segments_by_value():
    def shop(shops, items, names):
        table = pa.table({"shop": shops, "order": [1, 1, 2, 2], "sku": items, "name": list(names)})
        return fpcore.from_frame(table, basket="order", item="sku", by="shop", label="name")

    now = shop([9, 9, 10, 10], [7, 10, 7, 10], "ABAB")
    same_items = now.compare(shop(["9", "9", "10", "10"], ["7", "10", "7", "8"], "abac"), min_count=1)
    assert [(*tuple(row)[:5], *tuple(row)[-2:]) for row in same_items] == [
        (9, 7, 10, 1, 1, "A", "B"),
        (10, 7, 8, 0, 1, "A", "c"),
        (10, 7, 10, 1, 0, "A", "B"),
    ]
    with_codes = now.compare(shop(["9", "9", "web", "web"], ["7", "10", "7", "007"], "abac"), min_count=1)
    assert [tuple(row)[:5] for row in with_codes] == [
        ("10", "10", "7", 1, 0),
        ("9", "10", "7", 1, 1),
        ("web", "007", "7", 0, 1),
    ]


def test_compare_reports_the_rows_that_either_side_dropped():
    now, before = fpcore.from_lists([[1, 2, 2]]), fpcore.from_lists([[1, 2, None, None]])
    dropped = now.compare(before, min_count=1).run.rows_dropped
    assert dropped == {"repeated item": 1, "missing item, in the earlier baskets": 2}


def test_comparisons_that_are_refused():
    baskets = fpcore.from_lists([["a", "b"]])
    for before, message in [
        (fpcore.from_lists([["A", "B"]]), "share no item"),
        (fpcore.from_lists([]), "earlier baskets hold no item"),
        (read(random_lines(0), "shop"), "same by= columns"),
        ([["a", "b"]], "takes the earlier Baskets"),
    ]:
        with pytest.raises(fpcore.FPCoreError, match=message):
            baskets.compare(before, min_count=1)


def test_too_many_avoided_pairs_get_advice_that_the_method_takes():
    shop = fpcore.from_lists([[drink, food] for drink in ("tea", "coffee") for food in ("bun", "pie")] * 50)
    with pytest.raises(fpcore.TooManyResults, match="Raise min_expected=, lower max_q=, "):
        shop.avoided_pairs(max_results=1)
