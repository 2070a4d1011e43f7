"""From what a user calls a database to a connection."""

import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, TypeAlias

from sqlalchemy import URL, Connection, Engine, create_engine, exc, make_url
from sqlalchemy.pool import NullPool, QueuePool, SingletonThreadPool, StaticPool

from fpcore.db.base.failures import translate
from fpcore.errors import ArgumentError, FPCoreError, InputError, MissingExtra, missing_extra

if TYPE_CHECKING:
    from sqlalchemy.orm import Session

Database: TypeAlias = "str | os.PathLike[str] | URL | Engine | Connection | Session"

CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Link:
    connection: Connection
    #: The connection and its transaction are the caller's.
    borrowed: bool

    @property
    def dialect(self) -> str:
        return self.connection.dialect.name

    @property
    def flavour(self) -> str:
        """The dialect and the driver, as a URL names them."""
        return f"{self.dialect}+{self.connection.dialect.driver}"

    @property
    def driver(self) -> Any:
        return self.connection.connection.driver_connection

    def spare_connections(self) -> int:
        """How many more the engine can give with no wait, and within its pool's size."""
        pool = self.connection.engine.pool
        if isinstance(pool, QueuePool):
            return max(pool.size() - pool.checkedout(), 0)
        return 8 if isinstance(pool, NullPool) else 0


def parse_url(db: str | os.PathLike[str] | URL) -> URL:
    """A URL with its driver chosen. A plain path means a SQLite file."""
    if not isinstance(db, URL) and "://" not in (path := os.fspath(db)):
        if not path or re.search(r"\bpassword\s*=|:.*@", path):
            raise ArgumentError(
                "The database must be a URL such as postgresql://user@host/name, or a SQLite file's path."
            )
        return URL.create("sqlite", database=path)
    try:
        url = make_url(db if isinstance(db, URL) else os.fspath(db))
        if "@" in (url.host or "") or (url.password is None and re.match(r"[^/]*//[^/@]*:[^@]*@", str(db))):
            raise ValueError
    except (exc.ArgumentError, ValueError):
        raise ArgumentError(
            "The database URL does not parse. It has the form postgresql://user:password@host:5432/name, "
            "with @, / and : in a password written as %40, %2F and %3A."
        ) from None
    if url.drivername in ("postgres", "postgresql"):
        driver = next((name for name in ("psycopg", "psycopg2") if find_spec(name)), "psycopg")
        url = url.set(drivername=f"postgresql+{driver}")
    return url


@lru_cache(maxsize=16)
def _engine_for(url: URL, folder: str) -> Engine:
    """Keeping the engine keeps what it learnt of the server. It has no pool, so no connection stays open."""
    backend = url.get_backend_name()
    options: dict[str, Any] = {"check_same_thread": False} if backend == "sqlite" else {}
    if url.drivername.startswith("postgresql+psycopg") and "connect_timeout" not in url.query:
        options["connect_timeout"] = os.environ.get("PGCONNECT_TIMEOUT", CONNECT_SECONDS)
    try:
        return create_engine(url, poolclass=NullPool, connect_args=options)
    except exc.NoSuchModuleError:
        raise ArgumentError(f"SQLAlchemy knows no database called {url.drivername!r}. Check the URL.") from None
    except ImportError as error:
        if url.drivername == "postgresql+psycopg":
            raise missing_extra("a Postgres driver", "postgres") from error
        package = "psycopg2-binary" if error.name == "psycopg2" else error.name
        raise MissingExtra(f"{url.drivername} needs its driver. Install it with: pip install {package}") from error
    except (exc.ArgumentError, ValueError):
        raise ArgumentError(f"That is not a valid {backend} URL. Check its slashes and its options.") from None


def missing_sqlite_file(url: URL) -> str | None:
    """The path, if the URL names a SQLite file that is not there. Connecting would create it."""
    path = url.database if url.get_backend_name() == "sqlite" else None
    if path and url.query.get("uri"):
        path = None if url.query.get("mode") else path.removeprefix("file:")
    return path if path and path != ":memory:" and not os.path.exists(path) else None


def as_connectable(db: Database) -> "Engine | Connection | Session":
    if isinstance(db, str | os.PathLike | URL):
        url = parse_url(db)
        # An engine fixes a relative SQLite path when it is made, so each folder needs its own.
        return _engine_for(url, os.getcwd() if url.get_backend_name() == "sqlite" else "")
    if isinstance(db, Engine | Connection) or hasattr(db, "get_bind"):
        return db
    raise ArgumentError(f"db must be a URL or a SQLAlchemy Engine, Connection or Session, not a {type(db).__name__}.")


@contextmanager
def connect(db: Database, failure: type[FPCoreError], doing: str, *, may_create: bool = False) -> Iterator[Link]:
    """Yield a connection. Database errors in the block become `failure`, or `TransientError`."""
    given = as_connectable(db)
    try:
        engine = given.engine if isinstance(given, Engine | Connection) else given.get_bind().engine
    except exc.UnboundExecutionError as error:
        raise ArgumentError("This Session has no one engine. Pass session.connection(bind_arguments=...).") from error
    if given is engine and not may_create and (path := missing_sqlite_file(engine.url)):
        raise InputError(f"There is no SQLite database at {path!r}.")
    try:
        with ExitStack() as stack:
            if isinstance(given, Engine):
                link = Link(stack.enter_context(_own_connection(given)), borrowed=False)
            elif isinstance(given, Connection):
                link = Link(given, borrowed=True)
            else:
                if given.autoflush:
                    given.flush()
                link = Link(given.connection(), borrowed=True)
            stack.enter_context(unprepared(link.driver))
            yield link
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        raise translate(error, engine.url, failure, doing) from error


def _own_connection(engine: Engine) -> Connection:
    # These pools, which in-memory SQLite uses, share one connection: ending our transaction would end the caller's.
    pool = engine.pool
    if isinstance(pool, StaticPool | SingletonThreadPool):
        with ExitStack() as stack:
            holder: Any = pool if isinstance(pool, StaticPool) else stack.enter_context(engine.connect())
            driver = holder.connection.dbapi_connection
            if in_transaction(driver) and not always_in_transaction(driver):
                raise ArgumentError(
                    "This engine's only connection is in a transaction. Commit it, or pass that Connection as db."
                )
    return engine.connect()


def in_transaction(driver: Any) -> bool:
    """By the word of a SQLite or Postgres driver, whatever SQLAlchemy believes."""
    return bool(getattr(driver, "in_transaction", getattr(getattr(driver, "info", None), "transaction_status", 0)))


def always_in_transaction(driver: Any) -> bool:
    """sqlite3 with `autocommit=False` opens the next transaction as soon as one ends."""
    return isinstance(driver, sqlite3.Connection) and getattr(driver, "autocommit", None) is False


@contextmanager
def unprepared(driver: Any) -> Iterator[None]:
    """Hold off psycopg's automatic prepared statements, which break through PgBouncer."""
    threshold = getattr(driver, "prepare_threshold", None)
    if threshold is not None:
        driver.prepare_threshold = None
    try:
        yield
    finally:
        if threshold is not None:
            driver.prepare_threshold = threshold
