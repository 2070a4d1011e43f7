"""Pairs: all that pass, the top K, or each item's best partners."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore import limits, parallel
from fpcore._pairs import PairScan
from fpcore._partners import BestPartners
from fpcore._tree import Forest
from fpcore.arguments import one_of, ratio, whole
from fpcore.arrays import Codes, first_of_each, starts_of
from fpcore.errors import ArgumentError
from fpcore.measures import DEFINITIONS, Counts, check_measure, measure_columns, passes, score
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.ordering import order_by
from fpcore.result import Result

ADVICE = "keep only the best with per_item= or top="


class Pairs(NamedTuple):
    """Left ranks, right ranks and counts."""

    left: Codes
    right: Codes
    both: Codes

    def take(self, rows: Any) -> "Pairs":
        return Pairs(self.left[rows], self.right[rows], self.both[rows])

    @classmethod
    def join(cls, batches: list[Self]) -> Self:
        return cls(*(np.concatenate(columns) for columns in zip(_NONE, *batches, strict=True)))


_NONE = (np.empty(0, np.int32),) * 3


@dataclass(frozen=True)
class PairOptions:
    min_confidence: float
    min_lift: float
    directed: bool
    by_value: bool
    per_item: int | None
    rank_by: str
    top: int | None
    columns: tuple[str, ...]

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> Self:
        given = arguments.get
        per_item, top = (
            min(whole(name, arguments[name]), limits.MAX_RESULTS + 1) if name in arguments else None
            for name in ("per_item", "top")
        )
        by_value = one_of("orient", given("orient", "rarer"), ("rarer", "value")) == "value"
        directing = ["directed"] * bool(given("directed")) + [
            name for name in ("per_item", "right_only") if name in arguments
        ]
        rank_by = check_measure("rank_by", given("rank_by", "support_count"))
        if by_value and "min_confidence" in arguments:
            raise ArgumentError(
                "min_confidence= has no meaning with orient='value', where the left item is just the smaller. "
                "Use min_lift=, or directed=True."
            )
        if by_value and directing:
            raise ArgumentError(f"orient='value' gives each pair once, but {directing[0]}= needs both directions.")
        if per_item and top:
            raise ArgumentError("Give per_item= or top=, not both. Result.top() picks the best rows afterwards.")
        if rank_by != "support_count" and not per_item:
            raise ArgumentError("rank_by= ranks each item's partners, so it needs per_item=. Or use Result.top().")
        return cls(
            ratio("min_confidence", given("min_confidence", 0), most=1),
            ratio("min_lift", given("min_lift", 0)),
            bool(directing),
            by_value,
            per_item,
            rank_by,
            top,
            measure_columns(given("measures")),
        )


def scan_pairs(job: Job, forest: Forest, ranks: Codes, batch_rows: int = BATCH_ROWS) -> Iterator[Pairs]:
    """The frequent pairs whose rarer item is one of `ranks`, by left rank and then right."""
    scan = PairScan(forest, job.ranked, ranks, job.min_counts, job.stop)
    while batch := scan.next_batch(batch_rows):
        yield Pairs(*batch)


def share_out(job: Job) -> list[Codes]:
    """The frequent ranks in runs of like work, several for each thread so that none waits long."""
    ranks = job.frequent_ranks()
    threads = parallel.threads_for(len(job.ranked.paths), job.threads)
    runs = parallel.split_evenly(starts_of(job.ranked.rank_counts[ranks]), 1 if threads == 1 else 4 * threads)
    return [ranks[first:last] for first, last in runs]


class PairMiner:
    def __init__(self, job: Job) -> None:
        self.job, self.ranked = job, job.ranked
        self.options = PairOptions.of(job.arguments)
        self.may_be_right = None
        if (right_only := job.arguments.get("right_only")) is not None:
            self.may_be_right = job.catalog.mark_items("right_only", right_only)[self.ranked.rank_items]
        self.forest = job.build_forest()

    def mine(self) -> Result:
        if self.options.per_item:
            left, right, both, places = self._best_partners(self.options.per_item)
            batches = self._batches(Pairs(left, right, both), np.arange(len(left)), places)
            return self.job.result(batches, ("left_item", "rank"), int(np.count_nonzero(places == 1)))
        pairs = self._top(self.options.top) if self.options.top else self._all()
        return self.job.result(self._batches(pairs, self._order(pairs)), ("left_item", "right_item"))

    def _passing(self, ranks: Codes, batch_rows: int = BATCH_ROWS) -> Iterator[Pairs]:
        options = self.options
        for pairs in scan_pairs(self.job, self.forest, ranks, batch_rows):
            if options.directed:
                pairs = Pairs.join([pairs, Pairs(pairs.right, pairs.left, pairs.both)])
            elif options.by_value:
                swap = self.ranked.rank_items[pairs.left] > self.ranked.rank_items[pairs.right]
                left, right = np.where(swap, pairs.right, pairs.left), np.where(swap, pairs.left, pairs.right)
                pairs = Pairs(left, right, pairs.both)
            if self.may_be_right is not None:
                pairs = pairs.take(self.may_be_right[pairs.right])
            if options.min_confidence or options.min_lift:
                pairs = pairs.take(passes(self._counts(pairs), options.min_confidence, options.min_lift))
            if len(pairs.left):
                yield pairs

    def _all(self) -> Pairs:
        def collect(ranks: Codes) -> list[Pairs]:
            batches = []
            for pairs in self._passing(ranks):
                self.job.spend(len(pairs.left), self.ranked.rank_segments[pairs.left[-1]], ADVICE)
                batches.append(pairs)
            return batches

        runs = parallel.run(collect, share_out(self.job), self.job.threads, self.job.stop_if_long)
        return Pairs.join([pairs for run in runs for pairs in run])

    def _top(self, top: int) -> Pairs:
        """Go from the commonest items, raising each segment's threshold to its K-th best count so far."""
        job = self.job
        # Left ranks only rise in a plain scan, so a later pair loses every tie.
        must_beat = not (self.options.directed or self.options.by_value)

        def best_of(batches: list[Pairs]) -> Pairs:
            pairs = Pairs.join(batches)
            pairs = pairs.take(self._order(pairs))
            segments = self.ranked.rank_segments[pairs.left]
            kept = first_of_each(segments, top)
            last = kept if top == 1 else kept & ~first_of_each(segments, top - 1)
            job.min_counts[segments[last]] = pairs.both[last] + must_beat
            if np.count_nonzero(kept) > job.max_results:
                job.refuse(segments[-1], "lower top=")
            return pairs.take(kept)

        def collect(ranks: Codes) -> Pairs:
            batches, waiting = [Pairs.join([])], 0
            for pairs in self._passing(ranks, min(max(top, 1024), BATCH_ROWS)):
                batches.append(pairs)
                waiting += len(pairs.left)
                if waiting >= len(batches[0].left):
                    batches, waiting = [best_of(batches)], 0
            return best_of(batches)

        return parallel.run(collect, [job.frequent_ranks()], 1, job.stop_if_long)[0]

    def _best_partners(self, per_item: int) -> NDArray[np.int32]:
        job = self.job
        best = BestPartners(len(self.ranked.rank_items), per_item)

        def offer(ranks: Codes) -> None:
            for pairs in self._passing(ranks):
                scores = score(self.options.rank_by, self._counts(pairs))
                with job.lock:
                    best.offer(*pairs, scores)
                if best.size > job.max_results:
                    job.refuse(self.ranked.rank_segments[pairs.left[-1]], "lower per_item=")

        parallel.run(offer, share_out(job), job.threads, job.stop_if_long)
        return best.drain()

    def _order(self, pairs: Pairs) -> NDArray[np.int64]:
        keys = [~pairs.both]
        if len(self.ranked.totals) > 1:
            keys.insert(0, self.ranked.rank_segments[pairs.left])
        if self.options.directed or self.options.by_value:  # otherwise they came in this order
            keys += [pairs.left, pairs.right]
        return order_by(*keys)

    def _segments(self, pairs: Pairs) -> Codes:
        return self.ranked.rank_segments.take(pairs.left) if self.job.catalog.segments else pairs.left[:0]

    def _counts(self, pairs: Pairs) -> Counts:
        rank_counts = self.ranked.rank_counts
        return self.job.counts(
            self._segments(pairs), pairs.both, rank_counts.take(pairs.left), rank_counts.take(pairs.right)
        )

    def _batches(self, pairs: Pairs, order: NDArray[np.int64], places: Codes | None = None) -> list[pa.RecordBatch]:
        def make(first: int) -> pa.RecordBatch:
            rows = order[first : first + BATCH_ROWS]
            part = pairs.take(rows)
            counts = self._counts(part)
            numbers = {name: DEFINITIONS[name](counts) for name in self.options.columns}
            if places is not None:
                numbers["rank"] = places[rows].astype(np.int64)
            rank_items = self.ranked.rank_items
            items = {"left_item": rank_items.take(part.left), "right_item": rank_items.take(part.right)}
            return self.job.batch(self._segments(part), items, numbers)

        return parallel.run(make, range(0, max(len(order), 1), BATCH_ROWS), self.job.threads)
