"""Money, two columns of time and quantities in cells, on every kind of database."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

import fpcore


@pytest.mark.parametrize("date_type, clock_type", [("date", "time"), ("varchar(10)", "varchar(10)")])
def test_a_tills_table(db, chunking, date_type, clock_type):
    db.run(f"CREATE TABLE till (id integer, sku varchar(30), sold {date_type}, clock {clock_type}, net varchar(12))")
    db.run(
        "INSERT INTO till VALUES (1, '1x a, b, 2x c', '2026-01-31', '23:30:00', '1.200,50 EUR'), "
        "(1, '3x d', '2026-01-31', '23:31:00', '(1,00 EUR)'), (2, '1x d', '2026-02-01', '00:30:00', '')"
    )
    options = {"basket": "id", "item": "sku", "time": ["sold", "clock"], "time_zone": "Asia/Tokyo", "decimal": ","}
    (pair,) = fpcore.read_sql(db.url, "till", **options, value="net").pairs(
        min_count=1, measures=["left_value", "right_value"]
    )
    assert {pair.left_value, pair.right_value} == {1200.5, -1}
    baskets = fpcore.read_sql(db.url, "till", **options, item_sep=",")
    early = baskets.filter(until=datetime(2026, 1, 31, 23, 30, 1, tzinfo=ZoneInfo("Asia/Tokyo")))
    assert {item for pair in early.pairs(min_count=1) for item in (pair.left_item, pair.right_item)} == {
        "a, b",
        "c",
        "d",
    }
    assert len(baskets.filter(since="2026-01-31T23:30:01")) == 1
