"""What every mining method shares: thresholds, the tree, the row budget and the making of a `Result`."""

import logging
import math
import threading
import time
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore import limits, parallel
from fpcore._take import take_runs
from fpcore._tree import Forest
from fpcore.arguments import ratio, whole
from fpcore.arrays import Codes, as_arrow, string_buffers
from fpcore.catalog import Catalog
from fpcore.errors import ArgumentError, TooManyResults
from fpcore.measures import Counts
from fpcore.ranked import Ranked
from fpcore.result import Result, Run

log = logging.getLogger(__name__)

#: Rows are made in batches of this many, so that the working arrays stay in cache.
BATCH_ROWS = 1 << 16
#: Names that `recommend` and labels may give to columns later.
RESERVED = ("item", "left_label", "right_label")


def least_counts(totals: NDArray[np.int64], min_count: Any, min_support: Any) -> NDArray[np.int64]:
    """Each segment's lowest count that passes both thresholds."""
    least = np.ones(len(totals), np.int64)
    if min_support is not None:
        hint = " For a number of baskets, use min_count=."
        support = ratio("min_support", min_support, most=1, above_zero=True, hint=hint)
        # The product can be off by one, so settle it by the division that the result shows.
        divisors = np.maximum(totals, 1)
        least = np.ceil(support * divisors).astype(np.int64)
        least -= (least - 1) / divisors >= support
        least += least / divisors < support
    if min_count is not None:
        count = whole("min_count", min_count, hint=" For a share of the baskets, use min_support=.")
        least = np.maximum(least, min(count, limits.MAX_BASKETS + 1))
    return least


