"""Expands recorded families into lists of item codes, a bounded batch at a time."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t
from libc.string cimport memcpy

from fpcore.runtime._buffer cimport Buffer, release, reserve
from fpcore.mining.itemsets._findings cimport Record, Recorder
from fpcore.columnar._sort cimport sort_distinct

cdef enum:
    SHALLOW = 16  # up to this height, the stack is kept sorted as it grows
    STRIDE = 8    # codes are copied this many at a time, so their arrays have as many to spare


cdef inline void insert_in_order(const int32_t* keys, int32_t key, int32_t* more) noexcept nogil:
    """Both arrays have SHALLOW cells, after one of -1, and are filled up with INT32_MAX. It takes no branch."""
    cdef int32_t merged[SHALLOW]
    cdef int i
    for i in range(SHALLOW):
        merged[i] = max(keys[i - 1], min(keys[i], key))
    memcpy(more, merged, sizeof(merged))


cdef inline void copy_at_least(int32_t* target, const int32_t* source, int64_t n) noexcept nogil:
    cdef int64_t copied = STRIDE
    memcpy(target, source, STRIDE * sizeof(int32_t))
    while copied < n:
        memcpy(target + copied, source + copied, STRIDE * sizeof(int32_t))
        copied += STRIDE


@cython.final
cdef class Lister:
    """Lists some pieces in order. Each is a row of: recorder, segment, first record, rows."""

    cdef list recorders  # they own the records
    cdef Buffer first_records, arrays, sorting
    cdef const int64_t[:, ::1] pieces
    cdef const int32_t[::1] rank_items
    cdef int64_t min_size, max_size, longest, key_limit

    cdef int64_t piece, rows_left
    cdef const Record* record
    cdef int32_t* stack     # twice an item's code, plus one if it is optional
    cdef int32_t* in_order  # the same, sorted, if it is not shallow
    cdef int32_t shallow[SHALLOW + 1][SHALLOW + 1]  # for each height, -1 and then the stack up to there, sorted

    # The family being listed.
    cdef int32_t* required
    cdef int32_t* optional
    cdef int32_t* smaller   # for each optional item, how many required ones come before it
    cdef int32_t* choice    # ascending places in `optional`
    cdef int64_t n_required, n_optional, n_chosen
    cdef int32_t count
    cdef bint family_done

    def __cinit__(self, list recorders, pieces, rank_items, int64_t longest, int64_t min_size, int64_t max_size):
        cdef const Record** firsts = <const Record**>reserve(&self.first_records, len(recorders), sizeof(void*))
        cdef int64_t i, room = longest + 1 + STRIDE
        for i in range(len(recorders)):
            firsts[i] = <Record*>(<Recorder?>recorders[i]).records.data
        self.recorders = recorders
        self.pieces = pieces
        self.rank_items = rank_items
        self.min_size, self.max_size, self.longest = min_size, max_size, longest
        self.key_limit = 2 * int(rank_items.max(initial=0)) + 2
        self.piece = -1
        self.stack = <int32_t*>reserve(&self.arrays, 6 * room, sizeof(int32_t))
        self.in_order = self.stack + room
        self.required = self.stack + 2 * room
        self.optional = self.stack + 3 * room
        self.choice = self.stack + 4 * room
        self.smaller = self.stack + 5 * room
        for i in range(SHALLOW + 1):
            self.shallow[0][i] = INT32_MAX
            self.shallow[i][0] = -1

    def __dealloc__(self):
        release(&self.first_records)
        release(&self.arrays)
        release(&self.sorting)

    cdef inline int next_family(self) except -1 nogil:
        cdef Record record = Record(0, 0, 0)
        cdef int64_t i, n_required = 0, n_optional = 0
        cdef const int32_t* in_order = self.in_order
        cdef int32_t key
        while record.count == 0:
            record = self.record[0]
            self.record += 1
            key = self.stack[record.height] = 2 * self.rank_items[max(record.rank, ~record.rank)] + (record.rank < 0)
            if record.height < SHALLOW:
                insert_in_order(&self.shallow[record.height][1], key, &self.shallow[record.height + 1][1])
        if record.height < SHALLOW:
            in_order = &self.shallow[record.height + 1][1]
        else:
            memcpy(self.in_order, self.stack, (record.height + 1) * sizeof(int32_t))
            sort_distinct(self.in_order, record.height + 1, self.key_limit, &self.sorting)
        for i in range(record.height + 1):
            key = in_order[i]
            self.required[n_required] = self.optional[n_optional] = key >> 1
            self.smaller[n_optional] = <int32_t>n_required
            n_optional += key & 1
            n_required += ~key & 1
        self.n_required, self.n_optional, self.count = n_required, n_optional, record.count
        self.first_choice(max(self.min_size - n_required, 0))
        return 0

    cdef inline void first_choice(self, int64_t n_chosen) noexcept nogil:
        cdef int64_t i
        self.family_done = n_chosen > min(self.n_optional, self.max_size - self.n_required)
        if not self.family_done:
            self.n_chosen = n_chosen
            for i in range(n_chosen):
                self.choice[i] = <int32_t>i

    cdef inline void next_choice(self) noexcept nogil:
        """Step through the subsets of the optional items, smallest first."""
        cdef int64_t i, place, last = self.n_chosen - 1
        while last >= 0 and self.choice[last] == self.n_optional - self.n_chosen + last:
            last -= 1
        if last < 0:
            self.first_choice(self.n_chosen + 1)
            return
        place = self.choice[last]
        for i in range(last, self.n_chosen):
            place += 1
            self.choice[i] = <int32_t>place

    cdef inline int64_t write_row(self, int32_t* out) noexcept nogil:
        """Runs of required items, with the chosen ones between them."""
        cdef int64_t i, upto, done = 0
        for i in range(self.n_chosen):
            upto = self.smaller[self.choice[i]]
            copy_at_least(out + done + i, self.required + done, upto - done)
            out[upto + i] = self.optional[self.choice[i]]
            done = upto
        copy_at_least(out + done + self.n_chosen, self.required + done, self.n_required - done)
        return self.n_required + self.n_chosen

    def next_batch(self, int64_t most_rows, int64_t enough_codes):
        """The list offsets, item codes, counts and segments of some more itemsets; or None."""
        cdef int32_t[::1] offsets = np.empty(most_rows + 1, np.int32)
        cdef int32_t[::1] codes = np.empty(enough_codes + self.longest + STRIDE, np.int32)
        cdef int32_t[::1] counts = np.empty(most_rows, np.int32)
        cdef int32_t[::1] segments = np.empty(most_rows, np.int32)
        cdef int64_t n = 0, n_codes = 0
        with nogil:
            offsets[0] = 0
            while n < most_rows and n_codes < enough_codes:
                if self.rows_left == 0:
                    if self.piece + 1 == self.pieces.shape[0]:
                        break
                    self.piece += 1
                    self.record = (<const Record**>self.first_records.data)[self.pieces[self.piece, 0]]
                    self.record += self.pieces[self.piece, 2]
                    self.rows_left = self.pieces[self.piece, 3]
                    self.family_done = True
                if self.family_done:
                    self.next_family()
                n_codes += self.write_row(&codes[n_codes])
                counts[n], segments[n] = self.count, <int32_t>self.pieces[self.piece, 1]
                n += 1
                offsets[n] = <int32_t>n_codes
                self.rows_left -= 1
                self.next_choice()
        if n == 0:
            return None
        return (
            np.asarray(offsets)[:n + 1].copy(), np.asarray(codes)[:n_codes],
            np.asarray(counts)[:n], np.asarray(segments)[:n],
        )
