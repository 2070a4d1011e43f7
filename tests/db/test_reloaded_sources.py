"""A read gives a committed state or a `TransientError`, whatever a loader does to the source meanwhile."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress

import pytest
import sqlalchemy as sa

import fpcore
from tests.support.databases import not_on
from tests.support.servers import wait_until

N_BASKETS = 600
N_READS = 200
ROWS = f"SELECT n / 2 AS basket, n % 2 AS item FROM generate_series(0, {2 * N_BASKETS - 1}) n"
LOWER_HALF = f"{ROWS} WHERE n < {N_BASKETS}"
BOUNDS = f"FOR VALUES FROM (0) TO ({N_BASKETS // 2})"
VIEW = "CREATE OR REPLACE VIEW seen AS SELECT basket, item FROM lines"

TABLE = [f"CREATE TABLE lines AS {ROWS}", "ALTER TABLE lines ADD spare int", VIEW]
PARTITIONED = [
    "CREATE TABLE lines (basket int, item int, spare int) PARTITION BY RANGE (basket)",
    f"CREATE TABLE low PARTITION OF lines {BOUNDS}",
    "CREATE TABLE high PARTITION OF lines DEFAULT",
    f"INSERT INTO lines {ROWS}",
    VIEW,
]
#: Each reload's tables, and the statements of its one transaction. Every one leaves the same rows.
RELOADS = {
    "truncate": (TABLE, ["TRUNCATE lines", f"INSERT INTO lines {ROWS}"]),
    "rewrite": (TABLE, ["ALTER TABLE lines ALTER spare TYPE int USING spare + 1"]),
    "swap": (
        TABLE,
        [f"CREATE TABLE fresh AS {ROWS}", "DROP TABLE lines CASCADE", "ALTER TABLE fresh RENAME TO lines", VIEW],
    ),
    "swap with a standby": (
        [*TABLE, "CREATE TABLE standby (LIKE lines)"],
        [
            "DELETE FROM standby",
            f"INSERT INTO standby {ROWS}",
            "LOCK seen",
            "ALTER TABLE lines RENAME TO old",
            "ALTER TABLE standby RENAME TO lines",
            "ALTER TABLE old RENAME TO standby",
            VIEW,
        ],
    ),
    "truncate a partition": (PARTITIONED, ["TRUNCATE low", f"INSERT INTO low {LOWER_HALF}"]),
    "rewrite partitions": (PARTITIONED, ["ALTER TABLE lines ALTER spare TYPE int USING spare + 1"]),
    "swap a partition": (
        PARTITIONED,
        ["DROP TABLE low", f"CREATE TABLE low PARTITION OF lines {BOUNDS}", f"INSERT INTO low {LOWER_HALF}"],
    ),
}
SOURCES = ["lines", "seen", sa.text("SELECT * FROM lines")]


def counts(db, source):
    baskets = fpcore.read_sql(db, source, basket="basket", item="item")
    return len(baskets), [row.support_count for row in baskets.pairs(min_count=1)]


WHOLE = N_BASKETS, [N_BASKETS]


def execute(connection, statements):
    for sql in statements:
        connection.exec_driver_sql(sql, execution_options={"no_parameters": True})


def read_across_reloads(pg, statements, source, *, url=None, borrowed=False, opening=None):
    """Start a reload before each of the read's transactions, and commit it only once the read waits for its lock."""
    engine, readers, n_commits = sa.create_engine(url or pg.url), [], 0
    loader, loading = pg.engine.connect(), threading.Lock()

    @sa.event.listens_for(engine, "begin")
    def reload(connection):
        readers.append(connection)
        if connection is readers[0]:  # the others share its snapshot
            with loading:
                execute(loader, statements)
        execute(connection, opening or [])

    def read():
        with engine.connect() as connection:
            return counts(connection if borrowed else engine, source)

    waiting = (
        "SELECT 1 FROM pg_stat_activity "
        "WHERE datname = current_database() AND backend_type = 'client backend' AND wait_event_type = 'Lock'"
    )
    with ThreadPoolExecutor(1) as pool, loader:
        reading = pool.submit(read)
        while not wait([reading], 0.002).done:
            with loading:
                if loader.in_transaction() and pg.run(waiting):
                    loader.commit()
                    n_commits += 1
    engine.dispose()
    assert n_commits
    return reading.result()


