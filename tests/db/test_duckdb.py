"""What is particular to DuckDB. The tests that every database shares run on it too."""

import subprocess
import sys
from contextlib import contextmanager
from datetime import date
from decimal import Decimal

import pytest

import fpcore
from tests.support import oracle
from tests.support.oracle import rows_of, shorthand

duckdb = pytest.importorskip("duckdb")

PAIRS = fpcore.from_lists(shorthand("ab*3, bc")).pairs(min_count=1)


def read(db, source="lines", **arguments):
    return fpcore.read_sql(db, source, **{"basket": "basket", "item": "item"} | arguments)


@pytest.fixture
def own():
    """A user's own connection, to a database in memory."""
    with duckdb.connect() as connection:
        connection.execute("CREATE TEMPORARY TABLE lines AS SELECT n // 2 AS basket, n % 2 AS item FROM range(8) t(n)")
        yield connection


@contextmanager
def held_by_another_process(path, *, read_only):
    hold = f"import duckdb; held = duckdb.connect({str(path)!r}, read_only={read_only}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        try:
            yield
        finally:
            holder.kill()


def test_a_path_or_a_url(tmp_path):
    for path, db in [(name := tmp_path / "a.duckdb", str(name)), (name := tmp_path / "b.db", f"duckdb:///{name}")]:
        with pytest.raises(fpcore.InputError, match="no DuckDB database at"):
            read(db)
        with pytest.raises(fpcore.TargetError):
            PAIRS.to_sql(db, "nowhere.pairs")
        assert PAIRS.to_sql(db, "pairs", dry_run=True).created
        assert not path.exists()
        assert PAIRS.to_sql(db, "pairs").database == f"duckdb:///{path}"
        with duckdb.connect(path, read_only=True) as connection:
            assert sorted(connection.execute("FROM pairs").fetchall()) == sorted(rows_of(PAIRS))


def test_its_own_connection(own):
    for _ in range(2):
        read(own).pairs(min_count=1).to_sql(own, "pairs", log="runs")
    assert own.cursor().execute("SELECT support_count FROM pairs").fetchall() == [(4,)]
    assert own.execute("SHOW TABLES").fetchall() == [("lines",), ("pairs",), ("runs",)]
    with pytest.raises(fpcore.ArgumentError, match="from_frame"):
        read(own.table("lines"))


def test_a_callers_transaction_is_read_and_never_written(own):
    own.execute("BEGIN; INSERT INTO lines VALUES (9, 0)")
    assert len(read(own)) == 5
    with pytest.raises(fpcore.TargetError, match="no savepoints"):
        PAIRS.to_sql(own, "pairs")
    assert len(read(own)) == 5
    with pytest.raises(fpcore.InputError, match="line"):
        read(own, "line")
    own.rollback()
    assert len(read(own)) == 4


def test_a_failed_write_leaves_the_old_rows_and_a_usable_connection(own):
    own.execute("CREATE TABLE kept (k int PRIMARY KEY, v int CHECK (v > 0)); INSERT INTO kept VALUES (1, 1)")
    with pytest.raises(fpcore.TargetError, match="CHECK constraint"):
        fpcore.write_sql(own.sql("SELECT 2 AS k, 0 AS v"), own, "kept", key="k")
    assert own.execute("FROM kept").fetchall() == [(1, 1)]
    assert own.execute("SHOW TABLES").fetchall() == [("kept",), ("lines",)]


def test_an_attached_database_and_a_schema(own):
    own.execute("ATTACH ':memory:' AS other; CREATE SCHEMA sales")
    for table in ("other.pairs", "sales.pairs", "pairs"):
        assert [PAIRS.to_sql(own, table).created for _ in range(2)] == [True, False]


@pytest.mark.parametrize("path", ["USE a.sales", "SET search_path = 'a.sales,a.main'", "USE a", "USE memory"])
def test_a_databases_name_means_its_schema_in_use(own, path):
    own.execute("ATTACH ':memory:' AS a; CREATE SCHEMA a.sales; SET default_order = 'desc'")
    PAIRS.to_sql(own, "a.old")
    own.execute(path)
    assert [PAIRS.to_sql(own, "a.pairs").created for _ in range(2)] == [True, False]
    assert PAIRS.to_sql(own, "a.old").created == (path == "USE a.sales")


@pytest.mark.parametrize("options", [{"read_only": True}, {"config": {"threads": 1}}])
def test_a_file_that_this_process_has_open_in_another_way(tmp_path, options):
    PAIRS.to_sql(path := tmp_path / "shop.duckdb", "pairs")
    with duckdb.connect(path, **options):
        with pytest.raises(fpcore.TargetError, match=r"another configuration.*pass it as db"):
            PAIRS.to_sql(path, "pairs", lock_timeout=600)
        if "config" in options:
            with pytest.raises(fpcore.InputError, match="another configuration"):
                read(path, "pairs")
    assert PAIRS.to_sql(path, "pairs").rows_replaced == 2


def test_lossless_arrow_and_lists_of_odd_types(own):
    own.execute("SET arrow_lossless_conversion = true")
    own.execute("CREATE TABLE odd AS SELECT [-2, 1]::HUGEINT[] AS numbers, ['01', '1']::BIT[] AS bits")
    for item, values in {"numbers": (-2, 1), "bits": ("01", "1")}.items():
        assert rows_of(read(own, "odd", basket=None, item=item).pairs(min_count=1, orient="value"))[0][:2] == values


