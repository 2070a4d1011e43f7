"""Fits the weights for carts, and pools the baskets of each category. `evidence.py` says what both are for.

Every sum is of whole numbers, so none depends on the order of the baskets, the threads or the processor.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memset

from fpcore.mining.partners._heap cimport Candidate, keep_if_among_best, scored
from fpcore.runtime._cpu cimport fetch_add, load

cpdef enum:
    ONE = 1 << 16  # A fitted weight is a whole number of parts, of which this many make 1.

cdef enum:
    CLEARED_PER_LINE = 16  # Clearing this many baskets in a run costs as much as clearing one order line's.


cdef struct Line:
    uint32_t basket
    int32_t weight


@cython.final
cdef class ItemBaskets:
    """The weighted baskets of each rank. Those of no weight are left out."""

    cdef const int32_t[::1] paths, weights
    cdef const uint32_t[::1] starts
    cdef const int64_t[::1] line_starts  # Rank i's are `lines[line_starts[i]:line_ends[i]]`.
    cdef int64_t[::1] line_ends
    cdef Line[::1] lines
    cdef int64_t[::1] totals  # The total weight of each rank's baskets.

    def __cinit__(self, const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] weights, line_starts):
        cdef int64_t basket, at
        self.paths, self.starts, self.weights = paths, starts, weights
        self.line_starts, self.line_ends = line_starts, line_starts.copy()
        self.lines = np.empty(paths.shape[0], [("basket", np.uint32), ("weight", np.int32)])
        self.totals = np.zeros(len(line_starts) - 1, np.int64)
        with nogil:
            for basket in range(weights.shape[0]):
                if weights[basket]:
                    for at in range(starts[basket], starts[basket + 1] - 1):
                        self.lines[self.line_ends[paths[at]]] = Line(<uint32_t>basket, weights[basket])
                        self.line_ends[paths[at]] += 1
                        self.totals[paths[at]] += weights[basket]

    def regress(
        self, *, const int64_t[::1] source_starts, const int32_t[::1] sources, const int64_t[::1] penalties,
        int64_t sweeps, int32_t[::1] fitted, int64_t[::1] next_target, const int64_t[::1] stop,
    ):
        """Regress each rank on its sources by coordinate descent, taking ranks in turn with the other threads.

        Rank i has `sources[source_starts[i]:source_starts[i + 1]]`, whose weights go to the same places in `fitted`.
        """
        # For each basket, whether it holds the target, less what the weights predict.
        cdef uint32_t[::1] residual_array = np.zeros(self.weights.shape[0] + 1, np.uint32)
        cdef uint32_t* residuals = &residual_array[0]
        cdef int64_t target, first, end, at, source, weight, n_touched, _sweep
        with nogil:
            while (target := fetch_add(&next_target[0], 1)) < self.totals.shape[0] and not load(&stop[0]):
                first, end = source_starts[target], source_starts[target + 1]
                n_touched = self.add(residuals, target, ONE)
                for _sweep in range(sweeps):
                    for at in range(first, end):
                        source = sources[at]
                        weight = self.weighted_sum(residuals, source) + self.totals[source] * fitted[at]
                        weight = min(max(weight // (self.totals[source] + penalties[source]), 0), ONE)
                        n_touched += self.add(residuals, source, fitted[at] - weight)
                        fitted[at] = <int32_t>weight
                if CLEARED_PER_LINE * n_touched > sweeps * residual_array.shape[0]:
                    memset(residuals, 0, residual_array.shape[0] * sizeof(uint32_t))
                else:
                    self.add(residuals, target, -ONE)
                    for at in range(first, end):
                        self.add(residuals, sources[at], fitted[at])

    cdef inline int64_t add(self, uint32_t* residuals, int64_t rank, int64_t amount) noexcept nogil:
        """Add to the residual of each of the rank's baskets, and return how many changed."""
        cdef const Line* lines = &self.lines[0]
        cdef int64_t at
        if amount == 0:
            return 0
        for at in range(self.line_starts[rank], self.line_ends[rank]):
            residuals[lines[at].basket] += <uint32_t>amount
        return self.line_ends[rank] - self.line_starts[rank]

    cdef inline int64_t weighted_sum(self, const uint32_t* residuals, int64_t rank) noexcept nogil:
        cdef const Line* lines = &self.lines[0]
        cdef int64_t at, total = 0
        for at in range(self.line_starts[rank], self.line_ends[rank]):
            total += <int64_t>lines[at].weight * <int32_t>residuals[lines[at].basket]
        return total

    def pool(
        self, *, const int64_t[::1] member_starts, const int32_t[::1] members, const int64_t[::1] extra_weights,
        const double[::1] factors, int64_t most, Candidate[::1] best, int64_t[::1] sizes, int64_t[::1] next_group,
        const int64_t[::1] stop,
    ):
        """Find each group's best partners, taking groups in turn with the other threads.

        Group i has the ranks `members[member_starts[i]:member_starts[i + 1]]`, and empty baskets that weigh
        `extra_weights[i]`. A partner's score is its factor times the share of all those baskets that hold it. The group
        gets `sizes[i]` partners, in no order, from `best[i * most]`.
        """
        cdef int64_t[::1] of_baskets = np.zeros(self.weights.shape[0], np.int64)
        cdef int64_t[::1] of_partners = np.zeros(self.totals.shape[0], np.int64)
        cdef uint32_t[::1] baskets = np.empty(self.weights.shape[0] + 1, np.uint32)
        cdef int32_t[::1] partners = np.empty(self.totals.shape[0] + 1, np.int32)
        cdef int64_t group, i, at, rank, basket, total, n_baskets, n_partners
        cdef Candidate new
        with nogil:
            while (group := fetch_add(&next_group[0], 1)) < sizes.shape[0] and not load(&stop[0]):
                total, n_baskets, n_partners = extra_weights[group], 0, 0
                for i in range(member_starts[group], member_starts[group + 1]):
                    rank = members[i]
                    total += self.totals[rank]
                    for at in range(self.line_starts[rank], self.line_ends[rank]):
                        basket = baskets[n_baskets] = self.lines[at].basket
                        n_baskets += of_baskets[basket] == 0
                        of_baskets[basket] += self.lines[at].weight
                for i in range(n_baskets):
                    basket = baskets[i]
                    for at in range(self.starts[basket], self.starts[basket + 1] - 1):
                        rank = partners[n_partners] = self.paths[at]
                        n_partners += of_partners[rank] == 0
                        of_partners[rank] += of_baskets[basket]
                    of_baskets[basket] = 0
                for i in range(member_starts[group], member_starts[group + 1]):  # An item is no partner of itself.
                    of_partners[members[i]] -= self.totals[members[i]]
                for i in range(n_partners):
                    rank = partners[i]
                    new, of_partners[rank] = scored(<int32_t>rank, factors[rank] * of_partners[rank] / total), 0
                    if new.score > 0:
                        sizes[group] = keep_if_among_best(&best[group * most], sizes[group], most, new)
