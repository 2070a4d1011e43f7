"""Collectors take the families that a search finds. One records them, one counts them, and one raises a threshold."""

import numpy as np

cimport cython
from libc.stdint cimport INT64_MAX, int32_t, int64_t, uint64_t
from libc.string cimport memset

from fpcore.mining.itemsets._bit_paths cimport MOST_TABLE_ITEMS
from fpcore.mining.itemsets._prefix cimport n_required, pop_to, push_required
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, reserve_zeroed, to_numpy
from fpcore.runtime._cpu cimport WORD_BITS, at_least, choose_level, fetch_add, popcount, store

choose_level()

cdef enum:
    COUNTLESS_BITS = 32
    ANNOUNCE_EVERY = 4096  # A recorder adds its rows to the shared total in lots, so that threads seldom contend.
    BLOCK_ITEMS = 6        # A block of 64 entries of a subset table runs through the subsets of this many items.

cdef int64_t COUNTLESS = <int64_t>1 << COUNTLESS_BITS  # This is more rows than any result may have.

# Bit i of OF_SIZE[n] says whether subset i of a block has n items.
cdef uint64_t[BLOCK_ITEMS + 1] OF_SIZE = [
    sum(1 << subset for subset in range(WORD_BITS) if subset.bit_count() == size) for size in range(BLOCK_ITEMS + 1)
]

#: `Piece`, as NumPy sees it.
PIECE = np.dtype([(field, np.int64) for field in ("task", "branch", "segment", "recorder", "first_record", "rows")])


cdef class Collector:
    """Takes one thread's families. Those with a count below `floors[segment]` are ignored."""

    def __init__(self, int64_t longest_basket, int64_t min_size, int64_t max_size, int64_t[::1] floors):
        self.prefix.entries = <int32_t*>reserve(&self.entry_store, longest_basket + 1, sizeof(int32_t))
        self.min_size = min_size
        self.max_size = max_size
        self.floors = floors
        self.segment = self.task = -1

    def __dealloc__(self):
        release(&self.entry_store)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        """Note that the next families come from this branch of this task."""
        self.segment, self.task, self.branch = segment, task, branch
        return 0

    cdef int report(self, int32_t count) except -1 nogil:
        """Take the prefix's family, whose itemsets are each in `count` baskets."""
        with gil:
            raise NotImplementedError

    cdef int report_table(self, const int32_t* table, int n_items, const int32_t* ranks) except -1 nogil:
        """Take the prefix with each non-empty subset of `ranks`. The subset table has their counts."""
        return self.walk_table(table, 0, n_items, ranks)

    @cython.final
    cdef int walk_table(self, const int32_t* table, int subset, int n_items, const int32_t* ranks) except -1 nogil:
        """Report each frequent way to add some of the first `n_items` to `subset`. It recurses at most that deep."""
        cdef int64_t height = self.prefix.height
        cdef int item, larger
        for item in range(n_items):
            larger = subset | 1 << item
            if table[larger] >= self.floors[self.segment]:
                push_required(&self.prefix, ranks[item])
                self.report(table[larger])
                if item > 0 and n_required(&self.prefix) < self.max_size:
                    self.walk_table(table, larger, item, ranks)
                pop_to(&self.prefix, height, self.prefix.n_perfect)
        return 0

    @cython.final
    cdef int64_t family_size(self) noexcept nogil:
        """How many of the family's itemsets are within the size limits, or COUNTLESS if it is that many or more."""
        cdef int64_t n_perfect = self.prefix.n_perfect
        cdef int64_t fewest = max(self.min_size - n_required(&self.prefix), 0)
        cdef int64_t most = min(self.max_size - n_required(&self.prefix), n_perfect)
        cdef int64_t taken, total = 0
        if fewest == 0 and most == n_perfect:
            return <int64_t>1 << min(n_perfect, <int64_t>COUNTLESS_BITS)
        for taken in range(fewest, most + 1):
            total += ways_to_choose(n_perfect, taken)
            if total >= COUNTLESS:
                return COUNTLESS
        return total


cdef inline int64_t ways_to_choose(int64_t n, int64_t taken) noexcept nogil:
    """The binomial coefficient, or COUNTLESS if it is that or more."""
    cdef int64_t i, ways = 1
    for i in range(min(taken, n - taken)):
        ways = ways * (n - i) // (i + 1)
        if ways >= COUNTLESS:
            return COUNTLESS
    return ways


