"""Splits itemsets into rules, by moving items to the right side for as long as the rule stays strong enough.

A side is a bit mask over its itemset's items. The count table holds at least half of the subsets of each itemset,
and fewer than 2**31 in all, so a mask fits in 32 bits.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fpcore.mining.rules._counts cimport CountTable, Slots, count_of, prefetch_count
from fpcore.model._measures cimport Counts, Measure, value_of
from fpcore.runtime._buffer cimport Buffer, release, reserve, to_numpy
from fpcore.runtime._cpu cimport bit_at, load, lowest_bit, popcount

cdef enum:
    MASK_BITS = 32
    TRIES_PER_RULE = 64  # A call returns after this many tries for each rule that it was asked for, found or not.

cdef struct Split:  # One rule.
    int32_t itemset  # The place in the batch of the itemset that is both its sides together.
    uint32_t right   # The mask of its right side.
    int32_t left_count, right_count

cdef struct Side:
    uint32_t mask
    int size
    uint64_t items_print  # The sum of its items' prints, without the segment's.

#: `Split`, as NumPy sees it.
SPLIT = np.dtype([("itemset", np.int32), ("right", np.uint32), ("left_count", np.int32), ("right_count", np.int32)])


@cython.final
cdef class Splitter:
    """One thread's pass over one batch of itemsets. `RuleFilter`, in filters.py, describes the limits."""

    cdef CountTable table  # This owns the slots.
    cdef Slots slots
    cdef const uint64_t[::1] item_prints, segment_prints
    cdef const int64_t[::1] totals
    cdef const uint8_t[::1] may_be_left, may_be_right
    cdef double min_confidence, min_lift
    cdef int64_t max_right_size
    cdef bint non_redundant
    cdef const int64_t[::1] stop

    # The batch.
    cdef const int32_t[::1] offsets, codes, counts, segments
    cdef int32_t itemset  # The one that is being split.

    # That itemset.
    cdef uint64_t prints[MASK_BITS]  # Each item's.
    cdef uint64_t segment_print, fingerprint
    cdef uint32_t all_items
    cdef int64_t count, total

    # The latest call of `next_splits`.
    cdef Buffer splits  # Split
    cdef int64_t n_splits
    cdef readonly int64_t n_wide_tries  # How many right sides of several items it tried.

    def __cinit__(
        self, *, CountTable table, const uint64_t[::1] item_prints, const uint64_t[::1] segment_prints,
        const int64_t[::1] totals, const uint8_t[::1] may_be_left, const uint8_t[::1] may_be_right,
        double min_confidence, double min_lift, int64_t max_right_size, bint non_redundant, const int64_t[::1] stop,
        const int32_t[::1] offsets, const int32_t[::1] codes, const int32_t[::1] counts, const int32_t[::1] segments,
    ):
        self.table, self.slots = table, table.slots
        self.item_prints, self.segment_prints, self.totals = item_prints, segment_prints, totals
        self.may_be_left, self.may_be_right = may_be_left, may_be_right
        self.min_confidence, self.min_lift = min_confidence, min_lift
        self.max_right_size, self.non_redundant = max_right_size, non_redundant
        self.stop = stop
        self.offsets, self.codes, self.counts, self.segments = offsets, codes, counts, segments

    def __dealloc__(self):
        release(&self.splits)

    @property
    def is_done(self):
        return self.itemset == self.counts.shape[0] or load(&self.stop[0]) != 0

    @property
    def latest_segment(self):
        return self.segments[self.itemset - 1]

    def next_splits(self, int64_t enough):
        """About `enough` more rules, as an array of SPLIT. There may be none, even if more are to come."""
        self.n_splits = self.n_wide_tries = 0
        with nogil:
            while self.itemset < self.counts.shape[0]:
                self.split_itemset()
                self.itemset += 1
                if self.n_splits >= enough or self.n_wide_tries >= TRIES_PER_RULE * enough or load(&self.stop[0]):
                    break
        return to_numpy(&self.splits, self.n_splits, SPLIT)

    cdef int split_itemset(self) except -1 nogil:
        """Start from the right side of the items that cannot be on the left, which is usually empty."""
        cdef int64_t i, first = self.offsets[self.itemset], size = self.offsets[self.itemset + 1] - first
        cdef Side right = Side(mask=0, size=0, items_print=0)
        cdef uint32_t movable = 0
        cdef int32_t code
        self.count, self.total = self.counts[self.itemset], self.totals[self.segments[self.itemset]]
        if not self.reaches_min_lift(self.count, self.count):  # Neither side can be rarer than the itemset.
            return 0
        self.all_items = <uint32_t>(bit_at(size) - 1)
        self.fingerprint = self.segment_print = self.segment_prints[self.segments[self.itemset]]
        for i in range(size):
            code = self.codes[first + i]
            self.prints[i] = self.item_prints[code]
            self.fingerprint += self.prints[i]
            if self.may_be_left[code]:
                movable |= <uint32_t>self.may_be_right[code] << i
            elif self.may_be_right[code]:
                right = self.with_item(right, <int>i)
            else:
                return 0
        self.prefetch_subsets(size)
        if right.size == 0 or (right.size <= self.max_right_size and self.try_right(right)):
            self.grow_right(right, movable)
        return 0

    cdef inline void prefetch_subsets(self, int64_t size) noexcept nogil:
        """Fetch the counts of the left sides that lack one item, and of the first part that `is_redundant` tries."""
        cdef int64_t i
        for i in range(size):
            prefetch_count(self.slots, self.fingerprint - self.prints[i])
            if self.non_redundant:
                prefetch_count(self.slots, self.fingerprint - self.prints[i] - self.prints[0])

    cdef inline Side with_item(self, Side side, int place) noexcept nogil:
        return Side(
            mask=side.mask | <uint32_t>bit_at(place),
            size=side.size + 1,
            items_print=side.items_print + self.prints[place],
        )

    cdef int grow_right(self, Side right, uint32_t movable) except -1 nogil:
        """Try each way to add `movable` items to the right side. It recurses at most MASK_BITS deep."""
        cdef Side larger
        if right.size == self.max_right_size:
            return 0
        while movable:
            larger = self.with_item(right, lowest_bit(movable))
            movable &= movable - 1
            if self.try_right(larger) and larger.size < self.max_right_size and not load(&self.stop[0]):
                self.grow_right(larger, movable)
        return 0

    cdef inline int try_right(self, Side right) except -1 nogil:
        """Add the rule with this right side if it passes. Returns whether one with a larger right side might.

        As the right side grows the left gets commoner. That lowers the confidence, and the highest possible lift.
        """
        cdef int32_t left_count, right_count
        cdef Counts counts
        cdef Split* splits
        if right.mask == self.all_items:
            return False
        if right.size > 1:
            self.n_wide_tries += 1
        left_count = count_of(self.slots, self.fingerprint - right.items_print)
        counts = Counts(both=self.count, left=left_count, right=self.count, total=self.total)
        if value_of(Measure.CONFIDENCE, counts) < self.min_confidence:
            return False
        if not self.reaches_min_lift(left_count, self.count):
            return False
        right_count = count_of(self.slots, self.segment_print + right.items_print)
        if not self.reaches_min_lift(left_count, right_count):
            return True
        if self.non_redundant and self.is_redundant(right, left_count):
            return True
        splits = <Split*>reserve(&self.splits, self.n_splits + 1, sizeof(Split))
        splits[self.n_splits] = Split(
            itemset=self.itemset, right=right.mask, left_count=left_count, right_count=right_count
        )
        self.n_splits += 1
        return True

    cdef inline bint reaches_min_lift(self, int64_t left_count, int64_t right_count) noexcept nogil:
        cdef Counts counts = Counts(both=self.count, left=left_count, right=right_count, total=self.total)
        return self.min_lift == 0 or value_of(Measure.LIFT, counts) >= self.min_lift

    cdef bint is_redundant(self, Side right, int64_t left_count) noexcept nogil:
        """Whether some part of the left side is as confident of the right side as the whole of it."""
        cdef uint32_t left = self.all_items & ~right.mask
        cdef uint32_t rest = left, part
        cdef uint64_t left_print = self.fingerprint - right.items_print
        if popcount(left) == 1:
            return False
        while rest:  # The parts that lack just one item settle most rules, so they go first.
            if self.is_as_confident(left_print - self.prints[lowest_bit(rest)], right, left_count):
                return True
            rest &= rest - 1
        part = (left - 1) & left
        while part:
            if self.is_as_confident(self.fingerprint_of(part), right, left_count):
                return True
            part = (part - 1) & left
        return False

    cdef inline uint64_t fingerprint_of(self, uint32_t mask) noexcept nogil:
        cdef uint64_t fingerprint = self.segment_print
        while mask:
            fingerprint += self.prints[lowest_bit(mask)]
            mask &= mask - 1
        return fingerprint

    cdef inline bint is_as_confident(self, uint64_t part_print, Side right, int64_t left_count) noexcept nogil:
        cdef int64_t part_count = count_of(self.slots, part_print)
        cdef int64_t both_count = count_of(self.slots, part_print + right.items_print)
        return both_count * left_count >= self.count * part_count