def test_a_file_that_another_process_has_open(tmp_path):
    PAIRS.to_sql(path := tmp_path / "shop.duckdb", "pairs")
    with held_by_another_process(path, read_only=True):
        assert len(read(path, "pairs", basket="left_item", item="right_item")) == 2
        with pytest.raises(fpcore.TransientError, match="lock_timeout"):
            PAIRS.to_sql(path, "pairs", lock_timeout=0.05)
    assert PAIRS.to_sql(path, "pairs").rows_replaced == 2


def test_a_conflict_with_another_transaction_is_worth_a_retry(own):
    PAIRS.to_sql(own, "pairs")
    other = own.cursor()
    other.execute("BEGIN; DELETE FROM pairs")
    with pytest.raises(fpcore.TransientError):
        PAIRS.to_sql(own, "pairs")


def test_a_query_that_fails_midway(own):
    own.execute(
        "CREATE VIEW late AS SELECT n AS basket, if(n < 900000, 1, error('bad row')) AS item FROM range(1000000) t(n)"
    )
    with pytest.raises(fpcore.InputError, match="bad row"):
        read(own, "late")


@pytest.mark.parametrize(
    ("type", "values"),
    [
        ("UBIGINT", [1, 2**64 - 1]),
        ("HUGEINT", [1, 2**100]),
        ("HUGEINT", [-(2**100), 1]),
        ("HUGEINT", ["-9", str(2**127 - 1)]),
        ("BIT", ["00101", "0101"]),
        ("TIME WITH TIME ZONE", ["01:00:00+02", "01:00:00+03"]),
        ("UHUGEINT", [1, 2**100]),
        ("UHUGEINT", ["9", str(2**128 - 1)]),
        ("DECIMAL(6,2)", [Decimal("0.10"), Decimal("19.99")]),
        ("FLOAT", [1000001.0, 1000002.0]),
        ("DATE", [date(1960, 1, 1), date(2024, 2, 29)]),
        ("BLOB", [b"\0", b"\xff"]),
        ("ENUM('z', 'a')", ["a", "z"]),
        ("UUID", ["00000000-0000-0000-0000-000000000001", "f0000000-0000-0000-0000-000000000000"]),
    ],
)
def test_items_keep_their_values_and_their_type(own, type, values):
    own.execute(f"CREATE TABLE typed (basket int, item {type})")
    own.executemany("INSERT INTO typed VALUES (1, ?)", [[value] for value in (*values, None)])
    baskets = read(own, "typed")
    assert list(rows_of(baskets.pairs(min_count=1, orient="value"))[0][:2]) == values
    for _ in range(2):
        baskets.pairs(min_count=1).to_sql(own, "pairs")
        baskets.itemsets(min_count=1, min_size=2).to_sql(own, "sets")
    joined = "FROM typed JOIN pairs ON item IN (left_item, right_item) JOIN sets ON list_contains(items, item)"
    assert own.execute(f"SELECT typeof(left_item), typeof(items) {joined}").fetchall() == [(type, f"{type}[]")] * 2


@pytest.mark.parametrize(
    ("collation", "spelling"),
    [("nocase", "CAFÉ"), ("noaccent", "cafe"), ("nocase.noaccent", "CAFE"), ("nfc", "cafe\u0301")],
)
@pytest.mark.parametrize("order", ["asc", "desc"])
def test_a_collation_decides_which_items_are_equal(own, collation, spelling, order):
    own.execute(f"SET default_order = '{order}'")
    own.execute(f"CREATE TABLE named (basket int, item text COLLATE {collation})")
    own.execute("INSERT INTO named VALUES (1, 'café'), (1, 'tea'), (2, ?), (2, 'tea')", [spelling])
    pairs = read(own, "named").pairs(min_count=1)
    assert [row.support_count for row in pairs] == [2]
    assert len(read(own, "named", where="basket = 1").filter(exclude_items=[spelling]).pairs(min_count=1)) == 0
    pairs.to_sql(own, "pairs")
    assert own.execute("SELECT count(*) FROM pairs WHERE left_item = $1 OR right_item = $1", ["café"]).fetchone() == (
        1,
    )


def test_list_columns(own):
    own.execute("CREATE TABLE carts AS SELECT unnest([[1, 2], [2, 1, NULL], [], NULL]) AS items")
    baskets = read(own, "carts", basket=None, item="items")
    assert rows_of(baskets.pairs(min_count=1)) == oracle.pairs([[1, 2], [1, 2], [], []], 1)
    with pytest.raises(fpcore.ArgumentError, match="item_sep"):
        read(own, "carts", basket=None, item="items", item_sep=",")


@pytest.mark.parametrize("role", ["time", "by", "customer"])
@pytest.mark.parametrize("moment", ["'infinity'::date", "'-infinity'::timestamp", "'infinity'::timestamptz"])
def test_an_infinite_date_is_refused(duck, role, moment):
    duck.run(f"CREATE TABLE lines AS FROM (VALUES (1, 'a', {moment}), (2, 'a', '9999-12-30')) v (basket, item, day)")
    with pytest.raises(fpcore.InputError, match="'day' holds a date that is infinite"):
        read(duck.url, **{role: "day"})
    assert len(read(duck.url, **{role: "day"}, where="isfinite(day)")) == 1
