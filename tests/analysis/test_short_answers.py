"""Rows that do not overlap, the value of a set, and what rose and fell."""

import random
from collections import Counter
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

import fpcore
from tests.support.relabelling import ROLES, public_lines


def random_lines(seed, price=Decimal):
    rng = random.Random(seed)
    return [
        {"order": order, "sku": sku, "store": "ab"[order % 2], "who": order % 11, "day": date(2026, 1, 1 + order % 28)}
        | {"price": price(rng.randint(-50, 900)) / (100 if price is Decimal else 1)}
        for order in range(90)
        for sku in rng.choices(range(14), k=rng.randint(1, 7))
    ]


def shop_of(lines, **roles):
    return fpcore.from_frame(pa.Table.from_pylist(lines), basket="order", item="sku", **roles)


def flat(value):
    return [item for part in value for item in flat(part)] if isinstance(value, list) else [value]


SEARCHES = {
    "pairs": (lambda shop: shop.pairs(min_count=1), "lift", ["left_item", "right_item"]),
    "itemsets": (lambda shop: shop.itemsets(min_count=1, min_size=3), "size", ["items"]),
    "rules": (lambda shop: shop.rules(min_count=2, min_confidence=0.3), "lift", ["left_items", "right_items"]),
    "sequences": (lambda shop: shop.sequences(min_customers=4, min_size=2, max_size=3), "customers", ["steps"]),
    "nothing": (lambda shop: shop.itemsets(min_count=1000), "size", ["items"]),
}


@pytest.mark.parametrize("search, rank_by, sides", SEARCHES.values(), ids=SEARCHES)
@pytest.mark.parametrize("by", [None, "store"])
@pytest.mark.parametrize("worst", [False, True])
def test_distinct_rows_are_those_of_a_plain_loop(search, rank_by, sides, by, worst):
    result = search(shop_of(random_lines(0), by=by, customer="who", time="day"))
    taken, expected = set(), []
    for row in result.top(len(result), rank_by, worst=worst):
        items = {(by and row.store, item) for side in sides for item in flat(getattr(row, side))}
        if not items & taken:
            taken |= items
            expected.append(row)
    for n in (0, 1, 3, 1000):
        assert list(result.top(n, rank_by, worst=worst, distinct=True)) == expected[:n]


def test_the_run_says_that_rows_were_skipped():
    pairs = fpcore.from_lists([["a", "b", "c"], ["a", "b"]]).pairs(min_count=1)
    assert pairs.top(5, distinct=True).run.arguments["kept"] == ["the 1 best by support_count that share no item"]


def test_rows_with_no_item_cannot_be_distinct():
    rates = fpcore.from_lists([["a", "b"]]).partners().evaluate(fpcore.from_lists([["c", "d"], ["a", "c"]]))
    with pytest.raises(fpcore.ArgumentError, match="hit rates have none"):
        rates.top(distinct=True)


@pytest.mark.parametrize("price", [Decimal, float])
@pytest.mark.parametrize(
    "options",
    [{"min_count": 2}, {"min_count": 2, "kind": "closed"}, {"top": 9, "containing": [3]}, {"min_customers": 3}],
)
def test_a_sets_value_is_its_lines_in_the_baskets_that_hold_it_all(price, options):
    lines, orders = random_lines(1, price), {}
    for line in lines:
        orders.setdefault((line["store"], line["order"]), Counter())[line["sku"]] += line["price"]
    sets = shop_of(lines, by="store", value="price", customer="who").itemsets(**options, measures=["value"])
    assert len(sets)
    for row in sets:
        holders = [own for (store, _), own in orders.items() if store == row.store and own.keys() >= set(row.items)]
        assert row.value == sum(own[item] for own in holders for item in row.items)


def test_a_value_needs_values_and_sets():
    with pytest.raises(fpcore.ArgumentError, match="Name its column with value="):
        shop_of(random_lines(0)).itemsets(min_count=2, measures=["value"])
    shop = shop_of(random_lines(0), value="price")
    with pytest.raises(fpcore.ArgumentError, match=r"mine with measures=\['value'\]"):
        shop.itemsets(min_count=2).top(rank_by="value")
    with pytest.raises(fpcore.ArgumentError, match="not a measure"):
        shop.pairs(min_count=2, measures=["value"])
    assert "value" in shop.itemsets(min_count=1000, measures=["value"]).columns


def test_supports_are_shares_of_each_side_and_new_items_rise():
    before = fpcore.from_lists([["a", "b"]] * 50 + [["c", "d"]] * 50)
    now = fpcore.from_lists([["a", "b"]] * 150 + [["e", "f"]] * 150)
    rows = {row.left_item: row for row in now.compare(before, on="support", min_count=1)}
    figures = {item: (row.support_before, row.support, row.q_value < 0.05) for item, row in rows.items()}
    assert figures == {"a": (0.5, 0.5, False), "c": (0.5, 0, True), "e": (0, 0.5, True)}
    assert "support" not in now.compare(before, min_count=1).columns
    with pytest.raises(fpcore.ArgumentError, match="on= must be 'adjusted_lift' or 'support'"):
        now.compare(before, on="lift", min_count=1)


def test_a_segment_that_one_side_lacks_has_no_support_there_and_no_change():
    lines = random_lines(0)
    before = shop_of([line for line in lines if line["store"] == "a"], by="store")
    changes = shop_of(lines, by="store").compare(before, on="support", min_count=1)
    assert {(row.support_before, row.q_value) for row in changes if row.store == "b"} == {(None, 1)}
    assert all(row.support == row.support_before for row in changes if row.store == "a")


def test_a_rise_among_many_customers_is_found_and_one_households_is_not():
    def shop(orders, **roles):
        lines = [{"order": n, "who": who, "sku": sku} for n, (who, skus) in enumerate(orders) for sku in skus]
        return shop_of(lines, **roles)

    usual = [(who, "xy") for who in range(2000)]
    later = usual + [(who, "ab") for who in range(60)] + [(7, "cd")] * 60
    for roles, expected in (({}, {"a", "c"}), ({"customer": "who"}, {"a"})):
        changes = shop(later, **roles).compare(shop(usual, **roles), on="support", min_count=10, max_q=0.05)
        assert {row.left_item for row in changes} == expected


@pytest.mark.parametrize("roles", [ROLES, ROLES | {"customer": None}], ids=["of customers", "of baskets"])
def test_next_to_nothing_changes_between_random_halves(data, roles):
    one, other = fpcore.from_frame(public_lines(data, "online_retail"), **roles).split(share=0.5)
    changes = one.compare(other, on="support", min_count=20)
    assert len(changes) > 10_000
    assert sum(q <= 0.05 for q in changes.to_arrow()["q_value"].to_pylist()) <= 5


@pytest.mark.filterwarnings("ignore:.*letter case")
def test_paper_chains_are_among_the_surest_risers_from_summer_to_autumn(data):
    roles = {"basket": "InvoiceNo", "item": "StockCode", "label": "Description", "time": "InvoiceDate"}
    shop = fpcore.read_file(data / "online_retail.csv.gz", **roles, customer="CustomerID", where="Quantity > 0")
    summer = shop.filter(since="2011-06-01", until="2011-09-01")
    autumn = shop.filter(since="2011-09-01", until="2011-12-01")
    surest = autumn.compare(summer, on="support", min_count=50, max_q=0.05)[:3]
    (chains,) = (row for row in surest if "PAPER CHAIN" in row.left_label and "PAPER CHAIN" in row.right_label)
    assert chains.support > 10 * chains.support_before
