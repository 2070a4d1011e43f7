"""What every miner returns, and every sink takes."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from fpcore.model.schema import Schema


@dataclass(frozen=True)
class Run:
    """How a result came about. It holds no URL, SQL text or query parameter."""

    #: The name of the table or the file that was read.
    source: str
    rows_read: int
    #: How many rows were dropped for each reason.
    rows_dropped: dict[str, int]
    baskets: int
    items: int
    #: The mining method's arguments, thresholds included, as JSON can hold them.
    arguments: dict[str, Any]
    #: How long each stage took.
    seconds: dict[str, float]
    #: Where each item has a list of partners, how many items got at least one that was bought with them.
    items_with_partners: int | None = None


@dataclass(frozen=True, eq=False)
class MinedTable:
    rows: pa.Table
    schema: Schema
    run: Run
    #: The files that the baskets were read from, which no sink may overwrite.
    source_files: tuple[Path, ...] = ()

    def __len__(self) -> int:
        return self.rows.num_rows

    @property
    def has_findings(self) -> bool:
        """Whether the rows say anything. Without `allow_empty`, only a table that does may replace an older one."""
        return len(self) > 0

    def with_rows(self, rows: pa.Table) -> Self:
        return replace(self, rows=rows)

    def head(self, n: int) -> Self:
        return self.with_rows(self.rows[:n])
