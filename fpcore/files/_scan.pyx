"""Passes over the bytes of a text file, each of which would take several times as long in NumPy or Arrow."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memchr, memcmp, memcpy

cdef enum:
    QUOTE = 34
    SPACE = 32
    FEED = 10
    RETURN = 13
    DELETE = 127


cdef inline bint ends_field(uint8_t byte, uint8_t sep) noexcept nogil:
    return byte == sep or byte == FEED or byte == RETURN


cdef inline int64_t next_quote(const uint8_t[::1] block, int64_t start) noexcept nogil:
    """Return where the next quote is, or -1. `start` is within the block."""
    cdef const uint8_t *found = <const uint8_t *>memchr(&block[start], QUOTE, block.shape[0] - start)
    return -1 if found == NULL else found - &block[0]


def survey_quotes(const uint8_t[::1] block, uint8_t sep, bytes null_values):
    """Tell whether the quotes are plain, and whether a quoted field is one of `null_values`, which each end in NUL.

    Quotes are plain if each quoted field has no space before it and ends on its own line.
    The block ends with a line end.
    """
    cdef const char *values = null_values
    cdef int64_t at, before, end, values_size = len(null_values)
    cdef bint is_plain = True, has_null = False
    with nogil:
        at = next_quote(block, 0)
        while at >= 0:
            before = at - 1
            while before >= 0 and block[before] == SPACE:
                before -= 1
            if before < 0 or ends_field(block[before], sep):  # Any other quote is only text, such as an inch mark.
                end = closing_quote(block, at + 1)
                if before != at - 1 or end < 0:
                    is_plain = False
                    break
                has_null |= is_among(&block[at + 1], end - at - 1, values, values_size)
                at = end
            at = next_quote(block, at + 1)
    return is_plain, has_null


cdef bint is_among(const uint8_t *field, int64_t length, const char *values, int64_t values_size) noexcept nogil:
    cdef int64_t at, start = 0
    for at in range(values_size):
        if values[at] == 0:
            if at - start == length and memcmp(field, values + start, length) == 0:
                return True
            start = at + 1
    return False


cdef int64_t closing_quote(const uint8_t[::1] block, int64_t at) noexcept nogil:
    """Return where a quoted field ends, or -1 if its line ends first. Two quotes together stand for one."""
    while block[at] != FEED and block[at] != RETURN:
        if block[at] == QUOTE:
            if block[at + 1] != QUOTE:
                return at
            at += 1
        at += 1
    return -1


def scan_flags(const uint8_t[::1] block, uint8_t sep, const uint8_t[::1] always_kept, bytes zero):
    """Find the fields that are neither empty nor `zero`, and all those of the columns that `always_kept` marks.

    Return the number of lines, the fields' rows and columns, and their text as offsets and bytes. Return None if a
    line may be blank or has the wrong number of fields. The block has no quote, and ends with a line end.
    """
    cdef int64_t size = block.shape[0], width = always_kept.shape[0], zero_size = len(zero)
    cdef const char *zero_bytes = zero
    # Pages that are never written take no memory.
    cdef int32_t[::1] rows = np.empty(size, np.int32), columns = np.empty(size, np.int32)
    cdef int32_t[::1] offsets = np.empty(size + 1, np.int32)
    cdef uint8_t[::1] text = np.empty(size + 1, np.uint8)
    cdef int64_t at = 0, start, length, row = 0, column = 0, n_kept = 0
    cdef bint is_zero, is_filled = False
    offsets[0] = 0
    with nogil:
        while at < size and column < width:
            start = at
            while not ends_field(block[at], sep):
                is_filled |= SPACE < block[at] < DELETE
                at += 1
            length = at - start
            is_zero = length == zero_size and block[start] == <uint8_t>zero_bytes[0]
            if is_zero and length > 1:
                is_zero = memcmp(&block[start], zero_bytes, length) == 0
            if always_kept[column] or (length and not is_zero):
                memcpy(&text[offsets[n_kept]], &block[start], length)
                rows[n_kept], columns[n_kept] = row, column
                offsets[n_kept + 1] = offsets[n_kept] + length
                n_kept += 1
            column += 1
            if block[at] != sep:
                if column != width or not is_filled:
                    break
                if block[at] == RETURN and at + 1 < size and block[at + 1] == FEED:
                    at += 1
                row, column, is_filled = row + 1, 0, False
            at += 1
    if at < size:
        return None
    kept = np.asarray(rows[:n_kept]), np.asarray(columns[:n_kept]), np.asarray(offsets[:n_kept + 1])
    return row, *kept, np.asarray(text)


def rows_with_edges(
    const int32_t[::1] offsets, const uint8_t[::1] text, const uint8_t[::1] first, const uint8_t[::1] last
):
    """Return the rows whose field starts and ends with marked bytes, and whether any field is empty."""
    cdef int64_t row, n_found = 0, n_rows = offsets.shape[0] - 1
    cdef int32_t[::1] found = np.empty(n_rows + 1, np.int32)
    cdef bint has_empty = False
    with nogil:
        for row in range(n_rows):
            if offsets[row] == offsets[row + 1]:
                has_empty = True
            else:
                found[n_found] = row
                n_found += first[text[offsets[row]]] & last[text[offsets[row + 1] - 1]]
    return np.asarray(found[:n_found]), has_empty
