"""Counts what follows each item.

A buyer's window for the item A is the set of items that follow any of their As. An item's followers are counted over
its windows, and a step that follows several As is read only once.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, to_numpy
from fpcore.runtime._cpu cimport load


# The items that one step adds to a window. They all have the same gap from the A that they follow.
cdef struct Arrival:
    uint64_t gap
    int32_t first, end  # their places in `members`


cdef struct Row:
    int32_t left, right, customers, reverse_customers
    double median_gap, expected

ROW = np.dtype(
    [(name, np.int32) for name in ("left", "right", "customers", "reverse_customers")]
    + [(name, np.float64) for name in ("median_gap", "expected")]
)


def window_ends(const int32_t[::1] histories, const int64_t[::1] times, uint64_t within):
    """For each step, the first later one that is another history's, or more than `within` after it."""
    ends = np.empty(histories.shape[0], np.int32)
    cdef int32_t[::1] found = ends
    cdef int32_t step, end = 0, n = <int32_t>histories.shape[0]
    with nogil:
        for step in range(n):
            while end < n and histories[end] == histories[step] and gap_of(times[step], times[end]) <= within:
                end += 1
            found[step] = end
    return ends


cdef inline uint64_t gap_of(int64_t earlier, int64_t later) noexcept nogil:
    return <uint64_t>later - <uint64_t>earlier


cdef inline int32_t add_new(
    const int32_t* items, int32_t first, int32_t end, int32_t* stamps, int32_t stamp, int32_t* members, int32_t n
) noexcept nogil:
    """Stamp the items of some cells, and add to the `n` members those that lacked the stamp. Return the new `n`."""
    cdef int32_t cell, item
    for cell in range(first, end):
        item = members[n] = items[cell]
        n += stamps[item] != stamp
        stamps[item] = stamp
    return n


cdef Arrival* sorted_by_gap(Arrival* arrivals, Arrival* spare, int64_t n) noexcept nogil:
    """Merge sort, back and forth between the two arrays. It returns the one that ends up in order."""
    cdef int64_t first, i, j, middle, end, k, width = 1
    cdef bint takes_right
    while width < n:
        first = 0
        while first < n:
            middle, end = min(first + width, n), min(first + 2 * width, n)
            i, j = first, middle
            for k in range(first, end):
                if i < middle and j < end:
                    takes_right = arrivals[j].gap < arrivals[i].gap
                else:
                    takes_right = j < end
                spare[k] = arrivals[j if takes_right else i]
                j += takes_right
                i += not takes_right
            first = end
        arrivals, spare = spare, arrivals
        width *= 2
    return arrivals


