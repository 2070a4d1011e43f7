"""From a driver's errors to ours."""

import re

from sqlalchemy import URL, exc

from fpcore.errors import FPCoreError, InputError, TransientError

# Lost connections, serialization failures and deadlocks, exhausted resources, locks, timeouts, shutdowns.
_TRANSIENT_SQLSTATES = ("08", "40", "532", "533", "55P03", "57")
_TRANSIENT_SQLITE = ("SQLITE_BUSY", "SQLITE_LOCKED")
_REFUSED_LOGIN = re.compile(
    "authentication failed|does not exist|no pg_hba|no password|not permitted|permission denied"
)


def error_code(error: BaseException) -> str:
    """Postgres' SQLSTATE or SQLite's error name, if there is one."""
    cause = getattr(error, "orig", None) or error
    return next(
        (code for name in ("sqlstate", "pgcode", "sqlite_errorname") if (code := getattr(cause, name, None))), ""
    )


def error_text(error: BaseException) -> str:
    """The database's own words, without the statement."""
    cause = getattr(error, "orig", None) or error
    text = getattr(getattr(cause, "diag", None), "message_primary", None) or str(cause).strip().partition("\n")[0]
    return text.partition(" (Background on")[0][:300].rstrip(".")


def is_transient(error: BaseException) -> bool:
    cause = getattr(error, "orig", None) or error
    if code := error_code(error):
        return code.startswith(_TRANSIENT_SQLSTATES + _TRANSIENT_SQLITE)
    if isinstance(error, exc.TimeoutError) or getattr(error, "connection_invalidated", False):
        return True
    # Drivers give no code when they cannot reach the server, or lose it.
    unreachable = any(kind.__name__ in ("OperationalError", "InterfaceError") for kind in type(cause).__mro__)
    return unreachable and type(cause).__module__ != "sqlite3" and not _REFUSED_LOGIN.search(str(cause))


def translate(error: Exception, url: URL, failure: type[FPCoreError], doing: str) -> FPCoreError:
    text = error_text(error)
    for secret in (url.password, url.query.get("password")):
        if secret:
            text = re.sub(rf"(?<!\w){re.escape(str(secret))}(?!\w)", "***", text)
    where = url.set(drivername=url.get_backend_name(), query={}).render_as_string()
    if error_code(error).startswith(("55P03", *_TRANSIENT_SQLITE)) and failure is not InputError:
        text += ". Another transaction holds it: try again, or raise lock_timeout="
    return (TransientError if is_transient(error) else failure)(f"Could not {doing} in {where}: {text}.")
