"""The one record that says how fpcore works with a kind of database."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from sqlalchemy import URL, Engine, create_engine
from sqlalchemy.pool import NullPool

from fpcore.db.base.connection import Link, Policy
from fpcore.db.base.failures import Fault
from fpcore.db.base.source import Source
from fpcore.db.base.target import Target
from fpcore.model.encoded import EncodedBaskets


class Reader(Protocol):
    def read(self) -> EncodedBaskets: ...


def unpooled_engine(url: URL, **connect_args: Any) -> Engine:
    """An engine with no pool, so that no connection stays open between calls."""
    return create_engine(url, poolclass=NullPool, connect_args=connect_args)


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """Each dialect's package has one of these as `DIALECT`."""

    #: The database's name in a sentence.
    title: str
    #: The drivers that `reader` and `target` work with. Through any other, plain rows are read and nothing is written.
    drivers: tuple[str, ...] = ()
    reader: Callable[[Link, Source], Reader] | None = None
    target: type[Target] | None = None
    policy: Policy
    #: Tells whether a driver's error is worth a retry.
    classify: Callable[[BaseException], Fault]
    #: Makes the engine for a URL that the user gave.
    engine_for: Callable[[URL], Engine] = unpooled_engine
    #: Makes an engine around a connection that a user opened with the driver itself, where that is supported.
    engine_around: Callable[[Any], Engine] | None = None
    #: The path of the file that connecting to a URL would create if it were missing, or None.
    file_of: Callable[[URL], str | None] = lambda url: None
    #: For a database that is kept in a file: the file that a connection has in fact opened, or None if it has none.
    opened_file: Callable[[Link], str | None] | None = None
    #: The schema whose tables vanish with the connection.
    temporary_schema: str | None = None
