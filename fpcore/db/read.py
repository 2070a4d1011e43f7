"""Baskets from a database."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from sqlalchemy import exc, false

from fpcore.db.base.connection import Database
from fpcore.db.base.failures import Fault
from fpcore.db.base.packed import NeedsSaferPacking
from fpcore.db.base.source import Source
from fpcore.db.base.transaction import transaction
from fpcore.db.connect import connect
from fpcore.db.dialects import dialect_of
from fpcore.db.generic.read import read_rows
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.progress import status


def read_database(
    db: Database,
    source: Any,
    roles: Roles,
    *,
    where: Any = None,
    params: Mapping[str, Any] | None = None,
    progress: bool = False,
) -> EncodedBaskets:
    """Read order lines from one snapshot of a table, view or query."""
    rows = Source.of(source, roles, where, params)
    with status(f"Reading {rows}", progress), connect(db, InputError, f"read {rows}") as link:
        dialect = dialect_of(link.connection)
        rows = rows.seen_from(link.connection)
        try:
            with transaction(link):
                rows.execute(link.connection, rows.query.where(false())).close()
        except exc.DBAPIError as error:
            if dialect.classify(error) is Fault.PERMANENT:
                with transaction(link):
                    rows.explain_missing_names(link.connection)
            raise
        if reader := dialect.reader:
            with suppress(NeedsSaferPacking):
                return reader(link, rows).read()
        if not rows.roles.basket:
            raise ArgumentError(
                f"basket= is needed, since the lists in {roles.item!r} cannot be read from this database."
            )
        return read_rows(link, rows)
