"""The options for customers."""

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
