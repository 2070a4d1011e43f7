"""Opens further SQLite connections that see what the first one sees.

SQLite cannot hand a snapshot to another connection. But two connections see the same rows if nothing was committed
from before the first began until the second had begun, and `PRAGMA data_version` tells whether anything was.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

from sqlalchemy import Connection, exc

from fpcore.db.base.connection import Link, always_in_transaction
from fpcore.db.base.packed import SnapshotConnection
from fpcore.db.base.retries import SourceChanged
from fpcore.db.base.source import Source
from fpcore.db.sqlite.chunks import Instruction, instructions
from fpcore.db.sqlite.connection import pragma, read_pragma

#: A scan reads each page once, so a larger cache would only take memory.
_SCAN_CACHE_PAGES = 32


def database_files(driver: sqlite3.Connection) -> dict[str, str]:
    """Return the path of each of the connection's databases that is a file, by its schema's name."""
    return {
        os.fsdecode(schema): os.fsdecode(path) for _, schema, path in driver.execute("PRAGMA database_list") if path
    }


def share_snapshot(link: Link, source: Source, n: int, after_transaction: ExitStack) -> list[SnapshotConnection]:
    """Start the link's snapshot afresh, together with those of `n` more connections. Return those, if they agree."""
    if "main" not in database_files(link.driver) or always_in_transaction(link.driver):
        return []
    others = [after_transaction.enter_context(link.another_connection()) for _ in range(n)]
    planned_schema = read_pragma(link.driver, "schema_version")
    link.driver.execute("ROLLBACK")
    link.driver.execute("BEGIN")
    try:
        agree = _begin_together(link.driver, others, after_transaction)
    except (sqlite3.OperationalError, exc.OperationalError):  # A writer holds the lock.
        agree = False
    # The ranges cover any rows, so the plan holds for the new snapshot as long as the schema is the same.
    if read_pragma(link.driver, "schema_version") != planned_schema:
        raise SourceChanged
    program = _program(link.connection, source)
    return [partial(_if_it_reads_alike, other, source, program) for other in others] if agree else []


def _begin_together(first: sqlite3.Connection, others: list[Connection], after_transaction: ExitStack) -> bool:
    """Start every connection's snapshot, and tell whether nothing was committed meanwhile."""
    drivers: list[Any] = [other.connection.driver_connection for other in others]
    for driver in drivers:
        # A wait behind a writer that waits for the first connection would stall both.
        after_transaction.enter_context(pragma(driver, "busy_timeout", 0))
    for driver in (*drivers, first):
        after_transaction.enter_context(pragma(driver, "cache_size", _SCAN_CACHE_PAGES))
    before = [read_pragma(driver, "data_version") for driver in drivers]
    _start_snapshot(first)
    for other, driver in zip(others, drivers, strict=True):
        other.begin()
        if not driver.in_transaction:
            driver.execute("BEGIN")
            after_transaction.callback(_roll_back, driver)
        _start_snapshot(driver)
    return before == [read_pragma(driver, "data_version") for driver in drivers]


@contextmanager
def _if_it_reads_alike(other: Connection, source: Source, program: list[Instruction]) -> Iterator[Connection | None]:
    """Give the connection, unless the source's names mean other tables or views there."""
    # This also fails, harmlessly, if the connection may not cross threads.
    yield other if _program(other, source) == program else None


def _program(connection: Connection, source: Source) -> list[Instruction]:
    """What SQLite would run, less the step that says how often this connection has reloaded the schema."""
    return [step for step in instructions(connection, source, source.query) if step.opcode != "Transaction"]


def _start_snapshot(driver: sqlite3.Connection) -> None:
    """BEGIN takes no snapshot. The first read after it does."""
    read_pragma(driver, "schema_version")


def _roll_back(driver: sqlite3.Connection) -> None:
    if driver.in_transaction:
        driver.execute("ROLLBACK")
