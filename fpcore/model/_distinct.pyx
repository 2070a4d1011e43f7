"""Picks rows that share nothing. Each choice depends on the earlier ones, so NumPy has no way to do it."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t


def mark_distinct(const int64_t[::1] starts, const int32_t[::1] codes):
    """Mark each row that shares no code with an earlier marked one. Row i has `codes[starts[i]:starts[i + 1]]`."""
    cdef uint8_t[::1] is_taken = np.zeros(int(np.max(codes, initial=-1)) + 1, np.uint8)
    cdef uint8_t[::1] is_marked = np.zeros(starts.shape[0] - 1, np.uint8)
    cdef int64_t row, at
    with nogil:
        for row in range(is_marked.shape[0]):
            for at in range(starts[row], starts[row + 1]):
                if is_taken[codes[at]]:
                    break
            else:
                is_marked[row] = True
                for at in range(starts[row], starts[row + 1]):
                    is_taken[codes[at]] = True
    return np.asarray(is_marked).view(np.bool_)
