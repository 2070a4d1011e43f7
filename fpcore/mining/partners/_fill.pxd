cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t

from fpcore.mining.partners._heap cimport Candidate
from fpcore.mining.partners._limits cimport ListLimits
from fpcore.runtime._buffer cimport Buffer


@cython.final
cdef class SellerPools:
    cdef const int64_t[::1] starts      # Pool i is `sellers[starts[i]:starts[i + 1]]`.
    cdef const int32_t[::1] sellers     # Ranks, best first within each pool.
    cdef const int32_t[::1] places   # Each rank's place in the order of sales.
    # A pool's sellers are linked in a chain for each category. One that has no category is a chain by itself.
    cdef const int32_t[::1] next_alike  # For each seller, the place of the next in its chain, or -1.
    cdef const int32_t[::1] next_heads  # For each seller, the next place at which a chain starts.


@cython.final
cdef class Filler:
    cdef SellerPools pools
    cdef ListLimits limits
    cdef Buffer by_category
    cdef Candidate* cursors  # A heap of the next places in the chains that `take` has begun.
    cdef int32_t* n_listed   # How many of each category the list has. They are all zero between lists.

    cdef bint has_room(self, int32_t item) noexcept nogil
    cdef void count(self, int32_t item, int32_t change) noexcept nogil
    cdef int64_t take(
        self, int64_t pool, int32_t barred_category, const uint8_t* is_taken, int64_t wanted, int32_t* taken
    ) noexcept nogil
    cdef void mark_blocked(self, int64_t left, uint8_t* is_taken, bint mark) noexcept nogil
