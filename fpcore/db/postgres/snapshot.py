"""Makes sure that a Postgres snapshot shows a state that somebody committed.

A REPEATABLE READ transaction takes its snapshot before its first query waits for a lock. If the wait was for a
TRUNCATE, a rewriting ALTER or a swap of tables, the query then reads the new table with the old snapshot, and misses
its rows. LOCK TABLE would come before the snapshot, but it cannot name a query, a materialized view or a table with
only column privileges. So the read checks its snapshot instead: the catalog's rows show each locked relation as the
snapshot has it, the catalog's functions show it as it is now, and the two must agree.
"""

from sqlalchemy import Connection, exc

from fpcore.db.base.failures import error_code
from fpcore.db.base.setbacks import SourceChanged
from fpcore.db.base.sql import run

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
SELECT latest.identity,
    seen.oid IS NOT NULL
    AND latest.identity = quote_ident(nspname) || '.' || quote_ident(relname)
    AND relfilenode = coalesce(pg_relation_filenode(relation), relfilenode)
    AND relispartition = coalesce(pg_partition_root(relation) <> relation, false)
    AND NOT EXISTS ({_REPLACED_DEFINITION})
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


_AFTER_FIRST_QUERY = "25001"


def take_snapshots_after_locks(connection: Connection) -> None:
    """Switch a new transaction to READ COMMITTED, under which a statement takes its snapshot once it has its locks."""
    try:
        run(connection, "SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    except exc.DBAPIError as error:
        if error_code(error) == _AFTER_FIRST_QUERY:  # The engine runs a query of its own in every transaction.
            raise SourceChanged from error
        raise


def check_locked_relations(connection: Connection) -> frozenset[str]:
    """Name the relations that the transaction has read. Raise `SourceChanged` if one is newer than the snapshot."""
    is_unchanged = dict(run(connection, _LOCKED_RELATIONS).all())
    if not all(is_unchanged.values()):
        raise SourceChanged
    return frozenset(is_unchanged)
