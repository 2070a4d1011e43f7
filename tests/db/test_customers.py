"""`customer=` on every kind of database."""

import pytest

import fpcore

PAIRS = """
    SELECT a.sku, b.sku, count(*), count(DISTINCT a.who) + count(*) - count(a.who)
    FROM sales a JOIN sales b ON a.id = b.id AND a.sku < b.sku GROUP BY a.sku, b.sku
"""


@pytest.mark.parametrize("key_type, key", [("integer", int), ("varchar(9)", "c{}".format)])
def test_customers_from_table_to_table(db, chunking, key_type, key):
    db.run(f"CREATE TABLE sales (id integer, who {key_type}, sku integer)")
    rows = [
        (order, key(order % 11) if order % 11 else None, sku)
        for order in range(200)
        for sku in {order % 2, order % 5, order % 7}
    ]
    db.insert("sales", rows)
    baskets = fpcore.read_sql(db.url, "sales", basket="id", item="sku", customer="who")
    baskets.pairs(min_customers=1, orient="value").to_sql(db.url, "item_pairs")
    written = db.run("SELECT left_item, right_item, support_count, customers FROM item_pairs")
    assert sorted(written) == sorted(db.run(PAIRS))
