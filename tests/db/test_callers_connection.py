"""Whatever stops a read or a write, the caller's connection is left as it was."""

import gc
import signal
import sys
import threading
from contextlib import contextmanager
from itertools import count

import pytest
import sqlalchemy as sa

import fpcore
from fpcore.db.base.connection import in_transaction
from tests.support.databases import not_on
from tests.support.oracle import shorthand
from tests.support.servers import wait_until

OLD = fpcore.from_lists(shorthand("ab*3, bc")).pairs(min_count=1)
NEW = fpcore.from_lists(shorthand("xy*2, yz, xz")).pairs(min_count=1)
#: The calls that are steps of a job: each statement, and the work on each batch.
STATEMENT_STEPS = {"do_execute", "do_execute_no_params", "do_rollback", "do_commit"}
ROW_STEPS = {"add", "finish", "_completed", "check_values", "_report"}


def read(db, source="lines", **arguments):
    return fpcore.read_sql(db, source, basket="basket", item="item", **arguments)


def write(db):
    return NEW.to_sql(db, "pairs", log="runs")


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def run_out_of_memory():
    raise MemoryError


@pytest.fixture(autouse=True)
def strict_process(monkeypatch):
    """No garbage collection closes what a job left open, and every step is taken on this thread."""
    monkeypatch.setenv("FPCORE_THREADS", "1")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.disable()
    yield
    gc.enable()
    signal.signal(signal.SIGINT, previous)


def stopped_at(step, stop, job):
    """Run the job, and call `stop` at that step. Return the exception, or None if the job has fewer steps."""
    steps = count()

    def watch(frame, event, argument):
        name, module = frame.f_code.co_name, frame.f_globals.get("__name__", "")
        is_step = name in ROW_STEPS and module.startswith("fpcore")
        if (is_step or (stop is ctrl_c and name in STATEMENT_STEPS)) and next(steps) == step:
            stop()

    tracer = sys.gettrace()
    sys.settrace(watch)
    try:
        job()
    except (KeyboardInterrupt, MemoryError) as error:
        return error
    finally:
        sys.settrace(tracer)
    assert next(steps) <= step, "The job went on as if nothing had happened."
    return None


@pytest.mark.parametrize("stop", [ctrl_c, run_out_of_memory])
@pytest.mark.parametrize("job", [read, write])
@pytest.mark.parametrize("state", ["idle", "in a transaction", "autocommit"])
def test_a_stop_at_each_step(db, small_chunks, state, job, stop):
    if db.kind == "duckdb" and (state == "autocommit" or (state, job) == ("in a transaction", write)):
        pytest.skip("DuckDB has no such mode, and refuses such a write")
    db.load(shorthand("ab*60"))
    db.run("CREATE TABLE notes (n int)")
    engine = db.engine.execution_options(isolation_level="AUTOCOMMIT") if state == "autocommit" else db.engine
    OLD.to_sql(engine, "pairs", log="runs")
    held, n_notes = [], 0
    with engine.connect() as connection:
        driver = connection.connection.driver_connection
        for step in count():
            if state == "in a transaction":
                connection.exec_driver_sql("INSERT INTO notes VALUES (1)")
                n_notes += 1
            if (error := stopped_at(step, stop, lambda: job(connection))) is None:
                break
            held.append(error)
            assert connection.in_transaction() == in_transaction(driver) == (state == "in a transaction"), step
            connection.exec_driver_sql("INSERT INTO notes VALUES (2)")
            n_notes += 1
            connection.commit()
            ((notes, pairs),) = db.run("SELECT (SELECT count(*) FROM notes), (SELECT count(*) FROM pairs)")
            assert notes == n_notes and pairs in (len(OLD), len(NEW)), step
    assert len(held) > 1
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("fpcore")]


