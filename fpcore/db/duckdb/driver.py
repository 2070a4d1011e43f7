"""A small SQLAlchemy dialect for DuckDB, so that the shared code builds and runs its SQL here as anywhere else.

DuckDB's own connection is nearly a DB-API one. But its `cursor()` is a new connection, with another transaction and
other temporary tables, and it never begins a transaction by itself. The two wrappers here make up for that.
"""

import ctypes
import os
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import duckdb
from sqlalchemy import URL, Connection
from sqlalchemy.engine.default import DefaultDialect
from sqlalchemy.sql.compiler import IdentifierPreparer
from sqlalchemy.types import NullType

from fpcore.db.base.interrupts import raise_held_interrupt, uncancelled
from fpcore.db.base.sql import run
from fpcore.errors import ArgumentError
from fpcore.runtime.atomic import SHARING_VIOLATION

DRIVER_NAME = "fpcore"
#: With this execution option, a query is left unrun as the cursor's `relation`, from which Arrow batches can stream.
AS_RELATION = "fpcore_as_relation"

#: A read waits this long for another process to let go of the file, as it would with SQLite.
_READ_WAIT_SECONDS = 5
_RETRY_SECONDS = 0.01
#: After another thread has closed its handle, DuckDB may take this long to let go of the file.
_CLOSING_SECONDS = 0.25

if sys.platform == "win32":  # DuckDB quotes the system's words for the error, which are in the user's language.
    _IN_ANOTHER_PROCESS = (ctypes.FormatError(SHARING_VIOLATION), "File is already open in")
else:
    _IN_ANOTHER_PROCESS = ("Could not set lock",)
_IN_THIS_PROCESS = ("different configuration", "already attached")

#: The handles that have opened their file, and not yet closed it.
_open_handles: "set[Handle]" = set()


def is_file_in_use(error: BaseException, words: tuple[str, ...] = _IN_ANOTHER_PROCESS + _IN_THIS_PROCESS) -> bool:
    """Whether another process has the file open, or this one has it open in another mode."""
    return isinstance(error, duckdb.Error) and any(each in str(error) for each in words)


class Handle:
    """A DB-API connection. It opens its file on first use, when it is known whether that is to read or to write."""

    def __init__(self, path: str, config: dict[str, Any], callers: "duckdb.DuckDBPyConnection | None" = None) -> None:
        self._path, self._config = path, config
        self._native, self.is_callers = callers, callers is not None
        self._has_begun = False

    @property
    def native(self) -> "duckdb.DuckDBPyConnection":
        return self.open(_READ_WAIT_SECONDS)

    def open(self, wait_seconds: float, *, only_to_read: bool = False) -> "duckdb.DuckDBPyConnection":
        """Wait for another process or another of our own calls. The program's own connection is not worth a wait."""
        started = last_ours = time.monotonic()
        while self._native is None:
            try:
                self._native = self._connect(only_to_read)
                _open_handles.add(self)
            except duckdb.Error as error:
                now = time.monotonic()
                if not is_file_in_use(error, _IN_THIS_PROCESS) or self._is_open_in_another_handle():
                    last_ours = now
                    if not is_file_in_use(error) or now >= started + wait_seconds:
                        raise
                elif now >= last_ours + _CLOSING_SECONDS:
                    raise duckdb.ConnectionException(
                        "this process already has the file open with another configuration, such as read_only, or "
                        "has attached it. Close that connection, or pass it as db"
                    ) from error
                raise_held_interrupt()
                time.sleep(_RETRY_SECONDS)
        return self._native

    def _is_open_in_another_handle(self) -> bool:
        return any(os.path.realpath(other._path) == os.path.realpath(self._path) for other in _open_handles.copy())

    def open_to_read(self) -> None:
        self.open(_READ_WAIT_SECONDS, only_to_read=True)

    def _connect(self, only_to_read: bool) -> "duckdb.DuckDBPyConnection":
        if only_to_read and not self._path.startswith(":memory:"):
            # Several processes can read at once. Within one process, all connections must have the same mode.
            with suppress(duckdb.ConnectionException):
                return duckdb.connect(self._path, read_only=True, config=self._config)
        return duckdb.connect(self._path, config=self._config)

    @property
    def in_transaction(self) -> bool:
        if self._has_begun or not self.is_callers:
            return self._has_begun
        # DuckDB has no flag for this, and a second BEGIN would abort the caller's transaction.
        first, second = (self.native.execute("SELECT txid_current()").fetchall() for _ in range(2))
        return first == second

    def cursor(self) -> "Cursor":
        if not self.in_transaction:
            with uncancelled():  # A cancelled BEGIN leaves an aborted transaction, which nothing would roll back.
                self.native.begin()
            self._has_begun = True
        return Cursor(self.native)

    def commit(self) -> None:
        if self._has_begun:
            self._has_begun = False
            self.native.commit()

    def rollback(self) -> None:
        if self._has_begun:
            self._has_begun = False
            self.native.rollback()

    def close(self) -> None:
        if self._native is not None and not self.is_callers:
            self._native.close()
            _open_handles.discard(self)


