"""Finds *twins*, which are items that are in exactly the same baskets."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t


def group_twins(const int32_t[::1] paths, const uint32_t[::1] starts, int64_t n_ranks):
    """A group number below `n_ranks` for each rank, which it shares with just its twins.

    This is partition refinement. The ranks start in one group, and each basket splits every group that it holds
    only a part of.
    """
    cdef int32_t[::1] groups = np.zeros(n_ranks, np.int32)
    cdef int32_t[::1] sizes = np.zeros(n_ranks + 1, np.int32)     # How many ranks each group has.
    cdef int32_t[::1] held = np.zeros(n_ranks + 1, np.int32)      # How many of those the current basket holds.
    cdef int32_t[::1] moves_to = np.zeros(n_ranks + 1, np.int32)  # The group that those go to.
    cdef int64_t basket, cell
    cdef int32_t group, n_groups = 1
    sizes[0] = <int32_t>n_ranks
    with nogil:
        for basket in range(starts.shape[0] - 1):
            for cell in range(starts[basket], starts[basket + 1] - 1):
                held[groups[paths[cell]]] += 1
            for cell in range(starts[basket], starts[basket + 1] - 1):
                group = groups[paths[cell]]
                if held[group] == sizes[group]:
                    moves_to[group] = group
                elif held[group] > 0:
                    moves_to[group], sizes[n_groups] = n_groups, held[group]
                    sizes[group] -= held[group]
                    n_groups += 1
                held[group] = 0  # The group is now decided for the rest of this basket.
                groups[paths[cell]] = moves_to[group]
    return np.asarray(groups)
