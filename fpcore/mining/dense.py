"""Chooses between the FP-tree and a table of all pairs, by which would be quicker, and makes that table."""

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import CPU_LEVEL
from fpcore.columnar.arrays import starts_of
from fpcore.mining._dense import PairTable, count_pairs
from fpcore.mining.job import Job
from fpcore.runtime import parallel
from fpcore.runtime.cpu import PORTABLE

#: Each thread fills a table of its own. Together they may have this many counts, of four bytes each.
MOST_COUNTS = 64_000_000
BASKETS_PER_WORD = 64

# These are rough costs in nanoseconds. Both methods give the same counts, so only the speed depends on them.
#: For the table: intersecting one word of two bitsets, and clearing, summing and scanning one pair's count.
WORD_COST = 1.0 if CPU_LEVEL == PORTABLE else 0.15
PAIR_COST = 3.0
#: For the tree: what an order line costs beyond setting its bit, and counting one pair in one basket.
LINE_COST = 5.0
MEETING_COST = 0.3


def pair_table(job: Job) -> PairTable | None:
    """The counts of all pairs of frequent items, or None if the FP-tree would find them sooner."""
    ranked = job.ranked
    n_pairs = job.n_frequent * (job.n_frequent - 1) // 2
    if not 0 < n_pairs.sum() <= MOST_COUNTS or not _is_quicker(job, n_pairs):
        return None
    ranks = np.arange(job.frequent_limits.max())
    segments = ranked.rank_segments[ranks]
    row_starts = starts_of(np.where(ranks < job.frequent_limits[segments], ranks - ranked.segment_ranks[segments], 0))

    def count_part(baskets: tuple[int, int]) -> NDArray[np.int32]:
        counts = np.zeros(row_starts[-1], np.int32)
        segment_baskets = ranked.segment_baskets.clip(*baskets)
        count_pairs(
            ranked.paths,
            ranked.starts,
            segment_baskets,
            ranked.segment_ranks,
            job.frequent_limits,
            row_starts,
            counts,
            job.stop,
        )
        return counts

    threads = min(job.threads_for(len(ranked.paths)), MOST_COUNTS // int(row_starts[-1]))
    total, *others = parallel.run(
        count_part, parallel.split_evenly(ranked.starts, threads) or [(0, 0)], threads, job.stop_if_long
    )
    for counts in others:
        total += counts
    return PairTable(total, row_starts)


def _is_quicker(job: Job, n_pairs: NDArray[np.int64]) -> bool:
    ranked = job.ranked
    counted = starts_of(ranked.rank_counts)
    n_lines = (counted[job.frequent_limits] - counted[ranked.segment_ranks[:-1]]).astype(np.float64)
    # Pairs meet this often if all baskets are of one size, and otherwise more often.
    n_meetings = np.square(n_lines) / np.maximum(ranked.totals, 1) / 2
    table_cost = n_pairs * (PAIR_COST + WORD_COST * ranked.totals / BASKETS_PER_WORD)
    return bool(table_cost.sum() < (LINE_COST * n_lines + MEETING_COST * n_meetings).sum())
