cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t


@cython.final
cdef class SellerPools:
    cdef const int64_t[::1] starts     # Pool i is `sellers[starts[i]:starts[i + 1]]`.
    cdef const int32_t[::1] sellers    # Ranks, commonest first within each pool.
    cdef const int32_t[::1] categories  # Each seller's category.
    cdef const int64_t[::1] run_ends   # For each seller, the place of the next one that has another category.

    cdef int64_t take(
        self, int64_t pool, int32_t barred_category, const uint8_t* is_taken, int64_t wanted, int32_t* taken
    ) noexcept nogil
