"""The registry of dialects. A new one is a folder with a `dialect.py`, and a line here."""

from dataclasses import replace
from importlib import import_module

from sqlalchemy import Connection, Engine

from fpcore.db.base.dialect import Dialect

#: Each folder by the name that URLs give its database. It is imported on first use, so a job loads only its own.
FOLDERS = {
    "duckdb": "duckdb",
    "mariadb": "mysql",
    "mysql": "mysql",
    "postgresql": "postgres",
    "sqlite": "sqlite",
}


def dialect_named(name: str) -> Dialect:
    return import_module(f"fpcore.db.{FOLDERS.get(name, 'generic')}.dialect").DIALECT


def dialect_of(bind: Engine | Connection) -> Dialect:
    """The record for an engine or a connection. It has no reader or target unless they work with that driver."""
    dialect = dialect_named(bind.dialect.name)
    if bind.dialect.driver in dialect.drivers and not bind.dialect.is_async:
        return dialect
    return replace(dialect, reader=None, target=None)
