"""The one place where a driver's errors become ours."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum, auto

from sqlalchemy import URL, Engine, exc

from fpcore.errors import ArgumentError, FPCoreError, InputError, TransientError

_LONGEST_TEXT = 300
#: The options of a URL that say where the database is. Any other might be a secret.
_PLACE_OPTIONS = ("host", "port", "dbname", "service", "unix_socket")
_SECRET_OPTION = re.compile("pass|pwd|secret|token", re.IGNORECASE)

NEEDS_BLOCKING_DRIVER = (
    "fpcore needs a blocking driver, not an asyncio one. Pass a URL such as postgresql://user@host/name, "
    "and make the call in asyncio.to_thread()."
)


class Fault(Enum):
    """What a driver's error means for a job that could be run again."""

    #: It would fail in the same way again.
    PERMANENT = auto()
    #: It may pass: a lost connection, a deadlock, a server that is busy or away.
    TRANSIENT = auto()
    #: It may pass, once another transaction lets go of its lock.
    LOCKED = auto()


def driver_error(error: BaseException) -> BaseException:
    """The driver's own error, if SQLAlchemy wrapped one."""
    return getattr(error, "orig", None) or error


def error_code(error: BaseException) -> str:
    """The error's SQLSTATE or SQLite's name for it, or else the empty string."""
    codes = (getattr(driver_error(error), name, None) for name in ("sqlstate", "pgcode", "sqlite_errorname"))
    return next(filter(None, codes), "")


def error_text(error: BaseException) -> str:
    """The database's own words, without the statement."""
    cause = driver_error(error)
    match cause.args:
        case [int(), str(words)]:  # MySQL's drivers give the error's number first.
            cause = Exception(words)
    text = getattr(getattr(cause, "diag", None), "message_primary", None) or str(cause).strip().partition("\n")[0]
    return text.partition(" (Background on")[0][:_LONGEST_TEXT].rstrip(".")


def classify_by_sqlstate(error: BaseException, transient_states: tuple[str, ...], refused: re.Pattern[str]) -> Fault:
    """Go by how the SQLSTATE starts. With none, a failure to connect may pass, unless its words match `refused`."""
    if code := error_code(error):
        return Fault.TRANSIENT if code.startswith(transient_states) else Fault.PERMANENT
    cause = driver_error(error)
    blames_connection = any(kind.__name__ in ("OperationalError", "InterfaceError") for kind in type(cause).__mro__)
    return Fault.TRANSIENT if blames_connection and not refused.search(str(cause)) else Fault.PERMANENT


def public_name(url: URL) -> str:
    """The URL as messages and reports show it, with no secret in it."""
    place = {name: value for name, value in url.query.items() if name in _PLACE_OPTIONS}
    if not (url.host or url.username or place) and url.database:  # A file's path is shown unescaped.
        return f"{url.get_backend_name()}:///{url.database}"
    return url.set(drivername=url.get_backend_name(), query=place).render_as_string(hide_password=True)


def _without_secrets(text: str, url: URL) -> str:
    options = [value for name, value in url.query.items() if _SECRET_OPTION.search(name)]
    for secret in filter(None, (url.password, *options)):
        text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
    return text


@contextmanager
def translated(
    engine: Engine, classify: Callable[[BaseException], Fault], failure: type[FPCoreError], doing: str
) -> Iterator[None]:
    """Turn the database's errors in the block into `failure`, or into `TransientError` if a retry may work."""

    def message(text: str) -> str:
        return f"Could not {doing} in {public_name(engine.url)}: {_without_secrets(text, engine.url)}."

    try:
        yield
    except exc.MissingGreenlet as error:
        raise ArgumentError(NEEDS_BLOCKING_DRIVER) from error
    except UnicodeError as error:
        fix = "Use valid text, and a connection in UTF-8 (in Postgres, add ?client_encoding=utf8 to the URL)"
        raise failure(message(f"{error}. {fix}")) from error
    except (exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error) as error:
        fault, text = classify(error), error_text(error)
        if fault is Fault.LOCKED and failure is not InputError:
            text += ". Another transaction holds it: try again, or raise lock_timeout="
        is_cut_off = isinstance(error, exc.TimeoutError) or getattr(error, "connection_invalidated", False)
        raise (TransientError if is_cut_off or fault is not Fault.PERMANENT else failure)(message(text)) from error
