"""Loops over plain arrays that NumPy and Arrow lack, or do too slowly: sorting, picking runs, and hashing."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint64_t, uint8_t
from libc.string cimport memcpy, memset

from fpcore.runtime._buffer cimport Buffer, reserve
from fpcore.runtime._cpu cimport FP_AVX2, choose_level, fp_level, prefetch, sort_few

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
    """Sort values that all differ and are from 0 to below `limit`, ascending, with no unpredictable branching.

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


cdef enum:
    # Codes are copied this many at a time, which compiles to a vector move. So a run is copied with some of what
    # follows it, and the next run overwrites that.
    AT_ONCE = 8
    AHEAD = 8  # A run is fetched this many picks before it is needed.


def take_runs(const offset_t[::1] offsets, const int32_t[::1] codes, const int32_t[::1] picks):
    """The offsets and codes of the picked runs, which must hold fewer than 2**31 codes in all.

    Arrow's own `take` calls memcpy for each list, which is slower.
    """
    cdef int64_t i, first, size, copied, n = picks.shape[0], total = 0
    cdef int32_t[::1] new_offsets = np.zeros(n + 1, np.int32)
    with nogil:
        for i in range(n):
            total += offsets[picks[i] + 1] - offsets[picks[i]]
            new_offsets[i + 1] = <int32_t>total
    if total > INT32_MAX:
        raise OverflowError("The picked runs are too long for one batch.")
    if total == 0:
        return np.asarray(new_offsets), np.empty(0, np.int32)
    cdef int32_t[::1] taken = np.empty(total + AT_ONCE, np.int32)
    cdef const int32_t* source = &codes[0]
    with nogil:
        for i in range(n):
            prefetch(source + offsets[picks[min(i + AHEAD, n - 1)]])
            first, size = offsets[picks[i]], new_offsets[i + 1] - new_offsets[i]
            if first + size + AT_ONCE > codes.shape[0]:  # Reading past this run could pass the array's end.
                memcpy(&taken[new_offsets[i]], source + first, size * sizeof(int32_t))
                continue
            copied = 0
            while copied < size:
                memcpy(&taken[new_offsets[i] + copied], source + first + copied, AT_ONCE * sizeof(int32_t))
                copied += AT_ONCE
    return np.asarray(new_offsets), np.asarray(taken)[:total]


cdef uint64_t FNV_OFFSET_BASIS = 0xCBF29CE484222325ULL
cdef uint64_t FNV_PRIME = 0x100000001B3ULL


def hash_strings(const offset_t[::1] offsets, const uint8_t[::1] data):
    """The 64-bit FNV-1a hash of each string, where string i is data[offsets[i]:offsets[i + 1]].

    It is the same on every machine and in every release.
    """
    cdef int64_t i, at
    cdef uint64_t state
    cdef uint64_t[::1] hashes = np.empty(offsets.shape[0] - 1, np.uint64)
    with nogil:
        for i in range(hashes.shape[0]):
            state = FNV_OFFSET_BASIS
            for at in range(offsets[i], offsets[i + 1]):
                state = (state ^ data[at]) * FNV_PRIME
            hashes[i] = state
    return np.asarray(hashes)
