"""The limits on a list, and the figures of the pairs that are in one although no scan put them there."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t

from fpcore.mining.partners._heap cimport Candidate
from fpcore.mining.partners._scorers cimport Scorer
from fpcore.model._measures cimport Counts


@cython.final
cdef class ListLimits:
    def __cinit__(self, categories, cap, block_starts=None, blocked=None):
        self.categories, self.has_cap, self.cap = categories, cap is not None, min(cap or INT32_MAX, INT32_MAX)
        self.block_starts, self.blocked = block_starts, blocked
        self.has_blocks = blocked is not None and len(blocked) > 0


def score_pairs(
    Scorer scorer, const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] weights,
    const int64_t[::1] totals, const int64_t[::1] pair_starts, Candidate[::1] pairs,
):
    """Give each pair its count and its score. Rank i is on the left of `pairs[pair_starts[i]:pair_starts[i + 1]]`.

    `weights` has each basket's, or is None. `totals` has the basket total of each rank's segment.
    """
    cdef int32_t[::1] sums = np.zeros(pairs.shape[0], np.int32)
    cdef int64_t basket, cell, at, end
    cdef int32_t left, right
    cdef Counts counts
    with nogil:
        for basket in range(starts.shape[0] - 1):
            end = starts[basket + 1] - 1
            for cell in range(starts[basket], end):
                for at in range(pair_starts[paths[cell]], pair_starts[paths[cell] + 1]):
                    if holds(&paths[0], starts[basket], end, pairs[at].item):
                        pairs[at].count += 1
                        sums[at] += 1 if weights is None else weights[basket]
        for left in range(totals.shape[0]):
            for at in range(pair_starts[left], pair_starts[left + 1]):
                right = pairs[at].item
                counts = Counts(
                    both=pairs[at].count, left=scorer.rank_counts[left], right=scorer.rank_counts[right],
                    total=totals[left],
                )
                pairs[at].score = scorer.score(left, right, counts, sums[at])
