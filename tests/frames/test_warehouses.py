"""Arrow streams from real ADBC drivers, the types that warehouses send, and results that go back by ingest."""

import weakref
from datetime import UTC, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from adbc_driver_postgresql import dbapi as postgres
from adbc_driver_sqlite import dbapi as sqlite
from sqlalchemy import make_url

import fpcore

on_postgres = pytest.mark.parametrize("pg", ["psycopg"], indirect=True)
LINES = {"ORDER_ID": [1, 1, 2, 2, 3], "SKU": [9, 10, 9, 10, 9]}


@pytest.fixture
def cursor(pg):
    url = make_url(pg.url).set(drivername="postgresql").render_as_string(hide_password=False)
    with postgres.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        yield cursor


def stream_of(cursor, sql):
    cursor.execute(sql)
    return cursor.fetch_record_batch()


@on_postgres
def test_a_query_runs_once(pg, cursor):
    pg.run("CREATE SEQUENCE rows_made")
    stream = stream_of(cursor, "SELECT n / 2 AS id, n % 5 AS sku, nextval('rows_made') FROM generate_series(0, 9999) n")
    assert len(fpcore.from_frame(stream, basket="id", item="sku")) == 5000
    assert pg.run("SELECT last_value FROM rows_made") == [(10_000,)]


@pytest.mark.parametrize("where", [None, "sku <> 'none'"])
def test_a_stream_is_never_held_whole(where):
    n_batches, n_rows, buffers, held = 60, 50_000, [], []

    def batches():
        for number in range(n_batches):
            held.append(sum(buffer() is not None for buffer in buffers))
            ids = np.arange(number * n_rows, (number + 1) * n_rows) // 1000
            buffers.append(weakref.ref(ids))
            yield pa.record_batch({"id": ids, "sku": pa.repeat("tea", n_rows)})

    stream = pa.RecordBatchReader.from_batches(pa.schema({"id": pa.int64(), "sku": pa.string()}), batches())
    baskets = fpcore.from_frame(stream, basket="id", item="sku", where=where)
    assert (baskets.summary().rows_read, len(held)) == (n_batches * n_rows, n_batches)
    assert 0 < max(held) < n_batches / 4


def test_a_query_that_fails_midway_is_refused():
    numbers = "WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < 5000)"
    overflow = f"{numbers} SELECT n / 2 AS id, abs(-9223372036854770808 - n) % 7 AS sku FROM s"
    with sqlite.connect() as connection, connection.cursor() as cursor:
        with pytest.raises(fpcore.InputError, match="broke off"):
            fpcore.from_frame(stream_of(cursor, overflow), basket="id", item="sku")
        with pytest.raises(fpcore.ArgumentError, match="fetch_record_batch"):
            fpcore.from_frame(cursor, basket="id", item="sku")


@on_postgres
def test_numeric_columns_and_zoned_times(cursor):
    lines = """
        SELECT id::numeric AS "ID", sku::numeric(38) AS "SKU", price::numeric(9, 2) AS "PRICE", t::timestamptz AS "AT"
        FROM (VALUES (1, 9, 1.5, '2026-01-31 23:30Z'), (1, 10, 10, '2026-01-31 23:30Z'),
                     (1, 11, -1, '2026-01-31 23:30Z'),
                     (2, 9, 1.5, '2026-01-31 22:30Z'), (2, 10, 10, '2026-01-31 22:30Z')) AS lines (id, sku, price, t)"""
    columns = {"basket": "id", "item": "sku", "value": "price", "time": "at"}
    baskets = fpcore.from_frame(stream_of(cursor, lines), **columns, time_zone="Europe/Paris", where="price > 0")
    february = baskets.filter(since="2026-02-01")
    (pair,) = february.pairs(min_count=1, left_only=[9], directed=True, measures=["left_value", "right_value"])
    assert (pair.right_item, pair.support_count, pair.left_value, pair.right_value) == ("10", 1, Decimal("1.5"), 10)


@on_postgres
def test_keys_of_each_type_go_there_and_back(pg, cursor):
    numbers = [pa.decimal128(38, 0), pa.uint8(), pa.uint32(), pa.uint64()]
    texts = [pa.string_view(), pa.large_string(), pa.dictionary(pa.uint8(), pa.string())]
    for type in numbers + texts:
        spell = str if type in texts else int
        lines = pa.table({name: pa.array(map(spell, values), type) for name, values in LINES.items()})
        lines = lines.append_column("AT", pa.repeat(datetime(2026, 1, 1, tzinfo=UTC), len(lines)))
        baskets = fpcore.from_frame(lines.to_reader(2), basket="order_id", item="sku", time="at")
        cursor.adbc_ingest("pairs", baskets.pairs(min_count=1).to_arrow(), mode="replace")
        assert pg.run("SELECT left_item, right_item, support_count FROM pairs") == [(spell(10), spell(9), 2)], type


def results():
    lines = pa.table({"who": [1, 1, 1, 2, 2, 2], "day": [1, 1, 2, 1, 1, 2], "sku": list("abcabc")})
    baskets = fpcore.from_frame(
        lines, basket=["who", "day"], item="sku", label="sku", customer="who", time="day", time_unit="days"
    )
    with pytest.warns(UserWarning, match="default"):
        offers = baskets.customer_offers(2)
    flat = [baskets.pairs(min_count=1), baskets.partners(2), baskets.followed_by(min_customers=1), offers]
    with_lists = [baskets.itemsets(min_count=1), baskets.rules(min_count=1, min_confidence=0), offers.as_lists()]
    return flat, with_lists


def assert_is_stored(cursor, result):
    cursor.adbc_ingest("result", result.to_arrow(), mode="replace")
    assert stream_of(cursor, "SELECT * FROM result").read_all().to_pylist() == result.to_arrow().to_pylist() != []


@on_postgres
def test_results_are_ingested(cursor):
    flat, with_lists = results()
    for result in flat + with_lists:
        assert_is_stored(cursor, result)
    with sqlite.connect() as connection, connection.cursor() as in_sqlite:
        for result in flat:
            assert_is_stored(in_sqlite, result)
