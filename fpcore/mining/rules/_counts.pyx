"""Looks an itemset's count up by its fingerprint.

A *fingerprint* is the sum of random numbers for an itemset's segment and items, so a subset's is a subtraction
away. The table keeps no items at all, which makes it 16 bytes an itemset.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.mining.itemsets._constraints cimport Constraint
from fpcore.runtime._buffer cimport release, reserve_cleared

cdef enum:
    AHEAD = 16  # Adding prefetches the slot that it will need this many fingerprints later.


def fingerprints(
    const int32_t[::1] offsets, const int32_t[::1] codes, const int32_t[::1] segments,
    const uint64_t[::1] item_prints, const uint64_t[::1] segment_prints,
):
    """The fingerprint of each of a batch's itemsets."""
    cdef uint64_t[::1] prints = np.empty(segments.shape[0], np.uint64)
    cdef uint64_t total
    cdef int64_t i, cell
    with nogil:
        for i in range(segments.shape[0]):
            total = segment_prints[segments[i]]
            for cell in range(offsets[i], offsets[i + 1]):
                total += item_prints[codes[cell]]
            prints[i] = total
    return np.asarray(prints)


@cython.final
cdef class CountTable:
    """The counts of up to `capacity` itemsets, which must be below 2**31.

    Unless it `has_clash`, looking up an itemset that was added gives exactly its own count: the search for its slot
    met no other with its tag when it was added, and slots never move.
    """

    def __cinit__(self, int64_t capacity):
        self.room = capacity
        self.slots.size = 2 * capacity + 1
        self.slots.first = <Slot*>reserve_cleared(&self.slot_store, self.slots.size, sizeof(Slot))

    def __dealloc__(self):
        release(&self.slot_store)

    def add(self, const uint64_t[::1] prints, const int32_t[::1] counts):
        """Add itemsets, whose counts must be above 0. Only one thread at a time may call this."""
        cdef Slots slots = self.slots
        cdef Slot* slot
        cdef int64_t i, n = prints.shape[0]
        if n > self.room:
            raise OverflowError("The count table is full.")
        self.room -= n
        with nogil:
            for i in range(n):
                if i + AHEAD < n:
                    prefetch_count(slots, prints[i + AHEAD])
                slot = find_slot(slots, prints[i])
                if slot.count == 0:
                    slot[0] = Slot(tag=<uint32_t>prints[i], count=counts[i])
                else:
                    self.has_clash = True


@cython.final
cdef class InTable(Constraint):
    """Accepts the itemsets that are in a table, and very rarely another. Its weights are the fingerprints' parts."""

    cdef CountTable table

    def __init__(self, const uint64_t[::1] rank_prints, const uint64_t[::1] segment_prints, CountTable table):
        Constraint.__init__(self, rank_prints, segment_prints)
        self.table = table

    cdef bint accepts(self, uint64_t weight) noexcept nogil:
        return count_of(self.table.slots, weight) != 0
