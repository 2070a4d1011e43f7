"""Splits the values that a database packed into one string.

The loops take a word of eight bytes at a time. Arithmetic on the word marks each byte of interest, by leaving a bit
set in that byte alone, and the lowest mark then gives the first such byte's place with no branch for each byte.
"""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memchr, memcpy

from fpcore.runtime._cpu cimport lowest_bit

cdef enum:
    WORD_BYTES = 8
    HIGH_BIT = 0x80
    LOW_BITS = 0x7F
    # In ASCII, a digit has this bit and a lowercase letter has the next one named. A comma has neither.
    DIGIT_BIT = 0x10
    LETTER_BIT = 0x40
    NULL_LENGTH = 4

cdef uint64_t[WORD_BYTES + 1] POWERS_OF_TEN = [10 ** n for n in range(WORD_BYTES + 1)]


cdef inline uint64_t in_each_byte(uint8_t byte) noexcept nogil:
    return byte * 0x0101010101010101ULL


cdef inline uint64_t word_at(const uint8_t* text, int64_t at, int64_t size) noexcept nogil:
    """Return the word at a place. Its first byte is the lowest, and any past the end of the text are zero."""
    cdef uint64_t word = 0
    cdef int64_t i
    if at + WORD_BYTES <= size:
        memcpy(&word, text + at, WORD_BYTES)
    else:
        for i in range(size - at):
            word |= <uint64_t>text[at + i] << 8 * i
    return word


cdef inline int bytes_before(uint64_t marks) noexcept nogil:
    """Return how many bytes come before the first one that has a mark."""
    return lowest_bit(marks) >> 3 if marks else WORD_BYTES


cdef inline uint64_t mark_equal(uint64_t word, uint8_t byte) noexcept nogil:
    cdef uint64_t differences = word ^ in_each_byte(byte)
    cdef uint64_t low_bits_differ = (differences & in_each_byte(LOW_BITS)) + in_each_byte(LOW_BITS)
    return ~(low_bits_differ | differences) & in_each_byte(HIGH_BIT)


cdef inline uint64_t mark_above_nine(uint64_t word) noexcept nogil:
    """Only the first mark can be trusted, since a large byte carries into the next."""
    return ((word + in_each_byte(HIGH_BIT - 10)) | word) & in_each_byte(HIGH_BIT)


cdef inline uint64_t mark_not_hex(uint64_t word) noexcept nogil:
    cdef uint64_t letters_as_digits = word >> 2  # This moves LETTER_BIT to DIGIT_BIT.
    return ~(word | letters_as_digits) & in_each_byte(DIGIT_BIT)


cdef inline uint64_t hex_digits(uint64_t word) noexcept nogil:
    """Return each character's value. The low four bits of "a" are 1, so a letter needs 9 more."""
    cdef uint64_t one_for_each_letter = (word & in_each_byte(LETTER_BIT)) // LETTER_BIT
    return (word & in_each_byte(0x0F)) + 9 * one_for_each_letter


cdef inline uint64_t number_from(uint64_t digits, int n_digits, uint64_t base) noexcept nogil:
    """Return the value of a word's first bytes as digits, by joining neighbours three times over."""
    cdef int half_shift = 4 * (WORD_BYTES - n_digits)
    digits = (digits << half_shift) << half_shift  # The shift is made in halves, since 64 is no valid one.
    digits = (digits * base + (digits >> 8)) & 0x00FF00FF00FF00FFULL
    base *= base
    digits = (digits * base + (digits >> 16)) & 0x0000FFFF0000FFFFULL
    base *= base
    return (digits * base + (digits >> 32)) & 0xFFFFFFFFULL


def split(const uint8_t[::1] data, uint8_t separator, int64_t n):
    """Return the offsets of `n` values that each end in `separator`, which they keep, or None if there are not `n`."""
    cdef int64_t[::1] offsets = np.zeros(n + 1 + WORD_BYTES, np.int64)  # The last word may hold too many.
    cdef int64_t at = 0, found = 0, size = data.shape[0]
    cdef uint64_t marks
    with nogil:
        while at < size and found <= n:
            marks = mark_equal(word_at(&data[0], at, size), separator)
            # Most words have one separator or none. Writing an offset in either case takes no branch.
            offsets[found + 1] = at + 1 + bytes_before(marks)
            found += 1 if marks else 0
            while marks := marks & (marks - 1):
                found += 1
                offsets[found] = at + 1 + bytes_before(marks)
            at += WORD_BYTES
    return np.asarray(offsets)[:n + 1] if found == n else None


