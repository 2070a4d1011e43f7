"""Reads a table's ranges on several connections that see the same rows."""

import logging
import threading
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from sqlalchemy import Connection, exc

log = logging.getLogger(__name__)

#: Gets a further connection, or None if that would not see the same.
Twin = Callable[[], AbstractContextManager[Connection | None]]


def share_ranges(
    ranges: list[dict[str, int]],
    read: Callable[[Connection, dict[str, int]], None],
    connection: Connection,
    twins: list[Twin],
    stack: ExitStack,
) -> None:
    """Read every range once. A twin that cannot connect, or is slow to, is done without."""
    waiting = ranges[::-1]
    errors: list[BaseException] = []
    busy = [threading.Lock() for _ in twins]

    def drain(on: Connection) -> None:
        try:
            while waiting:
                try:
                    each = waiting.pop()
                except IndexError:
                    break
                read(on, each)
        except BaseException as error:
            errors.append(error)
            waiting.clear()

    def help_out(twin: Twin, reading: threading.Lock) -> None:
        try:
            with twin() as other:
                if other is not None:
                    with reading:
                        drain(other)
        except exc.SQLAlchemyError as error:
            log.debug("Reading without a further connection: %s", type(error).__name__)

    for twin, reading in zip(twins, busy, strict=True):
        thread = threading.Thread(target=help_out, args=(twin, reading), name="fpcore-read", daemon=True)
        thread.start()
        # Joined after our transaction ends, since a pooler may be keeping the twin waiting for just that.
        stack.callback(thread.join, 2)
    drain(connection)
    for reading in busy:
        with reading:
            pass
    if errors:
        raise next((error for error in errors if not isinstance(error, Exception)), errors[0])
