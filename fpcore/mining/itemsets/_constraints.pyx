"""Constraints prune a search for all frequent itemsets down to those that are wanted."""

cimport cython
from libc.stdint cimport int64_t, uint64_t

from fpcore.mining.itemsets._prefix cimport is_perfect


cdef class Constraint:
    """Judges an itemset by its weight, which is its segment's weight plus those of its items.

    It must be anti-monotone: if it rejects an itemset, the search skips every superset too. An item of weight 0
    makes no difference to it, so only such an item can be a perfect extension or go into a subset table.
    """

    def __init__(self, const uint64_t[::1] rank_weights, const uint64_t[::1] segment_weights):
        self.rank_weights = rank_weights
        self.segment_weights = segment_weights

    cdef uint64_t weigh(self, const Prefix* prefix, int64_t segment) noexcept nogil:
        cdef uint64_t weight = self.segment_weights[segment]
        cdef int64_t i
        for i in range(prefix.height):
            if not is_perfect(prefix.entries[i]):
                weight += self.rank_weights[prefix.entries[i]]
        return weight

    cdef bint accepts(self, uint64_t weight) noexcept nogil:
        return True


@cython.final
cdef class WeightLimit(Constraint):
    """Accepts the itemsets that weigh at most `most`."""

    cdef uint64_t most

    def __init__(self, const uint64_t[::1] rank_weights, const uint64_t[::1] segment_weights, uint64_t most):
        Constraint.__init__(self, rank_weights, segment_weights)
        self.most = most

    cdef bint accepts(self, uint64_t weight) noexcept nogil:
        return weight <= self.most