@pytest.mark.parametrize("reload", RELOADS)
def test_a_read_that_waits_for_a_reload_sees_all_of_it(pg, small_chunks, reload):
    tables, statements = RELOADS[reload]
    pg.run(*tables)
    for source in SOURCES:
        for borrowed in (False, True):
            assert read_across_reloads(pg, statements, source, borrowed=borrowed) == WHOLE


@pytest.mark.parametrize("reload", RELOADS)
def test_a_callers_snapshot_from_before_a_reload_is_refused(pg, reload):
    tables, statements = RELOADS[reload]
    pg.run(*tables)
    with pg.engine.connect().execution_options(isolation_level="REPEATABLE READ") as borrowed:
        borrowed.exec_driver_sql("SELECT 1")
        with pg.engine.begin() as loader:
            execute(loader, statements)
        for source in SOURCES:
            with pytest.raises(fpcore.TransientError, match="reloaded"):
                counts(borrowed, source)
        borrowed.rollback()
        assert counts(borrowed, "lines") == WHOLE


def test_the_callers_own_reload_is_no_reason_to_refuse(pg):
    pg.run(*TABLE)
    with pg.engine.connect().execution_options(isolation_level="REPEATABLE READ") as borrowed:
        for reload in ("truncate", "rewrite", "swap"):
            execute(borrowed, ["SELECT count(*) FROM seen", *RELOADS[reload][1]])
            assert counts(borrowed, "seen") == WHOLE


def test_sources_that_lock_table_cannot_name(pg, role):
    name, url = role
    pg.run(*TABLE, f"GRANT SELECT (basket, item) ON lines TO {name}", f"CREATE MATERIALIZED VIEW stored AS {ROWS}")
    assert read_across_reloads(pg, RELOADS["truncate"][1], "lines", url=url) == WHOLE
    rebuild = ["DROP MATERIALIZED VIEW stored", f"CREATE MATERIALIZED VIEW stored AS {ROWS}"]
    for statements in (rebuild, ["REFRESH MATERIALIZED VIEW stored"]):
        assert read_across_reloads(pg, statements, "stored") == WHOLE


def test_a_view_that_is_pointed_at_another_table(pg):
    pg.run(*TABLE, "CREATE TABLE standby (LIKE lines)")
    statements = ["DELETE FROM standby", f"INSERT INTO standby {ROWS}", VIEW.replace("lines", "standby")]
    with pg.engine.connect().execution_options(isolation_level="REPEATABLE READ") as borrowed:
        execute(borrowed, statements)
        borrowed.rollback()
        assert counts(borrowed, "seen") == WHOLE  # a change that was undone is none
        with pg.engine.begin() as loader:
            borrowed.rollback()
            borrowed.exec_driver_sql("SELECT 1")
            execute(loader, statements)
        with pytest.raises(fpcore.TransientError, match="reloaded"):
            counts(borrowed, "seen")


def test_an_engine_that_opens_each_transaction_with_a_query(pg):
    pg.run(*TABLE)
    with pytest.raises(fpcore.TransientError, match="reloaded"):
        read_across_reloads(pg, RELOADS["truncate"][1], "lines", opening=["SELECT 1"])


def test_a_table_that_only_a_function_reads(pg):
    body = "BEGIN RETURN QUERY SELECT * FROM lines; END"
    pg.run(*TABLE, f"CREATE FUNCTION sold() RETURNS SETOF lines STABLE LANGUAGE plpgsql AS '{body}'")
    query, statements = sa.text("SELECT * FROM sold()"), RELOADS["truncate"][1]
    for borrowed in (False, True):
        assert read_across_reloads(pg, statements, query, borrowed=borrowed) == WHOLE


@not_on("duckdb", "mysql")
def test_the_types_are_those_of_the_rows(db, small_chunks):
    """The items turn to text just before each of the read's transactions in turn."""
    rows = f"SELECT n / 2 AS basket, CAST('0' || (n % 2) AS {{}}) AS item FROM {db.series(2 * N_BASKETS)}"
    for turn in range(3):
        db.run("DROP TABLE IF EXISTS lines", f"CREATE TABLE lines AS {rows.format('int')}")
        engine, begun = sa.create_engine(db.url, pool_size=1), []

        def retype(_, begun=begun, turn=turn):
            if len(begun) == turn:
                db.run("DROP TABLE lines", f"CREATE TABLE lines AS {rows.format('text')}")
            begun.append(turn)

        sa.event.listen(engine, "begin", retype)
        baskets = fpcore.read_sql(engine, "lines", basket="basket", item="item")
        baskets.pairs(min_count=1).to_sql(db.url, f"pairs{turn}")
        assert set(*db.run(f"SELECT left_item, right_item FROM pairs{turn}")) in ({0, 1}, {"00", "01"})
        engine.dispose()