def list_sides(const int32_t[::1] offsets, const int32_t[::1] codes, const Split[::1] splits):
    """The offsets and item codes of the rules' left sides, and those of their right sides."""
    cdef int64_t i, n_rules = splits.shape[0]
    cdef int32_t[::1] left_offsets = np.empty(n_rules + 1, np.int32)
    cdef int32_t[::1] right_offsets = np.empty(n_rules + 1, np.int32)
    cdef int32_t size, right_size
    with nogil:
        left_offsets[0] = right_offsets[0] = 0
        for i in range(n_rules):
            size = offsets[splits[i].itemset + 1] - offsets[splits[i].itemset]
            right_size = popcount(splits[i].right)
            left_offsets[i + 1] = left_offsets[i] + size - right_size
            right_offsets[i + 1] = right_offsets[i] + right_size
    cdef int32_t[::1] lefts = np.empty(left_offsets[n_rules], np.int32)
    cdef int32_t[::1] rights = np.empty(right_offsets[n_rules], np.int32)
    cdef const int32_t* items
    with nogil:
        for i in range(n_rules):
            items = &codes[offsets[splits[i].itemset]]
            size = offsets[splits[i].itemset + 1] - offsets[splits[i].itemset]
            copy_masked(items, <uint32_t>(bit_at(size) - 1) & ~splits[i].right, &lefts[left_offsets[i]])
            copy_masked(items, splits[i].right, &rights[right_offsets[i]])
    return (np.asarray(left_offsets), np.asarray(lefts)), (np.asarray(right_offsets), np.asarray(rights))


cdef inline void copy_masked(const int32_t* items, uint32_t mask, int32_t* target) noexcept nogil:
    while mask:
        target[0] = items[lowest_bit(mask)]
        target += 1
        mask &= mask - 1
