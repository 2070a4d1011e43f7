"""Counts what follows each item.

A buyer's window for the item A is the set of items that follow any of their As. An item's followers are counted over
its windows, and a step that follows several As is read only once. An array that has a value for each window has it at
the place, in `Timelines.item_steps`, of the buyer's first A.
"""

import numpy as np

cimport cython
from libc.math cimport frexp, ldexp, rint
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed, to_numpy
from fpcore.runtime._cpu cimport load, prefetch

cdef enum:
    PLACES_AHEAD = 6  # A window's items are fetched from memory this many places before they are read.
    EXPECTED_BITS = 10  # An expected count keeps about three digits, which is finer than the model's classes.


cdef struct Row:
    int32_t left, right, customers, reverse_customers
    double median_gap, expected

ROW = np.dtype(
    [(name, np.int32) for name in ("left", "right", "customers", "reverse_customers")]
    + [(name, np.float64) for name in ("median_gap", "expected")]
)


cdef struct Tally:
    int32_t stamp  # 1 + the place of the last window that held the item. Stamps only rise.
    int32_t count  # how many windows of that one's left item hold it
    int32_t total  # how many windows of any left item hold it


# The same, for the sets of items that come before a buyer's As. Counts that no row needs are left to wrap around.
cdef struct ReverseTally:
    int32_t stamp
    uint32_t count


# The items that one step adds to a window. They all have the same gap from the A that they follow.
cdef struct Arrival:
    uint64_t gap
    int32_t first, end  # their places in `members`


cdef struct Median:
    int64_t ahead  # how many more gaps come before the upper of the middle two
    uint64_t[2] gaps  # the upper and the lower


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
                spare[k] = arrivals[i + (j - i) * takes_right]
                j += takes_right
                i += 1 - takes_right
            first = end
        arrivals, spare = spare, arrivals
        width *= 2
    return arrivals