def read_under_a_loader(db, statements):
    """The outcomes of reads of every kind of source, while the statements are committed over and over."""
    done, has_loaded = threading.Event(), threading.Event()

    def load():
        while not done.wait(0.004):
            # The database may end the loader to break a deadlock.
            with suppress(sa.exc.OperationalError):
                with db.engine.begin() as loader:
                    execute(loader, statements)
                has_loaded.set()

    outcomes, turns = [], itertools.count()

    def read():
        turn = next(turns)
        with suppress(fpcore.TransientError), db.engine.connect() as borrowed:
            outcomes.append(counts(borrowed if turn % 2 else db.engine, SOURCES[turn % len(SOURCES)]))

    def read_until_both_succeeded():
        read()
        return loading.done() or (outcomes and has_loaded.is_set())

    with ThreadPoolExecutor(1) as pool:
        loading = pool.submit(load)
        try:
            for _ in range(N_READS):
                read()
            wait_until(read_until_both_succeeded)  # On a busy machine, either side may have lost every time so far.
        finally:
            done.set()
    loading.result()
    return outcomes


@pytest.mark.parametrize("reload", RELOADS)
def test_postgres_under_a_loader(other_pg, small_chunks, reload):
    tables, statements = RELOADS[reload]
    other_pg.run(*tables, f"ALTER DATABASE {other_pg.engine.url.database} SET deadlock_timeout = 20")
    outcomes = read_under_a_loader(other_pg, statements)
    assert outcomes
    assert outcomes == [WHOLE] * len(outcomes)


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
@pytest.mark.parametrize("reload", ["refill", "rewrite", "swap"])
def test_sqlite_under_a_loader(lite, small_chunks, journal, reload):
    rows = f"SELECT (n - 1) / 2 AS basket, n % 2 AS item FROM {lite.series(2 * N_BASKETS)}"
    view = "CREATE VIEW seen AS SELECT basket, item FROM lines"
    swap = ["DROP VIEW seen", "DROP TABLE lines", "ALTER TABLE fresh RENAME TO lines", view]
    statements = {
        "refill": ["DELETE FROM lines", f"INSERT INTO lines {rows}"],
        "rewrite": ["ALTER TABLE lines ADD spare DEFAULT 1", "ALTER TABLE lines DROP spare"],
        "swap": [f"CREATE TABLE fresh AS {rows}", *swap],
    }[reload]
    lite.run(f"PRAGMA journal_mode = {journal}", f"CREATE TABLE lines AS {rows}", view)
    outcomes = read_under_a_loader(lite, ["BEGIN IMMEDIATE", *statements])
    assert outcomes
    assert outcomes == [WHOLE] * len(outcomes)


@pytest.mark.parametrize("source", ["far", "mixed"])
def test_a_reload_behind_a_foreign_table(pg, source):
    url, ((port,),) = pg.engine.url, pg.run("SHOW port")
    login = f"user '{url.username}'" + (f", password '{url.password}'" if url.password else "")
    pg.run(
        *TABLE,
        "CREATE EXTENSION postgres_fdw",
        "CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw "
        f"OPTIONS (host '127.0.0.1', port '{port}', dbname '{url.database}')",
        f"CREATE USER MAPPING FOR CURRENT_USER SERVER here OPTIONS ({login})",
        "CREATE FOREIGN TABLE far (basket int, item int) SERVER here OPTIONS (table_name 'lines')",
        "CREATE VIEW mixed AS SELECT * FROM far UNION ALL VALUES (0, 0)",
    )
    waiting = "SELECT 1 FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
    with ThreadPoolExecutor(1) as pool, pg.engine.begin() as loader:
        execute(loader, RELOADS["truncate"][1])
        reading = pool.submit(counts, pg.url, source)
        wait_until(lambda: pg.run(waiting))
    assert reading.result() == WHOLE
    pg.run("TRUNCATE lines")
    assert counts(pg.url, "mixed") == (1, [])