@cython.final
cdef class Recorder(Collector):
    """Keeps the families for `Lister`, each as its difference from the one before.

    It stops every thread once there are more than `most_rows` itemsets. If `ties` is given, a segment may have
    only `ties[segment]` itemsets whose count equals its floor, and the floor then rises.
    """

    def __init__(
        self, int64_t longest_basket, int64_t min_size, int64_t max_size, int64_t[::1] floors,
        int64_t[::1] ties, int64_t most_rows, int64_t[::1] shared_rows, int64_t[::1] stop,
    ):
        Collector.__init__(self, longest_basket, min_size, max_size, floors)
        self.ties = ties
        self.most_rows = most_rows
        self.shared_rows = shared_rows
        self.stop = stop

    def __dealloc__(self):
        release(&self.records)
        release(&self.pieces)

    def list_pieces(self):
        """The pieces, as an array of PIECE. The caller fills in their `recorder`."""
        return to_numpy(&self.pieces, self.n_pieces, PIECE)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        if task != self.task or branch != self.branch + 1:  # Another thread may have the branches in between.
            self.is_piece_open = False
        return Collector.begin(self, segment, task, branch)

    cdef int report(self, int32_t count) except -1 nogil:
        cdef int64_t rows = self.family_size()
        if rows == 0 or count < self.floors[self.segment]:
            return 0
        if not self.is_piece_open:
            self.open_piece()
        if self.ties is not None and count == self.floors[self.segment]:
            rows = self.admit_ties(rows)
        (<Piece*>self.pieces.data)[self.n_pieces - 1].rows += rows
        self.record_prefix(count)
        if self.prefix.height <= self.max_size:
            # A perfect extension is in half of the family's itemsets, and follows from the rest of each.
            self.certain_rules += 0.5 * rows * self.prefix.n_perfect
        self.most_required = max(self.most_required, n_required(&self.prefix))
        self.announce(rows)
        return 0

    cdef int64_t admit_ties(self, int64_t rows) noexcept nogil:
        """How many of a family's rows at the floor there is room for."""
        cdef int64_t room = self.ties[self.segment]
        if rows < room:
            self.ties[self.segment] -= rows
            return rows
        self.floors[self.segment] += 1
        self.ties[self.segment] = INT64_MAX
        self.is_piece_open = False  # Only the last family of a piece can be cut short.
        return room

    cdef int open_piece(self) except -1 nogil:
        cdef Piece* pieces = <Piece*>reserve(&self.pieces, self.n_pieces + 1, sizeof(Piece))
        pieces[self.n_pieces] = Piece(
            task=self.task, branch=self.branch, segment=self.segment, recorder=0, first_record=self.n_records, rows=0
        )
        self.n_pieces += 1
        self.is_piece_open = True
        self.prefix.n_unchanged = 0
        return 0

    cdef int record_prefix(self, int32_t count) except -1 nogil:
        cdef Record* records = <Record*>reserve(&self.records, self.n_records + self.prefix.height, sizeof(Record))
        cdef int64_t height
        for height in range(self.prefix.n_unchanged, self.prefix.height):
            records[self.n_records] = Record(height=<int32_t>height, entry=self.prefix.entries[height], count=0)
            self.n_records += 1
        records[self.n_records - 1].count = count
        self.prefix.n_unchanged = self.prefix.height
        return 0

    cdef void announce(self, int64_t rows) noexcept nogil:
        self.unannounced += rows
        if self.unannounced > min(self.most_rows, <int64_t>ANNOUNCE_EVERY):
            if fetch_add(&self.shared_rows[0], self.unannounced) + self.unannounced > self.most_rows:
                store(&self.stop[0], 1)
            self.unannounced = 0


