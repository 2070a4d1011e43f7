"""One all-or-nothing transaction, whatever mode the connection is in and whoever owns it."""

import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from sqlalchemy import exc

from fpcore.db.base.connection import Link, in_transaction
from fpcore.db.base.failures import error_code
from fpcore.db.base.interrupts import cancel_on_interrupt
from fpcore.db.base.sql import run


@contextmanager
def transaction(link: Link, *, lock_timeout: float | None = None, keep: bool = False) -> Iterator[None]:
    """A transaction of our own, or a savepoint in the caller's. It is undone unless `keep`.

    With `lock_timeout` it is for writing. Otherwise one of our own is a snapshot.
    """
    connection, writing = link.connection, lock_timeout is not None
    if link.dialect == "postgresql" and not link.borrowed:
        # A writer must see what was committed while it waited for its lock.
        connection.execution_options(isolation_level="READ COMMITTED" if writing else "REPEATABLE READ")
    if not connection.in_transaction():
        connection.begin()
    driver = link.driver
    with ExitStack() as stack:
        if not link.borrowed:
            stack.callback(_quietly, connection.rollback)
        if link.dialect == "sqlite" and writing:
            # We wait in Python, where Ctrl-C is heard. In a caller's open transaction only SQLite can wait.
            stack.enter_context(pragma(driver, "busy_timeout", int(1000 * (lock_timeout or 0)) * driver.in_transaction))
        # Interrupting a SQLite write would roll back the caller's whole transaction.
        if not (link.dialect == "sqlite" and writing and link.borrowed):
            stack.enter_context(cancel_on_interrupt(driver))

        def execute(sql: str) -> None:
            _patiently(lambda: run(connection, sql), lock_timeout or 0)

        began = _outside_transaction(link)
        if began:
            execute("BEGIN IMMEDIATE" if link.dialect == "sqlite" and writing else "BEGIN")
        elif link.dialect == "sqlite" and writing and not link.borrowed:
            # The engine began for us, but a plain BEGIN cannot wait for the write lock later.
            execute("ROLLBACK")
            execute("BEGIN IMMEDIATE")
        if began:
            # A BEGIN in a caller's connection is theirs to commit, unless that connection commits by itself.
            to_keep = ["COMMIT"] if not link.borrowed or _autocommits(link) else []
            to_undo = ["ROLLBACK"]
        elif link.borrowed and link.dialect in ("postgresql", "sqlite"):
            execute("SAVEPOINT fpcore")
            to_keep = ["RELEASE SAVEPOINT fpcore"]
            to_undo = ["ROLLBACK TO SAVEPOINT fpcore", *to_keep]
        else:
            to_keep = to_undo = []
        try:
            yield
            if keep:
                for sql in to_keep:
                    execute(sql)
                if not link.borrowed:
                    connection.commit()
                to_undo = []
        finally:
            for sql in () if connection.invalidated else to_undo:
                _quietly(execute, sql)


@contextmanager
def pragma(driver: sqlite3.Connection, name: str, value: int) -> Iterator[None]:
    """Change a SQLite setting for the block."""
    (before,) = driver.execute(f"PRAGMA {name}").fetchone()
    driver.execute(f"PRAGMA {name} = {value}")
    try:
        yield
    finally:
        with suppress(sqlite3.ProgrammingError):  # an interrupted connection has been closed
            driver.execute(f"PRAGMA {name} = {before}")


def _quietly(undo: Callable[..., Any], *arguments: Any) -> None:
    """A failure to undo means the transaction is gone already, and must not hide the first error."""
    with suppress(exc.SQLAlchemyError):
        undo(*arguments)


def _outside_transaction(link: Link) -> bool:
    """Whether the next statement would commit by itself, although SQLAlchemy has begun."""
    could_be = link.dialect == "sqlite" or (link.dialect == "postgresql" and _autocommits(link))
    return could_be and not in_transaction(link.driver)


def _autocommits(link: Link) -> bool:
    driver = link.driver
    return getattr(driver, "autocommit", None) is True or (link.dialect == "sqlite" and driver.isolation_level is None)


def _patiently(attempt: Callable[[], Any], seconds: float) -> None:
    """Retry for as long as SQLite is busy, up to `seconds`."""
    deadline = time.monotonic() + seconds
    while True:
        try:
            attempt()
            return
        except exc.OperationalError as error:
            if not error_code(error).startswith("SQLITE_BUSY") or time.monotonic() >= deadline:
                raise
        time.sleep(0.002)
