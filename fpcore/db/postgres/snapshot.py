"""Makes sure that a Postgres snapshot shows a state that somebody committed, and shares it with like sessions.

A REPEATABLE READ transaction takes its snapshot before its first query waits for a lock. If the wait was for a
TRUNCATE, a rewriting ALTER or a swap of tables, the query then reads the new table with the old snapshot, and misses
its rows. LOCK TABLE would come before the snapshot, but it cannot name a query, a materialized view or a table with
only column privileges. So the read checks its snapshot instead: the catalog's rows show each locked relation as the
snapshot has it, the catalog's functions show it as it is now, and the two must agree.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Self

from sqlalchemy import Connection, exc, select, text

from fpcore.db.base.connection import SAVEPOINT, Link, bracketed
from fpcore.db.base.failures import Fault, error_code
from fpcore.db.base.packed import SnapshotConnection
from fpcore.db.base.retries import SourceChanged
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query, run, sql_column
from fpcore.db.postgres.connection import classify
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


class SessionSettings(NamedTuple):
    """Two connections whose sessions are equal read a plain table alike.

    The user's SQL must mean what it means in their own session, so no setting that it could depend on is changed before
    it has run. The one setting that is changed at the start, `jit`, alters neither a plan nor a result.
    """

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


def export_snapshot(link: Link, source: Source, session: SessionSettings) -> SnapshotConnection:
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
            yield other if finds_same_table and SessionSettings.start(other) == session else None

    return connect


# A view that was pointed at another table keeps its row in pg_class, but the snapshot's row of its definition has
# been deleted by a later transaction. xmax holds the low 32 bits of that transaction's number.
_REPLACED_DEFINITION = """
SELECT FROM pg_catalog.pg_rewrite, txid_snapshot_xmin(txid_current_snapshot()) oldest,
    CAST((CAST(CAST(xmax AS text) AS bigint) - oldest) & 4294967295 AS bigint) later_by
WHERE ev_class = relation
    AND CASE WHEN xmax <> 0 AND later_by < 2147483648 THEN txid_status(oldest + later_by) = 'committed' END
"""

# Objects below 16384 are the server's own. OFFSET 0 keeps relations that our own transaction has dropped away from
# pg_identify_object, which raises an error for them before Postgres 14.
_LOCKED_RELATIONS = f"""
SELECT latest.identity, latest.type,
    seen.oid IS NOT NULL
    AND latest.identity = quote_ident(nspname) || '.' || quote_ident(relname)
    AND relfilenode = coalesce(pg_relation_filenode(relation), relfilenode)
    AND relispartition = coalesce(pg_partition_root(relation) <> relation, false)
    AND NOT EXISTS ({_REPLACED_DEFINITION}) AS is_unchanged
FROM (
    SELECT relation FROM pg_catalog.pg_locks
    WHERE pid = pg_backend_pid() AND mode = 'AccessShareLock' AND relation >= 16384
        AND pg_table_is_visible(relation) IS NOT NULL
    OFFSET 0
) locked
CROSS JOIN pg_identify_object(CAST('pg_catalog.pg_class' AS regclass), relation, 0) latest
LEFT JOIN pg_catalog.pg_class seen ON seen.oid = relation
LEFT JOIN pg_catalog.pg_namespace ON pg_namespace.oid = relnamespace
WHERE latest.type IN ('table', 'view', 'materialized view', 'foreign table')
    AND NOT starts_with(latest.schema, 'pg_temp')
"""

_POSTGRES_FDW_TABLES = """
SELECT name, has_any_column_privilege(ftrelid, 'SELECT') AS is_readable
FROM unnest(CAST(\0 AS text[])) name, pg_catalog.pg_foreign_table
JOIN pg_catalog.pg_foreign_server server ON server.oid = ftserver
JOIN pg_catalog.pg_foreign_data_wrapper wrapper ON wrapper.oid = srvfdw
JOIN pg_catalog.pg_proc handler ON handler.oid = fdwhandler
WHERE proname = 'postgres_fdw_handler'
    AND name = (pg_identify_object(CAST('pg_catalog.pg_class' AS regclass), ftrelid, 0)).identity
"""
_PROBE_SECONDS = 10

_AFTER_FIRST_QUERY = "25001"


def take_snapshots_after_locks(connection: Connection) -> None:
    """Switch a new transaction to READ COMMITTED, under which a statement takes its snapshot once it has its locks."""
    try:
        run(connection, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    except exc.DBAPIError as error:
        if error_code(error) == _AFTER_FIRST_QUERY:  # The engine runs a query of its own in every transaction.
            raise SourceChanged from error
        raise


def check_locked_relations(connection: Connection) -> dict[str, str]:
    """Name the relations that were read, with their kinds. Raise `SourceChanged` if one postdates the snapshot."""
    relations = run(connection, _LOCKED_RELATIONS).all()
    if not all(relation.is_unchanged for relation in relations):
        raise SourceChanged
    return {relation.identity: relation.type for relation in relations}


def check_foreign_tables(link: Link, source: Source, locked: Mapping[str, str]) -> None:
    """Raise `SourceChanged` if a foreign table is empty only in our snapshot of its server.

    That server's catalog is out of reach. But our transaction now holds the remote table's lock, so no further reload
    can come before another connection has taken a snapshot and looked.
    """
    names = [name for name, kind in locked.items() if kind == "foreign table"]
    if not (names and link.spare_connections()):
        return
    tables = run(link.connection, _POSTGRES_FDW_TABLES, names).all()
    readable = [text(table.name.replace(":", "\\:")) for table in tables if table.is_readable]
    probes: list[Query] = [select(sql_column("1")).select_from(table) for table in readable]
    # Behind a view or a partitioned table, the role may have no right on the foreign table itself.
    for rows in probes if len(probes) == len(tables) else [*probes, source.query]:
        has_rows = select(rows.exists())
        try:
            with bracketed(link, SAVEPOINT):
                if source.execute(link.connection, has_rows).scalar():
                    continue
            with link.another_connection() as other:
                other.execution_options(isolation_level="READ COMMITTED")
                run(other, f"SET LOCAL statement_timeout = '{_PROBE_SECONDS}s'")
                if source.execute(other, has_rows).scalar():
                    raise SourceChanged
        except exc.DBAPIError as error:
            # The other connection may wait behind the next reload, which waits for us. It may also lack our role.
            if classify(error) is not Fault.PERMANENT:
                raise SourceChanged from error
