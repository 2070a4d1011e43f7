"""What may be given as a database, and the errors that a connection can end in."""

import asyncio
import gc
import sqlite3
import subprocess
import sys
import traceback
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

import fpcore
from tests.support.databases import not_on
from tests.support.oracle import shorthand
from tests.support.servers import wait_until

PAIRS = fpcore.from_lists(shorthand("ab*3, bc")).pairs(min_count=1)


def read(db):
    return fpcore.read_sql(db, "lines", basket="basket", item="item")


def write(db):
    return PAIRS.to_sql(db, "pairs", log="runs")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "text", ["warehouse", "host=db dbname=shop", "host=db dbname=shop.db", ":memory:", "sqlite://", "", "orders.csv"]
)
def test_text_that_is_no_path_makes_no_file(folder, text):
    with pytest.raises(fpcore.ArgumentError):
        write(text)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("dry_run", [False, True])
@pytest.mark.parametrize(
    "given",
    [
        *(f"duckdb:///{name}" for name in (":memory:x", ":MEMORY:", "o.parquet", "o.CSV.gz", "o.json", "sqlite:o.db")),
        *("duckdb:///ducklake:m", "sqlite:o.db", ":memory:.duckdb", Path(":memory:"), "sqlite:///file::memory:"),
        *(f"sqlite:///file:{uri}uri=true" for uri in (":memory:?", "?", "o?mode=memory&", "/o?vfs=memdb&")),
    ],
)
def test_a_write_that_would_go_nowhere(folder, given, dry_run):
    if "duckdb" in str(given):
        pytest.importorskip("duckdb")
    with pytest.raises(fpcore.ArgumentError):
        PAIRS.to_sql(given, "pairs", dry_run=dry_run)
    assert not list(folder.iterdir())


@pytest.mark.parametrize("name", ["o.parquet", "o.csv"])
def test_a_data_file_is_no_duckdb_database(folder, name):
    pytest.importorskip("duckdb")
    PAIRS.to_file(name)
    before = Path(name).read_bytes()
    with pytest.raises(fpcore.TargetError, match=r"not a (valid )?DuckDB database"):
        write(f"duckdb:///{name}")
    assert Path(name).read_bytes() == before


@not_on("mysql", "duckdb")
def test_a_temporary_table_needs_the_callers_connection(db):
    table = "pg_temp.pairs" if db.is_postgres else "temp.pairs"
    with pytest.raises(fpcore.TargetError, match="would vanish"):
        PAIRS.to_sql(db.url, table)
    with db.engine.connect() as connection:
        assert PAIRS.to_sql(connection, table).created


@pytest.mark.parametrize("options", ["uri=true", "mode=rwc&uri=true"])
def test_a_sqlite_uri_that_names_a_file(folder, options):
    assert write(f"sqlite:///file:shop.db?{options}").created
    assert not write("shop.db").created


def test_a_sqlite_uri_may_have_a_root_and_escapes(folder):
    assert write("my shop.db").created
    url = sa.URL.create("sqlite", database=(folder / "my shop.db").as_uri(), query={"uri": "true"})
    assert not write(url).created


@pytest.mark.parametrize("given", [Path("warehouse"), "sqlite:///warehouse", "shop.db", "a=1.SQLITE3", "me@work.db"])
def test_what_plainly_names_a_file_makes_one(folder, given):
    report = write(given)
    (file,) = folder.iterdir()
    assert report.database.startswith("sqlite:///") and report.database.endswith(file.name)
    assert report.database in str(report)
    assert not write(file.name).created


@pytest.mark.parametrize("call", [read, write])
@pytest.mark.parametrize(
    "text",
    ["Host=db;Password=hunter2", "Server=db;PWD=hunter2;x.db", "etl/hunter2@db", "etl:hunter2@db/x.db", "key=hunter2"],
)
def test_a_connection_string_is_never_quoted(folder, call, text):
    with pytest.raises(fpcore.ArgumentError) as caught:
        call(text)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert not list(folder.iterdir())


def test_the_report_names_the_database_and_the_log_does_not(pg):
    url = sa.make_url(pg.url)
    url = url.set(password=url.password or "hunter2", query={"sslpassword": "hunter2"})
    report = write(url)
    assert report.database == f"postgresql://{url.username}:***@{url.host}:{url.port}/{url.database}"
    assert "hunter2" not in f"{report} {report!r} {report.to_dict()}"
    assert url.database not in str(pg.run("SELECT * FROM runs"))


def test_a_refused_write_leaves_no_new_file(folder):
    for db in ("new.db", sa.create_engine("sqlite:///new.db")):
        with pytest.raises(fpcore.TargetError, match="columns are not"):
            PAIRS.to_sql(db, "pairs", log="PAIRS")
    with pytest.raises(fpcore.TargetError, match="nowhere"):
        PAIRS.to_sql("new.db", "nowhere.pairs")
    with pytest.raises(fpcore.TargetError, match="folder does not exist"):
        write("nowhere/new.db")
    assert PAIRS.to_sql("new.db", "pairs", dry_run=True).database.endswith("new.db")
    assert not list(folder.iterdir())


