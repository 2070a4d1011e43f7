"""What every miner shares while it works: the thresholds, the FP-tree, the threads and the row budget."""

import logging
import threading
import time
from collections.abc import Callable
from functools import cached_property
from typing import NoReturn

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.columnar.arrays import Codes
from fpcore.errors import TooManyResults
from fpcore.mining.options import MiningOptions
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import Counts
from fpcore.model.mined import MinedTable, Run
from fpcore.model.mined_items import MinedItems
from fpcore.model.pair_filter import PairFilter
from fpcore.model.schema import Schema
from fpcore.runtime import parallel

log = logging.getLogger(__name__)

#: Rows are made in batches of this many, so that the working arrays stay in cache.
BATCH_ROWS = 1 << 16
MOST_THREADS = 1024
#: A job of fewer steps ends within about a tenth of a second, so no thread needs to stand by for Ctrl-C.
SHORT_JOB_STEPS = 10**8
#: About how many steps a row costs, besides one for each other item in its basket.
STEPS_PER_ROW = 100
#: Every part of the FP-tree has a header for every item, so a part pays only if it has this many cells for each.
CELLS_PER_HEADER = 4
LARGEST_BASKETS_SHOWN = 3


class Job:
    """One call of a mining method."""

    def __init__(self, baskets: EncodedBaskets, options: MiningOptions, allowed: PairFilter | None = None) -> None:
        self.baskets, self.ranked, self.catalog = baskets, baskets.ranked, baskets.catalog
        self.options = options
        self.allowed = allowed or options.pair_filter(self.catalog)
        #: Each segment's threshold. A search for the top rows raises these as it goes.
        self.min_counts = options.min_counts(self.ranked.totals)
        #: Each segment's first rank that is not frequent, by the thresholds that the job began with.
        self.frequent_limits = self.ranked.frequent_limits(self.min_counts)
        self.max_results = options.max_results
        self.stop = parallel.stop_flag()
        is_long = len(self.ranked.paths) * (self.ranked.longest + STEPS_PER_ROW) > SHORT_JOB_STEPS
        #: The stop flag for work that is no harder than counting pairs, or None if that cannot take long.
        self.stop_if_long = self.stop if is_long else None
        self._lock = threading.Lock()
        self._rows_made = 0
        self._started = time.perf_counter()
        self._build_seconds = 0.0

    @cached_property
    def threads(self) -> int:
        wanted = self.options.threads
        return parallel.usable_cpus() if wanted is None else parallel.capped(min(wanted, MOST_THREADS))

    @property
    def n_frequent(self) -> NDArray[np.int64]:
        """How many ranks of each segment are frequent, by the thresholds that the job began with."""
        return self.frequent_limits - self.ranked.segment_ranks[:-1]

    def threads_for(self, rows: int) -> int:
        """How many threads a pass over so many rows can keep busy. A small job is spared finding the CPU quota."""
        return 1 if rows < parallel.ROWS_PER_THREAD else parallel.threads_for(rows, self.threads)

    def frequent_ranks(self) -> Codes:
        """The ranks to mine. Each stands for the pairs and itemsets in which it is the rarest item."""
        return self.ranked.frequent_ranks(self.min_counts)

    def build_forest(
        self, merge_paths: bool = True, *, by_length: bool = False, limits: NDArray[np.int64] | None = None
    ) -> Forest:
        """Build the FP-tree of the frequent items, in one part for each thread.

        `Forest.build` takes the two flags. `limits` gives each segment's first rank to leave out, where fewer than the
        frequent ones are needed.
        """
        started = time.perf_counter()
        ranked = self.ranked
        frequent_limits = self.frequent_limits if limits is None else limits
        n_cells, n_headers = len(ranked.paths), frequent_limits.max(initial=0)
        threads = min(self.threads_for(n_cells), 1 + n_cells // (1 + CELLS_PER_HEADER * n_headers))
        parts = parallel.split_evenly(ranked.starts, threads) or [(0, 0)]
        forest = Forest(ranked.paths, ranked.starts, ranked.segment_baskets, frequent_limits, len(parts))
        parallel.run(
            lambda part: forest.build(part, *parts[part], merge_paths, by_length, self.stop),
            range(len(parts)),
            threads,
            self.stop_if_long,
        )
        self._build_seconds += time.perf_counter() - started
        return forest

    def spend(self, rows: int, segment: int, advice: str) -> None:
        """Count rows against `max_results`, and refuse the job once they pass it. Any thread may call this."""
        with self._lock:
            self._rows_made += rows
        if self._rows_made > self.max_results:
            self.refuse(segment, advice)

    def refuse(self, segment: int, advice: str, excess: str | None = None) -> NoReturn:
        """Raise `TooManyResults`, and name the segment's largest baskets, which are the usual cause."""
        first, last = self.ranked.segment_baskets[segment : segment + 2]
        largest = self.catalog.largest_baskets(self.ranked.sizes()[first:last], LARGEST_BASKETS_SHOWN, first)
        threshold = f"a count of {self.min_counts[segment]:,} in {last - first:,} {self.catalog.unit}"
        raise TooManyResults(
            f"{self._too_many(segment, threshold, excess)} "
            f"The largest baskets are {', '.join(f'{key!r} ({size:,} items)' for key, size in largest)}. "
            f"Raise {self.options.THRESHOLDS}, {advice}, filter out outliers with max_basket_size=, "
            "or raise max_results=."
        )

    def _too_many(self, segment: int, threshold: str, excess: str | None) -> str:
        """The first sentence of a refusal."""
        where = ", ".join(f"{name}={value!r}" for name, value in self.catalog.segment_key(segment).items())
        excess = excess or f"The result has more than max_results={self.max_results:,} rows"
        return f"{excess} at {threshold}{f', reached in segment {where}' if where else ''}."

    def batches(self, n_rows: int, make: Callable[[slice], pa.RecordBatch]) -> list[pa.RecordBatch]:
        """Make a batch from each slice of so many rows, on the job's threads. There is always at least one."""
        parts = [slice(first, min(first + BATCH_ROWS, n_rows)) for first in range(0, max(n_rows, 1), BATCH_ROWS)]
        return parallel.run(make, parts, self.threads_for(n_rows))

    def counts(self, segments: NDArray, both: NDArray, left: NDArray, right: NDArray) -> Counts:
        return Counts(both.astype(np.int64), left.astype(np.int64), right.astype(np.int64), self.totals_of(segments))

    def totals_of(self, segments: NDArray) -> NDArray[np.int64]:
        """The basket total for each row of these segments. If all rows share one, the array has just that one."""
        totals = self.ranked.totals
        return totals if len(totals) == 1 else totals[segments]

    def finish(
        self, schema: Schema, batches: list[pa.RecordBatch], items_with_partners: int | None = None
    ) -> MinedTable:
        """Join the batches into the result, and record how it came about."""
        catalog = self.catalog
        seconds = time.perf_counter() - self._started
        was_read_with = {"where": catalog.has_condition, "customer": catalog.customers is not None}
        run = Run(
            source=catalog.source,
            rows_read=catalog.rows_read,
            rows_dropped=dict(catalog.dropped),
            baskets=len(self.baskets),
            items=self.baskets.n_items,
            arguments=self.options.as_arguments() | {name: True for name, is_so in was_read_with.items() if is_so},
            seconds={**catalog.seconds, "build": self._build_seconds, "mine": seconds - self._build_seconds},
            items_with_partners=items_with_partners,
            has_times=catalog.times is not None,
            latest_basket=None if catalog.times is None else catalog.times.latest(),
        )
        mined_items = MinedItems.of(self.baskets, self.allowed) if schema.kind.offers else None
        rows = pa.Table.from_batches(batches)
        mined = MinedTable(rows, schema, run, catalog.inputs, mined_items=mined_items)
        log.info("Found %d %s in %.3f s", len(mined), schema.kind.row_noun, seconds)
        return mined
