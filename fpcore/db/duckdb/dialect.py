"""The record of how fpcore works with DuckDB."""

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.duckdb.connection import classify, engine_around, engine_for, file_of, opened_file, reading, writing
from fpcore.db.duckdb.driver import DRIVER_NAME
from fpcore.db.duckdb.read import DuckDBReader
from fpcore.db.duckdb.write import DuckDBTarget

DIALECT = Dialect(
    title="DuckDB",
    drivers=(DRIVER_NAME,),
    reader=DuckDBReader,
    target=DuckDBTarget,
    policy=Policy(reading, writing),
    classify=classify,
    engine_for=engine_for,
    engine_around=engine_around,
    file_of=file_of,
    opened_file=opened_file,
)
