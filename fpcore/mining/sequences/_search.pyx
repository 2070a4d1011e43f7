"""The search for sequential patterns. It is PrefixSpan, and in its plain form:

    def grow(pattern, ends):                 # `ends` has every cell at which some match of the pattern ends
        report(pattern)
        for item, cells in by_item(the cells of the steps that follow one of `ends` in time):
            if enough customers have one of `cells`:
                grow(pattern + [[item]], cells)
        for item, cells in by_item(the cells after one of `ends` in its own step):
            if enough customers have one of `cells`:
                grow(pattern with the item added to its last step, cells)

Here `ends` is called a projection. It keeps every match and not only a customer's first, since with a limit on gaps
the first may be too early for the next step. Patterns wait on a stack in place of the recursion, and their projections
lie in one array in the same order. Patterns come out in the order of their lists of items.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memmove

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed, to_numpy
from fpcore.runtime._cpu cimport load, prefetch

cdef enum:
    AHEAD = 8  # What a projection points at is fetched from memory this many cells before it is read.
    WORK_PER_BATCH = 1 << 24  # A batch ends once about this many cells have been read or written.


cdef struct Step:
    int32_t history
    # These are the cells that end:
    int32_t end          # the step
    int32_t window_end   # the steps that follow it in time
    int32_t opening_end  # its last item that may start a pattern, or 0 if it has none
    int32_t closing_end  # the history's last step that may end a pattern, or 0 if it has none

STEP = np.dtype([(name, np.int32) for name in ("history", "end", "window_end", "opening_end", "closing_end")])


# An extension is an item's number if the item opens a new step, and that plus the number of items if it joins the last.
cdef struct Pattern:
    int32_t extension  # what it adds to its parent
    int32_t size, customers
    int32_t customers_before  # those of the pattern without its last step, or 0 if it has only one
    bint starts_well, ends_well  # whether its first step holds one of `starts_with`, and its last one of `ends_with`
    int64_t first, end  # where its projection lies
    double weight  # how many patterns it stands for in a sample


cdef struct Found:
    int32_t size, customers, customers_before

FOUND = np.dtype([(name, np.int32) for name in ("size", "customers", "customers_before")])


# What a pass over one projection knows of an extension. It is all 0 between patterns.
cdef struct Tally:
    int32_t stamp  # 1 + the last history that was counted
    int32_t customers  # While cells are delivered, this is 1 if the extension is frequent, and 0 if not.
    int64_t cells  # While cells are delivered, this is where the next one goes.


cdef int descending(const void* a, const void* b) noexcept nogil:
    return (<const int32_t*>b)[0] - (<const int32_t*>a)[0]


@cython.final
cdef class SequenceSearch:
    """One thread's search of the patterns that begin with some items.

    `min_counts` holds each segment's threshold, and may be raised between batches.
    """

    cdef const int32_t[::1] roots, items, cell_steps, item_cells, item_steps, segments
    cdef const int64_t[::1] item_starts, min_counts, stop
    cdef const Step[::1] steps
    cdef const uint8_t[::1] may_start, may_end
    cdef int64_t min_size, max_size
    cdef int32_t n_items
    cdef readonly int64_t n_begun  # how many of the roots have been taken up
    cdef readonly int64_t work  # how many cells have been read or written
    cdef int32_t segment
    cdef int64_t n_waiting, n_seen
    cdef Buffer waiting, projections
    cdef Buffer tallies, seen  # each extension's tally, and the extensions whose tally is not 0
    cdef Buffer path  # the extensions that make the pattern in hand
    cdef Buffer found, found_paths, level_weights

    def __cinit__(self, plan, const int32_t[::1] roots, int64_t max_size):
        timelines = plan.timelines
        self.roots, self.steps, self.may_start, self.may_end = roots, plan.steps, plan.may_start, plan.may_end
        self.min_size, self.max_size, self.min_counts, self.stop = plan.min_size, max_size, plan.min_counts, plan.stop
        self.items, self.cell_steps, self.segments = timelines.items, timelines.cell_steps, timelines.segments
        self.item_cells, self.item_steps = timelines.item_cells, timelines.item_steps
        self.item_starts = timelines.item_starts
        self.n_items = <int32_t>self.segments.shape[0]
        reserve_zeroed(&self.tallies, 2 * <int64_t>self.n_items, sizeof(Tally))
        reserve(&self.seen, 2 * <int64_t>self.n_items + 1, sizeof(int32_t))

    def __dealloc__(self):
        release(&self.waiting)
        release(&self.projections)
        release(&self.tallies)
        release(&self.seen)
        release(&self.path)
        release(&self.found)
        release(&self.found_paths)
        release(&self.level_weights)

    def next_batch(self, int64_t enough):
        """Up to `enough` more patterns, perhaps none, and their extensions end to end. None at the end."""
        cdef int64_t n = 0, n_extensions = 0, work_before = self.work
        cdef Pattern pattern
        cdef int32_t* path
        with nogil:
            while n < enough and self.work - work_before < WORK_PER_BATCH and self.take(&pattern):
                path = <int32_t*>reserve(&self.path, pattern.size, sizeof(int32_t))
                path[pattern.size - 1] = pattern.extension
                if self.is_wanted(&pattern):
                    (<Found*>reserve(&self.found, n + 1, sizeof(Found)))[n] = Found(
                        size=pattern.size, customers=pattern.customers, customers_before=pattern.customers_before
                    )
                    reserve(&self.found_paths, n_extensions + pattern.size, sizeof(int32_t))
                    memcpy(<int32_t*>self.found_paths.data + n_extensions, path, pattern.size * sizeof(int32_t))
                    n += 1
                    n_extensions += pattern.size
                    self.work += pattern.size
                self.grow(&pattern)
        if self.work == work_before:
            return None
        return to_numpy(&self.found, n, FOUND), to_numpy(&self.found_paths, n_extensions, np.int32)

    def estimate(self, double width, double enough, int64_t most_work, const double[::1] draws):
        """An unbiased estimate of how many patterns are wanted, which stops once it passes `enough` or `most_work`.

        The search grows only a sample: a pattern's chance is `width` times its share of the weight so far at its size,
        and one that is kept takes on the weight of those that were not. `draws` are random numbers from 0 to 1.
        """
        cdef Pattern pattern
        cdef double* level_weights
        cdef double chance, total = 0
        cdef uint64_t n_draws = 0
        with nogil:
            while total <= enough and self.work < most_work and self.take(&pattern):
                if self.is_wanted(&pattern):
                    total += pattern.weight
                level_weights = <double*>reserve_zeroed(&self.level_weights, pattern.size + 1, sizeof(double))
                level_weights[pattern.size] += pattern.weight
                chance = min(width * pattern.weight / level_weights[pattern.size], 1.0)
                n_draws += 1
                if draws[n_draws % draws.shape[0]] < chance:
                    pattern.weight /= chance
                    self.grow(&pattern)
        return total

    cdef inline bint is_wanted(self, const Pattern* pattern) noexcept nogil:
        return pattern.starts_well and pattern.ends_well and pattern.size >= self.min_size

    cdef bint take(self, Pattern* pattern) except -1 nogil:
        """Take the next frequent pattern, from the stack or else from the roots. It is false if there is none."""
        while not load(&self.stop[0]):
            if self.n_waiting:
                self.n_waiting -= 1
                pattern[0] = (<Pattern*>self.waiting.data)[self.n_waiting]
            elif self.n_begun < self.roots.shape[0]:
                self.project_root(self.roots[self.n_begun], pattern)
                self.n_begun += 1
            else:
                break
            if pattern.customers >= self.min_counts[self.segment]:
                self.work += 1
                return True
        return False

    cdef int project_root(self, int32_t item, Pattern* pattern) except -1 nogil:
        cdef int64_t i, first = self.item_starts[item], end = self.item_starts[item + 1]
        cdef int32_t* cells = <int32_t*>reserve(&self.projections, end - first, sizeof(int32_t))
        cdef int32_t cell, history = -1
        cdef const Step* step
        self.segment = self.segments[item]
        pattern[0] = Pattern(
            extension=item, size=1, customers=0, customers_before=0, starts_well=self.may_start[item],
            ends_well=self.may_end[item], first=0, end=0, weight=1,
        )
        for i in range(first, end):
            prefetch(&self.steps[self.item_steps[min(i + 2 * AHEAD, end - 1)]])
            cell, step = self.item_cells[i], &self.steps[self.item_steps[i]]
            if cell < step.opening_end:
                cells[pattern.end] = cell
                pattern.end += 1
                pattern.customers += step.history != history
                history = step.history
        return 0

    cdef bint has_room(self, const Pattern* pattern) noexcept nogil:
        """Whether enough customers have the cells left to make a larger pattern that is wanted."""
        cdef const int32_t* cells = <int32_t*>self.projections.data
        cdef int64_t i, n = 0, least = self.min_counts[self.segment], needed = max(self.min_size - pattern.size, 1)
        cdef int32_t history = -1
        cdef const Step* step
        for i in range(pattern.first, pattern.end):
            self.fetch_ahead(cells, i, pattern.end - 1)
            step = &self.steps[self.cell_steps[cells[i]]]
            n += step.history != history and cells[i] + needed < step.closing_end
            history = step.history
            if n >= least:
                return True
        return False

    cdef int grow(self, const Pattern* parent) except -1 nogil:
        """Put the frequent extensions of a pattern on the stack. Their projections take the place of its own."""
        if parent.size >= self.max_size or not self.has_room(parent):
            return 0
        cdef Tally* tallies = <Tally*>self.tallies.data
        cdef int32_t* seen = <int32_t*>self.seen.data
        cdef int64_t i, least = self.min_counts[self.segment], n_frequent = 0, n_cells = 0
        cdef int32_t* cells
        self.n_seen = 0
        self.read_extensions(parent, NULL)
        for i in range(self.n_seen):
            if tallies[seen[i]].customers >= least:
                seen[i], seen[n_frequent] = seen[n_frequent], seen[i]
                n_frequent += 1
        if n_frequent:
            qsort(seen, n_frequent, sizeof(int32_t), descending)
            reserve(&self.waiting, self.n_waiting + n_frequent, sizeof(Pattern))
            for i in range(n_frequent):
                n_cells = self.push(parent, seen[i], n_cells)
            if parent.size + 1 < self.max_size:
                for i in range(n_frequent, self.n_seen):  # These all write to one spare place, and stay on it.
                    tallies[seen[i]] = Tally(stamp=0, customers=0, cells=n_cells)
                cells = <int32_t*>reserve(&self.projections, parent.end + n_cells + 1, sizeof(int32_t))
                self.read_extensions(parent, cells + parent.end)
                memmove(cells + parent.first, cells + parent.end, n_cells * sizeof(int32_t))
        for i in range(self.n_seen):
            tallies[seen[i]] = Tally(stamp=0, customers=0, cells=0)
        return 0

    cdef int64_t push(self, const Pattern* parent, int32_t extension, int64_t n_cells) noexcept nogil:
        """Stack an extension, whose cells are to be delivered after `n_cells` others. Return where they will end."""
        cdef Tally* tally = <Tally*>self.tallies.data + extension
        cdef bint joins = extension >= self.n_items
        cdef int32_t item = extension - self.n_items if joins else extension
        cdef int64_t end = n_cells + tally.cells
        (<Pattern*>self.waiting.data)[self.n_waiting] = Pattern(
            extension=extension,
            size=parent.size + 1,
            customers=tally.customers,
            customers_before=parent.customers_before if joins else parent.customers,
            starts_well=parent.starts_well or self.may_start[item],
            ends_well=(joins and parent.ends_well) or self.may_end[item],
            first=parent.first + n_cells,
            end=parent.first + end,
            weight=parent.weight,
        )
        self.n_waiting += 1
        tally.customers, tally.cells = 1, n_cells
        return end

    cdef inline void read_extensions(self, const Pattern* pattern, int32_t* delivered) noexcept nogil:
        """Tally each cell that extends the pattern, once. Or, given where to, deliver it to its extension."""
        cdef const int32_t* cells = <int32_t*>self.projections.data
        cdef int64_t i
        cdef int32_t read = 0
        cdef const Step* step
        for i in range(pattern.first, pattern.end):
            self.fetch_ahead(cells, i, pattern.end - 1)
            step = &self.steps[self.cell_steps[cells[i]]]
            if pattern.starts_well:
                self.read_cells(cells[i] + 1, step.end, self.n_items, step.history + 1, delivered)
                self.read_cells(max(read, step.end), step.window_end, 0, step.history + 1, delivered)
                read = step.window_end
            else:
                self.read_cells(cells[i] + 1, step.opening_end, self.n_items, step.history + 1, delivered)

    cdef inline void fetch_ahead(self, const int32_t* cells, int64_t i, int64_t last) noexcept nogil:
        cdef int32_t cell = cells[min(i + AHEAD, last)]
        prefetch(&self.cell_steps[cells[min(i + 2 * AHEAD, last)]])
        prefetch(&self.steps[self.cell_steps[cell]])
        prefetch(&self.items[cell])

    cdef inline void read_cells(
        self, int32_t first, int32_t end, int32_t shift, int32_t stamp, int32_t* delivered
    ) noexcept nogil:
        cdef const int32_t* items = &self.items[0]
        cdef Tally* tallies = <Tally*>self.tallies.data + shift
        cdef int32_t* seen = <int32_t*>self.seen.data
        cdef int64_t n_seen = self.n_seen
        cdef int32_t cell
        cdef Tally* tally
        if delivered:
            for cell in range(first, end):
                tally = tallies + items[cell]
                delivered[tally.cells] = cell
                tally.cells += tally.customers
            return
        for cell in range(first, end):
            tally = tallies + items[cell]
            seen[n_seen] = items[cell] + shift
            n_seen += tally.stamp == 0
            tally.customers += tally.stamp != stamp
            tally.stamp = stamp
            tally.cells += 1
        self.n_seen = n_seen
        self.work += 1 + end - first
