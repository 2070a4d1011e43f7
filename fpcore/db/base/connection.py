"""An open connection, and the pieces from which each dialect builds its all-or-nothing transactions."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import URL, Connection, Engine, exc
from sqlalchemy.pool import NullPool, QueuePool

from fpcore.db.base.interrupts import raise_held_interrupt, uncancelled
from fpcore.db.base.sql import run

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

Database: TypeAlias = "str | os.PathLike[str] | URL | Engine | Connection | Session"

#: How long to wait for a server to answer a new connection, unless the URL says otherwise.
CONNECT_SECONDS = 10
#: How many further connections may be opened where no pool sets a limit.
UNPOOLED_SPARES = 8
#: libpq's status for a connection that is in no transaction.
_POSTGRES_IDLE = 0
#: The bit of MySQL's server status that is set while a transaction is open.
_MYSQL_IN_TRANSACTION = 1


@dataclass(frozen=True)
class Policy:
    """How one dialect's connections are set up, and how its transactions begin and end."""

    #: A transaction that changes nothing. On a connection of our own it is a snapshot.
    reading: Callable[["Link"], AbstractContextManager[None]]
    #: A transaction that is kept whole or undone whole. It takes the lock timeout in seconds, and whether to keep it.
    writing: Callable[["Link", float, bool], AbstractContextManager[None]] | None = None
    #: Checks a connection and adjusts its driver while we use it, then puts everything back.
    adjusted: Callable[[Connection], AbstractContextManager[Any]] = nullcontext


@dataclass(frozen=True)
class Link:
    """A connection that is ready for use."""

    connection: Connection
    #: Whether the connection and its transaction are the caller's.
    borrowed: bool
    policy: Policy

    @property
    def dialect(self) -> str:
        return self.connection.dialect.name

    @property
    def driver(self) -> Any:
        """The driver's own connection, under SQLAlchemy's."""
        return self.connection.connection.driver_connection

    def spare_connections(self) -> int:
        """How many more connections the engine can give with no wait, and within its pool's size."""
        pool = self.connection.engine.pool
        if isinstance(pool, QueuePool):
            return max(pool.size() - pool.checkedout(), 0)
        return UNPOOLED_SPARES if isinstance(pool, NullPool) else 0

    @contextmanager
    def another_connection(self) -> Iterator[Connection]:
        """A further connection from the same engine, adjusted as this one is."""
        with self.connection.engine.connect() as other, self.policy.adjusted(other):
            yield other


@contextmanager
def unstreamed(connection: Connection) -> Iterator[None]:
    """Turn off server-side cursors for the block, since SQLAlchemy would open one for every statement."""
    options = connection.get_execution_options()
    streaming = {name: options[name] for name in ("stream_results", "yield_per") if options.get(name)}
    connection.execution_options(**dict.fromkeys(streaming))
    try:
        yield
    finally:
        connection.execution_options(**streaming)


def always_in_transaction(driver: Any) -> bool:
    """Whether the driver opens the next transaction as soon as one ends, as sqlite3 with `autocommit=False` does."""
    return isinstance(driver, sqlite3.Connection) and getattr(driver, "autocommit", None) is False


def in_transaction(driver: Any) -> bool | None:
    """Whether the driver says that a transaction is open, whatever SQLAlchemy believes. None if it does not say."""
    if hasattr(driver, "in_transaction"):
        return bool(driver.in_transaction)
    if hasattr(driver, "server_status"):
        return bool(driver.server_status & _MYSQL_IN_TRANSACTION)
    status = getattr(getattr(driver, "info", None), "transaction_status", None)
    return None if status is None else status != _POSTGRES_IDLE


@dataclass(frozen=True)
class Bracket:
    """The statements that begin a unit of work, keep it and undo it."""

    begin: tuple[str, ...]
    keep: tuple[str, ...]
    undo: tuple[str, ...]


TRANSACTION = Bracket(("BEGIN",), ("COMMIT",), ("ROLLBACK",))
SAVEPOINT = Bracket(
    ("SAVEPOINT fpcore",), ("RELEASE SAVEPOINT fpcore",), ("ROLLBACK TO SAVEPOINT fpcore", "RELEASE SAVEPOINT fpcore")
)


def transaction(link: Link) -> AbstractContextManager[None]:
    """A transaction for reading, which is undone at its end: a snapshot of our own, or a savepoint in the caller's."""
    return link.policy.reading(link)


@contextmanager
def begun(link: Link, *, keep: bool = False) -> Iterator[None]:
    """Run the block in SQLAlchemy's transaction. Ours ends with the block, and a caller's is left to the caller.

    Beginning it matters even then: SQLAlchemy would not commit what a raw cursor wrote outside of one.
    """
    connection = link.connection
    if not connection.in_transaction():
        connection.begin()
    try:
        yield
        if keep and not link.borrowed:
            raise_held_interrupt()
            connection.commit()
    finally:
        if not link.borrowed:
            with undoing():
                connection.rollback()


@contextmanager
def bracketed(
    link: Link, bracket: Bracket, *, keep: bool = False, execute: Callable[[Any, str], Any] = run
) -> Iterator[None]:
    """Run the block between the bracket's statements. It is undone unless it succeeds and `keep` is set."""

    def execute_all(statements: tuple[str, ...]) -> None:
        with uncancelled():
            for sql in statements:
                execute(link.connection, sql)

    execute_all(bracket.begin)
    is_kept = False
    try:
        yield
        if keep:
            raise_held_interrupt()
            execute_all(bracket.keep)
            is_kept = True
    finally:
        if not (is_kept or link.connection.invalidated):
            with undoing():
                execute_all(bracket.undo)


@contextmanager
def undoing() -> Iterator[None]:
    """Ignore a failure to undo. It means that the transaction is gone already, and must not hide the first error."""
    with uncancelled(), suppress(exc.SQLAlchemyError):
        yield
