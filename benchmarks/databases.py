"""A throwaway Postgres and a SQLite file, and how the Arrow peers reach them."""

import tempfile
from contextlib import contextmanager
from dataclasses import dataclass

import adbc_driver_postgresql.dbapi
import adbc_driver_sqlite.dbapi
import sqlalchemy as sa

from tests.support import servers


@dataclass(frozen=True)
class Database:
    name: str
    url: str

    def adbc(self):
        if self.name == "SQLite":
            return adbc_driver_sqlite.dbapi.connect(self.url.removeprefix("sqlite:///"))
        return adbc_driver_postgresql.dbapi.connect(self.url)

    def engine(self, **options):
        return sa.create_engine(
            self.url.replace("postgresql:", "postgresql+psycopg:"), poolclass=sa.NullPool, **options
        )

    def run(self, *statements):
        with self.engine(isolation_level="AUTOCOMMIT").connect() as connection:
            for sql in statements:
                connection.exec_driver_sql(sql, execution_options={"no_parameters": True})

    def load(self, table, name="order_lines"):
        with self.adbc() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest(name, table.to_reader(1 << 20), mode="replace")
            connection.commit()
        self.settle(name)

    def settle(self, name):
        """Do the upkeep that a new table would otherwise get in the middle of a timed run."""
        self.run(*([f"VACUUM ANALYZE {name}", "CHECKPOINT"] if self.name == "Postgres" else ["ANALYZE"]))

    def drop_pairs(self):
        self.run("DROP TABLE IF EXISTS item_pairs")


@contextmanager
def both():
    with servers.postgres("max_wal_size=8GB") as url, tempfile.TemporaryDirectory() as folder:
        url = url.set(drivername="postgresql").render_as_string(hide_password=False)
        yield Database("Postgres", url), Database("SQLite", f"sqlite:///{folder}/shop.db")