@cython.final
cdef class WindowScan:
    """One thread's pass over the windows of some left items. `min_counts` has each item's threshold.

    An array that has a value for each window has it at the place, in `Timelines.item_cells`, of the buyer's first A.
    """

    cdef const int32_t[::1] lefts, items, cell_steps, item_cells, step_starts, histories, window_starts, window_ends
    cdef const int64_t[::1] item_starts, times, min_counts, stop
    cdef int64_t done  # how many of `lefts` have been scanned
    # For each item:
    cdef int32_t[::1] stamps  # the last window that held it
    cdef int32_t[::1] counts  # how many of the left item's windows hold it; 0 between left items
    cdef uint32_t[::1] reverse_counts
    cdef uint64_t[:, ::1] middle_gaps
    cdef int32_t[::1] followers  # the items whose count is above 0
    cdef int32_t n_members, n_arrivals, n_followers
    cdef Buffer members  # the left item's windows, end to end
    cdef Buffer arrivals, spare_arrivals, rows

    def __cinit__(self, timelines, const int32_t[::1] lefts, const int64_t[::1] min_counts, const int64_t[::1] stop):
        self.lefts, self.min_counts, self.stop = lefts, min_counts, stop
        self.items, self.cell_steps = timelines.items, timelines.cell_steps
        self.item_cells, self.item_starts = timelines.item_cells, timelines.item_starts
        self.step_starts, self.histories, self.times = timelines.step_starts, timelines.histories, timelines.times
        self.window_starts, self.window_ends = timelines.window_starts, timelines.window_ends
        n_items = min_counts.shape[0]
        self.stamps, self.counts, self.followers = np.zeros((3, n_items + 1), np.int32)
        self.reverse_counts = np.zeros(n_items, np.uint32)
        self.middle_gaps = np.zeros((n_items, 2), np.uint64)

    def __dealloc__(self):
        release(&self.members)
        release(&self.arrivals)
        release(&self.spare_arrivals)
        release(&self.rows)

    def measure(self, int32_t[::1] window_sizes, int64_t[::1] windows_holding, int32_t[::1] n_frequent, int64_t enough):
        """Go on until about `enough` more pairs are frequent, and return how many are. It is 0 only at the end.

        For each left item, fill in the sizes of its windows and how many of its followers are frequent. Add to each
        item the windows that hold it.
        """
        cdef int32_t i, left, right
        cdef int64_t n = 0
        with nogil:
            while self.done < self.lefts.shape[0] and n < enough and not load(&self.stop[0]):
                left = self.lefts[self.done]
                self.done += 1
                self.count_followers(left, &window_sizes[0], False)
                for i in range(self.n_followers):
                    right = self.followers[i]
                    windows_holding[right] += self.counts[right]
                    n_frequent[left] += self.counts[right] >= self.min_counts[left]
                    self.counts[right] = 0
                n += n_frequent[left]
        return n

    def next_rows(self, chance, const uint8_t[::1] is_detailed, int64_t enough):
        """About `enough` more frequent pairs, left item by left item. There are none only at the end.

        Only a left item that `is_detailed` gets its reverse counts and its median gaps.
        """
        cdef const int32_t[::1] window_classes = chance.window_classes, item_classes = chance.item_classes
        cdef const int64_t[::1] row_origins = chance.row_origins
        cdef const double[::1] table = chance.table, item_scales = chance.item_scales
        cdef int32_t[::1] class_windows = np.zeros(chance.most_classes, np.int32)
        cdef const int32_t[::1] first_classes = chance.first_classes
        cdef int32_t i, left, right, n_classes
        cdef int64_t place, first, n = 0
        cdef Row* rows
        cdef double expected
        with nogil:
            while self.done < self.lefts.shape[0] and n < enough and not load(&self.stop[0]):
                left = self.lefts[self.done]
                self.done += 1
                self.count_followers(left, NULL, is_detailed[left])
                n_classes = 0
                for place in range(self.item_starts[left], self.item_starts[left + 1]):
                    if window_classes[place] >= 0:
                        class_windows[window_classes[place] - first_classes[left]] += 1
                        n_classes = max(n_classes, window_classes[place] - first_classes[left] + 1)
                rows, first = <Row*>reserve(&self.rows, n + self.n_followers, sizeof(Row)), n
                for i in range(self.n_followers):
                    right = self.followers[i]
                    if self.counts[right] >= self.min_counts[left]:
                        expected = dot(&class_windows[0], &table[row_origins[item_classes[right]]], n_classes)
                        rows[n] = Row(
                            left=left, right=right, customers=self.counts[right], reverse_customers=0, median_gap=0,
                            expected=expected * item_scales[right],
                        )
                        n += 1
                if is_detailed[left]:
                    self.find_medians(rows + first, n - first)
                    self.count_reverse(left, rows + first, n - first)
                for i in range(self.n_followers):
                    self.counts[self.followers[i]] = 0
                class_windows[:n_classes] = 0
        return to_numpy(&self.rows, n, ROW)

    cdef int count_followers(self, int32_t left, int32_t* window_sizes, bint notes_gaps) except -1 nogil:
        """Fill `members`, `counts` and `followers`, and as asked the window sizes and `arrivals`."""
        cdef const int32_t* items = &self.items[0]
        cdef const int32_t* starts = &self.step_starts[0]
        cdef int32_t* stamps = &self.stamps[0]
        cdef int32_t* members = NULL
        cdef int32_t i, place, step, later, end, before, stamp = 0, opened = 0, read = 0, history = -1, n = 0
        cdef Arrival* arrivals
        self.n_arrivals = 0
        for place in range(<int32_t>self.item_starts[left], <int32_t>self.item_starts[left + 1]):
            step = self.cell_steps[self.item_cells[place]]
            if self.histories[step] != history:
                history, stamp, opened = self.histories[step], place + 1, n
            read, end = max(read, step + 1), self.window_ends[step]
            members = <int32_t*>reserve(&self.members, <int64_t>n + starts[end] - starts[read], sizeof(int32_t))
            if notes_gaps:
                arrivals = <Arrival*>reserve(&self.arrivals, <int64_t>self.n_arrivals + end - read, sizeof(Arrival))
                for later in range(read, end):
                    before, n = n, add_new(items, starts[later], starts[later + 1], stamps, stamp, members, n)
                    arrivals[self.n_arrivals] = Arrival(gap_of(self.times[step], self.times[later]), before, n)
                    self.n_arrivals += n > before
            else:
                n = add_new(items, starts[read], starts[end], stamps, stamp, members, n)
            if window_sizes:
                window_sizes[stamp - 1] = n - opened
            read = end
        self.n_members = n
        cdef int32_t* counts = &self.counts[0]
        cdef int32_t* followers = &self.followers[0]
        cdef int32_t item, n_followers = 0
        for i in range(n):
            item = followers[n_followers] = members[i]
            n_followers += counts[item] == 0
            counts[item] += 1
        self.n_followers = n_followers
        return 0

    cdef int find_medians(self, Row* rows, int64_t n_rows) except -1 nogil:
        """Take the arrivals shortest gap first, and count each follower down to the middle of its gaps."""
        cdef const int32_t* members = <int32_t*>self.members.data
        cdef int32_t* ahead = &self.counts[0]  # how many more gaps come before the upper middle one
        cdef int32_t i, k, item
        cdef Arrival* spare = <Arrival*>reserve(&self.spare_arrivals, self.n_arrivals, sizeof(Arrival))
        cdef const Arrival* arrivals = sorted_by_gap(<Arrival*>self.arrivals.data, spare, self.n_arrivals)
        for i in range(self.n_followers):
            ahead[self.followers[i]] = -1
        for i in range(n_rows):
            ahead[rows[i].right] = rows[i].customers // 2
        for i in range(self.n_arrivals):
            for k in range(arrivals[i].first, arrivals[i].end):
                item = members[k]
                if <uint32_t>ahead[item] <= 1:
                    self.middle_gaps[item, ahead[item]] = arrivals[i].gap
                ahead[item] -= 1
        for i in range(n_rows):
            item = rows[i].right
            k = 0 if rows[i].customers % 2 else 1
            rows[i].median_gap = (<double>self.middle_gaps[item, 0] + <double>self.middle_gaps[item, k]) / 2
        return 0

    cdef void count_reverse(self, int32_t left, Row* rows, int64_t n_rows) noexcept nogil:
        """Count the buyers for whom the left item follows each right one. Other items' counts are left to wrap."""
        cdef const int32_t* items = &self.items[0]
        cdef int32_t* stamps = &self.stamps[0]
        cdef uint32_t* counts = &self.reverse_counts[0]
        cdef int32_t i, place, step, cell, item, stamp = 0, read = 0, history = -1
        for i in range(n_rows):
            counts[rows[i].right] = 0
        for place in range(<int32_t>self.item_starts[left], <int32_t>self.item_starts[left + 1]):
            step = self.cell_steps[self.item_cells[place]]
            if self.histories[step] != history:
                history, stamp = self.histories[step], -(place + 1)
            for cell in range(self.step_starts[max(read, self.window_starts[step])], self.step_starts[step]):
                item = items[cell]
                counts[item] += stamps[item] != stamp
                stamps[item] = stamp
            read = step
        for i in range(n_rows):
            rows[i].reverse_customers = counts[rows[i].right]


cdef inline double dot(const int32_t* counts, const double* chances, int32_t n) noexcept nogil:
    cdef double total = 0
    cdef int32_t i
    for i in range(n):
        total += counts[i] * chances[i]
    return total