@cython.final
cdef class FloorRaiser(Collector):
    """Raises each segment's floor until fewer than `top` itemsets reach it, and says in `reaching` how many do.

    It serves one thread, which must take the segments in turn.
    """

    cdef int64_t top
    cdef int64_t[::1] reaching
    cdef const int64_t[::1] totals  # Each segment's basket total, which no count exceeds.
    cdef Buffer rows_by_count       # int64: how many itemsets of the current segment have each count.

    def __init__(
        self, int64_t longest_basket, int64_t min_size, int64_t max_size, int64_t[::1] floors,
        int64_t top, int64_t[::1] reaching, const int64_t[::1] totals,
    ):
        Collector.__init__(self, longest_basket, min_size, max_size, floors)
        self.top = top
        self.reaching = reaching
        self.totals = totals

    def __dealloc__(self):
        release(&self.rows_by_count)

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil:
        if segment != self.segment:
            reserve_cleared(&self.rows_by_count, self.totals[segment] + 1, sizeof(int64_t))
        return Collector.begin(self, segment, task, branch)

    cdef int report(self, int32_t count) except -1 nogil:
        cdef int64_t* rows_by_count = <int64_t*>self.rows_by_count.data
        cdef int64_t rows = self.family_size()
        if count >= self.floors[self.segment]:
            rows_by_count[count] += rows
            self.reaching[self.segment] += rows
            while self.reaching[self.segment] >= self.top:
                self.reaching[self.segment] -= rows_by_count[self.floors[self.segment]]
                self.floors[self.segment] += 1
        return 0


@cython.final
cdef class SizeCounter(Collector):
    """Adds up the coefficients of the terms x^shift (1+x)^power, which counting.py explains."""

    cdef const int64_t[::1] task_twins  # How many twins each task's item stands for.
    cdef Buffer by_shift                # For each shift, a Buffer of int64 coefficients by power.

    def __init__(self, int64_t longest_basket, int64_t max_size, int64_t[::1] floors, const int64_t[::1] task_twins):
        Collector.__init__(self, longest_basket, 1, max_size, floors)
        self.task_twins = task_twins

    def __dealloc__(self):
        cdef int64_t shift
        for shift in range(self.by_shift.capacity // <int64_t>sizeof(Buffer)):
            release(<Buffer*>self.by_shift.data + shift)
        release(&self.by_shift)

    def add_terms_to(self, dict terms):
        """Add each coefficient that is not zero to `terms[shift, power]`."""
        cdef const Buffer* rows = <Buffer*>self.by_shift.data
        cdef int64_t shift, power, coefficient
        for shift in range(self.by_shift.capacity // <int64_t>sizeof(Buffer)):
            for power in range(rows[shift].capacity // <int64_t>sizeof(int64_t)):
                if coefficient := (<int64_t*>rows[shift].data)[power]:
                    terms[shift, power] = terms.get((shift, power), 0) + <object>coefficient

    cdef inline int add(self, int64_t size, int64_t families) except -1 nogil:
        """Count families that have `size` required items, and the prefix's perfect extensions."""
        cdef int64_t shift = size - 1, high_power = self.prefix.n_perfect + self.task_twins[self.task]
        cdef Buffer* row = <Buffer*>reserve_zeroed(&self.by_shift, shift + 1, sizeof(Buffer)) + shift
        cdef int64_t* by_power = <int64_t*>reserve_zeroed(row, high_power + 1, sizeof(int64_t))
        by_power[high_power] += families
        by_power[self.prefix.n_perfect] -= families
        return 0

    cdef int report(self, int32_t count) except -1 nogil:
        return self.add(n_required(&self.prefix), 1)

    cdef int report_table(self, const int32_t* table, int n_items, const int32_t* ranks) except -1 nogil:
        """Count the table's frequent subsets by size, a block of 64 at a time, without visiting each."""
        cdef int64_t by_size[MOST_TABLE_ITEMS + 1]
        cdef int block, size, items_in_block_number
        cdef uint64_t frequent
        memset(by_size, 0, sizeof(by_size))
        for block in range(max((1 << n_items) >> BLOCK_ITEMS, 1)):
            frequent = at_least(table + WORD_BITS * block, <int32_t>self.floors[self.segment])
            if frequent:
                items_in_block_number = popcount(block)
                for size in range(BLOCK_ITEMS + 1):
                    by_size[items_in_block_number + size] += popcount(frequent & OF_SIZE[size])
        for size in range(1, n_items + 1):
            if by_size[size]:
                self.add(n_required(&self.prefix) + size, by_size[size])
        return 0
