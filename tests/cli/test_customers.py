"""The options for customers."""

import csv
import json
from pathlib import Path

import pytest

SOURCE = "lines.csv --basket id --item sku --customer who"


@pytest.fixture(autouse=True)
def lines(fpcore):
    orders = [("c1", "tea jam")] * 3 + [("c1", "bun"), ("c2", "tea bun"), ("", "tea bun")]
    rows = [f"{number},{who},{sku}\n" for number, (who, skus) in enumerate(orders) for sku in skus.split()]
    Path("lines.csv").write_text("id,who,sku\n" + "".join(rows))


def test_the_summary_counts_customers_and_guests(fpcore):
    summary = json.loads(fpcore(f"summary {SOURCE} --json").stdout)
    assert (summary["customers"], summary["guests"]) == (2, 1)


def test_min_customers_is_a_threshold_and_a_column(fpcore):
    for command in "pairs", "itemsets --min-size 2", "rules --min-confidence 0.6":
        result = fpcore(f"{command} {SOURCE} --min-customers 2")
        (row,) = csv.DictReader(result.stdout.splitlines())
        assert (row["support_count"], row["customers"]) == ("2", "2")
        assert "6 baskets, 2 customers, 1 guest's basket, 3 items" in result.stderr
    assert "customers" in fpcore(f"itemsets {SOURCE} --min-count 1 --measures customers").stdout


def test_by_customer_joins_a_customers_baskets(fpcore):
    result = fpcore(f"pairs {SOURCE} --by-customer --min-count 1 --orient value --format plain")
    assert result.stdout.split() == ["bun,tea:3", "bun,jam:1", "jam,tea:1"]
    assert fpcore(f"pairs {SOURCE} --by-customer --max-basket-size 2 --top 9 --format plain").stdout == "tea,bun:2\n"


@pytest.mark.parametrize(
    "options, message",
    [
        ("pairs --min-customers 2", "--min-customers needs each basket's customer. Name its column with --customer"),
        ("pairs --top 1 --by-customer", "--by-customer needs --customer"),
        ("itemsets --customer who --min-customers 2 --count", "--min-customers does not go with --count"),
    ],
)
def test_mistakes_are_refused_before_the_read(fpcore, options, message):
    result = fpcore(f"{options} lines.csv --basket id --item sku", code=2)
    assert message in result.stderr
    assert "Read " not in result.stderr
