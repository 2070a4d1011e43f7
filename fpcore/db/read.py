"""Baskets from a database."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import exc, false

from fpcore.baskets import Baskets
from fpcore.columns import Names, Roles
from fpcore.db.connection import Database, connect
from fpcore.db.failures import is_transient
from fpcore.db.packed import Irregular, PackedReader
from fpcore.db.postgres.read import PostgresReader
from fpcore.db.rows import read_rows
from fpcore.db.source import Source
from fpcore.db.sqlite.read import SqliteReader
from fpcore.db.transaction import transaction
from fpcore.errors import ArgumentError, InputError
from fpcore.progress import status

READERS: dict[str, type[PackedReader]] = {
    "postgresql+psycopg": PostgresReader,
    "postgresql+psycopg2": PostgresReader,
    "sqlite+pysqlite": SqliteReader,
}


def read_sql(
    db: Database,
    source: Any,
    *,
    basket: Names = None,
    item: str,
    where: Any = None,
    params: Mapping[str, Any] | None = None,
    by: Names = None,
    label: str | None = None,
    progress: bool = False,
) -> Baskets:
    """Read order lines from one snapshot of a table, view or query. It needs no index, order or write permission.

    `db` is a URL, a SQLite file's path, or an `Engine`, `Connection` or `Session`. `source` is a name
    such as `"sales.lines"`, a `Table`, a `select()` or a `text()`. `where` is SQL text with `:name`
    parameters from `params`, or a SQLAlchemy expression. `basket` is the key column, or several; leave it
    out if `item` holds lists. `by` names segment columns, and `label` a column of item names.
    """
    rows = Source.of(source, Roles.of(basket, item, by, label), where, params)
    with status(f"Reading {rows}", progress), connect(db, InputError, f"read {rows}") as link:
        rows = rows.seen_from(link.connection)
        try:
            with transaction(link):
                rows.execute(link.connection, rows.query.where(false())).close()
        except exc.DBAPIError as error:
            if not is_transient(error):
                with transaction(link):
                    rows.explain_missing_names(link.connection)
            raise
        if reader := READERS.get(link.flavour):
            with suppress(Irregular):
                return reader(link, rows).read()
        if not rows.roles.basket:
            raise ArgumentError(f"basket= is needed, since the lists in {item!r} cannot be read from this database.")
        return read_rows(link, rows)
