"""Reads baskets from a database, with its dialect's reader or else as plain rows."""

from collections.abc import Mapping
from contextlib import suppress
from itertools import accumulate
from pathlib import Path
from typing import Any

from sqlalchemy import Executable, exc, false, inspect, select

from fpcore.db.base.connection import Database, Link, transaction
from fpcore.db.base.dialect import Dialect, Reader
from fpcore.db.base.failures import Fault
from fpcore.db.base.packed import PackedReader
from fpcore.db.base.retries import CannotPack
from fpcore.db.base.source import Source
from fpcore.db.base.sql import TableName, sql_column
from fpcore.db.connect import connect, database_name
from fpcore.db.dialects import dialect_of
from fpcore.db.plain_rows import read_rows
from fpcore.encoding.layouts.checks import warn_of_false_baskets
from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.inputs import Inputs, InputTable
from fpcore.runtime.progress import status


def read_database(
    db: Database,
    table_or_query: Any,
    roles: Roles,
    *,
    where: Any = None,
    params: Mapping[str, Any] | None = None,
    item_sep: str | None = None,
    progress: bool = False,
) -> EncodedBaskets:
    """Read order lines from one snapshot of a table, view or query."""
    source = Source.of(table_or_query, roles, where, params, item_sep)
    with status(f"Reading {source}", progress), connect(db, InputError, f"read {source}") as link:
        dialect = dialect_of(link.connection)
        source = source.seen_from(link.connection)
        reader = None if dialect.reader is None else dialect.reader(link, source)
        try:
            check_brackets(link, source)
            encoded = _read(link, source, reader)
        except exc.DBAPIError as error:
            if dialect.classify(error) is Fault.PERMANENT:
                with suppress(exc.DBAPIError):  # The first error says more than one that follows from it.
                    explain_missing_names(link, source)
            raise
        database = database_name(link.connection)
        tables = tuple(InputTable(database, *table, roles.item) for table in source.tables_read(link.connection))
        inputs = Inputs(_source_files(link, dialect, reader), tables)
    warn_of_false_baskets(encoded, roles)
    return encoded.with_catalog(inputs=inputs, has_condition=where is not None)


def _read(link: Link, source: Source, reader: Reader | None) -> EncodedBaskets:
    if reader is not None:
        with suppress(CannotPack):
            return reader.read()
    return read_rows(link, source)


def _source_files(link: Link, dialect: Dialect, reader: Reader | None) -> tuple[Path, ...]:
    """Return the database's own files, which no result may overwrite."""
    if isinstance(reader, PackedReader):
        return reader.source_files()
    path = dialect.file_of(link.connection.engine.url)
    return () if path is None else (Path(path).absolute(),)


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
