"""What is particular to DuckDB. Rows go in and out as Arrow."""

from fpcore.errors import require

require("duckdb", "duckdb")  # Without it, say what to install before any module here fails to import it.
