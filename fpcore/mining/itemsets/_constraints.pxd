from libc.stdint cimport int64_t, uint64_t

from fpcore.mining.itemsets._prefix cimport Prefix


cdef class Constraint:
    cdef const uint64_t[::1] rank_weights, segment_weights

    cdef uint64_t weigh(self, const Prefix* prefix, int64_t segment) noexcept nogil
    cdef bint accepts(self, uint64_t weight) noexcept nogil
