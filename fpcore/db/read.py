"""Reads baskets from a database, with its dialect's reader or else as plain rows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from sqlalchemy import exc

from fpcore.db.base.connection import Database, Link
from fpcore.db.base.diagnosis import check_brackets, explain_missing_names
from fpcore.db.base.dialect import Dialect, Reader
from fpcore.db.base.failures import Fault
from fpcore.db.base.packed import PackedReader
from fpcore.db.base.setbacks import CannotPack
from fpcore.db.base.source import Source
from fpcore.db.connect import connect, database_name
from fpcore.db.dialects import dialect_of
from fpcore.db.generic.read import read_rows
from fpcore.encoding.false_baskets import warn_of_false_baskets
from fpcore.errors import InputError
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
    return replace(encoded, catalog=replace(encoded.catalog, inputs=inputs))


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
