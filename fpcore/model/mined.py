"""What every miner returns, and every sink takes."""

import time
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_mask, as_numpy, leaves
from fpcore.columnar.codes import ColumnCodes
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.inputs import Inputs
from fpcore.model.mined_items import MinedItems
from fpcore.model.offer_ranking import OfferRanking
from fpcore.model.ranking import Ranking
from fpcore.model.schema import ITEM_ROLES, Schema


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
    #: The mining method's arguments, thresholds included, as JSON can hold them. `where` says that a condition chose
    #: the rows that were read, and `sort`, `worst` and `kept` how the result was sorted and cut afterwards.
    arguments: dict[str, Any]
    #: How long each stage took.
    seconds: dict[str, float]
    #: Where each item has a list of partners, how many items got at least one that was bought with them.
    items_with_partners: int | None = None
    #: How the lists were ranked, and on what evidence. Pass it back as `rank_by=` to rank the same way again.
    ranking: Ranking | OfferRanking | None = None
    #: Whether the baskets were read with `time=`.
    has_times: bool = False
    #: The time of the latest basket that was not dated ahead. A date counts as its day's end.
    latest_basket: datetime | None = None

    def ranked(self, ranking: Ranking | OfferRanking) -> Self:
        """This run with its ranking, which the arguments give too, since the run log holds those."""
        evidence = {} if ranking.evidence is None else {"evidence": ranking.evidence.summary}
        return replace(self, ranking=ranking, arguments=self.arguments | {"ranking": str(ranking)} | evidence)

    def with_cut(self, kept: str) -> Self:
        """This run, after a further step that kept only some rows, such as "the first 10"."""
        return replace(self, arguments=self.arguments | {"kept": [*self.arguments.get("kept", ()), kept]})

    def applied(self, arguments: dict[str, Any]) -> Self:
        """The run of new rows that were made from this one's, whose order and cuts are not theirs."""
        earlier = {name: value for name, value in self.arguments.items() if name not in ("sort", "worst")}
        if "kept" in earlier:
            earlier["rows_used"] = earlier.pop("kept")
        return replace(self, arguments=earlier | arguments)


@dataclass(frozen=True, eq=False)
class MinedTable:
    rows: pa.Table
    schema: Schema
    run: Run
    inputs: Inputs = field(default_factory=Inputs)
    #: It is None unless the table can recommend or be evaluated.
    mined_items: MinedItems | None = None
    #: Marks the rows that only fill up a list, in a table that has no column to say so.
    filled_rows: NDArray[np.bool_] | None = None
    #: Where each row is a whole list: a byte for each of its items, which is 1 if the item only fills it up.
    filled_items: pa.Array | None = None

    def __len__(self) -> int:
        return self.rows.num_rows

    @cached_property
    def distinct_items(self) -> pa.Array:
        """The items that the rows name."""
        codes = ColumnCodes("item")
        for name in self.schema.names(*ITEM_ROLES):
            for chunk in self.rows[name].chunks:
                codes.encode(leaves(chunk))
        return codes.distinct()

    @property
    def has_findings(self) -> bool:
        """Whether the rows say anything. Without `allow_empty`, only a table that does may replace an older one."""
        return len(self) > 0 and self.filled_share != 1 and self.run.items_with_partners != 0

    @property
    def filled_share(self) -> float | None:
        """The share of the rows that only fill up a list. It is None if the table can have no such rows."""
        filled = self.filled() if self.filled_items is None else as_numpy(self.filled_items.flatten(), np.bool_)
        return None if filled is None else int(np.count_nonzero(filled)) / max(len(filled), 1)

    def filled(self) -> NDArray[np.bool_] | None:
        """Marks the rows that only fill up a list. It is None if the table has no such rows."""
        flag = self.schema.filled_flag
        return self.filled_rows if flag is None else as_mask(self.rows[flag].combine_chunks())

    def with_rows(self, rows: pa.Table, places: NDArray[np.int64] | slice | None = None) -> Self:
        """A table of some of these rows. Given their `places` in this one, it still knows which are filled."""
        filled_rows = None if self.filled_rows is None or places is None else self.filled_rows[places]
        filled_items = None
        if self.filled_items is not None and places is not None:
            filled_items = self.filled_items.take(as_arrow(np.arange(len(self))[places].copy()))
        return replace(self, rows=rows, filled_rows=filled_rows, filled_items=filled_items)

    def head(self, n: int) -> Self:
        run = self.run.with_cut(f"the first {n:,}") if n < len(self) else self.run
        return replace(self.with_rows(self.rows[:n], slice(n)), run=run)

    def applied_to(
        self,
        baskets: EncodedBaskets,
        noun: str,
        rows: pa.Table,
        schema: Schema,
        arguments: dict[str, Any],
        started: float,
    ) -> "MinedTable":
        """A table of what this one says about other baskets, called `noun`. Its run is this one's, with that added."""
        seconds = self.run.seconds | {"apply": time.perf_counter() - started}
        run = replace(self.run.applied(arguments), seconds=seconds, items_with_partners=None)
        return MinedTable(rows, schema, run, self.inputs).also_from(baskets, noun)

    def also_from(self, baskets: EncodedBaskets, noun: str) -> Self:
        """This table, which also reports the rows that other baskets dropped, and has their inputs too."""
        dropped = {f"{reason}, in the {noun}": n for reason, n in baskets.catalog.dropped.items()}
        condition = {f"where, in the {noun}": True} if baskets.catalog.has_condition else {}
        run = replace(self.run, rows_dropped=self.run.rows_dropped | dropped, arguments=self.run.arguments | condition)
        return replace(self, run=run, inputs=self.inputs | baskets.catalog.inputs)
