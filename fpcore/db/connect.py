"""Opens whatever a user passes as `db`."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from sqlalchemy import URL, Connection, Engine, exc
from sqlalchemy.pool import SingletonThreadPool, StaticPool

from fpcore.db.base.connection import Database, Link, always_in_transaction, in_transaction, undoing
from fpcore.db.base.failures import NEEDS_BLOCKING_DRIVER, public_name, translated
from fpcore.db.base.interrupts import holding_interrupts, raise_held_interrupt
from fpcore.db.dialects import FOLDERS, dialect_named, dialect_of
from fpcore.db.urls import engine_for, parse_url
from fpcore.errors import ArgumentError, FPCoreError, InputError

if TYPE_CHECKING:
    from sqlalchemy.orm import Session


def as_connectable(db: Database, *, may_create: bool) -> "Engine | Connection | Session":
    if isinstance(db, str | os.PathLike | URL):
        return engine_for(parse_url(db, may_create=may_create))
    kind = type(db)
    if any(base.__name__.lower().startswith("async") for base in kind.__mro__):
        raise ArgumentError(NEEDS_BLOCKING_DRIVER)
    if isinstance(db, Engine | Connection) or hasattr(db, "get_bind"):
        return db
    # DuckDB's classes are in a module of its name, with or without an underscore before it.
    package = kind.__module__.partition(".")[0].lstrip("_")
    if package in FOLDERS and (engine_around := dialect_named(package).engine_around):
        return engine_around(db)
    name = f"{kind.__module__}.{kind.__name__}".removeprefix("builtins.")
    raise ArgumentError(
        f"db must be a URL, a path, or SQLAlchemy's Engine, Connection or Session, not a {name}. "
        "For a driver's own connection, pass its database's URL instead."
    )


def missing_file(db: "Engine | Connection | Session") -> str | None:
    """The path of the database file that connecting would create, if there is one."""
    path = dialect_of(db).file_of(db.url) if isinstance(db, Engine) else None
    return path if path and not os.path.exists(path) else None


def database_name(connection: Connection) -> str:
    """The database's name, or its file's real path. The host is left out, since one database can have several."""
    url = connection.engine.url
    path = dialect_of(connection).file_of(url)
    return os.path.realpath(path) if path else url.database or ""


@contextmanager
def connect(db: Database, failure: type[FPCoreError], doing: str, *, may_create: bool = False) -> Iterator[Link]:
    """Yield a link to the database. Its errors in the block become `failure` or `TransientError`."""
    given = as_connectable(db, may_create=may_create)
    engine = _engine_of(given)
    dialect = dialect_of(engine)
    if not may_create and (path := missing_file(given)):
        raise InputError(f"There is no {dialect.title} database at {path!r}.")
    with translated(engine, dialect.classify, failure, doing), ExitStack() as stack:
        if not isinstance(given, Engine) or _has_one_connection(given):
            stack.enter_context(holding_interrupts())
        if isinstance(given, Engine):
            connection = stack.enter_context(_own_connection(given))
        elif isinstance(given, Connection):
            connection = stack.enter_context(_idle_after_failure(given))
        else:
            if given.autoflush:
                given.flush()
            connection = given.connection()
        stack.enter_context(dialect.policy.adjusted(connection))
        yield Link(connection, borrowed=not isinstance(given, Engine), policy=dialect.policy)


def _engine_of(given: "Engine | Connection | Session") -> Engine:
    try:
        return given.engine if isinstance(given, Engine | Connection) else given.get_bind().engine
    except exc.UnboundExecutionError as error:
        raise ArgumentError("This Session has no one engine. Pass session.connection(bind_arguments=...).") from error


@contextmanager
def _idle_after_failure(connection: Connection) -> Iterator[Connection]:
    """If the caller had no transaction, a failure ends the one that our statements began."""
    was_idle = not connection.in_transaction() and in_transaction(connection.connection.driver_connection) is False
    try:
        yield connection
        raise_held_interrupt()
    except BaseException:
        if was_idle:
            with undoing():
                connection.rollback()
        raise


def _has_one_connection(engine: Engine) -> bool:
    return isinstance(engine.pool, StaticPool | SingletonThreadPool)


def _own_connection(engine: Engine) -> Connection:
    if _has_one_connection(engine):
        _check_shared_connection(engine)
    try:
        return engine.connect()
    except TypeError as error:
        # Drivers raise this for an option that they do not know. So does SQLAlchemy, when psycopg gives it bytes.
        advice = "Check the URL's options."
        if engine.name == "postgresql":
            advice += " A database in SQL_ASCII needs ?client_encoding=utf8."
        raise ArgumentError(f"The driver could not open {public_name(engine.url)}: {error}. {advice}") from error


def _check_shared_connection(engine: Engine) -> None:
    """In-memory SQLite's pools have one connection, on which ending our transaction would end the caller's."""
    with ExitStack() as stack:
        holder: Any = engine.pool if isinstance(engine.pool, StaticPool) else stack.enter_context(engine.connect())
        driver = holder.connection.dbapi_connection
        if in_transaction(driver) and not always_in_transaction(driver):
            raise ArgumentError(
                "This engine's only connection is in a transaction. Commit it, or pass that Connection as db."
            )
