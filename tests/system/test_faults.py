"""Kills, interrupts, races, full disks and locks: the table holds the old rows or the new."""

import itertools
import multiprocessing
import os
import random
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
import sqlalchemy as sa

import fpcore
from tests.conftest import database_fixture
from tests.support.databases import FLAVOURS, not_on
from tests.support.servers import wait_until

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="uses fork and POSIX signals"),
    pytest.mark.filterwarnings("ignore:.*multi-threaded.*:DeprecationWarning"),
]
every_database = database_fixture("db", FLAVOURS)
fork = multiprocessing.get_context("fork" if sys.platform == "linux" else None)

# Result n has one count throughout, and its own number of rows.
RESULTS = {n: fpcore.from_lists([range(200 + n)] * n).pairs(min_count=1) for n in (1, 2, 3, 4)}
STATES = {(len(result), n, n): n for n, result in RESULTS.items()}


def state(db):
    """Which result the table holds. Anything else is a KeyError."""
    return STATES[db.run("SELECT count(*), min(support_count), max(support_count) FROM pairs")[0]]


def slow_down_inserts(db):
    if db.kind == "mysql":
        db.run("CREATE TRIGGER nap AFTER INSERT ON pairs FOR EACH ROW DO sleep(60)")
        return
    db.run(
        "CREATE FUNCTION nap() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END'",
        "CREATE TRIGGER nap AFTER INSERT ON pairs EXECUTE FUNCTION nap()",
    )


def sleepers(db):
    if db.kind == "mysql":
        return db.run("SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND db = database()")
    return db.run("SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()")


@contextmanager
def interrupted_when(condition):
    """Send Ctrl-C once the condition holds, and expect it to end the block promptly."""
    sent, ended = [], threading.Event()

    def send():
        wait_until(lambda: ended.is_set() or condition())
        if not ended.is_set():  # Otherwise the signal would end the whole test run.
            sent.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

    thread = threading.Thread(target=send)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        yield
        ended.set()
    thread.join()
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - sent[0] < 10  # against a minute or for ever


def after(seconds):
    due = time.monotonic() + seconds
    return lambda: time.monotonic() > due


def write_for_ever(url, current, writes):
    """Write each result in turn, starting with the one after `current`."""
    for n in itertools.count(current):
        RESULTS[n % len(RESULTS) + 1].to_sql(url, "pairs")
        writes.value += 1


def poll(db, done, reads):
    while not done.wait(0.005):
        state(db)
        reads.value += 1


def test_fifty_kills_with_a_reader_polling(db):
    started = time.monotonic()
    RESULTS[1].to_sql(db.url, "pairs")
    RESULTS[2].to_sql(db.url, "pairs")
    two_writes = min(time.monotonic() - started, 0.3)
    rng, done, reads, seen = random.Random(0), fork.Event(), fork.Value("i", 0), set()
    # While one process writes a DuckDB file no other can open it, so there the reader has nothing to poll.
    polls = db.kind != "duckdb"
    reader = fork.Process(target=poll if polls else None, args=(db, done, reads))
    reader.start()
    try:
        for kill in range(50):
            writes = fork.RawValue("i", 0)
            writer = fork.Process(target=write_for_ever, args=(db.url, state(db), writes))
            writer.start()
            if kill % 10 == 0:  # However slow the machine is, some writers finish a write.
                wait_until(lambda writes=writes: writes.value)
            else:
                time.sleep(rng.uniform(0, 2.5 * two_writes))
            writer.kill()
            writer.join()
            assert writer.exitcode == -signal.SIGKILL
            seen.add(state(db))
            if db.is_postgres:
                db.run("VACUUM pairs")
    finally:
        done.set()
        reader.join()
    assert reader.exitcode == 0
    assert reads.value > 50 or not polls
    assert len(seen) > 1


@pytest.mark.parametrize("isolation", ["AUTOCOMMIT", "SERIALIZABLE"])
def test_racing_writers_leave_one_result(db, isolation):
    engine = db.new_engine(**{} if db.kind == "duckdb" else {"isolation_level": isolation})  # DuckDB has one level.
    for _ in range(3):
        db.run("DROP TABLE IF EXISTS pairs", "DROP TABLE IF EXISTS runs")
        start = threading.Barrier(len(RESULTS))

        def write(result, start=start):
            start.wait()
            return result.to_sql(engine, "pairs", log="runs", checks=fpcore.Checks(max_drop=1))

        with ThreadPoolExecutor(len(RESULTS)) as pool:
            reports = list(pool.map(write, RESULTS.values()))
        assert [report.created for report in reports].count(True) == 1
        # The writers took turns: each replaced the whole of another's rows, and the table holds those left over.
        replaced = [report.rows_replaced for report in reports if not report.created]
        assert sorted([*replaced, len(RESULTS[state(db)])]) == [len(result) for result in RESULTS.values()]
        assert db.run("SELECT count(*) FROM runs") == [(len(RESULTS),)]
    engine.dispose()


@not_on("duckdb")
def test_a_lock_not_granted_in_time(db):
    RESULTS[1].to_sql(db.url, "pairs")
    with db.engine.connect() as holder:
        RESULTS[2].to_sql(holder, "pairs")
        with pytest.raises(fpcore.TransientError, match="lock_timeout"):
            RESULTS[3].to_sql(db.url, "pairs", lock_timeout=0.05)
        with interrupted_when(after(0.3)):
            RESULTS[3].to_sql(db.url, "pairs")
    assert state(db) == 1