@cython.final
cdef class WindowScan:
    """One thread's pass over the windows of some left items, which must ascend. It fills in their `window_sizes`.

    `min_counts` has each item's threshold.
    """

    cdef const int32_t[::1] lefts, items, item_steps, step_starts, histories, window_starts, window_ends
    cdef const int64_t[::1] item_starts, times, min_counts, stop
    cdef int32_t[::1] window_sizes
    cdef int64_t done  # how many of `lefts` have been scanned
    cdef Buffer tallies, reverse_tallies, medians, is_frequent  # These have an entry for each item.
    cdef Buffer members  # the cells that bring the left item's windows their items, in order
    cdef Buffer frequent  # its frequent followers
    cdef int32_t n_members, n_frequent
    cdef Buffer arrivals, rows

    def __cinit__(
        self, timelines, const int32_t[::1] lefts, const int64_t[::1] min_counts, int32_t[::1] window_sizes,
        const int64_t[::1] stop,
    ):
        self.lefts, self.min_counts, self.window_sizes, self.stop = lefts, min_counts, window_sizes, stop
        self.items, self.item_steps, self.item_starts = timelines.items, timelines.item_steps, timelines.item_starts
        self.step_starts, self.histories, self.times = timelines.step_starts, timelines.histories, timelines.times
        self.window_starts, self.window_ends = timelines.window_starts, timelines.window_ends
        n_items = min_counts.shape[0]
        reserve_zeroed(&self.tallies, n_items, sizeof(Tally))
        reserve_zeroed(&self.reverse_tallies, n_items, sizeof(ReverseTally))
        reserve_zeroed(&self.is_frequent, n_items, sizeof(uint8_t))
        reserve(&self.medians, n_items, sizeof(Median))
        reserve(&self.frequent, n_items + 1, sizeof(int32_t))

    def __dealloc__(self):
        release(&self.tallies)
        release(&self.reverse_tallies)
        release(&self.medians)
        release(&self.is_frequent)
        release(&self.members)
        release(&self.frequent)
        release(&self.arrivals)
        release(&self.rows)

    def next_rows(self, const uint8_t[::1] is_detailed, int64_t enough):
        """About `enough` more frequent pairs, left item by left item. There are none only at the end.

        Only a left item that `is_detailed` gets its reverse counts and its median gaps.
        """
        cdef int32_t i, left, right
        cdef int64_t n = 0
        cdef Row* rows
        with nogil:
            while self.done < self.lefts.shape[0] and n < enough and not load(&self.stop[0]):
                left = self.lefts[self.done]
                self.done += 1
                self.count_followers(left)
                rows = <Row*>reserve(&self.rows, n + self.n_frequent, sizeof(Row)) + n
                n += self.n_frequent
                for i in range(self.n_frequent):
                    right = (<int32_t*>self.frequent.data)[i]
                    rows[i] = Row(
                        left=left, right=right, customers=(<Tally*>self.tallies.data)[right].count,
                        reverse_customers=0, median_gap=0, expected=0,
                    )
                if self.n_frequent and is_detailed[left]:
                    self.count_reverse(left, rows)
                    self.find_medians(left, rows)
        return to_numpy(&self.rows, n, ROW)

    def windows_holding(self):
        """How many of the windows so far hold each item."""
        fields = np.dtype([(name, np.int32) for name in ("stamp", "count", "total")])
        return to_numpy(&self.tallies, self.min_counts.shape[0], fields)["total"]

    cdef int count_followers(self, int32_t left) except -1 nogil:
        """Fill in the tallies, `members`, `frequent` and the sizes of the windows."""
        cdef const int32_t* items = &self.items[0]
        cdef const int32_t* starts = &self.step_starts[0]
        cdef Tally* tallies = <Tally*>self.tallies.data
        cdef int32_t* frequent = <int32_t*>self.frequent.data
        cdef int32_t* members
        cdef int32_t first = <int32_t>self.item_starts[left], last = <int32_t>self.item_starts[left + 1] - 1
        cdef int32_t place, step, cell, end, item, count, stamp = 0, opened = 0, read = 0, history = -1
        cdef int32_t least = <int32_t>self.min_counts[left], n = 0, n_frequent = 0
        cdef bint is_new
        for place in range(first, last + 1):
            step = self.item_steps[min(place + 2 * PLACES_AHEAD, last)]
            prefetch(starts + step)
            prefetch(&self.histories[step])
            prefetch(&self.window_ends[step])
            prefetch(items + starts[self.item_steps[min(place + PLACES_AHEAD, last)] + 1])
            step = self.item_steps[place]
            if self.histories[step] != history:
                history, stamp, opened = self.histories[step], place + 1, n
            read, end = max(read, starts[step + 1]), starts[self.window_ends[step]]
            members = <int32_t*>reserve(&self.members, <int64_t>n + end - read, sizeof(int32_t))
            for cell in range(read, end):  # No branch here could be foreseen, so there is none.
                item = items[cell]
                is_new = tallies[item].stamp != stamp
                count = tallies[item].count * (tallies[item].stamp > first) + is_new
                tallies[item] = Tally(stamp=stamp, count=count, total=tallies[item].total + is_new)
                members[n], frequent[n_frequent] = cell, item
                n += is_new
                n_frequent += is_new & (count == least)
            self.window_sizes[stamp - 1] = n - opened
            read = end
        self.n_members, self.n_frequent = n, n_frequent
        return 0

    cdef void count_reverse(self, int32_t left, Row* rows) noexcept nogil:
        """Count the buyers for whom the left item follows each right one."""
        cdef const int32_t* items = &self.items[0]
        cdef ReverseTally* tallies = <ReverseTally*>self.reverse_tallies.data
        cdef ReverseTally* tally
        cdef int32_t i, place, step, cell, stamp = 0, read = 0, history = -1
        cdef int32_t last = <int32_t>self.item_starts[left + 1] - 1
        for i in range(self.n_frequent):
            tallies[rows[i].right].count = 0
        for place in range(<int32_t>self.item_starts[left], last + 1):
            prefetch(&self.window_starts[self.item_steps[min(place + 2 * PLACES_AHEAD, last)]])
            prefetch(items + self.step_starts[self.window_starts[self.item_steps[min(place + PLACES_AHEAD, last)]]])
            step = self.item_steps[place]
            if self.histories[step] != history:
                history, stamp = self.histories[step], place + 1
            for cell in range(self.step_starts[max(read, self.window_starts[step])], self.step_starts[step]):
                tally = tallies + items[cell]
                tally[0] = ReverseTally(stamp=stamp, count=tally.count + (tally.stamp != stamp))
            read = step
        for i in range(self.n_frequent):
            rows[i].reverse_customers = tallies[rows[i].right].count

    cdef int find_medians(self, int32_t left, Row* rows) except -1 nogil:
        """Take the arrivals shortest gap first, and count each follower down to the middle of its gaps."""
        cdef int32_t* members = <int32_t*>self.members.data
        cdef uint8_t* is_frequent = <uint8_t*>self.is_frequent.data
        cdef Median* medians = <Median*>self.medians.data
        cdef Median* median
        cdef const int32_t* items = &self.items[0]
        cdef int32_t i, k, cell, n = 0
        for i in range(self.n_frequent):
            is_frequent[rows[i].right] = True
            medians[rows[i].right].ahead = rows[i].customers // 2
        for i in range(self.n_members):
            cell = members[n] = members[i]
            n += is_frequent[items[cell]]
        cdef Arrival* arrivals = <Arrival*>reserve(&self.arrivals, 2 * <int64_t>n, sizeof(Arrival))
        n = self.list_arrivals(left, members, n, arrivals)
        arrivals = sorted_by_gap(arrivals, arrivals + n, n)
        for i in range(n):
            for k in range(arrivals[i].first, arrivals[i].end):
                median = medians + items[members[k]]
                if <uint64_t>median.ahead <= 1:
                    median.gaps[median.ahead] = arrivals[i].gap
                median.ahead -= 1
        for i in range(self.n_frequent):
            median = medians + rows[i].right
            rows[i].median_gap = (<double>median.gaps[0] + <double>median.gaps[0 if rows[i].customers % 2 else 1]) / 2
            is_frequent[rows[i].right] = False
        return 0

    cdef int32_t list_arrivals(self, int32_t left, const int32_t* cells, int32_t n, Arrival* arrivals) noexcept nogil:
        """Group cells by their step, whose gap is from the earliest A that it follows. Return how many groups."""
        cdef const int32_t* origin = &self.item_steps[self.item_starts[left]]
        cdef const int32_t* starts = &self.step_starts[0]
        cdef int32_t first, i = 0, step = 0, n_arrivals = 0
        while i < n:
            while starts[self.window_ends[origin[0]]] <= cells[i]:
                origin += 1
            first, step = i, max(step, origin[0]) + 1
            while starts[step + 1] <= cells[i]:
                step += 1
            while i < n and cells[i] < starts[step + 1]:
                i += 1
            arrivals[n_arrivals] = Arrival(gap=<uint64_t>self.times[step] - self.times[origin[0]], first=first, end=i)
            n_arrivals += 1
        return n_arrivals


