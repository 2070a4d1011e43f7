"""The registry of dialects. A new one is a package with a `DIALECT`, and a line here."""

import re
from dataclasses import replace
from importlib import import_module

from sqlalchemy import Connection, Engine

from fpcore.db.base.connection import Policy, begun
from fpcore.db.base.dialect import Dialect
from fpcore.db.base.failures import classify_by_sqlstate

#: Each folder by the name that URLs give its database. It is imported on first use, so a job loads only its own.
FOLDERS = {
    "duckdb": "duckdb",
    "mariadb": "mysql",
    "mysql": "mysql",
    "postgresql": "postgres",
    "sqlite": "sqlite",
}

#: The standard's classes for a lost connection, and for a transaction that lost to another.
_TRANSIENT_SQLSTATES = ("08", "40")
_REFUSED = re.compile("denied|authentication|login failed|password|does not exist|unknown", re.IGNORECASE)
#: A database that has no folder is read as plain rows, and never written.
_GENERIC = Dialect(
    title="SQL",
    policy=Policy(begun),
    classify=lambda error: classify_by_sqlstate(error, _TRANSIENT_SQLSTATES, _REFUSED),
)


def dialect_named(name: str) -> Dialect:
    return import_module(f"fpcore.db.{FOLDERS[name]}").DIALECT if name in FOLDERS else _GENERIC


def dialect_of(bind: Engine | Connection) -> Dialect:
    """The record for an engine or a connection. It has no reader or target unless they work with that driver."""
    dialect = dialect_named(bind.dialect.name)
    if bind.dialect.driver in dialect.drivers and not bind.dialect.is_async:
        return dialect
    return replace(dialect, reader=None, target=None)
