"""Every type, from a table to a table: the bulk paths against plain rows and against the database's own self-join."""

import random
from dataclasses import replace
from datetime import date

import pytest

import fpcore
from fpcore.db.dialects import dialect_of
from tests.support.oracle import rows_of

AWKWARD = [
    "",
    " ",
    "a",
    "A",
    "a ",
    "\1",
    "\2",
    "\2a",
    "a\1b",
    ",",
    '"',
    "\\",
    "\\n",
    "\n",
    "'",
    "null",
    "NULL",
    "é",
    "😀",
    "007",
    "7",
    "x" * 300,
]
SETUP = [
    "CREATE EXTENSION citext",
    "CREATE TYPE colour AS ENUM ('red', 'green', 'Blue')",
    "CREATE DOMAIN code AS varchar(4) CHECK (VALUE <> 'no')",
    "CREATE DOMAIN positive AS int CHECK (VALUE > 0)",
    "CREATE COLLATION blind (provider = icu, locale = 'und-u-ks-level1', deterministic = false)",
]
POSTGRES_VALUES = {
    "smallint": [-32768, -1, 0, 32767],
    "integer": [-(2**31), -1, 0, 2**31 - 1],
    "bigint": [-(2**63), -1, 0, 9000000000, 2**63 - 1],
    "text": AWKWARD,
    'text COLLATE "C"': ["a", "B", "c"],
    "text COLLATE blind": ["a", "A", "á", "b"],
    "character varying(5)": ["", "a", "a ", "abcde"],
    "character(3)": ["", "a", "a ", "abc"],
    "citext": ["a", "A", "b", "B", "Ab", "aB"],
    "uuid": [f"{n:032x}" for n in (0, 1, 2**127, 2**128 - 1)],
    "numeric": ["1.0", "1.00", "1", "-0.5", "10", "9", "123456789012345678901234567890123456789012.5"],
    "numeric(6,2)": ["1", "1.50", "-3.25", "1000"],
    "double precision": ["0", "-0", "0.1", "1e300", "-Infinity"],
    "real": ["0.375", "2", "-7"],
    "boolean": ["t", "f"],
    "date": ["0001-01-01", "1969-12-31", "2024-02-29", "9999-12-31"],
    "timestamp without time zone": ["1900-01-01", "2024-02-29 10:11:12.000001", "2024-02-29 10:11:12"],
    "timestamp with time zone": ["2024-01-01 12:00+02", "2024-01-01 10:00Z", "1999-01-01 00:00Z"],
    "colour": ["red", "green", "Blue"],
    "code": ["a", "abcd", "B"],
    "positive": [1, 20, 3],
    "bytea": ["\\x", "\\x00", "\\x01ff", "\\x5c"],
}
# Drivers turn these into nothing that a table can hold, so they have no plain path to compare with.
POSTGRES_AS_TEXT = [
    ("date", ["infinity", "2024-01-01", "0044-03-15 BC"]),
    ("numeric", ["Infinity", "1.0", "1", "9", "10"]),
    ("interval", ["1 day", "24 hours", "2 hours"]),
    ("inet", ["10.0.0.1", "9.0.0.1/8"]),
]
SQLITE_VALUES = {
    "INTEGER": [-(2**63), -1, 0, 2**63 - 1],
    "TEXT": [*AWKWARD, "a\0b", "a\0c"],
    "VARCHAR(9)": ["a", "b", "c"],
    "TEXT COLLATE NOCASE": ["a", "A", "b", "B", "é", "É", '"'],
    "TEXT COLLATE RTRIM": ["a", "a ", "b"],
    "REAL": [0.1, 0.1 + 2**-55, 1 / 3, 1e300, 2.0],
    "DOUBLE": [1.0, -2.0, 2.0**60],
    "BLOB": [b"", b"\0", b"\1", b"\x131", b"1"],
    "": [1, 1.0, 2, 3, 3.0],
}
SELF_JOIN = """
WITH l AS (SELECT DISTINCT basket, item FROM lines WHERE basket IS NOT NULL AND item IS NOT NULL)
SELECT a.item, b.item, count(*) FROM l a JOIN l b ON a.basket = b.basket AND a.item <> b.item GROUP BY 1, 2
"""


