"""Finds each segment's K commonest pairs, with no threshold to start from."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.pairs.scan import Pairs, PairSource, scan_pairs
from fpcore.runtime import parallel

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
