"""Known answers on public data, as DuckDB, arules and brute force give them."""

import csv
from decimal import Decimal

import pytest

import fpcore


@pytest.fixture
def groceries(data):
    return fpcore.read_file(data / "files" / "groceries.csv")


@pytest.mark.filterwarnings("ignore:.*letter case")
def test_the_revenue_of_a_pair(data):
    columns = {"basket": "InvoiceNo", "item": "StockCode", "value": "UnitPrice", "quantity": "Quantity"}
    baskets = fpcore.read_file(data / "online_retail.csv.gz", **columns)
    (row,) = baskets.pairs(top=1, orient="value", measures=["left_value", "right_value"])
    assert (row.left_item, row.right_item, row.support_count) == ("22386", "85099B", 833)
    assert (row.left_value, row.right_value) == (Decimal("28293.95"), Decimal("34981.95"))


@pytest.mark.parametrize("level, expected", [("category", (55, 625, 1822)), ("department", (10, 295, 872))])
def test_groceries_by_category(data, groceries, level, expected):
    with open(data / "files" / "groceries_categories.csv", newline="", encoding="utf-8") as file:
        category_of = {row["item"].strip(): row[level] for row in csv.DictReader(file)}
    baskets = groceries.with_categories(category_of).by_category()
    itemsets, rules = baskets.itemsets(min_support=0.01), baskets.rules(min_support=0.005, min_confidence=0.5)
    assert (rules.run.items, len(itemsets), len(rules)) == expected


def test_groceries_against_chance(groceries):
    assert len(groceries.pairs(min_count=1, max_q=0.05)) == 134
    avoided = groceries.avoided_pairs(min_expected=1e-9, max_q=None)
    assert sum(row.support_count == 0 for row in avoided) == 4560
