"""Scans the FP-tree, or for dense data a table of all pairs, for the frequent pairs or for the K commonest."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.columnar.arrays import Codes, first_of_each, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining._dense import PairTable
from fpcore.mining.dense import pair_table
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.pairs._scan import PairScan
from fpcore.model.measures import Counts
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import parallel

Outcome = TypeVar("Outcome")
PairSource = Forest | PairTable

#: Each thread takes several runs of ranks, so that none waits long for the others at the end.
_RUNS_PER_THREAD = 4


class Pairs(NamedTuple):
    """For each pair, its left rank, its right rank, and how many baskets hold both."""

    left: Codes
    right: Codes
    both: Codes

    @classmethod
    def join(cls, batches: Iterable[Self]) -> Self:
        nothing = [np.empty(0, np.int32)] * len(cls._fields)
        return cls(*(np.concatenate(columns) for columns in zip(nothing, *batches, strict=True)))

    def take(self, rows: NDArray | slice) -> "Pairs":
        return Pairs(self.left[rows], self.right[rows], self.both[rows])

    def both_ways(self) -> "Pairs":
        return Pairs.join([self, Pairs(self.right, self.left, self.both)])

    def by_value(self, ranked: RankedBaskets) -> "Pairs":
        """The same pairs, with the smaller item on the left."""
        swap = ranked.rank_items.take(self.left) > ranked.rank_items.take(self.right)
        return Pairs(np.where(swap, self.right, self.left), np.where(swap, self.left, self.right), self.both)

    def segments(self, job: Job) -> Codes:
        """Each pair's segment. Baskets with no `by` columns need none, and are spared the work."""
        return job.ranked.rank_segments.take(self.left) if job.catalog.segments else self.left[:0]

    def counts(self, job: Job) -> Counts:
        rank_counts = job.ranked.rank_counts
        return job.counts(self.segments(job), self.both, rank_counts.take(self.left), rank_counts.take(self.right))


def pair_source(job: Job) -> PairSource:
    """What the job's pairs are quickest to count from."""
    return pair_table(job) or job.build_forest()


def start_scan(job: Job, source: PairSource, ranks: Codes, classes: Codes | None = None) -> PairScan:
    ranked = job.ranked
    forest, table = (source, None) if isinstance(source, Forest) else (None, source)
    of_ranks = ranked.rank_segments, ranked.rank_counts
    return PairScan(forest, table, ranks, *of_ranks, ranked.segment_ranks, job.min_counts, job.stop, classes)


def scan_pairs(job: Job, source: PairSource, ranks: Codes, batch_rows: int = BATCH_ROWS) -> Iterator[Pairs]:
    """The frequent pairs whose rarer item is one of `ranks`. That one is on the left.

    They come in order of their left rank, and then of their right rank.
    """
    scan = start_scan(job, source, ranks)
    while batch := scan.next_batch(batch_rows):
        yield Pairs(*batch)


def share_out(job: Job) -> list[Codes]:
    """The frequent ranks, in runs of like work for the job's threads."""
    ranks = job.frequent_ranks()
    threads = job.threads_for(len(job.ranked.paths))
    n_runs = 1 if threads == 1 else _RUNS_PER_THREAD * threads
    return [
        ranks[first:last] for first, last in parallel.split_evenly(starts_of(job.ranked.rank_counts[ranks]), n_runs)
    ]


def map_pairs(job: Job, source: PairSource, work: Callable[[Pairs], Outcome]) -> list[Outcome]:
    """Call `work` with each batch of the frequent pairs, on the job's threads. The outcomes are in the pairs' order."""

    def scan_run(ranks: Codes) -> list[Outcome]:
        return [work(pairs) for pairs in scan_pairs(job, source, ranks)]

    runs = parallel.run(scan_run, share_out(job), job.threads_for(len(job.ranked.paths)), job.stop_if_long)
    return [outcome for run in runs for outcome in run]


def collect_pairs(job: Job, source: PairSource, advice: str, select: Callable[[Pairs], Pairs]) -> Pairs:
    """What `select` keeps of each batch of the frequent pairs. Past `max_results`, the job is refused with `advice`."""

    def keep(pairs: Pairs) -> Pairs:
        kept = select(pairs)
        job.spend(len(kept.left), job.ranked.rank_segments[pairs.left[-1]], advice)
        return kept

    return Pairs.join(map_pairs(job, source, keep))


#: Small batches let the thresholds rise soon, but smaller ones than this cost more than that saves.
_LEAST_BATCH_ROWS = 1024


def commonest_first(job: Job, pairs: Pairs, in_scan_order: bool) -> NDArray[np.int64]:
    """The order of pairs by segment, by falling count, and then by their ranks, as a scan has them already."""
    segments = [pairs.segments(job)] if job.catalog.segments else []
    ranks = [] if in_scan_order else [pairs.left, pairs.right]
    return order_by(*segments, ~pairs.both, *ranks)


def commonest_pairs(
    job: Job, source: PairSource, top: int, select: Callable[[Pairs], Pairs], in_scan_order: bool
) -> Pairs:
    """Scan from the commonest items on, and raise each segment's threshold to its K-th best count so far.

    `in_scan_order` says that `select` only drops pairs. A later pair then loses every tie, and so must beat that count.
    """
    margin = 1 if in_scan_order else 0

    def best_of(batches: list[Pairs]) -> Pairs:
        pairs = Pairs.join(batches)
        pairs = pairs.take(commonest_first(job, pairs, in_scan_order))
        segments = job.ranked.rank_segments[pairs.left]
        kept = first_of_each(segments, top)
        is_kth = kept if top == 1 else kept & ~first_of_each(segments, top - 1)
        job.min_counts[segments[is_kth]] = pairs.both[is_kth] + margin
        if np.count_nonzero(kept) > job.max_results:
            job.refuse(segments[-1], "lower top=")
        return pairs.take(kept)

    def scan(ranks: Codes) -> Pairs:
        best, waiting, n_waiting = Pairs.join([]), [], 0
        for pairs in map(select, scan_pairs(job, source, ranks, min(max(top, _LEAST_BATCH_ROWS), BATCH_ROWS))):
            waiting.append(pairs)
            n_waiting += len(pairs.left)
            if n_waiting >= len(best.left):  # Sorting no sooner keeps the work in proportion to the pairs scanned.
                best, waiting, n_waiting = best_of([best, *waiting]), [], 0
        return best_of([best, *waiting])

    (best,) = parallel.run(scan, [job.frequent_ranks()], 1, job.stop_if_long)
    return best
