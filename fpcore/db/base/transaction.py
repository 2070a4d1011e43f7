"""The pieces from which each dialect builds its all-or-nothing transactions."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from sqlalchemy import exc

from fpcore.db.base.connection import Link
from fpcore.db.base.interrupts import raise_held_interrupt, uncancelled
from fpcore.db.base.sql import run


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
