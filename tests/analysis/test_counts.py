"""Values, given sets and attach rates, against plain Python and SQL."""

import random
import sqlite3
from contextlib import closing

import pyarrow as pa
import pytest

import fpcore
from tests.analysis.support import CATEGORY_OF, by_key, count, random_lines, read, segments_of

pytestmark = [pytest.mark.kernel, pytest.mark.usefixtures("many_threads")]
VALUES = ["left_value", "right_value"]
SHOPS = pytest.mark.parametrize("seed, by", [(seed, "shop" if seed % 2 else None) for seed in range(12)])


@SHOPS
def test_the_values_of_pairs_are_those_of_a_self_join(seed, by):
    lines = random_lines(seed)
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE TABLE lines (shop, basket, item, value)")
        db.executemany("INSERT INTO lines VALUES (?, ?, ?, ?)", lines)
        key = "a.shop, a.item, b.item" if by else "a.item, b.item"
        joined = db.execute(
            "WITH cells AS (SELECT shop, basket, item, coalesce(sum(value), 0) AS value FROM lines GROUP BY 1, 2, 3) "
            f"SELECT {key}, sum(a.value), sum(b.value) FROM cells a JOIN cells b USING (basket) "
            f"WHERE a.item <> b.item GROUP BY {key} HAVING count(*) >= 2"
        ).fetchall()
    expected = {row[:-2]: row[-2:] for row in joined}

    def values(**options):
        rows = by_key(read(lines, by).pairs(min_count=2, measures=VALUES, **options), 3 if by else 2)
        return {key: (row["left_value"], row["right_value"]) for key, row in rows.items()}

    assert values(directed=True) == expected
    for options in {}, {"top": 3}, {"per_item": 2}, {"orient": "value"}:
        assert values(**options).items() <= expected.items()
    best = values(per_item=2, rank_by="right_value")
    for left in {key[:-1] for key in expected}:
        offered = sorted((right for key, (_, right) in expected.items() if key[:-1] == left), reverse=True)
        assert [right for key, (_, right) in best.items() if key[:-1] == left] == offered[:2]


@SHOPS
def test_the_values_of_rules(seed, by):
    lines, width = random_lines(seed), 3 if by else 2
    baskets, segments = read(lines, by), segments_of(lines, by)

    def values(**options):
        rows = by_key(baskets.rules(min_count=2, min_confidence=0, max_right_size=2, measures=VALUES, **options), width)
        return {key: (row["left_value"], row["right_value"]) for key, row in rows.items()}

    expected = {}
    for key in by_key(baskets.rules(min_count=2, min_confidence=0, max_right_size=2), width):
        holders = [basket for basket in segments[key[:-2]] if count([basket], key[-2] + key[-1])]
        expected[key] = tuple(sum(basket[item] for basket in holders for item in side) for side in key[-2:])
    assert list(values().items()) == list(expected.items())
    for options in {"top": 4}, {"top": 4, "rank_by": "lift"}, {"right_only": list("abcd")}, {"min_lift": 1000}:
        assert values(**options).items() <= expected.items()
    best = values(top=3, rank_by="left_value")
    for segment in segments:
        lefts = sorted((left for key, (left, _) in expected.items() if key[:-2] == segment), reverse=True)
        assert [left for key, (left, _) in best.items() if key[:-2] == segment] == lefts[:3]


def test_the_values_of_a_rule_with_two_items_on_the_left():
    shop = [{"A": 5, "B": 3.2, "C": 12}, {"A": 4, "C": 4.2}, {"A": 3, "B": 10, "C": 14, "D": 8}, {"A": 2, "D": 1}]
    baskets = read([(None, n, item, float(value)) for n, basket in enumerate(shop) for item, value in basket.items()])
    row = by_key(baskets.rules(min_count=2, min_confidence=1, measures=VALUES), 2)[("A", "B"), ("C",)]
    assert (row["left_value"], row["right_value"]) == (21.2, 26)


@SHOPS
@pytest.mark.filterwarnings("ignore:sets= has no match")
def test_given_sets_are_counted_in_order(seed, by):
    lines, rng = random_lines(seed), random.Random(seed)
    sets = [rng.choices("abcdefgh?", k=rng.randrange(6)) for _ in range(80)]
    expected = [
        (*key, sorted(set(items)), len(set(items)), count(baskets, items), count(baskets, items) / len(baskets))
        for key, baskets in segments_of(lines, by).items()
        for items in sets
    ]
    for given in sets, pa.table({"sets": sets}):
        assert [tuple(row) for row in read(lines, by).count(given)] == expected


def test_sets_that_are_odd():
    baskets = fpcore.from_lists([[1, 2], [2]])
    assert len(baskets.count([])) == 0
    with pytest.warns(UserWarning, match="sets= has no match among the items for 9"):
        assert [(row.items, row.support_count) for row in baskets.count([("2",), {1, 9}])] == [([2], 2), ([1, 9], 0)]
    for sets, message in ([1, 2], "1 is not one"), (["12"], "'12' is not one"), ([["01"]], "not '01'"):
        with pytest.raises(fpcore.ArgumentError, match=message):
            baskets.count(sets)
    with pytest.raises(fpcore.TooManyResults):
        baskets.count([[1], [2]], max_results=1)


@SHOPS
def test_attach_rates(seed, by):
    lines, expected = random_lines(seed), {}
    for key, baskets in segments_of(lines, by).items():
        categories = [{CATEGORY_OF.get(item) for item in basket} for basket in baskets]
        for item in "abcdefgh":
            for category in set("xyz") - {CATEGORY_OF.get(item)}:
                both = count(
                    [held for held, basket in zip(categories, baskets, strict=True) if item in basket], category
                )
                if both >= 2:
                    left, right = count(baskets, item), count(categories, category)
                    ratios = both / len(baskets), both / left, both * len(baskets) / (left * right)
                    expected[*key, item, category] = pytest.approx((both, left, right, *ratios))
    rows = by_key(read(lines, by).with_categories(CATEGORY_OF).attach_rates(min_count=2), 3 if by else 2)
    assert {key: tuple(row.values())[len(key) :] for key, row in rows.items()} == expected


def test_a_measure_whose_column_was_not_read():
    baskets = fpcore.from_lists([["a", "b"]])
    with pytest.raises(fpcore.ArgumentError, match=r"left_value needs .* value="):
        baskets.pairs(min_count=1, measures=VALUES)
    with pytest.raises(fpcore.ArgumentError, match=r"attach rate needs .* category="):
        baskets.attach_rates(min_count=1)
    with pytest.raises(fpcore.ArgumentError, match="'q_value' is only for pairs"):
        baskets.rules(min_count=1, min_confidence=0, measures=["q_value"])
