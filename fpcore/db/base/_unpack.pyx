"""Splits the values that a database packed into one string. Most of it goes a word, of eight bytes, at a time."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

from fpcore.runtime._cpu cimport lowest_bit

cdef uint64_t[9] POWERS_OF_TEN = [10 ** n for n in range(9)]


cdef inline uint64_t in_each_byte(uint8_t byte) noexcept nogil:
    return byte * 0x0101010101010101ULL


cdef inline uint64_t word_at(const uint8_t* text, int64_t at, int64_t size) noexcept nogil:
    """The first byte is the lowest. Any past the end are zero."""
    cdef uint64_t word = 0
    cdef int64_t i
    if at + 8 <= size:
        memcpy(&word, text + at, 8)
    else:
        for i in range(size - at):
            word |= <uint64_t>text[at + i] << 8 * i
    return word


cdef inline int bytes_before(uint64_t marks) noexcept nogil:
    """The place of the first byte that has a mark, or 8."""
    return lowest_bit(marks) >> 3 if marks else 8


cdef inline uint64_t number_from(uint64_t digits, int n_digits, uint64_t base) noexcept nogil:
    """The value of a word's first bytes as digits, by joining neighbours three times over."""
    digits = digits << 32 - 4 * n_digits << 32 - 4 * n_digits  # in halves, since 64 is no valid shift
    digits = (digits * base + (digits >> 8)) & 0x00FF00FF00FF00FFULL
    base *= base
    digits = (digits * base + (digits >> 16)) & 0x0000FFFF0000FFFFULL
    base *= base
    return (digits * base + (digits >> 32)) & 0xFFFFFFFFULL


def split(const uint8_t[::1] data, uint8_t separator, int64_t n):
    """The offsets of `n` values that each end in `separator`, which they keep; None if there are not `n`."""
    cdef int64_t[::1] offsets = np.zeros(n + 9, np.int64)
    cdef int64_t at = 0, found = 0, size = data.shape[0]
    cdef uint64_t word, marks
    with nogil:
        while at < size and found <= n:
            word = word_at(&data[0], at, size) ^ in_each_byte(separator)
            marks = ~((word & in_each_byte(127)) + in_each_byte(127) | word) & in_each_byte(128)
            offsets[found + 1] = at + 1 + bytes_before(marks)  # most words have one or none, which takes no branch
            found += marks != 0
            while marks := marks & (marks - 1):
                found += 1
                offsets[found] = at + 1 + bytes_before(marks)
            at += 8
    return np.asarray(offsets)[:n + 1] if found == n else None


def parse_hex(const uint8_t[::1] data, int64_t n):
    """`n` hexadecimal numbers with commas between them, and which are there. Empty ones are not, nor any it lacks."""
    cdef uint64_t[::1] values = np.empty(n, np.uint64)
    cdef uint8_t[::1] present = np.empty(n, np.uint8)
    cdef int64_t i, start, at = 0, size = data.shape[0]
    cdef const uint8_t* text = &data[0] if size else NULL
    cdef uint64_t value, word
    cdef int n_digits
    with nogil:
        for i in range(n):
            start, value, n_digits = at, 0, 8
            while n_digits == 8:
                word = word_at(text, at, size)
                n_digits = bytes_before(~(word | word >> 2) & in_each_byte(16))  # a digit has bit 4, a letter bit 6
                word = (word & in_each_byte(15)) + 9 * (word >> 6 & in_each_byte(1))
                value = value << 4 * n_digits | number_from(word, n_digits, 16)
                at += n_digits
            values[i], present[i] = value, at > start
            at += 1
    return np.asarray(values), np.asarray(present).view(np.bool_)


cdef int64_t most_values(const uint8_t[::1] data) except -1:
    return np.count_nonzero(np.asarray(data) == ord(",")) + 1


def parse_json_integers(const uint8_t[::1] data):
    """The values of a JSON array and which are not null; None if it holds anything but integers and nulls."""
    cdef int64_t at = 1, n = 0, end = data.shape[0] - 1, most = most_values(data)
    cdef uint64_t[::1] values = np.empty(most, np.uint64)
    cdef uint8_t[::1] present = np.empty(most, np.uint8)
    cdef uint64_t value, word
    cdef int n_digits
    cdef bint negative
    if data[end] != c"]":
        return None
    with nogil:
        while at < end:
            value, negative, present[n] = 0, False, True
            if data[at] == c"-":
                at, negative = at + 1, True
            elif data[at] == c"n":
                at, present[n] = min(at + 4, end), False
            n_digits = 8
            while n_digits == 8:
                word = word_at(&data[0], at, end) ^ in_each_byte(c"0")
                n_digits = bytes_before((word + in_each_byte(128 - 10) | word) & in_each_byte(128))
                value = value * POWERS_OF_TEN[n_digits] + number_from(word, n_digits, 10)
                at += n_digits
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
