"""Lays out rows in Postgres' binary COPY format."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    ARRAY_HEADER = 20  # dimensions, has-nulls flag, element type, length, lower bound


cdef inline uint8_t* put_int32(uint8_t* out, int64_t value) noexcept nogil:
    out[0], out[1], out[2], out[3] = (value >> 24) & 255, (value >> 16) & 255, (value >> 8) & 255, value & 255
    return out + 4


@cython.final
cdef class Field:
    """One column of a batch. Value i is data[offsets[i]:offsets[i + 1]], already in wire form.

    With `lists`, row i is an array of the values [lists[i], lists[i + 1]), whose type is `element_oid`.
    """

    cdef const int64_t[::1] offsets, lists
    cdef const uint8_t[::1] data, present
    cdef bint is_array
    cdef uint32_t element_oid

    def __cinit__(self, offsets, data, present, lists=None, uint32_t element_oid=0):
        self.offsets = offsets
        self.data = data
        self.present = present
        self.is_array = lists is not None
        if self.is_array:
            self.lists = lists
        self.element_oid = element_oid

    cdef inline int64_t size(self, int64_t row) noexcept nogil:
        """The bytes after the row's length word. A NULL value has none."""
        cdef int64_t first, last
        if not self.is_array:
            return self.offsets[row + 1] - self.offsets[row]
        first, last = self.lists[row], self.lists[row + 1]
        return ARRAY_HEADER + 4 * (last - first) + self.offsets[last] - self.offsets[first]

    cdef inline uint8_t* put_value(self, uint8_t* out, int64_t i) noexcept nogil:
        cdef int64_t length = self.offsets[i + 1] - self.offsets[i]
        out = put_int32(out, length if self.present[i] else -1)
        if length == 8:
            memcpy(out, &self.data[self.offsets[i]], 8)
        elif length:
            memcpy(out, &self.data[self.offsets[i]], length)
        return out + length

    cdef inline uint8_t* put(self, uint8_t* out, int64_t row) noexcept nogil:
        cdef int64_t i
        if not self.is_array:
            return self.put_value(out, row)
        out = put_int32(put_int32(put_int32(out, self.size(row)), 1), 0)
        out = put_int32(put_int32(put_int32(out, self.element_oid), self.lists[row + 1] - self.lists[row]), 1)
        for i in range(self.lists[row], self.lists[row + 1]):
            out = self.put_value(out, i)
        return out


def copy_rows(list fields, int64_t n_rows):
    """The rows' bytes, without the stream's header and trailer."""
    cdef int64_t[::1] at = np.zeros(n_rows + 1, np.int64)
    cdef int64_t row
    cdef int32_t n_fields = len(fields)
    cdef uint8_t[::1] out
    cdef Field field
    for field in fields:
        with nogil:
            for row in range(n_rows):
                at[row + 1] += 4 + field.size(row)
    for row in range(n_rows):
        at[row + 1] += at[row] + 2
    out = np.empty(at[n_rows], np.uint8)
    for row in range(n_rows):
        out[at[row]], out[at[row] + 1] = n_fields >> 8, n_fields & 255
        at[row] += 2
    for field in fields:
        with nogil:
            for row in range(n_rows):
                at[row] = field.put(&out[at[row]], row) - &out[0]
    return np.asarray(out)
