"""Turns the text that a user gives as a database into a URL and an engine. No error here quotes a possible secret."""

import os
import re
from functools import lru_cache

from sqlalchemy import URL, Engine, exc, make_url

from fpcore.db.base.failures import NEEDS_BLOCKING_DRIVER
from fpcore.db.dialects import dialect_named
from fpcore.errors import ArgumentError, FPCoreError, MissingExtra

#: The endings that show a text to be a database file's path, and the database that each stands for.
FILE_ENDINGS = {
    **dict.fromkeys([".db", ".db3", ".s3db", ".sl3", ".sqlite", ".sqlite3"], "sqlite"),
    **dict.fromkeys([".ddb", ".duckdb"], "duckdb"),
}

# libpq's `host=db password=x`, ODBC's `Server=db;Pwd=x`, and a URL that lacks its slashes. `C:\a@b` is a path.
_CONNECTION_STRING = re.compile(
    r"(^|[\s;?&])(host|hostaddr|server|dbname|database|data source|dsn|driver|user|uid|service)\s*="
    r"|(password|passwd|pwd)\s*=|^(?![a-z]:[\\/]).*:.*@",
    re.IGNORECASE | re.DOTALL,
)
#: Such as DuckDB's `md:` and `ducklake:`, or SQLite's `file:`. One letter is a drive.
_PREFIX = re.compile(r"[a-z]\w+:", re.IGNORECASE)
_DATA_ENDING = re.compile(r"\.(csv|tsv|json|jsonl|ndjson|parquet|xlsx|avro)(\.gz|\.zst)?$", re.IGNORECASE)
_IN_MEMORY_OPTIONS = {("mode", "memory"), ("vfs", "memdb")}
_ASYNC_DRIVER = re.compile(r"async|\+aio")
#: The packages whose names differ from their modules'.
_PACKAGES = {
    "psycopg": '"fpcore[postgres]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "pymysql": '"fpcore[mysql]"',
}


def parse_url(db: str | os.PathLike[str] | URL, *, may_create: bool) -> URL:
    """The URL that `db` is or stands for. With `may_create`, a missing file's name must plainly be a path."""
    if isinstance(db, URL) or "://" in os.fspath(db):
        url = _checked_url(db if isinstance(db, URL) else os.fspath(db))
    else:
        url = _url_of_path(db, may_create=may_create)
    if may_create and url.get_backend_name() in FILE_ENDINGS.values():
        _check_names_a_file(url)
    return url


def _check_names_a_file(url: URL) -> None:
    """Refuse a name under which the rows could not be found again."""
    backend, name = url.get_backend_name(), url.database or ""
    path = dialect_named(backend).file_of(url)
    if path is not None and os.path.exists(path):
        return
    is_uri = backend == "sqlite" and "uri" in url.query
    if is_uri:
        name = name.removeprefix("file:")
    if not name or name.lower().startswith(":memory:") or (is_uri and _IN_MEMORY_OPTIONS & set(url.query.items())):
        raise ArgumentError("That database is in memory, and would vanish with the rows. Name a file.")
    if prefix := _PREFIX.match(name):
        raise ArgumentError(
            f"A name that starts with {prefix[0]!r} is not a file's. Give a file's absolute path, or a URL such as "
            f"{backend}:///shop.db. For any other database, open a connection yourself and pass that."
        )
    if backend == "duckdb" and _DATA_ENDING.search(name):
        raise ArgumentError(
            "DuckDB takes a file with that ending for data, and not for a database. "
            "Use to_file(), or a name that ends in .duckdb."
        )


def _url_of_path(db: str | os.PathLike[str], *, may_create: bool) -> URL:
    path = os.fspath(db)
    backend = FILE_ENDINGS.get(os.path.splitext(path)[1].lower())
    if not os.path.exists(path):
        is_plainly_a_path = backend is not None or not isinstance(db, str)
        might_be_a_name = may_create or re.search("[=@]", path)
        if not path or "\0" in path or _CONNECTION_STRING.search(path) or (might_be_a_name and not is_plainly_a_path):
            raise ArgumentError(
                "The database must be a URL such as postgresql://user@host/name, or a database file's path. "
                "For a new file, give a path that ends in .db, .sqlite or .duckdb, or a URL such as sqlite:///shop."
            )
    # Only the ending decides. To open a SQLite file and look inside would drop this process's locks on it.
    return URL.create(backend or "sqlite", database=path)


def _checked_url(given: str | URL) -> URL:
    try:
        url = make_url(given)
        # An unescaped character in the password would move part of it into the host or the database's name.
        has_lost_password = url.password is None and re.match(r"[^/]*//[^/@]*:[^@]*@", str(given))
        if "@" in (url.host or "") or has_lost_password:
            raise ValueError
    except (exc.ArgumentError, ValueError):
        raise ArgumentError(
            "The database URL does not parse. It has the form postgresql://user:password@host:5432/name, "
            "with @, / and : in a password written as %40, %2F and %3A."
        ) from None
    if _ASYNC_DRIVER.search(url.drivername):
        raise ArgumentError(NEEDS_BLOCKING_DRIVER)
    return url.set(drivername="postgresql") if url.drivername == "postgres" else url


def engine_for(url: URL) -> Engine:
    # An engine fixes a relative path when it is made, so each working folder needs its own.
    is_file = dialect_named(url.get_backend_name()).file_of(url) is not None
    return _cached_engine(url, os.getcwd() if is_file else "")


@lru_cache(maxsize=16)
def _cached_engine(url: URL, folder: str) -> Engine:
    """Keeping an engine keeps what it learnt of the server, and the statements that it compiled."""
    backend = url.get_backend_name()
    try:
        return dialect_named(backend).engine_for(url)
    except FPCoreError:
        raise
    except exc.NoSuchModuleError:
        raise ArgumentError(f"SQLAlchemy knows no database called {url.drivername!r}. Check the URL.") from None
    except ImportError as error:
        package = _PACKAGES.get(error.name or "", error.name)
        raise MissingExtra(f"{url.drivername} needs its driver. Install it with: pip install {package}") from error
    except (exc.ArgumentError, ValueError):
        raise ArgumentError(f"That is not a valid {backend} URL. Check its slashes and its options.") from None