@pytest.mark.parametrize("options", [{"stream_results": True}, {"yield_per": 10}])
def test_engines_that_stream(db, small_chunks, options):
    db.load([["a", "b"]] * 2000)
    engine = db.engine.execution_options(**options)
    assert len(read(engine)) == 2000
    assert write(engine).created
    with engine.connect() as connection:
        assert len(read(connection)) == 2000
        assert write(connection).rows_replaced == 2
        assert connection.get_execution_options() == options


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_databases_in_other_encodings(pg, encoding):
    url = sa.make_url(pg.url)
    url = url.set(database=f"{url.database}_encoded")
    pg.run(f"CREATE DATABASE {url.database} ENCODING {encoding} LOCALE 'C' TEMPLATE template0")
    western, eastern = (fpcore.from_lists([["tea", item]]).pairs(min_count=1) for item in ("café", "茶"))
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    try:
        western.to_sql(url, "pairs", log="runs")
        stored = fpcore.read_sql(url, "pairs", basket="lift", item="left_item").itemsets(min_count=1)
        assert [row.items for row in stored] == [[next(iter(western)).left_item]]
        with pytest.raises(fpcore.FPCoreError, match="client_encoding=utf8"):
            eastern.to_sql(engine, "pairs")
        if encoding == "LATIN1":
            with pytest.raises(fpcore.TargetError, match='no equivalent in encoding "LATIN1"'):
                eastern.to_sql(url, "pairs")
        else:
            assert eastern.to_sql(url, "pairs").rows_replaced == 1
    finally:
        pg.run(f"DROP DATABASE {url.database} WITH (FORCE)")


@pytest.mark.parametrize("call", [read, write])
def test_a_server_that_is_too_old(pg, monkeypatch, call):
    monkeypatch.setattr("fpcore.db.postgres.connection.OLDEST_VERSION", 99)
    with pytest.raises(fpcore.ArgumentError, match=r"needs Postgres 99 or later, and this server runs \d+"):
        call(pg.url)


@pytest.mark.parametrize("option", ["sslmode=requre", "sslmod=require", "keepalives_idle=soon", "connect_timeout=soon"])
def test_a_mistyped_option_is_not_worth_a_retry(pg, option):
    with pytest.raises(fpcore.TargetError, match=r"requre|sslmod|soon"):
        write(f"{pg.url}?{option}")


@pytest.mark.parametrize("call", [read, write])
@pytest.mark.parametrize("timeout", ["idle_in_transaction_session_timeout", "idle_session_timeout"])
def test_a_session_that_timed_out_is_worth_a_retry(pg, call, timeout):
    pg.load(shorthand("ab"))
    with pg.engine.connect() as connection:
        pid = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
        connection.exec_driver_sql(f"SET {timeout} = 500")
        if timeout == "idle_session_timeout":
            connection.commit()
        wait_until(lambda: not pg.run(f"SELECT 1 FROM pg_stat_activity WHERE pid = {pid}"))
        with pytest.raises(fpcore.TransientError):
            call(connection)


@pytest.mark.parametrize("call", [read, write])
def test_asyncio_and_bare_connections_are_refused_in_words(call):
    for url in ("postgresql+asyncpg://db/shop", "sqlite+aiosqlite:///shop.db", "postgresql+psycopg_async://db/shop"):
        with pytest.raises(fpcore.ArgumentError, match="blocking driver"):
            call(url)
    with (
        closing(sqlite3.connect(":memory:")) as bare,
        pytest.raises(fpcore.ArgumentError, match=r"sqlite3\.Connection"),
    ):
        call(bare)


@pytest.mark.skipif(sys.platform == "win32", reason="psycopg cannot use the default event loop there")
@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
@pytest.mark.parametrize("pg", ["psycopg"], indirect=True)
def test_an_asyncio_engine(pg):
    pytest.importorskip("greenlet")
    from sqlalchemy.ext.asyncio import AsyncSession, create_async_engine

    async def job():
        engine = create_async_engine(pg.url)
        async with engine.connect() as connection, AsyncSession(engine) as session:
            for given in (engine, connection, session, engine.sync_engine):
                with pytest.raises(fpcore.ArgumentError, match="blocking driver"):
                    read(given)
            assert len(await connection.run_sync(read)) == 2
            with pytest.raises(fpcore.ArgumentError, match="blocking driver"):
                await session.run_sync(write)
        await engine.dispose()

    pg.load(shorthand("ab, bc"))
    asyncio.run(job())
    gc.collect()  # SQLAlchemy leaves a coroutine unawaited, whose warning would otherwise fail some later test.


def test_duckdb_missing_names_its_install_command():
    job = "import sys, fpcore; sys.modules['duckdb'] = None; fpcore.read_sql('a.duckdb', 't', basket='b', item='i')"
    failed = subprocess.run([sys.executable, "-c", job], capture_output=True, text=True)
    assert failed.stderr.splitlines()[-1].endswith('pip install "fpcore[duckdb]"')


def test_a_job_loads_only_its_own_dialect_and_no_pandas(db):
    db.load(shorthand("ab, bc"))
    db.engine.dispose()
    unwanted = [] if db.kind == "duckdb" else ["pandas"]  # DuckDB itself imports it.
    job = f"""
import sys, fpcore
pairs = fpcore.read_sql({db.url!r}, "lines", basket="basket", item="item").pairs(min_count=1)
for _ in range(2):
    pairs.to_sql({db.url!r}, "pairs", log="runs")
print(*sorted(name for name, module in sys.modules.items() if name in {unwanted} or "DIALECT" in vars(module)))
"""
    loaded = subprocess.run([sys.executable, "-c", job], check=True, capture_output=True, text=True).stdout.split()
    assert loaded == [f"fpcore.db.{db.kind}"]
