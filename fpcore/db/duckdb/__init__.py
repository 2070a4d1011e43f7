"""What is particular to DuckDB. Rows go in and out as Arrow."""

from fpcore.errors import require

require("duckdb", "duckdb")  # Without it, say what to install before any module here fails to import it.

# ruff: noqa: E402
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
