"""Hashes strings in a way that is the same on every machine and in every release."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from fpcore.columnar._offsets cimport offset_t

cdef uint64_t FNV_OFFSET_BASIS = 0xCBF29CE484222325ULL
cdef uint64_t FNV_PRIME = 0x100000001B3ULL


def hash_strings(const offset_t[::1] offsets, const uint8_t[::1] data):
    """The 64-bit FNV-1a hash of each string, where string i is data[offsets[i]:offsets[i + 1]]."""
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