@pytest.mark.parametrize("stop", [ctrl_c, run_out_of_memory])
@pytest.mark.parametrize(("job", "has_begun"), [(read, False), (read, True), (write, False)])
def test_a_stop_at_each_step_on_duckdbs_own_connection(monkeypatch, job, has_begun, stop):
    duckdb = pytest.importorskip("duckdb")
    monkeypatch.setattr("fpcore.db.duckdb.read.BATCH_ROWS", 2048)
    held = []
    with duckdb.connect() as own:
        own.execute("CREATE TABLE lines AS SELECT n // 2 AS basket, (n % 2)::text AS item FROM range(5000) t(n)")
        own.execute("CREATE TABLE notes (n int)")
        for step in count():
            if has_begun:
                own.execute("BEGIN; INSERT INTO notes VALUES (-1)")
            if (error := stopped_at(step, stop, lambda: job(own))) is None:
                break
            held.append(error)
            own.execute("INSERT INTO notes VALUES (1)")
            if has_begun:
                own.execute("COMMIT")
            assert own.cursor().execute("SELECT count(*) FROM notes").fetchall() == [(len(held) * (1 + has_begun),)]
    assert len(held) > 1


def test_a_refused_read_on_duckdbs_own_connection(tmp_path):
    duckdb = pytest.importorskip("duckdb")
    with duckdb.connect(tmp_path / "shop.duckdb") as own:
        own.execute("CREATE TABLE lines AS SELECT n AS basket, [1, 2] AS item, 1.5 AS price FROM range(500000) t(n)")
        with pytest.raises(fpcore.FPCoreError) as held:
            read(own, value="price")
        own.execute("CREATE TABLE notes AS SELECT 1")
    with duckdb.connect(tmp_path / "shop.duckdb") as again:
        assert again.execute("FROM notes").fetchall() == [(1,)], held


@contextmanager
def ctrl_c_when(condition):
    def send():
        wait_until(condition)
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    thread = threading.Thread(target=send)
    with pytest.raises(KeyboardInterrupt):
        thread.start()
        yield
    thread.join()


@not_on("duckdb")
@pytest.mark.skipif(sys.platform == "win32", reason="a thread cannot be sent a signal there")
def test_ctrl_c_cancels_a_query_and_keeps_the_callers_transaction(db):
    slow = {"postgres": "pg_sleep(600)", "mysql": "(SELECT sleep(600) AS n) s"}.get(db.kind, db.series(10**12))
    item = "1" if db.is_postgres else "max(n % 7)"
    db.run(f"CREATE VIEW slow AS SELECT 1 AS basket, {item} AS item FROM {slow}", "CREATE TABLE notes (n int)")
    sleepers = {
        "postgres": "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()",
        "mysql": "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep' AND db = database()",
    }
    is_running = threading.Event()
    with db.engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO notes VALUES (1)")
        if db.kind == "sqlite":
            connection.connection.driver_connection.set_progress_handler(is_running.set, 10**6)
        with ctrl_c_when(lambda: db.run(sleepers[db.kind]) if db.kind in sleepers else is_running.is_set()):
            read(connection, "slow")
        connection.exec_driver_sql("INSERT INTO notes VALUES (2)")
    assert db.run("SELECT count(*) FROM notes") == [(2,)]


@not_on("duckdb")
def test_a_failure_keeps_what_the_caller_wrote_through_the_driver(db):
    db.run("CREATE TABLE notes (n int)")
    with db.engine.connect() as connection:
        connection.connection.cursor().execute("INSERT INTO notes VALUES (1)")
        with pytest.raises(fpcore.InputError, match="no table"):
            read(connection)
        connection.connection.commit()
    assert db.run("SELECT n FROM notes") == [(1,)]


def test_ctrl_c_keeps_a_database_in_memory():
    engine = sa.create_engine("sqlite://")
    OLD.to_sql(engine, "pairs")
    for step in count():
        if stopped_at(step, ctrl_c, lambda: write(engine)) is None:
            break
        assert sa.inspect(engine).has_table("pairs")
    engine.dispose()
