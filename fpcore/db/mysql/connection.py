"""How MySQL and MariaDB connections are made and set up, and how their transactions begin and end."""

import math
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from importlib.util import find_spec
from typing import Any

from sqlalchemy import URL, Connection, Engine, event, exc

from fpcore.db.base.connection import (
    CONNECT_SECONDS,
    SAVEPOINT,
    TRANSACTION,
    Link,
    begun,
    bracketed,
    undoing,
    unstreamed,
)
from fpcore.db.base.dialect import unpooled_engine
from fpcore.db.base.failures import Fault, driver_error, error_text
from fpcore.db.base.interrupts import cancel_on_interrupt
from fpcore.db.base.sql import run
from fpcore.db.mysql.tls import with_tls_mode
from fpcore.errors import ArgumentError, missing_extra

#: Each driver by its name in a URL, with its module.
DRIVERS = {"pymysql": "pymysql", "mysqldb": "MySQLdb"}
#: These versions are the first with JSON_TABLE, and with a collation that compares text exactly.
OLDEST_MYSQL, OLDEST_MARIADB = (8, 0, 17), (10, 6)

#: The SQL for the length at which a read lets the server cut a GROUP_CONCAT short. MariaDB allows no more.
PACKED_BYTES = "@@max_allowed_packet"

_IS_CALLERS = "fpcore_in_callers_transaction"
_LOCK_WAIT_TIMEOUT = 1205
_NO_SUCH_SAVEPOINT = 1305
_TRANSIENT_ERRORS = {
    *(1040, 1203, 1226),  # The server or the account has too many connections.
    *(1020, 1213, 1412),  # The transaction lost to another, or its table was rebuilt after its snapshot.
    *(1317, 1969, 3024),  # The statement was cancelled, or timed out.
    *(1053, 1158, 1159, 1160, 1161, 1927, 2006, 2013, 2055, 4031),  # The connection was lost.
    *(2002, 2003, 2005),  # The server cannot be reached.
}
#: Without these modes the server cuts values short, gives a 0 the next number, and falls back on another engine.
_CAREFUL_MODES = "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"


def error_number(error: BaseException) -> int | None:
    arguments = driver_error(error).args
    return arguments[0] if arguments and isinstance(arguments[0], int) else None


def classify(error: BaseException) -> Fault:
    number = error_number(error)
    if number == _LOCK_WAIT_TIMEOUT:
        return Fault.LOCKED
    # PyMySQL reports a certificate that it does not trust as a server that it cannot reach.
    is_transient = number in _TRANSIENT_ERRORS and "CERTIFICATE" not in error_text(error)
    return Fault.TRANSIENT if is_transient else Fault.PERMANENT


def engine_for(url: URL) -> Engine:
    if "+" not in url.drivername:
        driver = next((name for name, module in DRIVERS.items() if find_spec(module)), None)
        if driver is None:
            raise missing_extra("a MySQL driver", "mysql")
        url = url.set(drivername=f"{url.drivername}+{driver}")
    if url.get_driver_name() not in DRIVERS:
        return unpooled_engine(url)
    # mysqlclient has an `ssl_mode` of its own.
    url, tls = with_tls_mode(url) if url.get_driver_name() == "pymysql" else (url, {})
    defaults = {"connect_timeout": CONNECT_SECONDS, "charset": "utf8mb4"}
    engine = unpooled_engine(url, **tls, **{name: value for name, value in defaults.items() if name not in url.query})
    event.listen(engine, "do_connect", _connect)
    return engine


def _connect(dialect: Any, record: object, positional: list[Any], named: dict[str, Any]) -> Any:
    """With no TLS, a MySQL 8 account's password is sent under RSA, for which PyMySQL needs another package."""
    try:
        return dialect.connect(*positional, **named)
    except RuntimeError as error:
        if "cryptography" not in str(error):
            raise
        raise missing_extra("cryptography, to send the password without TLS", "mysql") from error


