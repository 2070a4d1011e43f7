"""Finds the mistakes in a source that the database would report badly, or not at all."""

from itertools import accumulate

from sqlalchemy import Executable, exc, false, inspect, select

from fpcore.db.base.connection import Link
from fpcore.db.base.source import Source
from fpcore.db.base.sql import TableName, sql_column
from fpcore.db.base.transaction import transaction
from fpcore.errors import ArgumentError, InputError, suggest


def check_brackets(link: Link, source: Source) -> None:
    """Refuse a `where` text such as `a) OR (b`, which would escape its brackets and repeat rows in every range.

    Only the database knows which brackets are inside strings and comments. So it is asked to parse the text in a
    place where a bracket that closes too early is a syntax error.
    """
    if source.where_text is None or not _may_close_early(source.where_text.text):
        return
    try:
        _run_alone(link, source, source.where_without_brackets())
    except exc.DBAPIError as error:
        if "syntax" not in str(error.orig).lower():
            raise
        raise ArgumentError(
            "where= is not one whole SQL condition. Check its syntax, and that it opens each bracket that it closes."
        ) from error


def _may_close_early(sql: str) -> bool:
    """Most conditions need no round trip: their brackets nest, and nothing in them could hide one."""
    hides_brackets = any(mark in sql for mark in ("'", '"', "`", "[", "$", "#", "--", "/*"))
    depths = accumulate({"(": 1, ")": -1}.get(character, 0) for character in sql)
    return ")" in sql and (hides_brackets or min(depths) < 0)


def explain_missing_names(link: Link, source: Source) -> None:
    """After a failed read, raise an error with the near misses if the table or one of the columns is not there."""
    with transaction(link):
        known = _query_columns(link, source) if source.table is None else _table_columns(link, source.table)
    for name, column in zip(source.names, source.query.selected_columns, strict=True):
        if name in known:
            continue
        # Some databases ignore letter case, so only the database can say that the name finds no column.
        try:
            _run_alone(link, source, select(column).select_from(source.relation).where(false()))
        except exc.DBAPIError as error:
            raise InputError(f"There is no column {name!r} in {source}. {suggest(name, known)}") from error


def _query_columns(link: Link, source: Source) -> list[str]:
    no_rows = select(sql_column("*")).select_from(source.relation).where(false())
    with source.execute(link.connection, no_rows) as result:
        return list(result.keys())


def _table_columns(link: Link, table: TableName) -> list[str]:
    inspector, schema = inspect(link.connection), table.schema
    if schema is not None and not inspector.has_schema(schema):
        raise InputError(f"There is no schema {schema!r}. {suggest(schema, inspector.get_schema_names())}")
    if not inspector.has_table(table.name, schema):
        tables = inspector.get_table_names(schema) + inspector.get_view_names(schema)
        raise InputError(f"There is no table or view {str(table)!r}. {suggest(table.name, tables)}")
    return [column["name"] for column in inspector.get_columns(table.name, schema)]


def _run_alone(link: Link, source: Source, statement: Executable) -> None:
    """Run a statement in a transaction of its own, so that its failure spoils nothing else."""
    with transaction(link):
        source.execute(link.connection, statement).close()
