import os
from contextlib import contextmanager
from importlib.util import find_spec
from itertools import count
from pathlib import Path

import pytest
from sqlalchemy import create_engine, make_url
from sqlalchemy.pool import NullPool

from tests.support import servers
from tests.support.servers import unavailable

DATA = Path(os.environ.get("FPCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))
DRIVERS = ["psycopg", "psycopg2"]
NUMBERS = count()


class Db:
    """A fresh, empty database."""

    def __init__(self, url):
        self.url = url.render_as_string(hide_password=False)
        self.is_postgres = url.get_backend_name() == "postgresql"
        self.engine = create_engine(url)
        self._admin = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")

    def run(self, *statements):
        """Run and commit each statement, and return the last one's rows."""
        with self._admin.connect() as connection:
            for sql in statements:
                result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
            return [tuple(row) for row in result] if result.returns_rows else None

    def insert(self, table, rows):
        marks = ", ".join(["%s" if self.is_postgres else "?"] * len(rows[0]))
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", list(rows))

    def load(self, baskets, item_type="text"):
        """Make the table `lines` of `basket` and `item`."""
        self.run(f"CREATE TABLE lines (basket bigint, item {item_type})")
        self.insert("lines", [(number, item) for number, basket in enumerate(baskets) for item in basket or [None]])

    def series(self, n):
        """A subquery whose column `n` runs from 1 to n."""
        if self.is_postgres:
            return f"generate_series(1, {n}) AS series(n)"
        return f"(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {n}) SELECT n FROM s) series"


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip(f"the public data sets are not at {DATA}; set FPCORE_DATA")
    return DATA


@pytest.fixture(scope="session")
def postgres_server():
    if not any(map(find_spec, DRIVERS)):
        pytest.skip("no Postgres driver is installed")
    with servers.postgres("fsync=off") as url:
        if url is None:
            unavailable("POSTGRES IS NOT TESTED: install it, or set FPCORE_TEST_POSTGRES to a superuser's URL")
        yield url


@contextmanager
def fresh_database(request, flavour):
    if flavour == "sqlite":
        db = Db(make_url(f"sqlite:///{request.getfixturevalue('tmp_path')}/shop{next(NUMBERS)}.db"))
        yield db
        db.engine.dispose()
        return
    pytest.importorskip(flavour)
    url = request.getfixturevalue("postgres_server").set(drivername=f"postgresql+{flavour}")
    name = f"fpcore_test_{os.getpid()}_{next(NUMBERS)}"
    Db(url).run(f"CREATE DATABASE {name}")
    db = Db(url.set(database=name))
    yield db
    db.engine.dispose()
    Db(url).run(f"DROP DATABASE {name} WITH (FORCE)")


def database_fixture(name, flavours):
    @pytest.fixture(name=name, params=flavours)
    def fixture(request):
        with fresh_database(request, request.param) as db:
            yield db

    return fixture


any_database = database_fixture("db", ["sqlite", *DRIVERS])
postgres_database = database_fixture("pg", DRIVERS)
second_postgres_database = database_fixture("other_pg", DRIVERS[:1])
sqlite_database = database_fixture("lite", ["sqlite"])


@pytest.fixture
def role(pg):
    """A login with no privileges, as its name and a URL."""
    name = f"fpcore_role_{os.getpid()}_{next(NUMBERS)}"
    pg.run(f"CREATE ROLE {name} LOGIN PASSWORD 'secret'")
    yield name, make_url(pg.url).set(username=name, password="secret")
    pg.run(f"DROP OWNED BY {name} CASCADE", f"DROP ROLE {name}")
