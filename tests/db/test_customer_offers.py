"""Customers' offers, from a database's order lines to its table."""

from datetime import date

import fpcore
from fpcore.mining.customer_offers.defaults import DEFAULTS


def test_the_table_holds_every_row_with_its_nulls(db):
    db.run("CREATE TABLE lines (id int, sku varchar(9), name varchar(9), day date, who varchar(9))")
    orders = [("ann", "tea jam"), ("ann", "tea"), ("bob", "jam bun"), (None, "oat")]
    rows = [
        (number, sku, sku.title(), date(2026, 1, 1 + number).isoformat(), who)
        for number, (who, skus) in enumerate(orders)
        for sku in skus.split()
    ]
    db.insert("lines", rows)
    baskets = fpcore.read_sql(db.url, "lines", basket="id", item="sku", label="name", time="day", customer="who")
    offers = baskets.customer_offers(for_customers=["ann", "cat"], rank_by=fpcore.OfferRanking(28.0, DEFAULTS))
    assert offers.to_sql(db.url, "offers", log="runs").rows_written == 6
    assert sorted(db.run("SELECT * FROM offers")) == list(offers)
    assert {(row.item, row.because_label) for row in offers[:3]} == {("tea", None), ("jam", None), ("bun", "Jam")}
    assert "ann" not in str(db.run("SELECT arguments FROM runs"))
