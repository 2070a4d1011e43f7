"""How Postgres connections are made and set up, and how their transactions begin and end."""

import os
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, Connection, Engine

from fpcore.db.base.connection import (
    CONNECT_SECONDS,
    SAVEPOINT,
    TRANSACTION,
    Link,
    begun,
    bracketed,
    in_transaction,
    unstreamed,
)
from fpcore.db.base.dialect import unpooled_engine
from fpcore.db.base.failures import Fault, classify_by_sqlstate, error_code
from fpcore.db.base.interrupts import cancel_on_interrupt
from fpcore.db.base.sql import run
from fpcore.errors import ArgumentError, missing_extra

DRIVERS = ("psycopg", "psycopg2")
OLDEST_VERSION = 13

_LOCK_NOT_AVAILABLE = "55P03"
_TRANSIENT_SQLSTATES = (
    "08",  # The connection was lost.
    "25P03",  # The transaction was idle for too long.
    "25P04",  # The transaction ran for too long.
    "40",  # The transaction lost to another, in a deadlock or a serialization failure.
    "532",  # The server is out of memory.
    "533",  # The server has too many connections.
    "57",  # The statement timed out, or the server is stopping or starting.
)
# While connecting, the drivers give no SQLSTATE. These words mark a wrong login or a wrong setting.
_REFUSED = re.compile(
    "authentication failed|does not exist|no pg_hba|pg_hba.conf rejects|no password|not permitted|permission denied"
    "|invalid (.* )?(value|option|port)|unrecognized|not support SSL|certificate|definition of service|service file"
)


def classify(error: BaseException) -> Fault:
    if error_code(error) == _LOCK_NOT_AVAILABLE:
        return Fault.LOCKED
    return classify_by_sqlstate(error, _TRANSIENT_SQLSTATES, _REFUSED)


def engine_for(url: URL) -> Engine:
    if "+" not in url.drivername:
        driver = next(filter(find_spec, DRIVERS), None)
        if driver is None:
            raise missing_extra("a Postgres driver", "postgres")
        url = url.set(drivername=f"postgresql+{driver}")
    if url.get_driver_name() not in DRIVERS:
        return unpooled_engine(url)
    # With UTF-8 the drivers can carry any text, and the server says if its own encoding lacks a character.
    defaults = {"connect_timeout": os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS), "client_encoding": "utf8"}
    return unpooled_engine(url, **{name: value for name, value in defaults.items() if name not in url.query})


@contextmanager
def adjusted(connection: Connection) -> Iterator[None]:
    version = connection.dialect.server_version_info or (OLDEST_VERSION,)
    if connection.dialect.driver in DRIVERS and version < (OLDEST_VERSION,):
        raise ArgumentError(f"fpcore needs Postgres {OLDEST_VERSION} or later, and this server runs {version[0]}.")
    with _unprepared(connection.connection.driver_connection), unstreamed(connection):
        yield


@contextmanager
def _unprepared(driver: Any) -> Iterator[None]:
    """Hold off psycopg's automatic prepared statements, which break through PgBouncer."""
    threshold = getattr(driver, "prepare_threshold", None)
    if threshold is not None:
        driver.prepare_threshold = None
    try:
        yield
    finally:
        if threshold is not None:
            driver.prepare_threshold = threshold


def reading(link: Link) -> AbstractContextManager[None]:
    return _transaction(link, "REPEATABLE READ", keep=False)


@contextmanager
def writing(link: Link, lock_timeout: float, keep: bool) -> Iterator[None]:
    # A writer must see what was committed while it waited for its lock.
    with _transaction(link, "READ COMMITTED", keep=keep):
        set_timeout = "set_config('lock_timeout', \0, true)"
        milliseconds = max(int(lock_timeout * 1000), 1)  # Zero would mean no limit.
        before = run(link.connection, f"SELECT current_setting('lock_timeout'), {set_timeout}", str(milliseconds))
        callers_timeout = before.scalar()
        yield
        if link.borrowed:
            run(link.connection, f"SELECT {set_timeout}", callers_timeout)


def _transaction(link: Link, isolation_level: str, *, keep: bool) -> AbstractContextManager[None]:
    return _in_callers(link, keep) if link.borrowed else _own(link, isolation_level, keep)


@contextmanager
def _own(link: Link, isolation_level: str, keep: bool) -> Iterator[None]:
    """Setting the level also takes an AUTOCOMMIT engine's connection out of that mode, until the pool has it back."""
    link.connection.execution_options(isolation_level=isolation_level)
    with _cancellable(link), begun(link, keep=keep):
        yield


@contextmanager
def _in_callers(link: Link, keep: bool) -> Iterator[None]:
    """A savepoint, or a whole transaction where the caller's statements commit by themselves."""
    with _cancellable(link), begun(link):
        autocommits = getattr(link.driver, "autocommit", None) is True and not in_transaction(link.driver)
        with bracketed(link, TRANSACTION if autocommits else SAVEPOINT, keep=keep):
            yield


def _cancellable(link: Link) -> AbstractContextManager[None]:
    return cancel_on_interrupt(link.driver.cancel) if link.connection.dialect.driver in DRIVERS else nullcontext()
