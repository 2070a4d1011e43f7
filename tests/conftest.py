import os
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import Engine, event, make_url

from tests.support import servers
from tests.support.databases import MYSQL_SERVERS, POSTGRES_DRIVERS, Db, DuckDB, MySql, Postgres, quote_lines
from tests.support.servers import unavailable

DATA = Path(os.environ.get("FPCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))
NUMBERS = count()


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not at {DATA}; set FPCORE_DATA")
    return DATA


@pytest.fixture(scope="session")
def postgres_server():
    if not any(map(find_spec, POSTGRES_DRIVERS)):
        pytest.skip("no Postgres driver is installed")
    with servers.postgres("fsync=off") as url:
        if url is None:
            unavailable("POSTGRES IS NOT TESTED: install it, or set FPCORE_TEST_POSTGRES to a superuser's URL")
        yield url


def mysql_protocol_server(server, name):
    pytest.importorskip("pymysql", reason=f"{name.upper()} IS NOT TESTED: install PyMySQL")
    variable = f"FPCORE_TEST_{name.upper()}"
    with server as url:
        if url is None:
            unavailable(f"{name.upper()} IS NOT TESTED: install {name}, or set {variable} to an administrator's URL")
        # It stays for the rest of the run, since the other server may outlive this one.
        event.listen(Engine, "before_cursor_execute", quote_lines, retval=True)
        if not os.environ.get(variable):
            # PyMySQL would load the system's certificates for each connection, which takes longer than most tests.
            url = url.update_query_dict({"ssl_disabled": "true"})
        yield url if "+" in url.drivername else url.set(drivername=f"{url.drivername}+pymysql")


@pytest.fixture(scope="session")
def mariadb_server():
    yield from mysql_protocol_server(servers.mariadb("innodb-flush-log-at-trx-commit=0", "debug-no-sync"), "MariaDB")


@pytest.fixture(scope="session")
def mysql_server():
    yield from mysql_protocol_server(servers.mysql("innodb-flush-log-at-trx-commit=0"), "MySQL")


@contextmanager
def database_in_a_file(request, kind):
    folder = request.getfixturevalue("tmp_path")
    yield kind(make_url(f"{kind.kind}:///{folder}/shop{next(NUMBERS)}.{'db' if kind is Db else kind.kind}"))


@contextmanager
def database_on_a_server(url, kind, drop_options=""):
    name = f"fpcore_test_{os.getpid()}_{next(NUMBERS)}"
    kind(url).run(f"CREATE DATABASE {name}")
    yield kind(url.set(database=name))
    kind(url).run(f"DROP DATABASE {name} {drop_options}")


def fresh_database(request, flavour):
    if flavour == "sqlite":
        return database_in_a_file(request, Db)
    if flavour in MYSQL_SERVERS:
        return database_on_a_server(request.getfixturevalue(f"{flavour}_server"), MySql)
    pytest.importorskip(flavour)
    if flavour == "duckdb":
        return database_in_a_file(request, DuckDB)
    url = request.getfixturevalue("postgres_server").set(drivername=f"postgresql+{flavour}")
    return database_on_a_server(url, Postgres, "WITH (FORCE)")


def database_fixture(name, flavours):
    @pytest.fixture(name=name, params=flavours)
    def fixture(request):
        with fresh_database(request, request.param) as db:
            yield db
            db.engine.dispose()

    return fixture


# The tests of the databases themselves widen `db` to every kind.
any_database = database_fixture("db", ["sqlite", *POSTGRES_DRIVERS])
postgres_database = database_fixture("pg", POSTGRES_DRIVERS)
second_postgres_database = database_fixture("other_pg", POSTGRES_DRIVERS[:1])
sqlite_database = database_fixture("lite", ["sqlite"])
duckdb_database = database_fixture("duck", ["duckdb"])
mysql_database = database_fixture("my", MYSQL_SERVERS)


@pytest.fixture
def role(pg):
    """A login with no privileges, as its name and a URL."""
    name = f"fpcore_role_{os.getpid()}_{next(NUMBERS)}"
    pg.run(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield name, make_url(pg.url).set(username=name, password="secret")
    pg.run(f"DROP OWNED BY {name} CASCADE", f"DROP ROLE {name}")
