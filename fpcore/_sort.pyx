"""Sorts for non-negative 32-bit integers that do no unpredictable branching."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fpcore._buffer cimport Buffer, reserve
from fpcore._cpu cimport FP_AVX2, choose_level, fp_level, sort_few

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


def order_by(*keys):
    """The stable order of under 2**32 rows by int32 `keys`, most significant first. Pass `~key` for descending."""
    cdef int64_t i, digit, least, n = len(keys[0])
    cdef int64_t starts[2048]
    cdef const int32_t[::1] key
    cdef uint64_t[::1] source = np.arange(n, dtype=np.uint64)  # the key above the row's number
    cdef uint64_t[::1] target = np.empty(n, np.uint64)
    cdef uint64_t span
    cdef int shift
    for column in reversed(keys if n else ()):
        key = column
        least = column.min()
        span = int(column.max()) - least
        with nogil:
            for i in range(n if span else 0):
                source[i] |= <uint64_t>(key[source[i]] - least) << 32
        shift = 32
        while span:
            span >>= 11
            with nogil:
                memset(starts, 0, sizeof(starts))
                for i in range(n):
                    starts[(source[i] >> shift) & 2047] += 1
                counts_to_starts(starts, 2048)
                for i in range(n):
                    digit = (source[i] >> shift) & 2047
                    target[starts[digit]] = source[i] if span else <uint32_t>source[i]
                    starts[digit] += 1
            source, target = target, source
            shift += 11
    return np.asarray(source).view(np.int64)
