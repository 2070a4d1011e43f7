"""Whichever way a read is planned, it leaves the user's SQL alone, and finds a way that works."""

import json
import math
import random
import sqlite3
import struct
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pytest
import sqlalchemy as sa

import fpcore
from fpcore.db.read import read_database
from fpcore.model.columns import Roles
from tests.db.test_read_sql import BASKETS, EXPECTED, pairs
from tests.encoding.test_amounts import amounts_of
from tests.support import oracle


@pytest.fixture
def packed_only(monkeypatch):
    monkeypatch.setattr("fpcore.db.read.read_rows", lambda *_: pytest.fail("The source was read as plain rows."))


def statements_of(engine):
    """A list that collects the engine's statements from now on, each with its parameters."""
    seen = []
    sa.event.listen(engine, "before_cursor_execute", lambda _, __, sql, params, *___: seen.append((sql, params)))
    return seen


def items_of(db, source="lines", **arguments):
    found = fpcore.read_sql(db, source, basket="basket", item="item", **arguments).itemsets(min_count=1, max_size=1)
    return sorted(row.items[0] for row in found)


@pytest.mark.parametrize("source", ["lines", "seen"])
@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("text", ["a", "b"]),
        ("interval", ["-1 days +02:00:00", "3 days"]),
        ("date", ["2026-02-03", "infinity"]),
        ("daterange", ["[2026-02-03,2026-03-04)"]),
    ],
)
def test_the_users_sql_sees_the_users_settings(pg, small_chunks, source, type, values):
    pg.run("CREATE TABLE lines (basket int, item " + type + ", day date, wait interval, share float8)")
    days = ["2026-02-03", "2026-03-02"]
    pg.insert("lines", [(n, values[n // 2 % len(values)], days[n % 2], "1 day", 0.1 + 0.2) for n in range(300)])
    where = "day::text LIKE '%.02.2026' AND wait::text = 'P1D' AND share::text = '0.3'"
    pg.run(f"CREATE VIEW seen AS SELECT * FROM lines WHERE {where}")
    engine = sa.create_engine(pg.url)

    @sa.event.listens_for(engine, "connect")
    def set_styles(driver, _):
        driver.cursor().execute("SET DateStyle = German; SET IntervalStyle = iso_8601; SET extra_float_digits = 0")
        driver.commit()

    with engine.connect() as connection:
        for given in (engine, connection):
            assert len(fpcore.read_sql(given, source, basket="basket", item="item", where=where)) == 150
            assert items_of(given, source, where=where) == values
        assert connection.exec_driver_sql("SHOW IntervalStyle").scalar() == "iso_8601"
    engine.dispose()


def test_the_users_functions_keep_their_own_plans(pg, small_chunks):
    """A function keeps the plans of its queries for the whole session, so ours must not change how they are made."""
    pg.load(BASKETS)
    body = """BEGIN
        IF EXISTS (SELECT FROM pg_settings WHERE name ~ ''^enable_|_cost$|fraction'' AND setting <> reset_val) THEN
            RAISE ''The planner has other settings'';
        END IF;
        RETURN true;
    END"""
    pg.run(f"CREATE FUNCTION unchanged() RETURNS bool LANGUAGE plpgsql AS '{body}'")
    with pg.engine.connect() as connection:
        for given in (pg.engine, connection):
            assert pairs(given, where="basket <> 7 OR unchanged()") == EXPECTED


@pytest.mark.parametrize("where", [None, "basket > 5"])
def test_each_postgres_range_scans_only_its_pages(pg, small_chunks, where):
    pg.run("CREATE TABLE lines (basket int, item int) PARTITION BY HASH (basket)")
    for n in range(2):
        pg.run(f"CREATE TABLE part{n} PARTITION OF lines FOR VALUES WITH (MODULUS 2, REMAINDER {n})")
    pg.run(f"INSERT INTO lines SELECT n / 2, n % 2 FROM {pg.series(4000)}", "CREATE INDEX ON lines (basket, item)")
    pg.run("VACUUM ANALYZE lines")
    seen = statements_of(pg.engine)
    pairs(pg.engine, where=where)
    if pg.engine.dialect.server_version_info < (14,):
        pytest.skip("Postgres has range scans from version 14")
    sql, params = next(each for each in seen if "ctid" in each[0])
    with pg.engine.connect() as connection:
        plan = "\n".join(connection.exec_driver_sql(f"EXPLAIN {sql}", params).scalars())
    assert plan.count("Tid Range Scan") == 2


def load_view(pg, n_rows=300, **columns):
    """A table and a view of it, which is too long for one chunk under `small_chunks`."""
    columns = {"basket": "n % 50", "item": "n % 41"} | columns
    listed = ", ".join(f"{sql} AS {name}" for name, sql in columns.items())
    pg.run(f"CREATE TABLE lines AS SELECT {listed} FROM {pg.series(n_rows)}", "ANALYZE lines")
    pg.run("CREATE VIEW seen AS SELECT * FROM lines")


def ways_of(statements):
    """How each try packed the rows of a view."""
    marks = {"UNBOUNDED PRECEDING": "grouped", "row_number": "sorted"}
    return [way for sql, _ in statements for mark, way in marks.items() if mark in sql]


def read_like_the_table(pg, **roles):
    """Read the view, check that it gives what the table does, and return the ways that it took."""
    roles = Roles.of("basket", "item", **roles)
    seen = statements_of(pg.engine)
    found, expected = (read_database(pg.engine, source, roles) for source in ("seen", "lines"))
    assert described(found) == described(expected)
    return ways_of(seen)


def described(encoded):
    catalog = encoded.catalog
    columns = [each for each in (catalog.times, catalog.last_times, catalog.customers) if each is not None]
    baskets = sorted(
        repr(
            [catalog.basket_key(n), *(each.places[n] >= 0 and each.values[each.places[n]].as_py() for each in columns)]
        )
        for n in range(len(encoded))
    )
    pairs = fpcore.Baskets(encoded).pairs(min_count=1)
    return baskets, list(pairs), catalog.rows_read, pairs.run.rows_dropped, encoded.amounts and amounts_of(encoded)


@pytest.mark.parametrize(
    ("basket", "item"),
    [
        ("nullif(n % 50, 7)", "nullif(n % 41 - 20, 7)"),
        ("'order ' || nullif(n % 50, 7)", "'sku ' || nullif(n % 41, 7)"),
        ("CAST(md5(CAST(n % 50 AS text)) AS uuid)", "date '2026-01-01' + nullif(n % 41, 7)"),
        ("CAST(n % 50 AS numeric(5))", "n % 41 / 2.0"),
        ("chr(1 + n % 50)", "chr(1 + n % 41)"),
    ],
)
def test_a_long_view_is_grouped_by_basket(pg, small_chunks, basket, item):
    load_view(pg, basket=basket, item=item, name="'name ' || n % 7", price="nullif(n % 9, 0) / 4.0")
    assert set(read_like_the_table(pg, label="name", value="price")) == {"grouped"}


def test_a_baskets_rows_may_disagree_in_time_and_customer(pg, small_chunks):
    at = "timestamp '2026-01-01' + (n % 10 * 24 + nullif(n / 101, 1)) * interval '1 hour'"
    load_view(pg, basket="n % 10", at=at, buyer="CASE WHEN n > 99 THEN 1 + n % 5 END")
    pg.run("CREATE STATISTICS together ON basket, at, buyer FROM lines", "ANALYZE lines")
    assert read_like_the_table(pg, time="at", customer="buyer") == ["grouped"]
    pg.run("UPDATE lines SET buyer = 77 WHERE item = 0")
    with pytest.raises(fpcore.InputError, match="has two customers"):
        read_database(pg.engine, "seen", Roles.of("basket", "item", customer="buyer"))


@pytest.mark.parametrize("giant", ["NULL", "7"])
def test_a_giant_basket_is_not_sent_in_one_chunk(pg, small_chunks, giant):
    load_view(pg, basket=f"CASE WHEN n <= 150 THEN {giant} ELSE n % 5 END")
    assert read_like_the_table(pg) == ["grouped", "sorted"]


@pytest.mark.parametrize("basket", ["CAST((ARRAY['a', 'A'])[1 + n / 7 % 2] || n % 50 AS citext)", "n"])
def test_keys_that_grouping_would_respell_or_not_shorten(pg, small_chunks, basket):
    pg.run("CREATE EXTENSION citext")
    load_view(pg, basket=basket)
    assert read_like_the_table(pg) == ["sorted"]


@pytest.mark.parametrize(
    ("basket", "day", "is_reused"), [("n / 6 % 25", "n / 150", True), ("n / 8", "n / 4 % 2", False)]
)
def test_reused_keys_are_judged_in_the_sources_order(pg, small_chunks, recwarn, basket, day, is_reused):
    load_view(pg, 299, basket=basket, day=f"date '2026-01-01' + {day}")
    seen = statements_of(pg.engine)
    fpcore.read_sql(pg.engine, "seen", basket="basket", item="item", time="day")
    assert any("come back on another day" in str(each.message) for each in recwarn) == is_reused
    assert ways_of(seen) == ["grouped", "sorted"]


def test_a_short_join_is_grouped_only_if_an_index_gives_the_order(pg):
    load_view(pg, 30_000, basket="n / 10")
    pg.run("CREATE TABLE orders AS SELECT DISTINCT basket, date '2026-01-01' + basket AS day FROM lines")
    join = sa.text("SELECT o.basket, day, item FROM orders o JOIN lines USING (basket)")
    expected = fpcore.read_sql(pg.url, "lines", basket="basket", item="item").pairs(min_count=1)
    keys = ["ALTER TABLE orders ADD PRIMARY KEY (basket)", "CREATE INDEX ON lines (basket, item)"]
    for indexes, ways in (([], []), (keys, ["grouped"])):
        pg.run(*indexes, "VACUUM ANALYZE")
        with pg.engine.connect() as connection:
            connection.exec_driver_sql("SET LOCAL random_page_cost = 1.1")
            seen = statements_of(connection)
            found = fpcore.read_sql(connection, join, basket="basket", item="item", time="day").pairs(min_count=1)
        assert (list(found), ways_of(seen)) == (list(expected), ways)


@pytest.mark.parametrize(
    "where",
    [
        "basket = 0) OR (basket = 2",
        "item <> '(') OR (item <> ')'",
        "basket = 0 /* ( */) OR (basket = 2 /* ) */",
        sa.text("basket = 0) OR (basket = 2"),
    ],
)
def test_where_cannot_escape_its_brackets(db, small_chunks, where):
    db.load(BASKETS)
    with db.engine.connect() as connection:
        for given in (db.url, connection):
            with pytest.raises(fpcore.ArgumentError, match="not one whole SQL condition"):
                pairs(given, where=where)
        assert pairs(connection, where="coalesce(item, '') NOT IN (')', ':-(') -- :-)") == EXPECTED


def test_an_or_in_an_expression_repeats_no_rows(db, small_chunks):
    db.load(BASKETS)
    either = "basket < 100 OR basket >= 300"
    roles = Roles(("basket",), "item")
    for where in (sa.literal_column(either), sa.or_(sa.text(either))):
        read = read_database(db.url, "lines", roles, where=where)
        assert [(read.catalog.rows_read,)] == db.run(f"SELECT count(*) FROM lines WHERE {either}")


def test_numpy_parameters(db):
    db.load(BASKETS)
    expected = oracle.pairs(BASKETS[:100], 2)
    assert pairs(db.url, where="basket < :end", params={"end": np.int64(100)}) == expected
    for wanted in (np.arange(100), list(np.arange(100))):
        assert pairs(db.url, where="basket IN :wanted", params={"wanted": wanted}) == expected


def test_a_wrong_condition_is_not_blamed_on_a_columns_letter_case(lite):
    lite.load(BASKETS)
    with pytest.raises(fpcore.InputError, match="nonsense"):
        pairs(lite.url, item="ITEM", where="nonsense > 1")


@pytest.mark.parametrize("options", [{"stream_results": True}, {"yield_per": 7}])
def test_an_engine_that_streams(db, small_chunks, options):
    db.load(BASKETS)
    db.run("CREATE VIEW seen AS SELECT * FROM lines")
    engine = db.engine.execution_options(**options)
    with engine.connect() as connection:
        for given in (engine, connection):
            assert pairs(given) == pairs(given, "seen") == EXPECTED


def test_a_table_under_another_access_method_is_read_without_ctid(pg, small_chunks):
    pg.load(BASKETS)
    pg.run(
        "CREATE ACCESS METHOD other TYPE TABLE HANDLER heap_tableam_handler",
        "CREATE TABLE stored USING other AS SELECT * FROM lines",
    )
    seen = statements_of(pg.engine)
    assert pairs(pg.engine, "stored") == EXPECTED
    assert not any("ctid" in sql for sql, _ in seen)


@pytest.mark.parametrize("error", ["feature_not_supported", "program_limit_exceeded"])
def test_ranges_that_the_server_refuses(pg, small_chunks, error):
    """The server raises these for a table with no ctid, and for a chunk of over 1 GB."""
    pg.load(BASKETS)
    body = f"BEGIN IF current_query() ~ $1 THEN RAISE {error}; END IF; RETURN true; END"
    pg.run(f"CREATE FUNCTION refuse(text) RETURNS bool LANGUAGE plpgsql AS '{body}'")
    assert pairs(pg.url, where="refuse('ct[i]d')") == EXPECTED
    with pytest.raises(fpcore.InputError, match=error):
        pairs(pg.url, where="refuse('')")


@pytest.mark.parametrize("source", ["lines", sa.text("SELECT basket, lower(item) AS item FROM lines")])
def test_sqlite_chunks_shrink_until_they_fit(lite, packed_only, source):
    baskets = [[item * 100 for item in basket] for basket in BASKETS]
    lite.load(baskets)
    sa.event.listen(lite.engine, "checkout", lambda driver, *_: driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 50_000))
    assert pairs(lite.engine, source) == oracle.pairs(baskets, 2)


JOINED = "SELECT o.id AS basket, item FROM orders o {join} lines l ON l.basket = o.id"


@pytest.mark.parametrize(
    ("query", "takes_ranges"),
    [
        (JOINED.format(join="CROSS JOIN"), True),
        (JOINED.format(join="LEFT JOIN") + " WHERE o.id <> 4", True),
        (JOINED.format(join="CROSS JOIN") + " LIMIT 70", False),
        (JOINED.format(join="CROSS JOIN").replace("o.id AS", "o.code AS") + " WHERE o.id BETWEEN 0 AND 90", False),
        (JOINED.format(join="LEFT JOIN").replace("o.id AS", "l.basket AS"), False),
        ("SELECT o.id AS basket, item FROM lines l LEFT JOIN orders o ON l.basket = o.id", False),
    ],
)
def test_a_sqlite_join_takes_ranges_only_if_they_hold_every_row(lite, small_chunks, query, takes_ranges):
    lite.run(
        "CREATE TABLE orders (id integer PRIMARY KEY, code text)",
        f"INSERT INTO orders SELECT n - 20, 'order ' || n FROM {lite.series(250)}",
        "CREATE TABLE lines (basket integer, item integer)",
        f"INSERT INTO lines SELECT n / 3, n % 7 FROM {lite.series(720)}",
        "CREATE INDEX by_order ON lines (basket)",
        f"CREATE TABLE copied AS {query}",
    )
    seen = statements_of(lite.engine)
    found = read_database(lite.engine, sa.text(query), Roles.of("basket", "item"))
    assert described(found) == described(read_database(lite.url, "copied", Roles.of("basket", "item")))
    if sqlite3.sqlite_version_info >= (3, 39):
        assert any("BETWEEN ?" in sql for sql, _ in seen) == takes_ranges


def test_a_temporary_view_in_a_sqlite_join_hides_the_table_from_every_range(lite, small_chunks):
    lite.load(BASKETS)
    lite.run("CREATE TABLE orders (id integer PRIMARY KEY)", "INSERT INTO orders SELECT DISTINCT basket FROM lines")
    lite.run("CREATE INDEX by_order ON lines (basket)")
    query = sa.text(JOINED.format(join="CROSS JOIN"))
    assert pairs(lite.url, query) == EXPECTED
    with lite.engine.connect() as connection:  # Only the pool's first connection has the view.
        connection.exec_driver_sql("CREATE TEMP VIEW lines AS SELECT basket, 'tea' AS item FROM main.lines")
    assert pairs(lite.engine, query) == []


def test_sqlite_queries_do_not_depend_on_the_unsorted_grouping(lite, small_chunks, monkeypatch):
    monkeypatch.setattr("fpcore.db.sqlite.chunks._grouped_at_random", lambda *_, **__: None)
    lite.load(BASKETS)
    assert pairs(lite.url, sa.text("SELECT * FROM lines")) == EXPECTED
    lite.run("CREATE TABLE carts (items)")
    lite.insert("carts", [(json.dumps(basket),) for basket in BASKETS])
    carts = fpcore.read_sql(lite.url, sa.text("SELECT * FROM carts"), item="items")
    kept = carts.filter(exclude_baskets=range(200)).pairs(min_count=2)
    assert oracle.rows_of(kept) == oracle.pairs(BASKETS[200:], 2)


@pytest.mark.parametrize("type", ["REAL", "DECIMAL(9,2)", ""])
def test_sqlite_reals_are_packed_exactly(lite, chunking, packed_only, type):
    rng = random.Random(type)
    values = {rng.choice([-1, 1]) * math.ldexp(rng.uniform(1, 2), rng.randint(-72, 51)) for _ in range(1500)}
    values |= {rng.randrange(10**5) / 100 for _ in range(300)} | {0.0, 2.0, 0.1 + 0.2 - 0.3, 2.0**53, -(2.0**-10)}
    values |= {math.nextafter(2.0**-10, 0), math.nextafter(1, 0), math.nextafter(1, 2)}
    lite.load([[value] for value in [*range(100), None, *values]], type)
    expected = [struct.pack("d", value) for value in sorted(values | {*map(float, range(100))})]
    for source in ("lines", sa.text("SELECT * FROM lines")):
        assert [struct.pack("d", value) for value in items_of(lite.url, source)] == expected


@pytest.mark.parametrize("odd", [1e300, -1e-300, 2.0**-100 / 3, math.inf, 2.0**63])
def test_sqlite_reals_that_no_packing_carries(lite, odd):
    lite.load([[0.5], [odd]], "REAL")
    assert items_of(lite.url) == sorted([0.5, odd])


def test_times_and_amounts_are_packed(db, chunking, packed_only):
    stored = {
        "timestamp(6)": datetime(2026, 2, 3, 4, 5, 6, 7),
        "date": date(2026, 2, 3),
        "numeric(6,2)": Decimal("19.99"),
        "numeric(9,3)" if db.kind == "mysql" else "numeric": Decimal("0.125"),
        "double precision": 0.1 + 0.2,
    }
    for type, value in stored.items():
        db.run("DROP TABLE IF EXISTS lines", f"CREATE TABLE lines (basket int, item {type})")
        if db.kind == "sqlite":
            value = str(value) if isinstance(value, date) else float(value)
        db.engine.dispose()  # Its prepared statements are for the last type.
        db.insert("lines", [(n, value if n > 70 else None) for n in range(200)])
        assert items_of(db.url) == [value]
        if type in ("timestamp(6)", "date"):
            query = sa.text("SELECT *, 1 AS sku FROM lines")
            times = read_database(db.url, query, Roles.of("basket", "sku", time="item")).catalog.times
            assert times.micros[times.present].tolist() == [np.datetime64(value, "us").astype(np.int64)] * 129


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_other_server_encodings(pg, small_chunks, encoding):
    url = pg.engine.url.set(database=f"{pg.engine.url.database}_{encoding.lower()}")
    pg.run(f"CREATE DATABASE {url.database} ENCODING '{encoding}' LOCALE 'C' TEMPLATE template0")
    try:
        filler = type(pg)(url.update_query_dict({"client_encoding": "utf8"}))
        filler.run("CREATE EXTENSION citext", "CREATE TABLE lines (basket int, item citext, items text[])")
        filler.run("INSERT INTO lines VALUES (1, 'é', '{é,ß}'), (1, 'ß', '{}')")
        assert items_of(url) == ["ß", "é"]
        assert [row[:2] for row in oracle.rows_of(fpcore.read_sql(url, "lines", item="items").pairs(min_count=1))] == [
            ("é", "ß")
        ]
        if encoding == "SQL_ASCII":
            filler.run(r"INSERT INTO lines VALUES (2, convert_from('\xe9', 'SQL_ASCII'))")
            with pytest.raises(fpcore.InputError, match="UTF8"):
                items_of(url)
    finally:
        pg.run(f"DROP DATABASE {url.database} WITH (FORCE)")


def test_a_sqlite_file_is_not_overwritten_by_its_result(tmp_path):
    path = tmp_path / "shop.csv"
    engine = sa.create_engine(f"sqlite:///{path}")
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE lines AS SELECT 1 AS basket, 'a' AS item UNION SELECT 1, 'b'")
    before = path.read_bytes()
    for given in (engine, f"sqlite:///file:{path}?mode=ro&uri=true"):
        result = fpcore.read_sql(given, "lines", basket="basket", item="item").pairs(min_count=1)
        with pytest.raises(fpcore.FPCoreError, match=r"shop\.csv"):
            result.to_file(path)
    assert path.read_bytes() == before
    engine.dispose()


def test_foreign_tables_and_partitions(pg, small_chunks):
    pg.load(BASKETS)
    url = pg.engine.url
    login = f"user '{url.username}'" + (f", password '{url.password}'" if url.password else "")
    ((port,),) = pg.run("SHOW port")
    pg.run(
        "CREATE EXTENSION postgres_fdw",
        "CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw "
        f"OPTIONS (host '127.0.0.1', port '{port}', dbname '{url.database}')",
        f"CREATE USER MAPPING FOR CURRENT_USER SERVER here OPTIONS ({login})",
        "CREATE TABLE parts (LIKE lines) PARTITION BY RANGE (basket)",
        "CREATE FOREIGN TABLE far PARTITION OF parts DEFAULT SERVER here OPTIONS (table_name 'lines')",
    )
    assert pairs(pg.url, "far") == pairs(pg.url, "parts") == EXPECTED


@pytest.mark.parametrize("type", ["numeric(6,2)", "double precision"])
def test_prices_times_quantities_are_packed(db, chunking, packed_only, type):
    db.run(f"CREATE TABLE lines (basket int, item int, price {type}, quantity int)")
    prices = [2.0] * 70 + [19.99, 0.1, None] * 30
    db.insert("lines", [(n, 1, price, 3) for n, price in enumerate(prices)])
    baskets = read_database(db.url, "lines", Roles.of("basket", "item", value="price", quantity="quantity"))
    found = {key: float(amount) for key, amount in amounts_of(baskets).items()}
    assert found == {(n, 1): amount for n, amount in enumerate([6.0] * 70 + [59.97, 0.3, 0.0] * 30)}
