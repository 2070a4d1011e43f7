"""What Postgres' catalog says about a table that is to be written."""

from dataclasses import dataclass

from sqlalchemy import Connection

from fpcore.db.base.sql import TableName, run
from fpcore.db.base.target import TableColumn
from fpcore.db.postgres.types import PostgresType, describe

TABLE_KINDS = ("r", "p")
#: Stands for the kind of a table that exists, but was created after this transaction's snapshot.
TOO_NEW = "?"

_KIND = f"""
SELECT coalesce((SELECT relkind FROM pg_catalog.pg_class WHERE oid = found), '{TOO_NEW}')
FROM to_regclass(\0) found WHERE found IS NOT NULL
"""

# A column of a partition key, or of an expression in one, is recorded as something that its own table depends on.
_COLUMNS = """
SELECT attname AS name, atttypid::bigint AS type_oid, atttypmod AS modifier,
    (SELECT pg_get_expr(adbin, adrelid) FROM pg_catalog.pg_attrdef WHERE adrelid = attrelid AND adnum = attnum)
        AS default,
    attidentity <> '' OR attgenerated <> '' AS is_automatic,
    EXISTS (SELECT FROM pg_catalog.pg_index
        WHERE indrelid = attrelid AND indisunique AND indnkeyatts > 1 AND attnum = ANY (indkey)) AS in_longer_key,
    attname IN (
        SELECT part.attname FROM pg_partition_tree(to_regclass(\0))
        JOIN pg_catalog.pg_depend ON classid = 'pg_catalog.pg_class'::regclass AND refclassid = classid
            AND objid = relid AND refobjid = relid AND deptype = 'i'
        JOIN pg_catalog.pg_attribute part ON part.attrelid = relid AND part.attnum = objsubid) AS is_partition_key,
    has_column_privilege(attrelid, attnum, 'SELECT') AS is_readable
FROM pg_catalog.pg_attribute WHERE attrelid = to_regclass(\0) AND attnum > 0 AND NOT attisdropped ORDER BY attnum
"""

_DELETE_HAZARDS = """
WITH family AS (
    SELECT to_regclass(\0) AS oid UNION SELECT relid FROM pg_partition_tree(to_regclass(\0))
)
SELECT row_security_active(c.oid) AS has_row_security,
    (SELECT min(conrelid::regclass::text) FROM pg_catalog.pg_constraint
     WHERE confrelid IN (SELECT oid FROM family) AND confdeltype IN ('c', 'n', 'd')) AS cascades_into,
    (SELECT min(inhrelid::regclass::text) FROM pg_catalog.pg_inherits
     WHERE inhparent = c.oid AND relkind = 'r') AS inherited_by,
    EXISTS (SELECT FROM pg_catalog.pg_rewrite WHERE ev_class = c.oid AND ev_type = '4') AS has_rule,
    EXISTS (SELECT FROM pg_catalog.pg_trigger
        WHERE tgrelid IN (SELECT oid FROM family) AND NOT tgisinternal) AS has_triggers,
    current_setting('transaction_isolation') IN ('repeatable read', 'serializable')
        AND relpersistence <> 't' AS has_snapshot
FROM pg_catalog.pg_class c WHERE c.oid = to_regclass(\0)
"""

_HYPERTABLE_DIMENSIONS = """
SELECT column_name FROM timescaledb_information.dimensions
JOIN pg_catalog.pg_namespace n ON nspname = hypertable_schema
JOIN pg_catalog.pg_class c ON relnamespace = n.oid AND relname = hypertable_name
WHERE c.oid = to_regclass(\0)
"""


@dataclass(frozen=True)
class DeleteHazards:
    """What could make a DELETE miss some of a table's rows, or reach another table's."""

    has_row_security: bool
    cascades_into: str | None
    inherited_by: str | None
    has_rule: bool
    has_triggers: bool
    #: Whether the transaction sees one snapshot throughout, which may be older than the table's rows.
    has_snapshot: bool


def relation_kind(connection: Connection, table: TableName) -> str | None:
    """The `relkind` of whatever has this name, or None if nothing has."""
    return run(connection, _KIND, table.sql).scalar()


def delete_hazards(connection: Connection, table: TableName) -> DeleteHazards:
    return DeleteHazards(**run(connection, _DELETE_HAZARDS, table.sql, table.sql, table.sql).mappings().one())


def hypertable_dimensions(connection: Connection, table: TableName) -> list[str]:
    """The columns by which TimescaleDB partitions the table. There are none unless it is a hypertable."""
    if not run(connection, "SELECT to_regclass('timescaledb_information.dimensions') IS NOT NULL").scalar():
        return []
    return run(connection, _HYPERTABLE_DIMENSIONS, table.sql).scalars().all()


def table_columns(connection: Connection, table: TableName, dimensions: list[str]) -> list[TableColumn[PostgresType]]:
    found = run(connection, _COLUMNS, table.sql, table.sql).all()
    types = describe(connection, [column.type_oid for column in found], [column.modifier for column in found])
    return [
        TableColumn(
            column.name,
            type,
            declared_type=type.name,
            default=column.default,
            is_automatic=column.is_automatic,
            slices_table=column.in_longer_key or column.is_partition_key or column.name in dimensions,
            is_readable=column.is_readable,
        )
        for column, type in zip(found, types, strict=True)
    ]
