"""Shares a table's ranges among several connections that see one snapshot."""

import logging
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import partial

from sqlalchemy import Connection, exc

from fpcore.runtime.parallel import JobQueue

log = logging.getLogger(__name__)

#: Opens a further connection on the first one's snapshot. It gives None if that connection would see other rows.
SnapshotConnection = Callable[[], AbstractContextManager[Connection | None]]

#: How long to wait, once every range is read, for a thread that is still connecting.
_JOIN_SECONDS = 2


def share_ranges(
    read_range: Callable[[Connection, int], None],
    range_numbers: Iterable[int],
    first: Connection,
    others: Sequence[SnapshotConnection],
    after_transaction: ExitStack,
) -> None:
    """Read every range once, on the first connection and on as many of the others as connect in time."""
    ranges = JobQueue(range_numbers)

    def read_on(connect: SnapshotConnection) -> None:
        try:
            with connect() as connection:
                if connection is not None:
                    ranges.drain(partial(read_range, connection))
        except exc.SQLAlchemyError as error:
            log.debug("Reading without a further connection: %s", type(error).__name__)

    for other in others:
        thread = threading.Thread(target=read_on, args=(other,), name="fpcore-read", daemon=True)
        thread.start()
        # A pooler may keep the thread waiting for a server until our transaction ends, so it is joined after that.
        after_transaction.callback(thread.join, _JOIN_SECONDS)
    ranges.drain(partial(read_range, first))
    ranges.finish()
