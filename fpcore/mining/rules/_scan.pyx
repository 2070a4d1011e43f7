"""Association rules, from a complete list of frequent itemsets.

An itemset's fingerprint is the sum of random numbers for its segment and its items, so a subset's is a
subtraction away. Every subset is in the list, and rules.py checks that the codebook tells all
their fingerprints apart, so looking one up is exact.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, to_numpy
from fpcore.columnar._codebook cimport Codebook, fetch_slot, known_code
from fpcore.runtime._cpu cimport bit_at, load, lowest_bit, popcount


def fingerprints(
    const int64_t[::1] offsets, const int32_t[::1] codes, const int32_t[::1] segments,
    const uint64_t[::1] item_prints, const uint64_t[::1] segment_prints,
):
    cdef int64_t i, at
    cdef uint64_t[::1] prints = np.empty(segments.shape[0], np.uint64)
    with nogil:
        for i in range(segments.shape[0]):
            prints[i] = segment_prints[segments[i]]
            for at in range(offsets[i], offsets[i + 1]):
                prints[i] += item_prints[codes[at]]
    return np.asarray(prints)


@cython.final
cdef class RuleScan:
    """One thread's pass over itemsets [first, last) of an `ItemsetIndex`, splitting each into rules.

    Sides are bit masks over the itemset. All 2**size subsets are listed, so the size is far below 64.
    """

    cdef Codebook codebook
    cdef const int64_t[::1] offsets, stop
    cdef const int32_t[::1] codes, counts, segments
    cdef const uint64_t[::1] item_prints, segment_prints
    cdef const uint8_t[::1] may_be_left, may_be_right
    cdef double min_confidence
    cdef int64_t max_right_size
    cdef bint non_redundant

    cdef int64_t itemset, last, n_rules
    cdef Buffer lefts, rights, wholes
    cdef uint64_t prints[64]  # of the current itemset's items
    cdef uint64_t whole, whole_print, empty_print

    def __cinit__(self, index, int64_t first, int64_t last, options, stop):
        self.codebook = index.codebook
        self.offsets, self.codes = index.offsets, index.codes
        self.counts, self.segments = index.counts, index.segments
        self.item_prints, self.segment_prints = index.item_prints, index.segment_prints
        self.itemset, self.last = first, last
        self.min_confidence, self.max_right_size = options.min_confidence, options.max_right_size
        self.may_be_left, self.may_be_right = options.may_be_left.view(np.uint8), options.may_be_right.view(np.uint8)
        self.non_redundant = options.non_redundant
        self.stop = stop

    def __dealloc__(self):
        release(&self.lefts)
        release(&self.rights)
        release(&self.wholes)

    def next_batch(self, int64_t enough):
        """For about `enough` more rules, the itemsets that are their left side, right side and union; or None."""
        self.n_rules = 0
        with nogil:
            while self.itemset < self.last and self.n_rules < enough and not load(&self.stop[0]):
                self.split_itemset()
                self.itemset += 1
        if self.n_rules == 0:
            return None
        return (
            to_numpy(&self.lefts, self.n_rules, np.int32),
            to_numpy(&self.rights, self.n_rules, np.int32),
            to_numpy(&self.wholes, self.n_rules, np.int32),
        )

    cdef int split_itemset(self) except -1 nogil:
        cdef int64_t i, first = self.offsets[self.itemset], size = self.offsets[self.itemset + 1] - first
        cdef uint64_t movable = 0, right = 0, right_print = 0
        cdef int32_t code
        self.whole = bit_at(size) - 1
        self.whole_print = self.empty_print = self.segment_prints[self.segments[self.itemset]]
        for i in range(size):
            code = self.codes[first + i]
            self.prints[i] = self.item_prints[code]
            self.whole_print += self.prints[i]
            if self.may_be_left[code]:
                movable |= <uint64_t>self.may_be_right[code] << i
            elif self.may_be_right[code]:
                right |= bit_at(i)
                right_print += self.prints[i]
            else:
                return 0
        for i in range(size):
            fetch_slot(self.codebook, self.whole_print - self.prints[i])
        if popcount(right) <= self.max_right_size:
            self.grow_right(right, right_print, popcount(right), movable)
        return 0

    cdef int grow_right(self, uint64_t right, uint64_t right_print, int size, uint64_t movable) except -1 nogil:
        """Try this right side, then those that add `movable` items. Confidence only falls as it grows."""
        cdef int32_t left
        cdef int place
        if right == self.whole:
            return 0
        if right:
            left = known_code(self.codebook, self.whole_print - right_print)
            if <double>self.counts[self.itemset] / <double>self.counts[left] < self.min_confidence:
                return 0
            if not (self.non_redundant and self.is_redundant(self.whole & ~right, right_print, self.counts[left])):
                self.add_rule(left, known_code(self.codebook, self.empty_print + right_print))
        while movable and size < self.max_right_size and not load(&self.stop[0]):
            place = lowest_bit(movable)
            movable &= movable - 1
            self.grow_right(right | bit_at(place), right_print + self.prints[place], size + 1, movable)
        return 0

    cdef inline int add_rule(self, int32_t left, int32_t right) except -1 nogil:
        cdef int64_t n = self.n_rules
        (<int32_t*>reserve(&self.lefts, n + 1, sizeof(int32_t)))[n] = left
        (<int32_t*>reserve(&self.rights, n + 1, sizeof(int32_t)))[n] = right
        (<int32_t*>reserve(&self.wholes, n + 1, sizeof(int32_t)))[n] = <int32_t>self.itemset
        self.n_rules += 1
        return 0

    cdef bint is_redundant(self, uint64_t left, uint64_t right_print, int64_t left_count) noexcept nogil:
        """Whether a smaller left side is as confident. Those one item smaller settle most rules, so go first."""
        cdef uint64_t rest = left, part, part_print
        if left & (left - 1) == 0:
            return False
        while rest:
            part_print = self.whole_print - right_print - self.prints[lowest_bit(rest)]
            if self.as_confident(part_print, right_print, left_count):
                return True
            rest &= rest - 1
        part = (left - 1) & left
        while part:
            part_print, rest = self.empty_print, part
            while rest:
                part_print += self.prints[lowest_bit(rest)]
                rest &= rest - 1
            if self.as_confident(part_print, right_print, left_count):
                return True
            part = (part - 1) & left
        return False

    cdef inline bint as_confident(self, uint64_t part_print, uint64_t right_print, int64_t left_count) noexcept nogil:
        cdef int64_t part_count = self.counts[known_code(self.codebook, part_print)]
        cdef int64_t both_count = self.counts[known_code(self.codebook, part_print + right_print)]
        return both_count * left_count >= self.counts[self.itemset] * part_count