def test_a_sqlite_reader_that_never_lets_go(lite):
    RESULTS[1].to_sql(lite.url, "pairs")
    with lite.engine.connect() as reader:
        reader.exec_driver_sql("BEGIN")
        reader.exec_driver_sql("SELECT count(*) FROM pairs").all()
        with pytest.raises(fpcore.TransientError, match="locked"):
            RESULTS[2].to_sql(lite.url, "pairs", lock_timeout=0.05)
    assert state(lite) == 1


@pytest.mark.parametrize("isolation", ["AUTOCOMMIT", "SERIALIZABLE"])
def test_a_full_disk(lite, isolation):
    RESULTS[1].to_sql(lite.url, "pairs")
    engine = sa.create_engine(lite.url, isolation_level=isolation)
    sa.event.listen(engine, "connect", lambda driver, _: driver.execute("PRAGMA max_page_count = 1"))
    with pytest.raises(fpcore.TargetError, match="full"):
        fpcore.from_lists([range(400)]).pairs(min_count=1).to_sql(engine, "pairs")
    assert state(lite) == 1
    engine.dispose()


@not_on("sqlite", "duckdb")
def test_a_terminated_backend(db):
    RESULTS[1].to_sql(db.url, "pairs")
    slow_down_inserts(db)
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(RESULTS[2].to_sql, db.engine, "pairs")
        ((backend,),) = wait_until(lambda: sleepers(db))
        db.run(f"SELECT pg_terminate_backend({backend})" if db.is_postgres else f"KILL {backend}")
        assert isinstance(writing.exception(), fpcore.TransientError)
    assert state(db) == 1
    assert db.engine.pool.checkedout() == 0


@not_on("sqlite", "duckdb")
def test_ctrl_c_cancels_a_servers_write(db):
    RESULTS[1].to_sql(db.url, "pairs")
    slow_down_inserts(db)
    with interrupted_when(lambda: sleepers(db)):
        RESULTS[2].to_sql(db.engine.execution_options(isolation_level="AUTOCOMMIT"), "pairs")
    wait_until(lambda: not sleepers(db), 10)
    assert state(db) == 1
    assert db.engine.pool.checkedout() == 0


def test_ctrl_c_cancels_a_sqlite_write(lite):
    RESULTS[1].to_sql(lite.url, "pairs")
    lite.run(
        "CREATE TRIGGER slow AFTER INSERT ON pairs BEGIN SELECT count(*) FROM pairs a, pairs b "
        "WHERE a.lift < b.lift + new.lift; END"
    )
    with interrupted_when(after(0.3)):
        RESULTS[2].to_sql(lite.engine, "pairs")
    assert state(lite) == 1


def test_ctrl_c_cancels_a_read(db):
    slow = {"postgres": "SELECT 1 AS b, 1 AS i FROM pg_sleep(60)", "mysql": "SELECT 1 AS b, sleep(60) AS i"}
    has_server = db.kind in slow
    db.run("CREATE VIEW slow AS " + slow.get(db.kind, f"SELECT 1 AS b, max(n % 7) AS i FROM {db.series(10**12)}"))
    with interrupted_when((lambda: sleepers(db)) if has_server else after(0.3)):
        fpcore.read_sql(db.engine, "slow", basket="b", item="i")
    if has_server:
        wait_until(lambda: not sleepers(db), 10)
    assert db.engine.pool.checkedout() == 0


SEARCHES = {
    "count": lambda baskets: baskets.count_itemsets(min_count=1),
    "closed": lambda baskets: baskets.itemsets(min_count=1, kind="closed", min_size=60),
    "maximal": lambda baskets: baskets.itemsets(min_count=9, kind="maximal", min_size=50),
    "rules": lambda _: fpcore.from_lists([range(21), [21]]).rules(
        min_count=1, min_confidence=0, max_right_size=None, top=1, rank_by="lift", max_results=2 * 10**9
    ),
    # No two items are in just the same baskets, which would spare the search their pairs.
    "pairs": lambda _: fpcore.from_lists(np.flatnonzero(np.arange(2**17) >> bit & 1) for bit in range(17)).pairs(
        min_count=1, per_item=1
    ),
}


@pytest.mark.parametrize("search", SEARCHES.values(), ids=SEARCHES)
def test_ctrl_c_stops_a_search(search):
    rng = random.Random(0)
    baskets = fpcore.from_lists([rng.sample(range(150), 120) for _ in range(500)])
    with interrupted_when(after(1)):
        search(baskets)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fpcore")]


@pytest.mark.parametrize(("method", "options"), [("followed_by", {"per_item": 1}), ("sequences", {"max_size": 2})])
def test_ctrl_c_stops_a_search_in_time(method, options):
    n = 60_000
    log = pa.table({"who": [1] * n, "at": pa.array(range(n), pa.timestamp("s")), "page": range(n)})
    events = fpcore.from_frame(log, item="page", customer="who", time="at")
    with interrupted_when(after(0.5)):
        getattr(events, method)(min_customers=1, max_results=2 * 10**9, **options)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fpcore")]
