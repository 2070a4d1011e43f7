"""What a search does with each find: record it, count it, or raise the cut-off for `top`.

A find is a *family*: the prefix's required items with any subset of its optional ones. Optional
items are in every basket that holds the required ones, so a whole family has one count.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, reserve_zeroed, to_numpy
from fpcore.runtime._cpu cimport at_least, choose_level, fetch_add, popcount, store

choose_level()

cdef int64_t COUNTLESS = <int64_t>1 << 32  # more rows than any result may have

# Bit i of OF_SIZE[n] says that i has n bits set.
cdef uint64_t[7] OF_SIZE = [sum(1 << i for i in range(64) if i.bit_count() == n) for n in range(7)]

cdef struct Piece:  # a run of records that can be listed on its own
    int64_t task, branch, segment, first_record, rows


cdef class Findings:
    """One thread's finds. Those with a count below `floors[segment]` are ignored."""

    def __cinit__(self, int64_t longest_basket, int64_t min_size, int64_t max_size, floors, *_):
        self.prefix.ranks = <int32_t*>reserve(&self.stack, longest_basket + 1, sizeof(int32_t))
        self.min_size = min_size
        self.max_size = max_size
        self.floors = floors
        self.segment = self.task = -1

    def __dealloc__(self):
        release(&self.stack)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        """Finds now come from this branch of this task. Branch -1 is the task's own item."""
        self.segment, self.task, self.branch = segment, task, branch
        return 0

    cdef int report(self, int32_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef int report_table(self, const int32_t* table, int n_bits, const int32_t* ranks) except -1 nogil:
        """Report the prefix with each non-empty subset of `ranks`, whose counts `table` holds by bit mask."""
        return self.walk_table(table, 0, n_bits, ranks)

    @cython.final
    cdef int walk_table(self, const int32_t* table, int subset, int n_bits, const int32_t* ranks) except -1 nogil:
        cdef int64_t height = self.prefix.height
        cdef int bit
        for bit in range(n_bits):
            if table[subset | 1 << bit] >= self.floors[self.segment]:
                push(&self.prefix, ranks[bit], False)
                self.report(table[subset | 1 << bit])
                if bit and required(&self.prefix) < self.max_size:
                    self.walk_table(table, subset | 1 << bit, bit, ranks)
                pop_to(&self.prefix, height, self.prefix.optional)
        return 0

    @cython.final
    cdef int64_t family_size(self) noexcept nogil:
        """How many of the family are within the size limits, or COUNTLESS if that many or more."""
        cdef int64_t n = self.prefix.optional
        cdef int64_t fewest = max(self.min_size - required(&self.prefix), 0)
        cdef int64_t most = min(self.max_size - required(&self.prefix), n)
        cdef int64_t taken, i, ways, total = 0
        if fewest == 0 and most == n:
            return <int64_t>1 << min(n, 32)
        for taken in range(fewest, most + 1):
            ways = 1
            for i in range(min(taken, n - taken)):
                ways = ways * (n - i) // (i + 1)
                if ways >= COUNTLESS:
                    break
            total += ways
            if total >= COUNTLESS:
                return COUNTLESS
        return total


@cython.final
cdef class Recorder(Findings):
    """Keeps the finds compactly for `Lister`, and stops every thread once they exceed `max_results`.

    Each segment may have `ties[segment]` rows whose count equals its floor. Then the floor rises.
    """

    def __cinit__(self, longest_basket, min_size, max_size, floors, ties, int64_t max_results, announced, stop):
        self.ties = ties
        self.max_results = max_results
        self.announced = announced
        self.stop = stop

    def __dealloc__(self):
        release(&self.records)
        release(&self.pieces)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        self.piece_open &= task == self.task and branch == self.branch + 1
        return Findings.begin(self, segment, task, branch)

    cdef int report(self, int32_t count) except -1 nogil:
        cdef int64_t height, rows = self.family_size()
        cdef bint whole_family = True
        cdef Record* records
        if rows == 0 or count < self.floors[self.segment]:
            return 0
        if self.ties.shape[0] and count == self.floors[self.segment]:
            if rows >= self.ties[self.segment]:
                rows, whole_family = self.ties[self.segment], False
                self.floors[self.segment] += 1
                self.ties[self.segment] = 2 * COUNTLESS
            else:
                self.ties[self.segment] -= rows
        if not self.piece_open:
            (<Piece*>reserve(&self.pieces, self.n_pieces + 1, sizeof(Piece)))[self.n_pieces] = Piece(
                self.task, self.branch, self.segment, self.n_records, 0
            )
            self.n_pieces += 1
            self.prefix.recorded = 0
        (<Piece*>self.pieces.data)[self.n_pieces - 1].rows += rows
        self.piece_open = whole_family  # a piece's row count is what cuts its last family short

        records = <Record*>reserve(&self.records, self.n_records + self.prefix.height, sizeof(Record))
        for height in range(self.prefix.recorded, self.prefix.height):
            records[self.n_records] = Record(<int32_t>height, self.prefix.ranks[height], 0)
            self.n_records += 1
        records[self.n_records - 1].count = count
        self.prefix.recorded = self.prefix.height

        if self.prefix.height <= self.max_size:
            self.certain_rules += 0.5 * rows * self.prefix.optional
        self.unannounced += rows
        if self.unannounced > min(self.max_results, 4096):
            if fetch_add(&self.announced[0], self.unannounced) + self.unannounced > self.max_results:
                store(&self.stop[0], 1)
            self.unannounced = 0
        return 0

    def list_pieces(self):
        """A row for each piece: task, branch, segment, first record, rows."""
        return to_numpy(&self.pieces, 5 * self.n_pieces, np.int64).reshape(-1, 5)


@cython.final
cdef class Cutoff(Findings):
    """Raises each segment's floor until fewer than `top` rows reach it, and says in `above` how many do.

    For one thread that takes the segments in turn.
    """

    cdef int64_t top
    cdef int64_t[::1] above
    cdef const int64_t[::1] totals
    cdef Buffer rows_by_count

    def __cinit__(self, longest_basket, min_size, max_size, floors, int64_t top, above, totals):
        self.top = top
        self.above = above
        self.totals = totals

    def __dealloc__(self):
        release(&self.rows_by_count)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        if segment != self.segment:
            reserve_cleared(&self.rows_by_count, self.totals[segment] + 1, sizeof(int64_t))
        return Findings.begin(self, segment, task, branch)

    cdef int report(self, int32_t count) except -1 nogil:
        cdef int64_t* rows_by_count = <int64_t*>self.rows_by_count.data
        cdef int64_t rows = self.family_size()
        if count >= self.floors[self.segment]:
            rows_by_count[count] += rows
            self.above[self.segment] += rows
            while self.above[self.segment] >= self.top:
                self.above[self.segment] -= rows_by_count[self.floors[self.segment]]
                self.floors[self.segment] += 1
        return 0


@cython.final
cdef class Census(Findings):
    """Counts the families by how many required and optional items they have."""

    cdef Buffer by_required  # Buffer of int64, by the number of optional items

    def __dealloc__(self):
        cdef int64_t size
        for size in range(self.by_required.capacity // <int64_t>sizeof(Buffer)):
            release(<Buffer*>self.by_required.data + size)
        release(&self.by_required)

    cdef inline int add(self, int64_t size, int64_t families) except -1 nogil:
        cdef Buffer* row = <Buffer*>reserve_zeroed(&self.by_required, size + 1, sizeof(Buffer)) + size
        cdef int64_t* cells = <int64_t*>reserve_zeroed(row, self.prefix.optional + 1, sizeof(int64_t))
        cells[self.prefix.optional] += families
        return 0

    cdef int report(self, int32_t count) except -1 nogil:
        return self.add(required(&self.prefix), 1)

    cdef int report_table(self, const int32_t* table, int n_bits, const int32_t* ranks) except -1 nogil:
        cdef int64_t by_size[32]
        cdef int block, size, high_bits
        cdef uint64_t frequent
        memset(by_size, 0, sizeof(by_size))
        for block in range(max((1 << n_bits) >> 6, 1)):
            frequent = at_least(table + 64 * block, <int32_t>self.floors[self.segment])
            if frequent:
                high_bits = popcount(block)
                for size in range(7):
                    by_size[high_bits + size] += popcount(frequent & OF_SIZE[size])
        for size in range(1, n_bits + 1):
            if by_size[size]:
                self.add(required(&self.prefix) + size, by_size[size])
        return 0

    def families(self):
        """For each number of required items, an array of family counts by number of optional items."""
        cdef Buffer* rows = <Buffer*>self.by_required.data
        return [
            to_numpy(rows + size, rows[size].capacity // <int64_t>sizeof(int64_t), np.int64)
            for size in range(self.by_required.capacity // <int64_t>sizeof(Buffer))
        ]
