"""Pairs: all that pass, the top K, or each item's best partners."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.columnar.arrays import Codes, first_of_each, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.layout import PAIR_COLUMNS, Layout, measure_columns
from fpcore.mining.pairs import PAIRS
from fpcore.mining.pairs._scan import PairScan
from fpcore.mining.pairs.options import PairOptions
from fpcore.mining.top_partners.scan import TopPartners
from fpcore.mining.top_partners.scorers import scorer_for
from fpcore.model.measures import DEFINITIONS, Counts, measure_names, passes
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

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


def scan_pairs(job: Job, forest: Forest, ranks: Codes, batch_rows: int = BATCH_ROWS) -> Iterator[Pairs]:
    """The frequent pairs whose rarer item is one of `ranks`, by left rank and then right."""
    scan = PairScan(forest, job.ranked, ranks, job.min_counts, job.stop)
    while batch := scan.next_batch(batch_rows):
        yield Pairs(*batch)


def share_out(job: Job) -> list[Codes]:
    """The frequent ranks in runs of like work, several for each thread so that none waits long."""
    ranks = job.frequent_ranks()
    threads = job.threads_for(len(job.ranked.paths))
    runs = parallel.split_evenly(starts_of(job.ranked.rank_counts[ranks]), 1 if threads == 1 else 4 * threads)
    return [ranks[first:last] for first, last in runs]


def mine_pairs(job: Job, options: PairOptions) -> MinedTable:
    return PairMiner(job, options).mine()


class PairMiner:
    def __init__(self, job: Job, options: PairOptions) -> None:
        self.job, self.ranked, self.options = job, job.ranked, options
        self.measures = measure_names(options.measures)
        columns = [*PAIR_COLUMNS, *measure_columns(self.measures)]
        key = ("left_item", "right_item")
        if options.per_item:
            columns, key = [*columns, Column("rank", Role.DETAIL)], ("left_item", "rank")
        self.layout = Layout(
            job.catalog, PAIRS, columns, key=key, is_ranked=bool(options.per_item), is_directed=options.is_directed
        )

    def mine(self) -> MinedTable:
        if self.options.per_item:
            return self._best_partners(self.options.per_item)
        self.forest = self.job.build_forest()
        pairs = self._top(self.options.top) if self.options.top else self._all()
        return self.job.finish(self.layout.schema, self._batches(pairs, self._order(pairs)))

    def _passing(self, ranks: Codes, batch_rows: int = BATCH_ROWS) -> Iterator[Pairs]:
        options = self.options
        for pairs in scan_pairs(self.job, self.forest, ranks, batch_rows):
            if options.is_directed:
                pairs = Pairs.join([pairs, Pairs(pairs.right, pairs.left, pairs.both)])
            elif options.orient == "value":
                swap = self.ranked.rank_items[pairs.left] > self.ranked.rank_items[pairs.right]
                left, right = np.where(swap, pairs.right, pairs.left), np.where(swap, pairs.left, pairs.right)
                pairs = Pairs(left, right, pairs.both)
            if not self.job.allowed.allows_all:
                codes = self.ranked.rank_items
                pairs = pairs.take(self.job.allowed.allows(codes.take(pairs.left), codes.take(pairs.right)))
            if options.min_confidence or options.min_lift:
                pairs = pairs.take(passes(self._counts(pairs), options.min_confidence or 0, options.min_lift or 0))
            if len(pairs.left):
                yield pairs

    def _all(self) -> Pairs:
        def collect(ranks: Codes) -> list[Pairs]:
            batches = []
            for pairs in self._passing(ranks):
                self.job.spend(len(pairs.left), self.ranked.rank_segments[pairs.left[-1]], ADVICE)
                batches.append(pairs)
            return batches

        runs = parallel.run(
            collect, share_out(self.job), self.job.threads_for(len(self.ranked.paths)), self.job.stop_if_long
        )
        return Pairs.join([pairs for run in runs for pairs in run])

    def _top(self, top: int) -> Pairs:
        """Go from the commonest items, raising each segment's threshold to its K-th best count so far."""
        job = self.job
        # Left ranks only rise in a plain scan, so a later pair loses every tie.
        must_beat = not (self.options.is_directed or self.options.orient == "value")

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

    def _best_partners(self, per_item: int) -> MinedTable:
        options = self.options
        top = TopPartners(
            self.job, per_item, min_confidence=options.min_confidence or 0, min_lift=options.min_lift or 0
        )
        lists = top.find(scorer_for(options.rank_by, self.ranked))
        pairs = Pairs(lists.owners(), lists.candidates["item"], lists.candidates["count"])
        batches = self._batches(pairs, None, lists.places())
        return self.job.finish(self.layout.schema, batches, int(np.count_nonzero(lists.sizes)))

    def _order(self, pairs: Pairs) -> NDArray[np.int64]:
        keys = [~pairs.both]
        if len(self.ranked.totals) > 1:
            keys.insert(0, self.ranked.rank_segments[pairs.left])
        if self.options.is_directed or self.options.orient == "value":  # otherwise they came in this order
            keys += [pairs.left, pairs.right]
        return order_by(*keys)

    def _segments(self, pairs: Pairs) -> Codes:
        return self.ranked.rank_segments.take(pairs.left) if self.job.catalog.segments else pairs.left[:0]

    def _counts(self, pairs: Pairs) -> Counts:
        rank_counts = self.ranked.rank_counts
        return self.job.counts(
            self._segments(pairs), pairs.both, rank_counts.take(pairs.left), rank_counts.take(pairs.right)
        )

    def _batches(
        self, pairs: Pairs, order: NDArray[np.int64] | None, places: NDArray[np.int64] | None = None
    ) -> list[pa.RecordBatch]:
        def make(first: int) -> pa.RecordBatch:
            rows = slice(first, first + BATCH_ROWS) if order is None else order[first : first + BATCH_ROWS]
            part = pairs.take(rows)
            counts = self._counts(part)
            numbers = {name: DEFINITIONS[name](counts) for name in self.measures}
            if places is not None:
                numbers["rank"] = places[rows]
            rank_items = self.ranked.rank_items
            items = {"left_item": rank_items.take(part.left), "right_item": rank_items.take(part.right)}
            return self.layout.batch(self._segments(part), items | numbers)

        return parallel.run(make, range(0, max(len(pairs.left), 1), BATCH_ROWS), self.job.threads_for(len(pairs.left)))
