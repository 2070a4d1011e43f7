"""Sorts short runs of non-negative 32-bit integers, with no unpredictable branching."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from fpcore.runtime._buffer cimport Buffer, reserve
from fpcore.runtime._cpu cimport FP_AVX2, choose_level, fp_level, sort_few

choose_level()


cdef inline void counts_to_starts(int64_t* counts, int64_t n) noexcept nogil:
    cdef int64_t i, total = 0
    for i in range(n):
        counts[i], total = total, total + counts[i]


cdef int sort_distinct(int32_t* values, int64_t n, int64_t limit, Buffer* scratch) except -1 nogil:
    """Sort values that all differ and are below `limit`, ascending."""
    cdef int64_t starts[128]
    cdef int64_t i, varying = limit - 1
    cdef int shift = 0
    cdef int32_t* source = values
    cdef int32_t* target
    if n <= (64 if fp_level >= FP_AVX2 else 24):
        sort_few(values, n)
    else:
        target = <int32_t*>reserve(scratch, n, sizeof(int32_t))
        while varying:
            memset(starts, 0, sizeof(starts))
            for i in range(n):
                starts[(source[i] >> shift) & 127] += 1
            counts_to_starts(starts, 128)
            for i in range(n):
                target[starts[(source[i] >> shift) & 127]] = source[i]
                starts[(source[i] >> shift) & 127] += 1
            source, target = target, source
            varying >>= 7
            shift += 7
        if source != values:
            memcpy(values, source, n * sizeof(int32_t))
    return 0
