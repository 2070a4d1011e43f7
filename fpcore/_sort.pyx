"""Sorts for non-negative 32-bit integers that do no unpredictable branching."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from fpcore._buffer cimport Buffer, reserve


cdef inline void sort_by_counting_smaller(int32_t* values, int64_t n, int lanes) noexcept nogil:
    """A value's place is the number of smaller ones. With constant `lanes`, compilers vectorise this."""
    cdef int32_t padded[64]
    cdef int32_t places[64]
    cdef int64_t i
    cdef int lane
    for lane in range(lanes):
        padded[lane] = INT32_MAX
        places[lane] = 0
    for i in range(n):
        padded[i] = values[i]
    for i in range(n):
        for lane in range(lanes):
            places[lane] += values[i] < padded[lane]
    for i in range(n):
        values[places[i]] = padded[i]


cdef inline void counts_to_starts(int64_t* counts, int64_t n) noexcept nogil:
    cdef int64_t i, total = 0
    for i in range(n):
        counts[i], total = total, total + counts[i]


cdef int sort_distinct(int32_t* values, int64_t n, Buffer* scratch) except -1 nogil:
    """Sort values that all differ, ascending."""
    cdef int64_t starts[128]
    cdef int64_t i
    cdef int32_t varying = 0
    cdef int shift = 0
    cdef int32_t* source = values
    cdef int32_t* target
    if n <= 1:
        pass
    elif n <= 8:
        sort_by_counting_smaller(values, n, 8)
    elif n <= 16:
        sort_by_counting_smaller(values, n, 16)
    elif n <= 32:
        sort_by_counting_smaller(values, n, 32)
    else:
        target = <int32_t*>reserve(scratch, n, sizeof(int32_t))
        for i in range(n):
            varying |= values[i] ^ values[0]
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
    """The stable order of rows by int32 `keys`, most significant first. Pass `~key` for descending."""
    cdef int64_t i, digit, n = len(keys[0])
    cdef int64_t starts[2048]
    cdef const int32_t[::1] key
    cdef int64_t[::1] source = np.arange(n, dtype=np.int64)
    cdef int64_t[::1] target = np.empty(n, np.int64)
    cdef int64_t least
    cdef uint64_t span
    cdef int shift
    for column in reversed(keys if n else ()):
        key = column
        least = column.min()
        span = int(column.max()) - least
        shift = 0
        while span >> shift:
            with nogil:
                memset(starts, 0, sizeof(starts))
                for i in range(n):
                    starts[((key[i] - least) >> shift) & 2047] += 1
                counts_to_starts(starts, 2048)
                for i in range(n):
                    digit = ((key[source[i]] - least) >> shift) & 2047
                    target[starts[digit]] = source[i]
                    starts[digit] += 1
            source, target = target, source
            shift += 11
    return np.asarray(source)
