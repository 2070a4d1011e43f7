"""What is particular to MySQL and MariaDB."""

from fpcore.db.base.connection import Policy
from fpcore.db.base.dialect import Dialect
from fpcore.db.mysql.connection import DRIVERS, adjusted, classify, engine_for, reading, writing
from fpcore.db.mysql.read import MySqlReader
from fpcore.db.mysql.write import MySqlTarget

DIALECT = Dialect(
    title="MySQL",
    drivers=tuple(DRIVERS),
    reader=MySqlReader,
    target=MySqlTarget,
    policy=Policy(reading, writing, adjusted),
    classify=classify,
    engine_for=engine_for,
)
