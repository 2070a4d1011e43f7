"""Sorts short runs of non-negative 32-bit integers, with no unpredictable branching."""

from libc.stdint cimport int32_t, int64_t
from libc.string cimport memcpy, memset

from fpcore.runtime._buffer cimport Buffer, reserve
from fpcore.runtime._cpu cimport FP_AVX2, choose_level, fp_level, sort_few

choose_level()

cdef enum:
    DIGIT_BITS = 7
    N_DIGITS = 1 << DIGIT_BITS
    # Up to this many values, `sort_few` beats the radix sort, with vector code and without it.
    FEW_WITH_VECTORS = 64
    FEW_WITHOUT_VECTORS = 24


cdef inline void counts_to_starts(int64_t* counts, int64_t n) noexcept nogil:
    cdef int64_t i, total = 0
    for i in range(n):
        counts[i], total = total, total + counts[i]


cdef int sort_distinct(int32_t* values, int64_t n, int64_t limit, Buffer* scratch) except -1 nogil:
    """Sort values that all differ and are below `limit`, ascending.

    A long run gets a radix sort from the lowest digit, which moves it between `values` and `scratch`.
    """
    cdef int64_t starts[N_DIGITS]
    cdef int64_t i, bits_left = limit - 1
    cdef int shift = 0
    cdef int32_t* source = values
    cdef int32_t* target
    if n <= (FEW_WITH_VECTORS if fp_level >= FP_AVX2 else FEW_WITHOUT_VECTORS):
        sort_few(values, n)
    else:
        target = <int32_t*>reserve(scratch, n, sizeof(int32_t))
        while bits_left:
            memset(starts, 0, sizeof(starts))
            for i in range(n):
                starts[(source[i] >> shift) & (N_DIGITS - 1)] += 1
            counts_to_starts(starts, N_DIGITS)
            for i in range(n):
                target[starts[(source[i] >> shift) & (N_DIGITS - 1)]] = source[i]
                starts[(source[i] >> shift) & (N_DIGITS - 1)] += 1
            source, target = target, source
            bits_left >>= DIGIT_BITS
            shift += DIGIT_BITS
        if source != values:
            memcpy(values, source, n * sizeof(int32_t))
    return 0
