"""Shares a table's ranges among several connections that see one snapshot."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack

from sqlalchemy import Connection, exc

log = logging.getLogger(__name__)

#: Opens a further connection on the first one's snapshot. It gives None if that connection would see other rows.
SnapshotConnection = Callable[[], AbstractContextManager[Connection | None]]

#: How long to wait, once every range is read, for a thread that is still connecting.
_JOIN_SECONDS = 2


class SharedRanges:
    """Hands each range to exactly one connection. The first error stops them all."""

    def __init__(self, ranges: Iterable[int], read_range: Callable[[Connection, int], None]) -> None:
        self._waiting = deque(ranges)
        self._read_range = read_range
        self._errors: list[BaseException] = []

    def read(self, connection: Connection, others: Sequence[SnapshotConnection], after_transaction: ExitStack) -> None:
        """Read every range, on `connection` and on as many of the others as connect in time."""
        reading_locks = [threading.Lock() for _ in others]
        for other, reading in zip(others, reading_locks, strict=True):
            thread = threading.Thread(target=self._help, args=(other, reading), name="fpcore-read", daemon=True)
            thread.start()
            # A pooler may keep the thread waiting for a server until our transaction ends, so it is joined after that.
            after_transaction.callback(thread.join, _JOIN_SECONDS)
        self._drain(connection)
        for reading in reading_locks:
            with reading:  # This waits for the thread's last range.
                pass
        if self._errors:
            interrupts = [error for error in self._errors if not isinstance(error, Exception)]
            raise (interrupts or self._errors)[0]

    def _help(self, connect: SnapshotConnection, reading: threading.Lock) -> None:
        try:
            with connect() as connection:
                if connection is not None:
                    with reading:
                        self._drain(connection)
        except exc.SQLAlchemyError as error:
            log.debug("Reading without a further connection: %s", type(error).__name__)

    def _drain(self, connection: Connection) -> None:
        try:
            while (number := self._take()) is not None:
                self._read_range(connection, number)
        except BaseException as error:
            self._errors.append(error)
            self._waiting.clear()

    def _take(self) -> int | None:
        try:
            return self._waiting.popleft()
        except IndexError:
            return None