class Job:
    """One call of a mining method. `arguments` are the method's, as the user gave them."""

    def __init__(self, kind: str, ranked: Ranked, catalog: Catalog, arguments: Mapping[str, Any]) -> None:
        self.kind, self.ranked, self.catalog = kind, ranked, catalog
        self.arguments = {name: value for name, value in arguments.items() if value is not None}
        given = self.arguments.get
        if not {"min_count", "min_support", "top"} & self.arguments.keys():
            raise ArgumentError(
                f"{kind} needs a threshold: min_count= (a number of baskets) or min_support= (a share of them)."
            )
        self.min_counts = least_counts(ranked.totals, given("min_count"), given("min_support"))
        #: As of now: a search for the top rows raises `min_counts` as it goes.
        self.frequent_limits = ranked.frequent_limits(self.min_counts)
        self.threads = min(whole("threads", given("threads", parallel.usable_cpus())), 1024)
        self.max_results = whole(
            "max_results", given("max_results", limits.DEFAULT_MAX_RESULTS), most=limits.MAX_RESULTS
        )
        self.stop = parallel.stop_flag()
        # Pairs take at most a step for each row and each item of its basket. A short job needs no watching.
        self.stop_if_long = self.stop if len(ranked.paths) * (ranked.longest + 100) > 10**8 else None
        self.lock = threading.Lock()
        self._rows = 0
        self._started = time.perf_counter()
        self._build_seconds = 0.0

    def among(self, items: NDArray[np.bool_]) -> "Job":
        """The same job, with only the marked item codes in its baskets."""
        ranked = self.ranked.select(np.ones(len(self.ranked.starts) - 1, np.bool_), items)
        return Job(self.kind, ranked, self.catalog, self.arguments)

    def frequent_ranks(self) -> Codes:
        """The ranks to mine: each stands for the pairs and itemsets in which it is the rarest item."""
        return self.ranked.frequent_ranks(self.min_counts)

    def build_forest(self, whole_rows: bool = False) -> Forest:
        started = time.perf_counter()
        ranked, frequent_limits = self.ranked, self.frequent_limits
        # Every part has a header for every item, so there must be many more rows than that.
        rows = len(ranked.paths)
        threads = min(parallel.threads_for(rows, self.threads), 1 + rows // (1 + 4 * frequent_limits.max(initial=0)))
        parts = parallel.split_evenly(ranked.starts, threads) or [(0, 0)]
        forest = Forest(ranked, frequent_limits, len(parts))
        parallel.run(
            lambda part: forest.build(part, *parts[part], whole_rows, self.stop),
            range(len(parts)),
            threads,
            self.stop_if_long,
        )
        self._build_seconds += time.perf_counter() - started
        return forest

    def spend(self, rows: int, segment: int, advice: str) -> None:
        """Count rows against `max_results`, from any thread."""
        with self.lock:
            self._rows += rows
        if self._rows > self.max_results:
            self.refuse(segment, advice)

    def refuse(self, segment: int, advice: str, excess: str | None = None) -> NoReturn:
        first, last = self.ranked.segment_baskets[segment : segment + 2]
        largest = self.catalog.largest_baskets(self.ranked.sizes()[first:last], 3, first)
        where = ", ".join(f"{name}={value!r}" for name, value in self.catalog.segment_key(segment).items())
        raise TooManyResults(
            f"{excess or f'The result of {self.kind} has more than max_results={self.max_results:,} rows'} "
            f"at a count of {self.min_counts[segment]:,} in {last - first:,} baskets"
            f"{where and f', reached in segment {where}'}. "
            f"The largest baskets are {', '.join(f'{key!r} ({size:,} items)' for key, size in largest)}. "
            f"Raise min_count= or min_support=, {advice}, drop outliers with max_basket_size= in filter(), "
            "or raise max_results=."
        )

    def counts(self, segments: NDArray, both: NDArray, left: NDArray, right: NDArray) -> Counts:
        return Counts(both.astype(np.int64), left.astype(np.int64), right.astype(np.int64), self.totals_of(segments))

    def totals_of(self, segments: NDArray) -> NDArray[np.int64]:
        """Each row's basket total; a single one if all rows share it."""
        totals = self.ranked.totals
        return totals if len(totals) == 1 else totals[segments]

    def batch(
        self,
        segments: NDArray,
        items: Mapping[str, Codes | tuple[Codes, Codes]],
        numbers: Mapping[str, NDArray],
    ) -> pa.RecordBatch:
        """Some rows of the result. An item column is codes, or the offsets and codes of lists."""
        catalog = self.catalog
        columns = {name: _take(catalog.items, codes) for name, codes in items.items()}
        columns |= {name: as_arrow(values) for name, values in numbers.items()}
        if catalog.labels is not None:
            columns |= {name.replace("item", "label"): _take(catalog.labels, codes) for name, codes in items.items()}
        return self.with_segments(segments, columns)

    def with_segments(self, segments: NDArray, columns: Mapping[str, pa.Array]) -> pa.RecordBatch:
        by = self.catalog.segments
        if clash := {name.casefold() for name in by} & {*columns, *RESERVED}:
            raise ArgumentError(f"by= column {min(clash)!r} has the name of a result column. Rename it in the source.")
        columns = {name: _take(values, segments) for name, values in by.items()} | dict(columns)
        return pa.RecordBatch.from_arrays(list(columns.values()), names=list(columns))

    def result(
        self, batches: Sequence[pa.RecordBatch], key: tuple[str, ...] = (), items_with_partners: int | None = None
    ) -> Result:
        catalog = self.catalog
        table = pa.Table.from_batches(batches)
        seconds = time.perf_counter() - self._started
        run = Run(
            source=catalog.source,
            rows_read=catalog.rows_read,
            rows_dropped=dict(catalog.dropped),
            baskets=len(self.ranked.starts) - 1,
            items=len(catalog.items),
            arguments={name: _describe(value) for name, value in self.arguments.items()},
            seconds={**catalog.seconds, "build": self._build_seconds, "mine": seconds - self._build_seconds},
            items_with_partners=items_with_partners,
        )
        sql_types = {name: catalog.sql_types[name] for name in catalog.segments if name in catalog.sql_types}
        if item_type := catalog.sql_types.get(catalog.item_column):
            sql_types |= {name: item_type for name in table.column_names[len(catalog.segments) :] if "item" in name}
        log.info("Found %d %s in %.3f s", len(table), self.kind, seconds)
        is_ranked = self.kind == "tree" or "rank" in key
        return Result(table, self.kind, run, tuple(catalog.segments), key, sql_types, is_ranked)


def _take(values: pa.Array, codes: NDArray | tuple[Codes, Codes]) -> pa.Array:
    if isinstance(codes, tuple):
        return pa.ListArray.from_arrays(as_arrow(codes[0]), _take(values, codes[1]))
    if values.type == pa.string() and not values.null_count:
        offsets, data = take_runs(*string_buffers(values), codes.astype(np.int32, copy=False))
        return pa.StringArray.from_buffers(len(codes), pa.py_buffer(offsets), pa.py_buffer(data))
    return pc.take(values, as_arrow(codes), boundscheck=False)


def _describe(argument: Any) -> Any:
    """An argument as JSON can hold it, with long lists of items cut to their length."""
    if isinstance(argument, list):
        return [_describe(each) for each in argument] if len(argument) <= 20 else f"{len(argument)} items"
    if isinstance(argument, np.generic):
        argument = argument.item()
    is_json = isinstance(argument, bool | int | str) or (isinstance(argument, float) and math.isfinite(argument))
    return argument if is_json else str(argument)
