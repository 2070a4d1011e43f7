"""Picks runs, such as lists or strings, out of one array. Arrow's own `take` calls memcpy for each, which is slower."""

import numpy as np

from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AT_ONCE = 32  # bytes. A run is copied with some of what follows it, which the next run overwrites.

ctypedef fused offset_t:
    int32_t
    int64_t

ctypedef fused cell_t:
    uint8_t
    int32_t


def take_runs(const offset_t[::1] offsets, const cell_t[::1] cells, const int32_t[::1] picks):
    """The offsets and cells of the picked runs, which must hold fewer than 2**31 cells in all."""
    cdef int64_t i, first, size, copied, n = picks.shape[0], total = 0, width = sizeof(cell_t)
    cdef int32_t[::1] new_offsets = np.empty(n + 1, np.int32)
    with nogil:
        new_offsets[0] = 0
        for i in range(n):
            total += offsets[picks[i] + 1] - offsets[picks[i]]
            new_offsets[i + 1] = <int32_t>total
    if total > INT32_MAX:
        raise OverflowError("Too much for one batch.")
    taken = np.empty(total * width + AT_ONCE, np.uint8)
    cdef uint8_t[::1] target = taken
    cdef const cell_t* source = &cells[0] if total else NULL
    with nogil:
        for i in range(n if total else 0):
            prefetch(source + offsets[picks[min(i + 8, n - 1)]])
            first, size = offsets[picks[i]], (new_offsets[i + 1] - new_offsets[i]) * width
            if (cells.shape[0] - first) * width < size + AT_ONCE:
                memcpy(&target[new_offsets[i] * width], source + first, size)
                continue
            copied = 0
            while copied < size:
                memcpy(&target[new_offsets[i] * width + copied], <const uint8_t*>(source + first) + copied, AT_ONCE)
                copied += AT_ONCE
    return np.asarray(new_offsets), taken[:total * width].view(np.uint8 if cell_t is uint8_t else np.int32)
