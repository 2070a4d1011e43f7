"""Splits the values that a database packed into one string."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr

cdef uint8_t[256] HEX_VALUE = [int(chr(c), 16) if chr(c) in "0123456789abcdef" else 0 for c in range(256)]


def split(const uint8_t[::1] data, uint8_t separator, int64_t n):
    """The offsets of `n` values that each end in `separator`, which they keep; None if there are not `n`."""
    cdef int64_t[::1] offsets = np.zeros(n + 2, np.int64)
    cdef int64_t at, found = 1
    with nogil:
        for at in range(data.shape[0]):
            offsets[found] = at + 1
            found += data[at] == separator
            if found > n + 1:
                break
    return np.asarray(offsets)[:n + 1] if found == n + 1 else None


def parse_hex(const uint8_t[::1] data, int64_t n):
    """`n` hexadecimal numbers that each end in a comma, and which are there: an empty one is NULL."""
    cdef uint64_t[::1] values = np.zeros(n + 1, np.uint64)
    cdef uint8_t[::1] present = np.zeros(n + 1, np.uint8)
    cdef int64_t i, start, at = 0
    cdef uint64_t value
    if data.shape[0] == 0 or data[data.shape[0] - 1] != c",":
        raise ValueError("The last number must end in a comma too.")
    with nogil:
        for i in range(n):
            if at == data.shape[0]:
                break
            start, value = at, 0
            while data[at] != c",":
                value = value << 4 | HEX_VALUE[data[at]]
                at += 1
            values[i], present[i] = value, at > start
            at += 1
    return np.asarray(values)[:n], np.asarray(present)[:n].view(np.bool_)


cdef int64_t most_values(const uint8_t[::1] data) except -1:
    return np.count_nonzero(np.asarray(data) == ord(",")) + 1


def parse_json_integers(const uint8_t[::1] data):
    """The values of a JSON array and which are not null; None if it holds anything but integers and nulls."""
    cdef int64_t at = 1, n = 0, end = data.shape[0] - 1, most = most_values(data)
    cdef uint64_t[::1] values = np.empty(most, np.uint64)
    cdef uint8_t[::1] present = np.empty(most, np.uint8)
    cdef uint64_t value
    cdef bint negative
    if data[end] != c"]":
        return None
    with nogil:
        while at < end:
            value, negative = 0, data[at] == c"-"
            present[n] = data[at] != c"n"
            at = min(at + (<int>negative if present[n] else 4), end)
            while <uint8_t>(data[at] - c"0") < 10:
                value = value * 10 + (data[at] - c"0")
                at += 1
            if at < end and data[at] != c",":
                n = -1
                break
            values[n] = -value if negative else value
            n += 1
            at += 1
    if n < 0:
        return None
    return np.asarray(values)[:n].view(np.int64), np.asarray(present)[:n].view(np.bool_)


def split_json(const uint8_t[::1] data):
    """The offsets of a JSON array's values, each with the byte that follows it.

    None if it holds anything but strings, integers and nulls.
    """
    cdef int64_t at = 1, n = 0, end = data.shape[0] - 1
    cdef int64_t[::1] offsets = np.empty(most_values(data) + 1, np.int64)
    cdef bint has_escapes = memchr(&data[0], c"\\", end) != NULL
    cdef const uint8_t* closing
    offsets[0] = 1
    with nogil:
        while at < end:
            if data[at] == c'"' and not has_escapes:
                closing = <const uint8_t*>memchr(&data[at + 1], c'"', end - at)
                at = (closing - &data[0] if closing else end) + 1
            elif data[at] == c'"':
                at += 1
                while at < end and data[at] != c'"':
                    at += 2 if data[at] == c"\\" else 1
                at += 1
            elif data[at] == c"n":
                at += 4
            else:
                while at < end and (data[at] == c"-" or <uint8_t>(data[at] - c"0") < 10):
                    at += 1
            if at > end or at < end and data[at] != c"," or at == offsets[n]:
                n = -1
                break
            at += 1
            n += 1
            offsets[n] = at
    return None if n < 0 else np.asarray(offsets)[:n + 1]
