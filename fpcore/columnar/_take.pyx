"""Picks short lists of codes out of one array. Arrow's own `take` calls memcpy for each list, which is slower."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from fpcore.columnar._offsets cimport offset_t
from fpcore.runtime._cpu cimport prefetch

cdef enum:
    # Codes are copied this many at a time, which compiles to a vector move. So a run is copied with some of what
    # follows it, and the next run overwrites that.
    AT_ONCE = 8
    AHEAD = 8  # A run is fetched this many picks before it is needed.


def take_runs(const offset_t[::1] offsets, const int32_t[::1] codes, const int32_t[::1] picks):
    """The offsets and codes of the picked runs, which must hold fewer than 2**31 codes in all."""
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