class Cursor:
    """A DB-API cursor that runs its statements on the connection itself."""

    def __init__(self, native: "duckdb.DuckDBPyConnection") -> None:
        self._native = native
        self.description: Any = None
        self.rowcount = -1
        self.relation: duckdb.DuckDBPyRelation | None = None

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> None:
        self._native.execute(sql, parameters)
        if sql.startswith(("INSERT", "UPDATE", "DELETE")):  # These give their number of rows as a result.
            ((self.rowcount,),) = self._native.fetchall()
        elif columns := self._native.description:
            # SQLAlchemy hashes each column's type, which DuckDB 1.4 does not allow.
            self.description = [(name, str(type), *rest) for name, type, *rest in columns]

    def executemany(self, sql: str, parameters: Sequence[Sequence[Any]]) -> None:
        self._native.executemany(sql, parameters)

    def defer(self, sql: str, parameters: Sequence[Any]) -> None:
        self.relation = self._native.sql(sql, params=parameters or None)

    def fetchone(self) -> Any:
        return self._native.fetchone()

    def fetchmany(self, size: int = 1) -> list[Any]:
        return self._native.fetchmany(size)

    def fetchall(self) -> list[Any]:
        return self._native.fetchall()

    def close(self) -> None:
        """There is nothing of the cursor's own to close."""


class _AlwaysQuoting(IdentifierPreparer):
    """Quotes change no name's meaning in DuckDB, so no list of its reserved words is needed."""

    def quote(self, ident: str, force: Any = None) -> str:
        return self.quote_identifier(ident)


class DuckDBDialect(DefaultDialect):
    name = "duckdb"
    driver = DRIVER_NAME
    preparer = _AlwaysQuoting
    supports_statement_cache = True
    supports_native_boolean = True
    supports_native_decimal = True
    supports_native_uuid = True

    @classmethod
    def import_dbapi(cls) -> Any:
        return duckdb

    def _get_default_schema_name(self, connection: Any) -> str:
        return "main"

    def create_connect_args(self, url: URL) -> tuple[list[Any], dict[str, Any]]:
        return [url.database or ":memory:", dict(url.query)], {}

    def connect(self, *arguments: Any, **options: Any) -> Any:
        if options:
            raise ArgumentError("Give DuckDB's settings in the URL, as in duckdb:///shop.duckdb?threads=2.")
        return Handle(*arguments)

    def do_execute(self, cursor: Any, statement: str, parameters: Any, context: Any = None) -> None:
        if context is not None and context.execution_options.get(AS_RELATION):
            cursor.defer(statement, parameters)
        else:
            cursor.execute(statement, parameters)

    # SQLAlchemy's inspector calls these when an error is to name the near misses.

    def get_schema_names(self, connection: Connection, **options: Any) -> list[str]:
        names = "SELECT schema_name FROM duckdb_schemas() UNION SELECT database_name FROM duckdb_databases()"
        return run(connection, names).scalars().all()

    def has_schema(self, connection: Connection, schema_name: str, **options: Any) -> bool:
        return schema_name.lower() in map(str.lower, self.get_schema_names(connection))

    def get_table_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return [table.name for table in visible_tables(connection, schema) if not table.is_view]

    def get_view_names(self, connection: Connection, schema: str | None = None, **options: Any) -> list[str]:
        return [table.name for table in visible_tables(connection, schema) if table.is_view]

    def has_table(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> bool:
        return any(table.name.lower() == table_name.lower() for table in visible_tables(connection, schema))

    def get_columns(self, connection: Connection, table_name: str, schema: str | None = None, **options: Any) -> Any:
        table = ".".join(map(self.identifier_preparer.quote, filter(None, (schema, table_name))))
        return [{"name": column.column_name, "type": NullType()} for column in run(connection, f"DESCRIBE {table}")]


def visible_tables(connection: Connection, schema: str | None) -> list[Any]:
    """The tables and views that a name with this schema could mean. Those that DuckDB prefers come first.

    The schema may also be an attached database's name. That stands for its schemas in `search_path`, or else `main`.
    """
    on_path = "in_search_path(table_catalog, table_schema)"
    # `in_search_path` also counts the current database's `main`, which that database's name does not reach.
    means_main = """
        NOT EXISTS (SELECT 1 FROM duckdb_schemas() WHERE database_name = table_catalog
            AND schema_name <> 'main' AND in_search_path(database_name, schema_name))
        OR list_has_any(string_split(lower(replace(current_setting('search_path'), '"', '')), ','),
            [lower(table_catalog) || '.main', CASE WHEN table_catalog = current_database() THEN 'main' END])"""
    named = f"""
        lower(table_schema) = lower(\0) AND (table_catalog = current_database() OR {on_path})
        OR lower(table_catalog) = lower(\0) AND CASE WHEN table_schema = 'main' THEN {means_main} ELSE {on_path} END"""
    sql = f"""
        SELECT table_catalog AS catalog, table_schema AS schema, table_name AS name, table_type = 'VIEW' AS is_view
        FROM information_schema.tables WHERE {on_path if schema is None else named}
        ORDER BY table_catalog = 'temp' DESC, table_catalog = current_database() DESC,
            table_schema = current_schema() DESC"""
    return run(connection, sql, *([] if schema is None else [schema, schema])).all()
