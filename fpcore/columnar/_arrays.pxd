from libc.stdint cimport int32_t, int64_t

from fpcore.runtime._buffer cimport Buffer

# Arrow's offsets have 32 bits, or 64 in its large types.
ctypedef fused offset_t:
    int32_t
    int64_t


cdef int sort_distinct(int32_t* values, int64_t n, int64_t limit, Buffer* scratch) except -1 nogil
