"""What MySQL's catalog says about a table."""

from typing import Any, NamedTuple

from sqlalchemy import Connection, exc

from fpcore.db.base.sql import TableName, run
from fpcore.db.mysql.connection import error_number, is_mariadb

_THE_TABLE = "table_schema = coalesce(\0, database()) AND table_name = \0"
_AS_FILE_NAME = "CONVERT(CAST(CONVERT({} USING filename) AS BINARY) USING utf8mb3)"
#: The flags in the `type` of InnoDB's record of a foreign key.
_ON_DELETE_CASCADE, _ON_DELETE_SET_NULL = 1, 2
_NEEDS_PRIVILEGE = 1227


class TableFacts(NamedTuple):
    is_view: bool
    engine: str | None
    has_transactions: bool
    estimated_rows: int


class ColumnFacts(NamedTuple):
    name: str
    #: As DDL spells it, such as `bigint(20) unsigned`.
    type: str
    collation: str | None
    default: str | None
    #: Such as `auto_increment` or `STORED GENERATED`.
    extra: str
    #: What the account may do with the column, such as `select,insert`.
    privileges: str


def backquote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def table_sql(table: TableName) -> str:
    return ".".join(backquote(part) for part in table if part is not None)


def collated(sql: str, collation: str) -> str:
    """The SQL for a text under a collation, whose name starts with that of its character set."""
    character_set, _, _ = collation.partition("_")
    return f"CONVERT({sql} USING {character_set}) COLLATE {collation}"


def as_str(value: Any) -> Any:
    """Some of the catalog's columns are binary on some servers."""
    return value.decode() if isinstance(value, bytes) else value


def table_facts(connection: Connection, table: TableName) -> TableFacts | None:
    """The facts of a table or a view, or None if the account sees no such thing. The catalog omits temporary ones."""
    sql = f"""
        SELECT table_type = 'VIEW', t.engine, e.transactions = 'YES', table_rows
        FROM information_schema.tables t LEFT JOIN information_schema.engines e ON e.engine = t.engine
        WHERE {_THE_TABLE} AND table_type <> 'TEMPORARY'"""
    if (found := run(connection, sql, *table).first()) is None:
        return None
    is_view, engine, has_transactions, rows = found
    return TableFacts(bool(is_view), as_str(engine), bool(has_transactions), rows or 0)


def column_facts(connection: Connection, table: TableName) -> list[ColumnFacts]:
    fields = ("Field", "Type", "Collation", "Default", "Extra", "Privileges")
    columns = run(connection, f"SHOW FULL COLUMNS FROM {table_sql(table)}").mappings().all()
    return [ColumnFacts(*(as_str(column[field]) for field in fields)) for column in columns]


def unique_keys(connection: Connection, table: TableName) -> dict[str, list[str]]:
    """The columns of each unique key, in order, by the key's name. The primary key's is `PRIMARY`."""
    sql = f"""
        SELECT index_name, column_name FROM information_schema.statistics
        WHERE {_THE_TABLE} AND non_unique = 0 ORDER BY seq_in_index"""
    keys: dict[str, list[str]] = {}
    for key, column in run(connection, sql, *table).all():
        keys.setdefault(as_str(key), []).append(as_str(column))
    return keys


def partition_expressions(connection: Connection, table: TableName) -> str:
    """The SQL by which the table is partitioned, with its columns in backquotes. It is empty if there is none."""
    sql = f"""
        SELECT concat_ws(' ', partition_expression, subpartition_expression) FROM information_schema.partitions
        WHERE {_THE_TABLE} LIMIT 1"""
    return as_str(run(connection, sql, *table).scalar()) or ""


def cascades_into(connection: Connection, table: TableName) -> str | None:
    """A table whose rows change when this one's are deleted, if the account can find one."""
    sql = """
        SELECT min(table_name) FROM information_schema.referential_constraints
        WHERE unique_constraint_schema = coalesce(\0, database()) AND referenced_table_name = \0
            AND delete_rule IN ('CASCADE', 'SET NULL', 'SET DEFAULT')"""
    return as_str(run(connection, sql, *table).scalar()) or _cascades_in_innodb(connection, table)


def _cascades_in_innodb(connection: Connection, table: TableName) -> str | None:
    """The standard catalog omits the tables that the account has no right on. InnoDB's has all, but needs PROCESS."""
    # MariaDB spells names there as it does in the names of files.
    view, name = ("innodb_sys_foreign", _AS_FILE_NAME) if is_mariadb(connection) else ("innodb_foreign", "{}")
    schema, own_name = name.format("coalesce(\0, database())"), name.format("\0")
    sql = f"""
        SELECT min(for_name) FROM information_schema.{view}
        WHERE ref_name = concat({schema}, '/', {own_name}) AND type & {_ON_DELETE_CASCADE | _ON_DELETE_SET_NULL}"""
    try:
        referrer = as_str(run(connection, sql, *table).scalar())
    except exc.DBAPIError as error:
        if error_number(error) != _NEEDS_PRIVILEGE:
            raise
        return None
    return referrer and referrer.replace("/", ".", 1)


def created_at(connection: Connection, table: TableName) -> Any:
    """When the table of this name was made. MySQL answers from the transaction's snapshot, and MariaDB as of now."""
    sql = f"SELECT unix_timestamp(create_time) FROM information_schema.tables WHERE {_THE_TABLE}"
    return run(connection, sql, *table).scalar()


def requires_primary_keys(connection: Connection) -> bool:
    sql = "SHOW VARIABLES WHERE variable_name IN ('sql_require_primary_key', 'innodb_force_primary_key')"
    return any(as_str(value) == "ON" for _, value in run(connection, sql).all())


def has_triggers(connection: Connection, table: TableName) -> bool:
    sql = """
        SELECT count(*) FROM information_schema.triggers
        WHERE event_object_schema = coalesce(\0, database()) AND event_object_table = \0"""
    return bool(run(connection, sql, *table).scalar())