def parse_hex(const uint8_t[::1] data, int64_t n):
    """Return the first `n` of some hexadecimal numbers between commas, and which are there. Empty ones are not."""
    cdef uint64_t[::1] values = np.empty(n, np.uint64)
    cdef uint8_t[::1] present = np.empty(n, np.uint8)
    cdef int64_t i, start, at = 0, size = data.shape[0]
    cdef const uint8_t* text = &data[0] if size else NULL
    cdef uint64_t value, word
    cdef int n_digits
    with nogil:
        for i in range(n):
            start, value, n_digits = at, 0, WORD_BYTES
            while n_digits == WORD_BYTES:
                word = word_at(text, at, size)
                n_digits = bytes_before(mark_not_hex(word))
                value = (value << (4 * n_digits)) | number_from(hex_digits(word), n_digits, 16)
                at += n_digits
            values[i], present[i] = value, at > start
            at += 1
    return np.asarray(values), np.asarray(present).view(np.bool_)


cdef bint is_bracketed(const uint8_t[::1] data) noexcept:
    return data.shape[0] >= 2 and data[0] == c"[" and data[data.shape[0] - 1] == c"]"


cdef int64_t most_values(const uint8_t[::1] data) except -1:
    return np.count_nonzero(np.asarray(data) == ord(",")) + 1


def parse_json_integers(const uint8_t[::1] data):
    """Return a JSON array's values and which are not null, or None if it holds anything but integers and nulls."""
    cdef int64_t at = 1, n = 0, end = data.shape[0] - 1, most = most_values(data)
    cdef uint64_t[::1] values = np.empty(most, np.uint64)
    cdef uint8_t[::1] present = np.empty(most, np.uint8)
    cdef uint64_t value, word
    cdef int n_digits
    cdef bint negative
    if not is_bracketed(data):
        return None
    with nogil:
        while at < end:
            value, negative, present[n] = 0, False, True
            if data[at] == c"-":
                at, negative = at + 1, True
            elif data[at] == c"n":
                at, present[n] = min(at + NULL_LENGTH, end), False
            n_digits = WORD_BYTES
            while n_digits == WORD_BYTES:
                word = word_at(&data[0], at, end) ^ in_each_byte(c"0")
                n_digits = bytes_before(mark_above_nine(word))
                value = value * POWERS_OF_TEN[n_digits] + number_from(word, n_digits, 10)
                at += n_digits
            if at < end and data[at] != c",":
                break
            values[n] = -value if negative else value
            n += 1
            at += 1
    if at < end:
        return None
    return np.asarray(values)[:n].view(np.int64), np.asarray(present)[:n].view(np.bool_)


cdef inline int64_t end_of_value(const uint8_t* text, int64_t at, int64_t end, bint has_escapes) noexcept nogil:
    """Return the place after the JSON string, null or integer at `at`. For anything else, no comma will be there."""
    cdef const uint8_t* closing
    if text[at] == c'"' and not has_escapes:
        closing = <const uint8_t*>memchr(text + at + 1, c'"', end - at)
        return (closing - text if closing else end) + 1
    if text[at] == c'"':
        at += 1
        while at < end and text[at] != c'"':
            at += 2 if text[at] == c"\\" else 1
        return at + 1
    if text[at] == c"n":
        return at + NULL_LENGTH
    while at < end and (text[at] == c"-" or c"0" <= text[at] <= c"9"):
        at += 1
    return at


def split_json(const uint8_t[::1] data):
    """Return the offsets of a JSON array's values, each with the byte that follows it.

    Return None if it holds anything but strings, integers and nulls.
    """
    if not is_bracketed(data):
        return None
    cdef int64_t at = 1, n = 0, end = data.shape[0] - 1, after
    cdef int64_t[::1] offsets = np.empty(most_values(data) + 1, np.int64)
    cdef bint has_escapes = memchr(&data[0], c"\\", end) != NULL
    offsets[0] = at
    with nogil:
        while at < end:
            after = end_of_value(&data[0], at, end, has_escapes)
            if after == at or after > end or (after < end and data[after] != c","):
                break
            at = after + 1
            n += 1
            offsets[n] = at
    return None if at < end else np.asarray(offsets)[:n + 1]
