"""What is particular to SQLite."""

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.sqlite.connection import classify, engine_for, file_of, reading, writing
from fpcore.db.sqlite.read import SqliteReader
from fpcore.db.sqlite.snapshot import database_files
from fpcore.db.sqlite.write import SqliteTarget

DIALECT = Dialect(
    title="SQLite",
    drivers=("pysqlite",),
    reader=SqliteReader,
    target=SqliteTarget,
    policy=Policy(reading, writing),
    classify=classify,
    engine_for=engine_for,
    file_of=file_of,
    opened_file=lambda link: database_files(link.driver).get("main"),
    temporary_schema="temp",
)
