"""Lays out rows in Postgres' binary COPY format.

A row is its number of fields, and then each field's length and bytes. All numbers are big-endian.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy

cdef enum:
    COUNT_BYTES = 2
    LENGTH_BYTES = 4
    ARRAY_HEADER_BYTES = 20
    NULL_LENGTH = -1


cdef inline uint8_t* put_int32(uint8_t* out, int64_t value) noexcept nogil:
    out[0], out[1], out[2], out[3] = (value >> 24) & 255, (value >> 16) & 255, (value >> 8) & 255, value & 255
    return out + 4


@cython.final
cdef class Field:
    """One column of a batch. Value i is NULL unless present[i], and else is data[offsets[i]:offsets[i + 1]]."""

    cdef const int64_t[::1] offsets, array_starts
    cdef const uint8_t[::1] data, present, array_present
    cdef bint is_array
    cdef uint32_t element_oid

    def __cinit__(self, const int64_t[::1] offsets, const uint8_t[::1] data, const uint8_t[::1] present):
        self.offsets = offsets
        self.data = data
        self.present = present

    def group_into_arrays(self, const int64_t[::1] starts, const uint8_t[::1] present, uint32_t element_oid):
        """Make row i an array of the values from starts[i] up to starts[i + 1], or NULL unless present[i]."""
        self.is_array = True
        self.array_starts = starts
        self.array_present = present
        self.element_oid = element_oid

    cdef inline int64_t value_size(self, int64_t i) noexcept nogil:
        # Arrow allows bytes to stand under a NULL.
        return self.offsets[i + 1] - self.offsets[i] if self.present[i] else 0

    cdef inline int64_t size(self, int64_t row) noexcept nogil:
        """The number of bytes that follow the field's length in this row."""
        cdef int64_t i, size = ARRAY_HEADER_BYTES
        if not self.is_array:
            return self.value_size(row)
        if not self.array_present[row]:
            return 0
        for i in range(self.array_starts[row], self.array_starts[row + 1]):
            size += LENGTH_BYTES + self.value_size(i)
        return size

    cdef inline uint8_t* put_value(self, uint8_t* out, int64_t i) noexcept nogil:
        cdef int64_t size = self.value_size(i)
        out = put_int32(out, size if self.present[i] else NULL_LENGTH)
        if size == sizeof(int64_t):  # Most values have this size, and a constant one compiles to a single move.
            memcpy(out, &self.data[self.offsets[i]], sizeof(int64_t))
        elif size:
            memcpy(out, &self.data[self.offsets[i]], size)
        return out + size

    cdef inline uint8_t* put_array(self, uint8_t* out, int64_t row) noexcept nogil:
        cdef int64_t i, first = self.array_starts[row], end = self.array_starts[row + 1]
        if not self.array_present[row]:
            return put_int32(out, NULL_LENGTH)
        out = put_int32(out, self.size(row))
        out = put_int32(out, 1)  # The array has one dimension.
        out = put_int32(out, 0)  # The server works out for itself whether there are NULLs.
        out = put_int32(out, self.element_oid)
        out = put_int32(out, end - first)
        out = put_int32(out, 1)  # The first index is 1.
        for i in range(first, end):
            out = self.put_value(out, i)
        return out

    cdef inline uint8_t* put(self, uint8_t* out, int64_t row) noexcept nogil:
        return self.put_array(out, row) if self.is_array else self.put_value(out, row)


def copy_rows(list fields, int64_t n_rows):
    """The rows' bytes, without the stream's header and trailer."""
    cdef int64_t[::1] cursors = row_starts(fields, n_rows)
    cdef uint8_t[::1] out = np.empty(cursors[n_rows], np.uint8)
    cdef int32_t n_fields = len(fields)
    cdef int64_t row
    cdef Field field
    for row in range(n_rows):
        out[cursors[row]], out[cursors[row] + 1] = n_fields >> 8, n_fields & 255
        cursors[row] += COUNT_BYTES
    for field in fields:
        with nogil:
            for row in range(n_rows):
                cursors[row] = field.put(&out[cursors[row]], row) - &out[0]
    return np.asarray(out)


cdef int64_t[::1] row_starts(list fields, int64_t n_rows):
    """Where each row's bytes start, and then where the last row's end."""
    cdef int64_t[::1] starts = np.zeros(n_rows + 1, np.int64)
    cdef int64_t row
    cdef Field field
    for field in fields:
        with nogil:
            for row in range(n_rows):
                starts[row + 1] += LENGTH_BYTES + field.size(row)
    for row in range(n_rows):
        starts[row + 1] += starts[row] + COUNT_BYTES
    return starts
