"""Runs the storefront's files in sql/."""

import pyarrow as pa
import pytest
import sqlalchemy as sa

import fpcore
from tests.db.test_sql_files import query
from tests.support.oracle import shorthand

pytestmark = pytest.mark.parametrize("db", ["sqlite", "psycopg"], indirect=True)

BASKETS = fpcore.from_lists(shorthand("abec, abc, ad, ab, ae"))
CARTS = fpcore.from_frame(pa.table({"cart_id": [1, 1], "sku": ["b", "e"]}), basket="cart_id", item="sku")
PARTNERS = BASKETS.partners(3)
ORDERS = pa.table({"who": [7, 7], "day": ["2026-01-01", "2026-02-01"], "sku": ["a", "a"]})
SHOP = fpcore.from_frame(ORDERS, basket="day", item="sku", time="day", customer="who")
OFFERS = SHOP.filter(until="2026-01-15").customer_offers(kind="again", rank_by="within_days=28,again.times=1")
TABLES = {
    "customer_offers": OFFERS,
    "offer_precisions": OFFERS.evaluate(SHOP.filter(since="2026-01-15")),
    "also_bought": PARTNERS,
    "offers": PARTNERS.recommend(CARTS),
    "hit_rates": PARTNERS.evaluate(CARTS),
    "also_bought_lists": PARTNERS.as_lists(),
}


@pytest.mark.parametrize("table", TABLES)
def test_the_ddl_is_what_to_sql_creates(db, table):
    query(db, table)
    assert not TABLES[table].to_sql(db.url, table).created
    assert TABLES[table].to_sql(db.url, "made").created
    inspector = sa.inspect(db.engine)

    def shape(name):
        columns = [(each["name"], repr(each["type"]), each["nullable"]) for each in inspector.get_columns(name)]
        return columns, inspector.get_pk_constraint(name)["constrained_columns"]

    assert shape(table) == shape("made")


def test_the_lookups(db):
    PARTNERS.to_sql(db.url, "also_bought")
    assert query(db, "also_bought_for_item", item="d") == [("a", False), ("b", True), ("c", True)]
    PARTNERS.as_lists().to_sql(db.url, "also_bought_lists")
    assert db.as_list(query(db, "also_bought_list_for_item", item="d")[0][0]) == ["a", "b", "c"]
    db.run(
        "CREATE TABLE cart_lines (cart_id int, sku text)", "INSERT INTO cart_lines VALUES (1, 'b'), (1, 'e'), (2, 'a')"
    )
    expected = [(row.item, pytest.approx(row.score)) for row in TABLES["offers"] if row.score]
    assert query(db, "also_bought_for_cart", cart=1) == expected != []
