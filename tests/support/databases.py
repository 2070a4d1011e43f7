"""A test's own empty database, of any kind, and the marks that choose the kinds on which a test runs."""

import json
import re

import pytest
import sqlalchemy as sa

POSTGRES_DRIVERS = ["psycopg", "psycopg2"]
MYSQL_SERVERS = ["mariadb", "mysql"]
#: Every kind of database: for Postgres every driver, and for MySQL both servers.
FLAVOURS = ["sqlite", *POSTGRES_DRIVERS, "duckdb", *MYSQL_SERVERS]


def not_on(*kinds):
    """Run a test's `db` on every database but these, which lack what it is about or have a test of their own."""
    several = {"postgres": POSTGRES_DRIVERS, "mysql": MYSQL_SERVERS}
    left_out = [flavour for kind in kinds for flavour in several.get(kind, [kind])]
    return pytest.mark.parametrize("db", [each for each in FLAVOURS if each not in left_out], indirect=True)


class Db:
    """A SQLite database, and what the other kinds have in common with one."""

    kind = "sqlite"
    placeholder = "?"
    #: A type for short text that can be part of a key.
    text = "text"
    has_arrays = False

    def __init__(self, url):
        self.url = url.render_as_string(hide_password=False)
        self.engine = self.new_engine()
        self._admin = self.new_engine(poolclass=sa.NullPool, **self._admin_options())

    @property
    def is_postgres(self):
        return self.kind == "postgres"

    def new_engine(self, **options):
        return sa.create_engine(self.url, **options)

    def _admin_options(self):
        return {"isolation_level": "AUTOCOMMIT"}

    def run(self, *statements):
        """Run and commit each statement, and return the last one's rows."""
        with self._admin.connect() as connection:
            for sql in statements:
                result = connection.exec_driver_sql(sql, execution_options={"no_parameters": True})
                rows = [tuple(row) for row in result] if result.returns_rows else None
                connection.commit()
        return rows

    def insert(self, table, rows):
        marks = ", ".join([self.placeholder] * len(rows[0]))
        with self.engine.begin() as connection:
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES ({marks})", list(rows))

    def load(self, baskets, item_type="text"):
        """Make the table `lines` of `basket` and `item`."""
        self.run(f"CREATE TABLE lines (basket bigint, item {item_type})")
        self.insert("lines", [(number, item) for number, basket in enumerate(baskets) for item in basket or [None]])

    def series(self, n):
        """A subquery whose column `n` runs from 1 to n."""
        return f"(WITH RECURSIVE s(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM s WHERE n < {n}) SELECT n FROM s) series"

    def as_list(self, stored):
        """A list that was read from a result table."""
        return stored if self.has_arrays else json.loads(stored)

    def tables(self):
        return sorted(sa.inspect(self._admin).get_table_names())

    def primary_key(self, table):
        return sa.inspect(self._admin).get_pk_constraint(table)["constrained_columns"]

    def indexes(self, table):
        return [index["name"] for index in sa.inspect(self._admin).get_indexes(table)]


class Postgres(Db):
    kind = "postgres"
    placeholder = "%s"
    has_arrays = True

    def series(self, n):
        return f"generate_series(1, {n}) AS series(n)"


class DuckDB(Db):
    kind = "duckdb"
    has_arrays = True
    series = Postgres.series

    def new_engine(self, **options):
        """DuckDB has no SQLAlchemy dialect of its own, so the tests borrow fpcore's."""
        from fpcore.db.duckdb.connection import engine_for

        engine = sa.create_engine(engine_for(sa.make_url(self.url)).url, **options)
        sa.event.listen(engine, "connect", lambda handle, _: handle.open(60))
        return engine

    def _admin_options(self):
        return {}

    def insert(self, table, rows):
        """One statement takes a fraction of the time that one for each row does."""
        marks = ", ".join([f"({', '.join('?' * len(rows[0]))})"] * len(rows))
        with self._admin.begin() as connection:
            connection.exec_driver_sql(f"INSERT INTO {table} VALUES {marks}", tuple(v for row in rows for v in row))

    def primary_key(self, table):
        key = f"table_name = '{table}' AND constraint_type = 'PRIMARY KEY'"
        return self.run(f"SELECT constraint_column_names FROM duckdb_constraints() WHERE {key}")[0][0]

    def indexes(self, table):
        return [name for (name,) in self.run(f"SELECT index_name FROM duckdb_indexes() WHERE table_name = '{table}'")]


class MySql(Db):
    kind = "mysql"
    placeholder = "%s"
    text = "varchar(100)"

    def _admin_options(self):
        standard_sql = "SET sql_mode = 'STRICT_ALL_TABLES,ANSI_QUOTES,PIPES_AS_CONCAT'"
        return {"isolation_level": "AUTOCOMMIT", "connect_args": {"init_command": standard_sql}}

    def series(self, n):
        """Recursion has a low limit here, so the numbers are made from their digits."""
        digits = " UNION ALL ".join(f"SELECT {digit} AS d" for digit in range(10))
        places = range(len(str(n - 1)))
        number = " + ".join(f"{10**place} * p{place}.d" for place in places)
        tables = ", ".join(f"({digits}) p{place}" for place in places)
        return f"(SELECT 1 + {number} AS n FROM {tables} WHERE {number} < {n}) series"


def quote_lines(connection, cursor, sql, parameters, context, many):
    """MySQL reserves the word `lines`, which the SQL that the tests share has as a table's name."""
    if connection.dialect.name in ("mysql", "mariadb"):
        sql = re.sub(r"""(?<![`'"\w.])lines(?![`'"\w])""", "`lines`", sql)
    return sql, parameters
