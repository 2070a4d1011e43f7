cimport cython
from libc.stdint cimport int32_t, int64_t


@cython.final
cdef class PairTable:
    # A rank's row has its counts with the ranks before it in its segment, and starts at `counts[row_starts[rank]]`.
    cdef const int32_t[::1] counts
    cdef const int64_t[::1] row_starts


cdef inline const int32_t* row_of(PairTable table, int64_t rank) noexcept nogil:
    return &table.counts[0] + table.row_starts[rank]
