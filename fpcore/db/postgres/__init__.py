"""What is particular to Postgres."""

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.postgres.connection import DRIVERS, adjusted, classify, engine_for, reading, writing
from fpcore.db.postgres.read import PostgresReader
from fpcore.db.postgres.write import PostgresTarget

DIALECT = Dialect(
    title="Postgres",
    drivers=DRIVERS,
    reader=PostgresReader,
    target=PostgresTarget,
    policy=Policy(reading, writing, adjusted),
    classify=classify,
    engine_for=engine_for,
    temporary_schema="pg_temp",
)
