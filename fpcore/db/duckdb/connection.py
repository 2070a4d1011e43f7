"""How DuckDB connections are made, and how their transactions begin and end."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import Any

import duckdb
from sqlalchemy import URL, Engine, NullPool, create_engine
from sqlalchemy.dialects import registry

from fpcore.db.base.connection import Link, begun
from fpcore.db.base.dialect import unpooled_engine
from fpcore.db.base.failures import Fault, driver_error
from fpcore.db.base.interrupts import cancel_on_interrupt, holding_interrupts, raise_held_interrupt
from fpcore.db.duckdb.driver import DRIVER_NAME, DuckDBDialect, Handle, is_file_in_use
from fpcore.errors import ArgumentError, TargetError, TransientError

_SCHEME = f"duckdb+{DRIVER_NAME}"
registry.register(f"duckdb.{DRIVER_NAME}", DuckDBDialect.__module__, DuckDBDialect.__name__)

#: DuckDB has no table locks, so two writers could both keep their rows. Only one process can have a file open for
#: writing, so a lock for each file makes all of them take turns.
_write_locks: dict[str, threading.Lock] = {}


def classify(error: BaseException) -> Fault:
    cause = driver_error(error)
    is_conflict = isinstance(cause, duckdb.TransactionException) and "conflict" in str(cause).lower()
    return Fault.LOCKED if is_conflict or is_file_in_use(cause) else Fault.PERMANENT


def engine_for(url: URL) -> Engine:
    path = file_of(url)
    return unpooled_engine(url.set(drivername=_SCHEME, database=os.path.abspath(path) if path else url.database))


def engine_around(callers: Any) -> Engine:
    """An engine whose one connection is the caller's own, which it never closes."""
    if not isinstance(callers, duckdb.DuckDBPyConnection):
        raise ArgumentError(f"db must be a DuckDB connection, not a {type(callers).__name__}. Try from_frame for that.")
    try:
        path = _current_file(callers)
    except duckdb.Error as error:
        raise ArgumentError(f"That DuckDB connection cannot be used: {error}") from error
    url = URL.create(_SCHEME, database=path or ":memory:")
    return create_engine(url, poolclass=NullPool, creator=lambda: Handle(path, {}, callers))


def _current_file(native: duckdb.DuckDBPyConnection) -> Any:
    where = "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    ((path,),) = native.execute(where).fetchall()
    return path


def opened_file(link: Link) -> str | None:
    """Given a CSV, JSON or Parquet file, DuckDB opens a database in memory that has a view of it."""
    return _current_file(link.driver.native)


def file_of(url: URL) -> str | None:
    path = url.database
    return path if path and not path.startswith((":memory:", "md:", "motherduck:")) else None


@contextmanager
def reading(link: Link) -> Iterator[None]:
    """DuckDB has no savepoints, so a statement that fails in a caller's transaction aborts it, as theirs would."""
    if not isinstance(link.driver, Handle):  # The engine is another package's.
        with begun(link):
            yield
        return
    link.driver.open_to_read()
    with _transaction(link, keep=False):
        yield


@contextmanager
def writing(link: Link, lock_timeout: float, keep: bool) -> Iterator[None]:
    link.driver.open(lock_timeout)
    if link.driver.in_transaction:
        raise TargetError(
            "DuckDB has no savepoints, so a failed write could not be undone without undoing your whole transaction. "
            "Commit it first."
        )
    # The transaction begins after the lock, so that it sees what the previous writer left.
    with _write_lock(link, lock_timeout), _transaction(link, keep=keep):
        yield


@contextmanager
def _transaction(link: Link, *, keep: bool) -> Iterator[None]:
    """End the transaction that the block begins. One that is kept on a caller's `Connection` is theirs to commit."""
    handle = link.driver
    with holding_interrupts() if handle.is_callers else nullcontext():
        is_ours = not handle.in_transaction
        is_kept = False
        try:
            # Cancelling a query aborts its transaction, so in the caller's a read stops only between batches.
            with begun(link, keep=keep), cancel_on_interrupt(handle.native.interrupt) if is_ours else nullcontext():
                yield
                raise_held_interrupt()
            is_kept = keep
        finally:
            if is_ours and not is_kept:
                with suppress(duckdb.Error):  # A failure to undo must not hide the first error.
                    handle.rollback()


@contextmanager
def _write_lock(link: Link, seconds: float) -> Iterator[None]:
    path = file_of(link.connection.engine.url)
    lock = _write_locks.setdefault(os.path.realpath(path) if path else ":memory:", threading.Lock())
    if not lock.acquire(timeout=seconds):
        raise TransientError("Another thread is writing to this DuckDB database. Try again, or raise lock_timeout=.")
    try:
        yield
    finally:
        lock.release()