def fill(db, type, values, keys=None):
    rng = random.Random(type)
    db.engine.dispose()  # its prepared statements are for the last type
    db.run("DROP TABLE IF EXISTS lines", "DROP TABLE IF EXISTS pairs", "DROP TABLE IF EXISTS sets")
    db.run(f"CREATE TABLE lines (basket {type if keys is None else ''}, item {type}, n int)")
    rows = [(rng.choice([*(keys or values), None]), rng.choice([*values, None]), rng.randrange(40)) for _ in range(700)]
    db.insert("lines", [tuple(str(v) if db.is_postgres and v is not None else v for v in row) for row in rows])
    db.run("CREATE VIEW seen AS SELECT * FROM lines")


def read_every_way(db, monkeypatch, **roles):
    """The baskets from a table, after checking that a view and plain rows give the same."""
    baskets = fpcore.read_sql(db.url, "lines", item="item", **roles)
    others = [fpcore.read_sql(db.url, "seen", item="item", **roles)]
    with monkeypatch.context() as patch:
        patch.setattr("fpcore.db.read.dialect_of", lambda bind: replace(dialect_of(bind), reader=None))
        others.append(fpcore.read_sql(db.url, "lines", item="item", **roles))
    for other in others:
        assert len(other) == len(baskets)
        assert rows_of(other.pairs(min_count=1)) == rows_of(baskets.pairs(min_count=1))
    return baskets


def assert_is_the_self_join(db, baskets):
    for _ in ("creates", "replaces"):
        baskets.pairs(min_count=1, directed=True).to_sql(db.url, "pairs")
    ours = "SELECT left_item, right_item, support_count FROM pairs"
    assert db.run(f"SELECT count(*) FROM ({SELF_JOIN}) j") == db.run("SELECT count(*) FROM pairs") != [(0,)]
    assert db.run(f"SELECT * FROM ({SELF_JOIN}) j EXCEPT {ours}") == []


def test_postgres_types(pg, monkeypatch, small_chunks):
    pg.run(*SETUP)
    for type, values in [*POSTGRES_VALUES.items(), *POSTGRES_AS_TEXT]:
        fill(pg, type, values)
        if (type, values) in POSTGRES_AS_TEXT:
            baskets = fpcore.read_sql(pg.url, "lines", basket="basket", item="item")
        else:
            read_every_way(pg, monkeypatch, basket="n", by="basket")
            baskets = read_every_way(pg, monkeypatch, basket="basket")
        assert_is_the_self_join(pg, baskets)
        baskets.itemsets(min_count=1, max_size=2).to_sql(pg.url, "sets")
        assert pg.run("SELECT count(*) FROM sets WHERE size = 1") == pg.run(
            "SELECT count(DISTINCT item) FROM lines WHERE basket IS NOT NULL"
        )
        described = """SELECT format_type(atttypid, atttypmod), attcollation FROM pg_attribute
            WHERE attrelid = '{}'::regclass AND attname = '{}'"""
        ((name, collation),) = pg.run(described.format("lines", "item"))
        assert pg.run(described.format("pairs", "left_item")) == [(name, collation)]
        assert pg.run(described.format("sets", "items")) == [(f"{name}[]", collation)]
        pg.run("DROP VIEW seen")


def test_postgres_nan_is_no_item(pg):
    for type in ("numeric", "numeric(4,1)", "float8"):
        pg.run("DROP TABLE IF EXISTS lines")
        pg.load([["1", "NaN"]], type)
        assert [
            row.items for row in fpcore.read_sql(pg.url, "lines", basket="basket", item="item").itemsets(min_count=1)
        ] == [[1]]


def test_another_client_encoding(pg):
    pg.load([["é", "ß"]])
    url = f"{pg.url}?client_encoding=LATIN1"
    fpcore.read_sql(url, "lines", basket="basket", item="item").pairs(min_count=1).to_sql(url, "pairs")
    assert pg.run("SELECT left_item, right_item FROM pairs") == [("é", "ß")]


