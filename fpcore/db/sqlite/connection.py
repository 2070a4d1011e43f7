"""How SQLite connections are made, and how their transactions begin and end.

Python's driver begins a transaction only before some statements, and lets DDL commit by itself. So we send BEGIN.
"""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from sqlalchemy import URL, Connection, Engine, exc

from fpcore.db.base.connection import SAVEPOINT, TRANSACTION, Bracket, Link, begun, bracketed
from fpcore.db.base.dialect import unpooled_engine
from fpcore.db.base.failures import Fault, error_code
from fpcore.db.base.interrupts import cancel_on_interrupt, raise_held_interrupt
from fpcore.db.base.sql import run

_RETRY_SECONDS = 0.002
#: A plain BEGIN takes the write lock only at the first write, and cannot wait for it then.
_WRITE_TRANSACTION = replace(TRANSACTION, begin=("BEGIN IMMEDIATE",))


def classify(error: BaseException) -> Fault:
    return Fault.LOCKED if error_code(error).startswith(("SQLITE_BUSY", "SQLITE_LOCKED")) else Fault.PERMANENT


def engine_for(url: URL) -> Engine:
    return unpooled_engine(url, check_same_thread=False)


def file_of(url: URL) -> str | None:
    path = url.database
    if path and url.query.get("uri"):
        # With a mode, SQLite itself decides whether to create the file.
        path = None if url.query.get("mode") else _path_in_uri(path)
    return path if path and path != ":memory:" else None


def _path_in_uri(name: str) -> str:
    """Return the path that SQLite takes the name for. `file:///C:/my%20shop.db` is `C:/my shop.db` on Windows."""
    from urllib.request import url2pathname  # It is slow to import.

    if not name.startswith("file:") or name == "file::memory:":
        return name.removeprefix("file:")
    return url2pathname(urlsplit(name).path)


def read_pragma(driver: sqlite3.Connection, name: str) -> int:
    (value,) = driver.execute(f"PRAGMA {name}").fetchone()
    return value


@contextmanager
def pragma(driver: sqlite3.Connection, name: str, value: int) -> Iterator[None]:
    """Change a SQLite setting for the block."""
    before = read_pragma(driver, name)
    driver.execute(f"PRAGMA {name} = {value}")
    try:
        yield
    finally:
        with suppress(sqlite3.ProgrammingError):  # An interrupted connection has been closed.
            driver.execute(f"PRAGMA {name} = {before}")


@contextmanager
def reading(link: Link) -> Iterator[None]:
    with begun(link), _cancellable(link):
        # An engine may begin for us, and then it ends that transaction too.
        is_begun_for_us = link.driver.in_transaction and not link.borrowed
        bracket = SAVEPOINT if link.driver.in_transaction else TRANSACTION
        with nullcontext() if is_begun_for_us else bracketed(link, bracket):
            yield


@contextmanager
def writing(link: Link, lock_timeout: float, keep: bool) -> Iterator[None]:
    with begun(link, keep=keep):
        # We wait in Python, where Ctrl-C is heard. In a transaction that is open already, only SQLite can wait.
        busy_milliseconds = int(1000 * lock_timeout) if link.driver.in_transaction else 0
        bracket = _callers_bracket(link) if link.borrowed else _own_bracket(link)
        with (
            pragma(link.driver, "busy_timeout", busy_milliseconds),
            # Interrupting a write would roll back the caller's whole transaction.
            nullcontext() if link.borrowed else _cancellable(link),
            bracketed(link, bracket, keep=keep, execute=partial(_run_patiently, seconds=lock_timeout)),
        ):
            yield


def _own_bracket(link: Link) -> Bracket:
    if link.driver.in_transaction:  # The engine began for us, and expects to find a transaction to end.
        return Bracket(begin=("ROLLBACK", *_WRITE_TRANSACTION.begin), keep=("COMMIT", "BEGIN"), undo=())
    return _WRITE_TRANSACTION


def _callers_bracket(link: Link) -> Bracket:
    driver = link.driver
    if driver.in_transaction:
        return SAVEPOINT
    # What we begin on a caller's connection is theirs to commit, unless that connection commits by itself.
    autocommits = getattr(driver, "autocommit", None) is True or driver.isolation_level is None
    return _WRITE_TRANSACTION if autocommits else replace(_WRITE_TRANSACTION, keep=())


def _cancellable(link: Link) -> AbstractContextManager[None]:
    return cancel_on_interrupt(link.driver.interrupt)


def _run_patiently(connection: Connection, sql: str, *, seconds: float) -> None:
    """Run the statement again for as long as SQLite is busy, up to `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            run(connection, sql)
            return
        except exc.OperationalError as error:
            if not error_code(error).startswith("SQLITE_BUSY") or time.monotonic() >= deadline:
                raise
        raise_held_interrupt()
        time.sleep(_RETRY_SECONDS)