def fill_expected(Row[::1] rows, const int64_t[::1] item_starts, chance):
    """Add up each right item's chances in its left item's windows. The sum is rounded, so that pairs share tests."""
    cdef const int32_t[::1] window_classes = chance.window_classes, first_classes = chance.first_classes
    cdef const int64_t[::1] origins = chance.item_origins
    cdef const double[::1] table = chance.table, scales = chance.item_scales
    cdef double[::1] class_windows = np.zeros(chance.most_classes)
    cdef int32_t[::1] present = np.empty(chance.most_classes, np.int32)  # the classes that the left item has windows in
    cdef int32_t k, n_present = 0, n_classes = 0, left = -1
    cdef int64_t i, place
    cdef int exponent
    cdef double total
    with nogil:
        for i in range(rows.shape[0]):
            if rows[i].left != left:
                class_windows[:n_classes] = 0
                left, n_classes = rows[i].left, 0
                for place in range(item_starts[left], item_starts[left + 1]):
                    if window_classes[place] >= 0:
                        k = window_classes[place] - first_classes[left]
                        class_windows[k] += 1
                        n_classes = max(n_classes, k + 1)
                n_present = 0
                for k in range(n_classes):
                    present[n_present] = k
                    n_present += class_windows[k] > 0
            total = 0
            for k in range(n_present):
                total += class_windows[present[k]] * table[origins[rows[i].right] + present[k]]
            total = frexp(total * scales[rows[i].right], &exponent)
            rows[i].expected = ldexp(rint(ldexp(total, EXPECTED_BITS)), exponent - EXPECTED_BITS)