def test_named_items_follow_the_columns_equality(pg):
    pg.run(SETUP[0])
    for type in ("citext", "char(9)"):
        pg.run("DROP TABLE IF EXISTS lines")
        pg.load([["Post", "tea"]], type)
        baskets = fpcore.read_sql(pg.url, "lines", basket="basket", item="item")
        assert baskets.filter(exclude_items=["POST" if type == "citext" else "Post"]).count_itemsets(min_count=1) == {
            1: 1
        }


def test_writing_to_another_database(pg, other_pg, lite):
    pg.run(*SETUP, "CREATE TABLE lines (basket int, item colour, day date, price numeric(4,2))")
    pg.insert("lines", [(1, "red", "2024-01-31", "1.50"), (1, "Blue", "2024-01-31", "1.50")])
    result = fpcore.read_sql(pg.url, "lines", basket="basket", item="item", by=["day", "price"]).pairs(min_count=1)
    for target, day in ((other_pg, date(2024, 1, 31)), (lite, "2024-01-31")):
        result.to_sql(target.url, "pairs")
        assert target.run("SELECT day, CAST(price AS text), left_item, right_item FROM pairs") == [
            (day, "1.50", "red", "Blue")
        ]


@pytest.mark.parametrize("type", SQLITE_VALUES)
def test_sqlite_types(lite, monkeypatch, small_chunks, type):
    fill(lite, type, SQLITE_VALUES[type])
    read_every_way(lite, monkeypatch, basket="n", by="basket")
    assert_is_the_self_join(lite, read_every_way(lite, monkeypatch, basket="basket"))
    if type:
        assert lite.run("SELECT type FROM pragma_table_info('pairs') LIMIT 1") == [(type.partition(" COLLATE")[0],)]


@pytest.mark.parametrize("keys", [[1, "1"], [1, 1.0, "1", b"1", 2], [1, 1.5, "1.5"]])
def test_sqlite_basket_keys_may_mix_storage_classes(lite, monkeypatch, small_chunks, keys):
    fill(lite, "TEXT", list("abcdef"), keys)
    baskets = read_every_way(lite, monkeypatch, basket="basket")
    assert [(len(baskets),)] == lite.run("SELECT count(DISTINCT basket) FROM lines")
    assert len(baskets.filter(exclude_baskets=[1])) == len(baskets) - 1
    assert len(baskets.summary().largest_baskets) == len(baskets)
    assert_is_the_self_join(lite, baskets)


def test_a_sqlite_column_with_a_capital_beyond_ascii_keeps_its_type(lite):
    lite.run("CREATE TABLE lines (basket int, Étiquette varchar(9))", "INSERT INTO lines VALUES (1, 'a'), (1, 'b')")
    fpcore.read_sql(lite.url, "lines", basket="basket", item="Étiquette").pairs(min_count=1).to_sql(lite.url, "pairs")
    assert lite.run("SELECT type FROM pragma_table_info('pairs') LIMIT 1") == [("varchar(9)",)]


def test_sqlite_text_after_many_integers(lite, small_chunks):
    lite.run("CREATE TABLE lines (basket INTEGER, item TEXT)")
    lite.insert("lines", [(n, "a") for n in range(500)] + [("C1", "a")])
    assert len(fpcore.read_sql(lite.url, "lines", basket="basket", item="item")) == 501


def test_sqlite_items_that_have_no_order(lite):
    lite.load([[1, "a"]], "")
    with pytest.raises(fpcore.InputError, match=r"'item' such as .*(1 and 'a'|'a' and 1) cannot be ordered"):
        fpcore.read_sql(lite.url, "lines", basket="basket", item="item")


def test_sqlite_text_that_is_not_utf8(lite):
    lite.run("CREATE TABLE lines AS SELECT 1 AS basket, CAST(x'ff' AS TEXT) AS item")
    with pytest.raises(fpcore.InputError, match="not valid UTF-8"):
        fpcore.read_sql(lite.url, "lines", basket="basket", item="item")
