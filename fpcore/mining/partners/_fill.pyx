"""Completes short lists with best sellers. `fill.py` says what a pool is."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from fpcore.mining.partners._heap cimport Candidate, scored


@cython.final
cdef class SellerPools:
    def __cinit__(
        self, const int64_t[::1] starts, const int32_t[::1] sellers, const int32_t[::1] categories,
        const int64_t[::1] run_ends,
    ):
        self.starts, self.sellers, self.categories, self.run_ends = starts, sellers, categories, run_ends

    cdef int64_t take(
        self, int64_t pool, int32_t barred_category, const uint8_t* is_taken, int64_t wanted, int32_t* taken
    ) noexcept nogil:
        """List up to `wanted` of the pool's best sellers that are not marked as taken, and return how many.

        A negative `barred_category` bars none.
        """
        cdef int64_t n_taken = 0, at = self.starts[pool]
        while n_taken < wanted and at < self.starts[pool + 1]:
            if barred_category >= 0 and self.categories[at] == barred_category:
                at = self.run_ends[at]
                continue
            if not is_taken[self.sellers[at]]:
                taken[n_taken] = self.sellers[at]
                n_taken += 1
            at += 1
        return n_taken

    def fill(
        self, const int32_t[::1] lefts, const int32_t[::1] pools, const int32_t[::1] barred_categories,
        const int64_t[::1] found_starts, const Candidate[::1] found, const int64_t[::1] starts, Candidate[::1] lists,
    ):
        """Copy each left item's partners from `found` to its place in `lists`, and fill the rest of that place.

        `found_starts` goes by rank. A left item that was never sold has the rank after the last, and no partners.
        """
        cdef uint8_t[::1] is_taken = np.zeros(found_starts.shape[0], np.uint8)
        cdef int32_t[::1] sellers = np.empty(found_starts.shape[0], np.int32)
        cdef int64_t i, at, first, n_found, n_missing
        with nogil:
            for i in range(lefts.shape[0]):
                first, n_found = found_starts[lefts[i]], found_starts[lefts[i] + 1] - found_starts[lefts[i]]
                n_missing = starts[i + 1] - starts[i] - n_found
                for at in range(n_found):
                    lists[starts[i] + at] = found[first + at]
                if n_missing == 0:
                    continue
                is_taken[lefts[i]] = True
                for at in range(first, first + n_found):
                    is_taken[found[at].item] = True
                for at in range(self.take(pools[i], barred_categories[i], &is_taken[0], n_missing, &sellers[0])):
                    lists[starts[i] + n_found + at] = scored(sellers[at], 0)
                is_taken[lefts[i]] = False
                for at in range(first, first + n_found):
                    is_taken[found[at].item] = False