def is_mariadb(connection: Connection) -> bool:
    return bool(getattr(connection.dialect, "is_mariadb", False))


def adjusted(connection: Connection) -> AbstractContextManager[None]:
    if (driver := connection.dialect.driver) not in DRIVERS:
        # Plain rows would not do here: the server prints a FLOAT with six digits, and sorts text by its first kilobyte.
        raise ArgumentError(
            f"fpcore works with MySQL through PyMySQL or mysqlclient, not {driver}. "
            'Install "fpcore[mysql]", and pass a URL that starts with mysql://.'
        )
    name, oldest = ("MariaDB", OLDEST_MARIADB) if is_mariadb(connection) else ("MySQL", OLDEST_MYSQL)
    version = connection.dialect.server_version_info or oldest
    if version < oldest:
        needed, found = (".".join(map(str, each)) for each in (oldest, version))
        raise ArgumentError(f"fpcore needs {name} {needed} or later, and this server runs {found}.")
    return unstreamed(connection)


@contextmanager
def reading(link: Link) -> Iterator[None]:
    """A statement that fails leaves a MySQL transaction usable, so a read needs no savepoint."""
    with _begun(link, keep=False), session_settings(link.connection, {"group_concat_max_len": PACKED_BYTES}):
        yield


@contextmanager
def writing(link: Link, lock_timeout: float, keep: bool) -> Iterator[None]:
    whole_seconds = str(max(math.ceil(lock_timeout), 1))
    settings = {"innodb_lock_wait_timeout": whole_seconds, "lock_wait_timeout": whole_seconds}
    settings["group_concat_max_len"] = PACKED_BYTES
    settings["sql_mode"] = f"CONCAT_WS(',', NULLIF(@@sql_mode, ''), '{_CAREFUL_MODES}')"
    with _begun(link, keep=keep), session_settings(link.connection, settings):
        if not link.borrowed:
            yield
            return
        is_callers = link.connection.info[_IS_CALLERS] = has_open_transaction(link)
        with bracketed(link, SAVEPOINT if is_callers else TRANSACTION, keep=keep):
            yield


def in_callers_transaction(link: Link) -> bool:
    """Whether the write under way is part of a transaction that is the caller's to end."""
    return link.borrowed and link.connection.info[_IS_CALLERS]


def has_open_transaction(link: Link) -> bool:
    """MySQL has no variable for this. But outside a transaction, a savepoint is gone as soon as it is made."""
    run(link.connection, "SAVEPOINT fpcore_probe")
    try:
        run(link.connection, "RELEASE SAVEPOINT fpcore_probe")
    except exc.DBAPIError as error:
        if error_number(error) != _NO_SUCH_SAVEPOINT:
            raise
        return False
    return True


@contextmanager
def _begun(link: Link, *, keep: bool) -> Iterator[None]:
    if not link.borrowed:
        # A read gets one snapshot. A write's DELETE finds the latest rows at any level, and this one suits any binlog.
        link.connection.execution_options(isolation_level="REPEATABLE READ")
    thread_id = link.driver.thread_id()

    def cancel() -> None:
        # The server would go on with the query, and keep its locks, even after the client has hung up.
        if link.spare_connections():
            with link.another_connection() as other:
                run(other, f"KILL QUERY {thread_id}")

    with begun(link, keep=keep), cancel_on_interrupt(cancel):
        yield


@contextmanager
def session_settings(connection: Connection, settings: Mapping[str, str]) -> Iterator[None]:
    """Set variables to SQL expressions for the block. No rollback would put them back."""
    before = run(connection, "SELECT " + ", ".join(f"@@SESSION.{name}" for name in settings)).one()
    run(connection, "SET " + ", ".join(f"SESSION {name} = {value}" for name, value in settings.items()))
    try:
        yield
    finally:
        with undoing():
            run(connection, "SET " + ", ".join(f"SESSION {name} = \0" for name in settings), *before)
