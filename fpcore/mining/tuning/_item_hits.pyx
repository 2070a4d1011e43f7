"""Splits the item task's hit rate by left item, so that tuning can estimate it from a sample of the items."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from fpcore.mining.top_partners._heap cimport Candidate

#: What a basket is worth if all its pairs hit. Whole numbers keep the sums independent of the baskets' order.
FULL_SCORE = 1 << 40


def hits_by_item(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int64_t[::1] baskets,
    const int64_t[::1] list_starts, const Candidate[::1] lists,
):
    """For each rank, how much its list adds to the scores of these baskets, which each hold two items or more."""
    cdef int64_t[::1] hits = np.zeros(list_starts.shape[0] - 1, np.int64)
    cdef uint8_t[::1] is_held = np.zeros(list_starts.shape[0], np.uint8)
    cdef int64_t i, at, place, first, end, pair_score, full_score = FULL_SCORE
    with nogil:
        for i in range(baskets.shape[0]):
            first, end = starts[baskets[i]], starts[baskets[i] + 1] - 1
            pair_score = full_score // ((end - first) * (end - first - 1))
            for at in range(first, end):
                is_held[paths[at]] = True
            for at in range(first, end):
                for place in range(list_starts[paths[at]], list_starts[paths[at] + 1]):
                    if is_held[lists[place].item]:
                        hits[paths[at]] += pair_score
            for at in range(first, end):
                is_held[paths[at]] = False
    return np.asarray(hits)
