"""Adds up baskets' weights by item."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t


def weigh_items(const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] weights, int64_t n_ranks):
    """For each rank, the total weight of the baskets that hold it."""
    cdef int64_t[::1] totals = np.zeros(n_ranks, np.int64)
    cdef int64_t basket, at
    with nogil:
        for basket in range(weights.shape[0]):
            if weights[basket]:
                for at in range(starts[basket], starts[basket + 1] - 1):
                    totals[paths[at]] += weights[basket]
    return np.asarray(totals)
