"""Multiplies recorded families out into itemsets, a bounded batch at a time.

An itemset is listed as item codes in ascending order, while the search met its items in another. So the lister
replays the prefix as a stack of *keys* that sort by code: twice an item's code, plus one for a perfect extension.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from fpcore.columnar._arrays cimport sort_distinct
from fpcore.mining.itemsets._collectors cimport Piece, Record, Recorder
from fpcore.mining.itemsets._prefix cimport is_perfect, rank_of
from fpcore.runtime._buffer cimport Buffer, release, reserve

cdef enum:
    SHALLOW = 16    # Up to this height, a sorted copy of the stack is kept for each height.
    STRIDE = 8      # Codes are copied this many at a time, so their arrays have as many cells to spare.
    N_ARRAYS = 6    # This many of the lister's arrays share one buffer.
    BELOW_KEYS = -1

cdef struct SortedKeys:
    int32_t sentinel       # This is BELOW_KEYS, so that the first key has a smaller one before it too.
    int32_t keys[SHALLOW]  # The keys ascend, and INT32_MAX fills the rest.


cdef inline void insert_in_order(const SortedKeys* before, int32_t key, SortedKeys* after) noexcept nogil:
    """Copy the keys with one more among them. This takes no branch, and so it vectorises."""
    cdef const int32_t* previous = <const int32_t*>before  # previous[i] is the cell before keys[i].
    cdef int32_t merged[SHALLOW]
    cdef int i
    for i in range(SHALLOW):
        merged[i] = max(previous[i], min(before.keys[i], key))
    memcpy(after.keys, merged, sizeof(merged))


cdef inline void copy_at_least(int32_t* target, const int32_t* source, int64_t n) noexcept nogil:
    """Copy `n` codes and maybe some more, since copies of a fixed size need no call."""
    cdef int64_t copied = STRIDE
    memcpy(target, source, STRIDE * sizeof(int32_t))
    while copied < n:
        memcpy(target + copied, source + copied, STRIDE * sizeof(int32_t))
        copied += STRIDE


@cython.final
cdef class Lister:
    """Lists the itemsets of some pieces, in order."""

    cdef list recorders        # They own the records.
    cdef Buffer first_records  # Record*: where each recorder's records start.
    cdef const Piece[::1] pieces
    cdef const int32_t[::1] rank_items
    cdef int64_t min_size, max_size, longest_basket
    cdef int64_t key_limit     # Every key is below this.
    cdef Buffer array_store    # int32: this owns the arrays below.
    cdef Buffer sorting        # Room for `sort_distinct`.

    # Where the replay is.
    cdef int64_t piece, rows_left
    cdef const Record* record
    cdef int32_t* stack
    cdef SortedKeys shallow[SHALLOW + 1]  # For each height, the keys below it.
    cdef int32_t* deep                    # The sorted keys of a stack that is higher than SHALLOW.

    # The family that is being listed.
    cdef int32_t* required         # The codes of its required items, ascending.
    cdef int32_t* perfect          # The codes of its perfect extensions, ascending.
    cdef int32_t* required_before  # For each perfect extension, how many required items have smaller codes.
    cdef int32_t* choice           # The places in `perfect` of those that the next itemset has, ascending.
    cdef int64_t n_required, n_perfect, n_chosen
    cdef int32_t count
    cdef bint is_family_done

    def __cinit__(
        self, list recorders, const Piece[::1] pieces, const int32_t[::1] rank_items, int64_t n_items,
        int64_t longest_basket, int64_t min_size, int64_t max_size,
    ):
        cdef const Record** firsts = <const Record**>reserve(&self.first_records, len(recorders), sizeof(void*))
        cdef int64_t i, room = longest_basket + 1 + STRIDE
        for i in range(len(recorders)):
            firsts[i] = <Record*>(<Recorder?>recorders[i]).records.data
        self.recorders = recorders
        self.pieces = pieces
        self.rank_items = rank_items
        self.min_size, self.max_size, self.longest_basket = min_size, max_size, longest_basket
        self.key_limit = 2 * n_items
        self.piece = -1
        self.stack = <int32_t*>reserve(&self.array_store, N_ARRAYS * room, sizeof(int32_t))
        self.deep = self.stack + room
        self.required = self.deep + room
        self.perfect = self.required + room
        self.required_before = self.perfect + room
        self.choice = self.required_before + room
        for i in range(SHALLOW + 1):
            self.shallow[i].sentinel = BELOW_KEYS
        for i in range(SHALLOW):
            self.shallow[0].keys[i] = INT32_MAX

    def __dealloc__(self):
        release(&self.first_records)
        release(&self.array_store)
        release(&self.sorting)

    def next_batch(self, int64_t most_rows, int64_t enough_codes):
        """The list offsets, item codes, counts and segments of some more itemsets, or None if there are no more."""
        cdef int32_t[::1] offsets = np.empty(most_rows + 1, np.int32)
        cdef int32_t[::1] codes = np.empty(enough_codes + self.longest_basket + STRIDE, np.int32)
        cdef int32_t[::1] counts = np.empty(most_rows, np.int32)
        cdef int32_t[::1] segments = np.empty(most_rows, np.int32)
        cdef int64_t n_rows = 0, n_codes = 0
        with nogil:
            offsets[0] = 0
            while n_rows < most_rows and n_codes < enough_codes:
                if self.rows_left == 0 and not self.next_piece():
                    break
                if self.is_family_done:
                    self.next_family()
                n_codes += self.write_itemset(&codes[n_codes])
                counts[n_rows], segments[n_rows] = self.count, <int32_t>self.pieces[self.piece].segment
                n_rows += 1
                offsets[n_rows] = <int32_t>n_codes
                self.rows_left -= 1
                self.next_choice()
        if n_rows == 0:
            return None
        return (
            np.asarray(offsets)[:n_rows + 1].copy(), np.asarray(codes)[:n_codes],
            np.asarray(counts)[:n_rows], np.asarray(segments)[:n_rows],
        )

    cdef inline bint next_piece(self) noexcept nogil:
        """Move to the next piece. Returns False if there is none."""
        if self.piece + 1 == self.pieces.shape[0]:
            return False
        self.piece += 1
        self.record = (<const Record**>self.first_records.data)[self.pieces[self.piece].recorder]
        self.record += self.pieces[self.piece].first_record
        self.rows_left = self.pieces[self.piece].rows
        self.is_family_done = True
        return True

    cdef inline int next_family(self) except -1 nogil:
        """Replay records up to the next family, and get ready to list its smallest itemset."""
        cdef int64_t height = self.replay()
        if height <= SHALLOW:
            self.split_keys(self.shallow[height].keys, height)
        else:
            memcpy(self.deep, self.stack, height * sizeof(int32_t))
            sort_distinct(self.deep, height, self.key_limit, &self.sorting)
            self.split_keys(self.deep, height)
        self.first_choice(max(self.min_size - self.n_required, 0))
        return 0

    cdef inline int64_t replay(self) noexcept nogil:
        """Apply records to the stack until it is a family. Returns the stack's height."""
        cdef Record record = Record(height=0, entry=0, count=0)
        cdef int32_t key
        while record.count == 0:
            record = self.record[0]
            self.record += 1
            key = 2 * self.rank_items[rank_of(record.entry)] + (1 if is_perfect(record.entry) else 0)
            self.stack[record.height] = key
            if record.height < SHALLOW:
                insert_in_order(&self.shallow[record.height], key, &self.shallow[record.height + 1])
        self.count = record.count
        return record.height + 1

    cdef inline void split_keys(self, const int32_t* keys, int64_t n_keys) noexcept nogil:
        """Part the sorted keys into required items and perfect extensions."""
        cdef int64_t i, n_required = 0, n_perfect = 0
        cdef int32_t key
        for i in range(n_keys):  # Each code is written to both arrays and kept in one, which takes no branch.
            key = keys[i]
            self.required[n_required] = self.perfect[n_perfect] = key >> 1
            self.required_before[n_perfect] = <int32_t>n_required
            n_perfect += key & 1
            n_required += ~key & 1
        self.n_required, self.n_perfect = n_required, n_perfect

    cdef inline void first_choice(self, int64_t n_chosen) noexcept nogil:
        """Choose the first `n_chosen` perfect extensions, or end the family if it has no itemsets so large."""
        cdef int64_t i
        self.is_family_done = n_chosen > min(self.n_perfect, self.max_size - self.n_required)
        if not self.is_family_done:
            self.n_chosen = n_chosen
            for i in range(n_chosen):
                self.choice[i] = <int32_t>i

    cdef inline void next_choice(self) noexcept nogil:
        """Step through the subsets of the perfect extensions, the smallest first."""
        cdef int64_t i, place, last = self.n_chosen - 1
        while last >= 0 and self.choice[last] == self.n_perfect - self.n_chosen + last:
            last -= 1
        if last < 0:
            self.first_choice(self.n_chosen + 1)
            return
        place = self.choice[last]
        for i in range(last, self.n_chosen):
            place += 1
            self.choice[i] = <int32_t>place

    cdef inline int64_t write_itemset(self, int32_t* codes) noexcept nogil:
        """Write runs of required items, with the chosen perfect extensions between them. Returns the size."""
        cdef int64_t i, run_end, written = 0
        for i in range(self.n_chosen):
            run_end = self.required_before[self.choice[i]]
            copy_at_least(codes + written + i, self.required + written, run_end - written)
            codes[run_end + i] = self.perfect[self.choice[i]]
            written = run_end
        copy_at_least(codes + written + self.n_chosen, self.required + written, self.n_required - written)
        return self.n_required + self.n_chosen
