"""The amount of each item in each basket."""

import random
from collections import defaultdict
from decimal import Decimal, localcontext

import pyarrow as pa
import pytest

from fpcore import ArgumentError, InputError
from fpcore.encoding.categories import by_category, with_categories
from fpcore.encoding.subsets import filter_baskets
from tests.encoding.support import encode
from tests.support.choices import seeds


def amounts_of(baskets):
    ranked, items = baskets.ranked, baskets.catalog.items.to_pylist()
    amounts = baskets.amounts.as_column(baskets.amounts.limbs).to_pylist()
    cells = zip(ranked.cell_baskets(), ranked.cell_items(), amounts, strict=True)
    return {(baskets.catalog.basket_key(basket), items[item]): amount for basket, item, amount in cells if item >= 0}


def total(values, quantities=None):
    columns = {"basket": [1] * len(values), "item": [1] * len(values), "price": values}
    if quantities is None:
        return amounts_of(encode(columns, value="price"))[1, 1]
    return amounts_of(encode(columns | {"n": quantities}, value="price", quantity="n"))[1, 1]


@pytest.mark.kernel
@pytest.mark.filterwarnings("ignore:exclude_")
@pytest.mark.parametrize("seed", seeds(30))
def test_amounts_follow_their_items_through_filters_and_categories(seed):
    rng = random.Random(seed)
    most = rng.choice([500, 2**40, 10**23])
    prices = [None, *(Decimal(rng.randint(-most, most)).scaleb(-2) for _ in range(5))]
    rows = [(0, "a", prices[1], 1)] + [
        (rng.choice([None, *range(9)]), rng.choice([None, *"abcde"]), rng.choice(prices), rng.choice([None, -1, 2, 30]))
        for _ in range(60)
    ]
    columns = dict(zip(["basket", "item", "price", "n"], zip(*rows, strict=True), strict=True))
    columns["shop"] = [key and key % 3 for key in columns["basket"]]
    baskets = encode(columns, value="price", quantity="n", by="shop" if seed % 2 else None)

    def expected(new_item, dropped=None):
        sums = defaultdict(int)
        with localcontext(prec=60):
            for key, item, price, n in rows:
                if key not in (None, dropped) and new_item.get(item):
                    sums[key, new_item[item]] += (price or 0) * (n or 0)
        return sums

    assert amounts_of(baskets) == expected({item: item for item in "abcde"})
    assert amounts_of(filter_baskets(baskets, ["b"], [3])) == expected({item: item for item in "acde"}, 3)
    category_of = {"a": "y", "b": "x", "c": "y", "0": "z"}
    merged = by_category(with_categories(baskets, category_of))
    assert amounts_of(merged) == expected(category_of) and len(merged) == len(baskets)
    assert len(rows) - sum(merged.catalog.dropped.values()) == len(expected(category_of))


@pytest.mark.parametrize(
    "values, quantities, expected",
    [
        ([2**62, 2**62 - 1, None], None, 2**63 - 1),
        ([0.1, 0.2, float("nan")], None, 0.3),
        (pa.array([2.55, 0.1], pa.float32()), [6, -1], 15.2),
        ([1e15, 1 / 3, -1e15], None, pytest.approx(1 / 3, rel=1e-10)),
        ([-1 / 3, 1e-9], [3, 1], pytest.approx(-0.999999999, rel=1e-14)),
        ([" 2.50", "1e-3", "+.5", "1E+2"], ["2", "1", "1", "1"], Decimal("105.501")),
        (["7", "-9"], None, -2),
        (["1.1102230246251565e-16", "2"], None, 2.0),
        (pa.array([Decimal("2.5")], pa.decimal128(38, 18)), pa.array([3], pa.decimal128(38, 18)), Decimal("7.5")),
        (pa.array([Decimal("1e-9"), 0], pa.decimal128(20, 10)), None, Decimal("1e-9")),
        ([None, None], [1, 2], 0),
    ],
)
def test_sums_are_exact_and_keep_their_kind(values, quantities, expected):
    found = total(values, quantities)
    assert found == expected
    assert type(found) is (type(expected) if isinstance(expected, int | Decimal) else float)


@pytest.mark.parametrize(
    "values, message",
    [
        (["1", "1,50"], "'1,50', which is not a number"),
        ([1.0, float("inf")], "inf, which is not a number"),
        ([True], "True, which is not a number"),
        ([2**62, 2**62], "would overflow"),
        ([Decimal(10**30)], "more than 28 digits"),
        ([1e300], "more than 28 digits"),
        (["1e999"], "more than 28 digits"),
    ],
)
def test_amounts_that_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        total(values)


def test_arguments_that_are_refused():
    with pytest.raises(ArgumentError, match="value= needs one item a row"):
        encode({"item": [["a"]], "price": [1]}, None, value="price")
    with pytest.raises(ArgumentError, match="quantity= multiplies value="):
        encode({"basket": [1], "item": [1], "n": [1]}, quantity="n")
    with pytest.raises(ArgumentError, match="by category needs each item's category"):
        by_category(encode({"basket": [1], "item": [1]}))
