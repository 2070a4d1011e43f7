"""The settings of a Postgres session that bear on a read.

The user's SQL must mean what it means in their own session, so no setting that it could depend on is changed before
it has run. The one setting that is changed at the start, `jit`, alters neither a plan nor a result.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, Self

from sqlalchemy import Connection, select, text

from fpcore.db.base.connection import Link
from fpcore.db.base.sharing import SnapshotConnection
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query, run
from fpcore.db.postgres.ranges import QueryPlan

# Compiling a query that only packs rows takes longer than it saves.
_JIT_OFF = "set_config('jit', 'off', true)"

_SETTINGS = f"""
SELECT current_setting('transaction_isolation'), current_setting('DateStyle'), current_setting('IntervalStyle'),
    current_setting('extra_float_digits'), current_setting('TimeZone'), CAST(current_user AS text), {_JIT_OFF}
"""
_STANDARD_STYLES = (
    "set_config('DateStyle', 'ISO', true) || set_config('IntervalStyle', 'postgres', true)"
    " || set_config('extra_float_digits', '3', true)"
)


class Session(NamedTuple):
    """Two connections whose sessions are equal read a plain table alike."""

    isolation: str
    date_style: str
    interval_style: str
    extra_float_digits: str
    time_zone: str
    user: str

    @classmethod
    def start(cls, connection: Connection) -> Self:
        """Read the settings, and turn off `jit` until the transaction or savepoint is rolled back."""
        *settings, _jit = run(connection, _SETTINGS).one()
        return cls(*settings)

    @property
    def has_snapshot_per_statement(self) -> bool:
        return self.isolation in ("read committed", "read uncommitted")

    @property
    def has_standard_styles(self) -> bool:
        """Whether dates, intervals and floats are written as exact text that any other session reads alike."""
        is_exact = int(self.extra_float_digits) > 0
        return self.date_style.startswith("ISO") and self.interval_style == "postgres" and is_exact

    def restore_styles(self, connection: Connection) -> None:
        """Undo `in_standard_styles`, before the user's SQL runs again."""
        sql = (
            "SELECT set_config('DateStyle', \0, true), set_config('IntervalStyle', \0, true), "
            "set_config('extra_float_digits', \0, true)"
        )
        run(connection, sql, self.date_style, self.interval_style, self.extra_float_digits)


def in_standard_styles(rows: Query) -> Query:
    """Return the same rows, in a query that switches to the standard styles once the last of them has been found."""
    stored = rows.cte("fpcore_rows").prefix_with("MATERIALIZED")
    after_last_row = f"SELECT {_STANDARD_STYLES} FROM (SELECT count(*) AS n FROM fpcore_rows) counted WHERE n >= 0"
    return select(stored).where(text(f"({after_last_row}) IS NOT NULL"))


def export_snapshot(link: Link, source: Source, session: Session) -> SnapshotConnection:
    """Return a way to open further connections that see the source's table as this transaction does."""
    assert source.table is not None
    table, find_table = source.table.sql, "CAST(to_regclass(\0) AS oid)"
    snapshot, table_oid = run(link.connection, f"SELECT pg_export_snapshot(), {find_table}", table).one()

    @contextmanager
    def connect() -> Iterator[Connection | None]:
        with link.another_connection() as other:
            other.execution_options(isolation_level="REPEATABLE READ")
            run(other, f"SET TRANSACTION SNAPSHOT '{snapshot}'")
            # A wait for a lock, behind DDL that waits for the first connection, would never end.
            run(other, "SET LOCAL lock_timeout = 1")
            QueryPlan.of(other, source)
            finds_same_table = run(other, f"SELECT {find_table}", table).scalar() == table_oid
            yield other if finds_same_table and Session.start(other) == session else None

    return connect
