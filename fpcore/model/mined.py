"""What every miner returns, and every sink takes."""

import time
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import pyarrow as pa

from fpcore.model.assortment import Assortment
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranking import Ranking
from fpcore.model.schema import Schema
from fpcore.model.source_table import SourceTable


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
    #: How `partners` ranked, and on what evidence. Pass it back as `rank_by=` to rank the same way again.
    ranking: Ranking | None = None


@dataclass(frozen=True, eq=False)
class MinedTable:
    rows: pa.Table
    schema: Schema
    run: Run
    #: The files that the baskets were read from, which no sink may overwrite.
    source_files: tuple[Path, ...] = ()
    source_table: SourceTable | None = None
    #: It is None unless the table can recommend.
    assortment: Assortment | None = None

    def __len__(self) -> int:
        return self.rows.num_rows

    @property
    def has_findings(self) -> bool:
        """Whether the rows say anything. Without `allow_empty`, only a table that does may replace an older one."""
        if (flag := self.schema.filled_flag) is None:
            return len(self) > 0
        return any(chunk.false_count for chunk in self.rows[flag].chunks)

    def with_rows(self, rows: pa.Table) -> Self:
        return replace(self, rows=rows)

    def head(self, n: int) -> Self:
        return self.with_rows(self.rows[:n])

    def applied_to(
        self, baskets: EncodedBaskets, rows: pa.Table, schema: Schema, arguments: dict[str, Any], started: float
    ) -> "MinedTable":
        """A table of what this one says about other baskets. Its run is this one's, with that step added."""
        seconds = self.run.seconds | {"apply": time.perf_counter() - started}
        run = replace(self.run, arguments=self.run.arguments | arguments, seconds=seconds, items_with_partners=None)
        source_files = (*self.source_files, *baskets.catalog.source_files)
        return MinedTable(rows, schema, run, source_files, self.source_table)
