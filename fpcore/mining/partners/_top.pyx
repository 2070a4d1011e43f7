"""The fused top-N scan. For each item, it

1. counts the item's partners into one *row*, as of a matrix of items by items that is never stored;
2. bounds each partner's score, in both directions;
3. offers a pair to a list only if its bound reaches that list's *floor*, the worst score of a full list.

Almost no pair gets as far as the third step. Usually an item's row has only the items that are commoner than it, so
that each pair is counted once and offered to the lists of both its items. Each thread keeps lists of its own, which
are merged at the end. The threads share only the floors.
"""

import numpy as np

cimport cython
from libc.float cimport FLT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset

from fpcore._tree cimport Forest, Tree
from fpcore.mining._dense cimport PairTable, row_of
from fpcore.mining.partners._counting cimport RowCounter, copy_row, count_row
from fpcore.mining.partners._heap cimport Candidate, is_worse, sort_best_first
from fpcore.mining.partners._limits cimport ListLimits, is_blocked, keep_within_cap
from fpcore.mining.partners._scorers cimport PartnerRow, Scorer
from fpcore.model._measures cimport CONFIDENCE, LIFT, Counts, turned, value_of
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared
from fpcore.runtime._cpu cimport LANES, choose_level, fetch_add, load, places_reaching, store

choose_level()

cdef enum:
    ROWS_PER_TURN = 16  # How many rows a thread takes at a time.
    FIRST_ROOM = 16     # A list starts with room for at most this many candidates.
    GROUPS_PER_PLACE = 3  # See `likely_floor`.
    GROWTH = 4          # A list that outgrows its room moves to one that is this many times as large.

cdef enum:  # The arrays that a scan works in, which share one buffer. Each has four bytes for each rank.
    COUNTERS, WEIGHT_SUMS, CELL_COUNTS  # Only these start at zero. With many segments, most of the rest is untouched.
    PARTNERS, COUNTS, WEIGHTS, FORWARD, BACKWARD, PLACES, MAXIMA, SPARE_MAXIMA
    CELLS, MORE_CELLS  # The counter's cells take both of these.
    N_ARRAYS

#: The floor of a list that is not full. It is above the bound that bars a pair, which is minus infinity.
LOWEST_FLOOR = -FLT_MAX


cdef struct PartnerList:  # One item's best partners so far, as a heap.
    int64_t start  # Where its candidates are in the pool.
    int32_t size
    int32_t room


cdef float nth_largest(float* values, int64_t size, int64_t n, float* spare) noexcept nogil:
    """Find it by quickselect, counting from 1. This overwrites both arrays, so that partitioning need not branch."""
    cdef int64_t i, n_above, n_below
    cdef float pivot, value
    while True:
        pivot, n_above, n_below = values[size // 2], 0, 0
        for i in range(size):
            value = values[i]
            values[n_above] = spare[n_below] = value
            n_above += value > pivot
            n_below += value < pivot
        if n <= n_above:
            size = n_above
        elif n <= size - n_below:
            return pivot
        else:
            n -= size - n_below
            values, spare, size = spare, values, n_below


@cython.final
cdef class PairGate:
    """Says which pairs may be in a list at all. Its arrays have an entry for each rank."""

    cdef const uint8_t[::1] may_be_left, may_be_right
    cdef const int32_t[::1] categories  # A negative category is none.
    cdef bint allows_same, allows_other
    cdef double min_confidence, min_lift

    def __cinit__(
        self, const uint8_t[::1] may_be_left, const uint8_t[::1] may_be_right, const int32_t[::1] categories,
        bint allows_same, bint allows_other, double min_confidence, double min_lift,
    ):
        self.may_be_left, self.may_be_right = may_be_left, may_be_right
        self.categories, self.allows_same, self.allows_other = categories, allows_same, allows_other
        self.min_confidence, self.min_lift = min_confidence, min_lift

    cdef void bar(self, PartnerRow* row, const int32_t* rank_counts) noexcept nogil:
        """Lower to minus infinity the bound of each pair that is not allowed."""
        cdef int32_t partner, category = self.categories[row.item]
        cdef bint is_left = self.may_be_left[row.item], is_right = self.may_be_right[row.item]
        cdef bint has_thresholds = self.min_confidence > 0 or self.min_lift > 0
        cdef bint is_same, fits, forward, backward
        cdef int64_t i
        cdef Counts counts
        for i in range(row.size):
            partner = row.partners[i]
            is_same = (category >= 0) & (self.categories[partner] == category)
            fits = self.allows_same if is_same else self.allows_other
            forward = fits & is_left & self.may_be_right[partner]
            backward = fits & is_right & self.may_be_left[partner]
            if has_thresholds:
                counts = Counts(both=row.counts[i], left=row.count, right=rank_counts[partner], total=row.total)
                forward = forward and self.is_strong(counts)
                backward = backward and self.is_strong(turned(counts))
            row.forward[i] = row.forward[i] if forward else -INFINITY
            row.backward[i] = row.backward[i] if backward else -INFINITY

    cdef inline bint is_strong(self, Counts counts) noexcept nogil:
        return value_of(CONFIDENCE, counts) >= self.min_confidence and value_of(LIFT, counts) >= self.min_lift


@cython.final
cdef class TopScan:
    """One thread's share of the scan.

    With `all_partners` a row has all of an item's partners, and fills only that item's list. That counts each pair
    twice, so it pays only if few items are to get lists, or the rows are short. It cannot use a table.
    """

    cdef Forest forest    # The pairs are counted in this, unless there is a table.
    cdef PairTable table
    cdef const int64_t[::1] limits  # Each segment's first rank that is not frequent.
    cdef int64_t n_ranks            # The highest of those limits.
    cdef Scorer scorer
    cdef PairGate gate  # It is None if every pair is allowed.
    cdef ListLimits list_limits
    cdef const int32_t[::1] rank_segments, weighted_paths
    cdef const int64_t[::1] segment_ranks, totals, min_counts
    cdef float[::1] floors
    cdef int64_t per_item
    cdef bint all_partners

    cdef RowCounter counter
    cdef PartnerRow row
    cdef int32_t* places  # The places in the row whose bounds reach some floor.
    cdef float* maxima    # These two are for `likely_floor`.
    cdef float* spare_maxima
    cdef Buffer row_arrays

    cdef Buffer lists     # PartnerList: one for each rank.
    cdef Buffer pool      # Candidate: the contents of the lists.
    cdef int64_t pool_size
    #: How many candidates the lists hold.
    cdef readonly int64_t n_kept

    def __cinit__(
        self, *, Forest forest, PairTable table, const int64_t[::1] limits, Scorer scorer, PairGate gate,
        ListLimits list_limits, const int32_t[::1] weighted_paths, const int32_t[::1] rank_segments,
        const int64_t[::1] segment_ranks, const int64_t[::1] totals,
        const int64_t[::1] min_counts, float[::1] floors, int64_t per_item, bint all_partners,
    ):
        self.n_ranks = np.max(limits, initial=0)
        cdef int64_t length = self.n_ranks + LANES
        cdef int32_t* arrays = <int32_t*>reserve(&self.row_arrays, N_ARRAYS * length, sizeof(int32_t))
        memset(arrays, 0, PARTNERS * length * sizeof(int32_t))
        reserve_cleared(&self.lists, self.n_ranks, sizeof(PartnerList))
        self.forest, self.table, self.limits, self.scorer, self.gate = forest, table, limits, scorer, gate
        self.rank_segments, self.segment_ranks = rank_segments, segment_ranks
        self.totals, self.min_counts, self.floors = totals, min_counts, floors
        self.per_item, self.all_partners, self.list_limits = per_item, all_partners, list_limits
        self.counter = RowCounter(
            trees=NULL, n_trees=0, weighted_paths=NULL,
            counts=arrays + COUNTERS * length, weights=arrays + WEIGHT_SUMS * length,
            cells=arrays + CELLS * length, cell_counts=arrays + CELL_COUNTS * length, n_cells=0,
        )
        if table is None:
            self.counter.trees, self.counter.n_trees = <Tree*>forest.trees.data, forest.n_trees
        self.row.partners = arrays + PARTNERS * length
        self.row.weights = self.row.counts = arrays + COUNTS * length
        self.row.forward, self.row.backward = <float*>arrays + FORWARD * length, <float*>arrays + BACKWARD * length
        self.places, self.maxima = arrays + PLACES * length, <float*>arrays + MAXIMA * length
        self.spare_maxima = <float*>arrays + SPARE_MAXIMA * length
        if weighted_paths is not None:
            self.weighted_paths = weighted_paths
            self.counter.weighted_paths = &weighted_paths[0]
            self.row.weights = arrays + WEIGHTS * length

    def __dealloc__(self):
        release(&self.row_arrays)
        release(&self.lists)
        release(&self.pool)

    def scan(self, const int32_t[::1] items, int64_t[::1] next_item, int64_t most_kept, int64_t[::1] stop):
        """Take items' rows in turn with the other threads. Raise `stop` once the lists hold over `most_kept`."""
        cdef int64_t i, first
        with nogil:
            while (first := fetch_add(&next_item[0], ROWS_PER_TURN)) < items.shape[0]:
                for i in range(first, min(first + ROWS_PER_TURN, items.shape[0])):
                    if load(&stop[0]):
                        break
                    self.scan_row(items[i])
                    if self.n_kept > most_kept:
                        store(&stop[0], 1)

    cdef int scan_row(self, int32_t item) except -1 nogil:
        cdef int64_t segment = self.rank_segments[item]
        cdef int32_t min_count = <int32_t>self.min_counts[segment]
        cdef int64_t first = self.segment_ranks[segment]
        cdef int64_t limit = self.limits[segment] if self.all_partners else item
        self.row.item, self.row.count, self.row.total = item, self.scorer.rank_counts[item], self.totals[segment]
        if self.table is None:
            count_row(&self.counter, &self.row, first, limit, min_count)
        else:
            copy_row(&self.counter, &self.row, row_of(self.table, item), first, min_count)
        self.scorer.bound(&self.row)
        if self.gate is not None:
            self.gate.bar(&self.row, &self.scorer.rank_counts[0])
        self.offer_partners_to_item()
        if not self.all_partners:
            self.offer_item_to_partners()
        return 0

    cdef int offer_partners_to_item(self) except -1 nogil:
        """Offer the likeliest partners first, so that few get into the list only to be pushed out again."""
        cdef float likely = max(self.likely_floor(), self.floors[self.row.item])
        self.offer_partners_from(likely, INFINITY)
        if self.floors[self.row.item] < likely:  # Some of those bounds were above their scores, or a limit applied.
            self.offer_partners_from(self.floors[self.row.item], likely)
        return 0

    cdef float likely_floor(self) noexcept nogil:
        """Estimate the Nth best bound: split the row into 3N groups, and take the Nth largest maximum."""
        cdef const float* bounds = self.row.forward
        cdef float* maxima = self.maxima
        cdef int64_t group, first, n_groups = min(GROUPS_PER_PLACE * self.per_item, self.row.size)
        if self.row.size <= self.per_item:
            return -FLT_MAX
        for group in range(n_groups):
            maxima[group] = bounds[group]
        first = n_groups
        while first < self.row.size:
            for group in range(min(n_groups, self.row.size - first)):
                maxima[group] = max(maxima[group], bounds[first + group])
            first += n_groups
        return nth_largest(maxima, n_groups, self.per_item, self.spare_maxima)

    cdef int offer_partners_from(self, float least, float offered) except -1 nogil:
        """Offer the partners whose bounds reach `least`. Those that reach a finite `offered` were offered before."""
        cdef const PartnerRow* row = &self.row
        cdef int64_t i, at
        cdef float bound
        for i in range(places_reaching(row.forward, row.size, least, self.places)):
            at = self.places[i]
            bound = row.forward[at]
            if bound >= self.floors[row.item] and (bound < offered or offered == INFINITY):
                self.offer(row.item, row.partners[at], at)
        return 0

    cdef int offer_item_to_partners(self) except -1 nogil:
        cdef const PartnerRow* row = &self.row
        cdef const float* floors = &self.floors[0]
        cdef int64_t i
        for i in range(row.size):
            if row.backward[i] >= floors[row.partners[i]]:
                self.offer(row.partners[i], row.item, i)
        return 0

    cdef inline int offer(self, int32_t left, int32_t right, int64_t at) except -1 nogil:
        """Score the row's pair at this place, and put `right` in the list of `left` if it belongs there."""
        cdef const int32_t* rank_counts = &self.scorer.rank_counts[0]
        cdef Counts counts = Counts(
            both=self.row.counts[at], left=rank_counts[left], right=rank_counts[right], total=self.row.total
        )
        cdef double score = self.scorer.score(left, right, counts, self.row.weights[at])
        cdef Candidate new = Candidate(score=score, count=self.row.counts[at], item=right)
        cdef PartnerList* best = <PartnerList*>self.lists.data + left
        cdef Candidate* heap
        if best.size == best.room and best.size < self.per_item:
            self.make_room(best)
        heap = <Candidate*>self.pool.data + best.start
        if (best.size == self.per_item and is_worse(new, heap[0])) or is_blocked(self.list_limits, left, right):
            return 0
        self.n_kept -= best.size
        best.size = <int32_t>keep_within_cap(self.list_limits, heap, best.size, self.per_item, new)
        self.n_kept += best.size
        # Any thread's floor is a true one, so a write that loses a race only costs a little pruning.
        if best.size == self.per_item and <float>heap[0].score > self.floors[left]:
            self.floors[left] = <float>heap[0].score
        return 0

    cdef int make_room(self, PartnerList* best) except -1 nogil:
        """Move a list to the end of the pool, with more room."""
        cdef int64_t i, room = min(max(GROWTH * <int64_t>best.room, FIRST_ROOM), self.per_item)
        cdef Candidate* pool = <Candidate*>reserve(&self.pool, self.pool_size + room, sizeof(Candidate))
        for i in range(best.size):
            pool[self.pool_size + i] = pool[best.start + i]
        best.start, best.room = self.pool_size, <int32_t>room
        self.pool_size += room
        return 0

    def list_sizes(self):
        """How many candidates each rank's list holds."""
        cdef int64_t[::1] sizes = np.zeros(self.floors.shape[0], np.int64)
        cdef int64_t item
        for item in range(self.n_ranks):
            sizes[item] = (<PartnerList*>self.lists.data)[item].size
        return np.asarray(sizes)

    def merge_into(
        self, const int64_t[::1] starts, int32_t[::1] sizes, Candidate[::1] merged, int64_t first, int64_t last
    ):
        """Offer the lists of ranks [first, last) to the merged heaps, of which rank i's is at `starts[i]`."""
        cdef const PartnerList* best
        cdef const Candidate* pool = <Candidate*>self.pool.data
        cdef int64_t item, i
        with nogil:
            for item in range(first, min(last, self.n_ranks)):
                best = <PartnerList*>self.lists.data + item
                for i in range(best.start, best.start + best.size):
                    sizes[item] = <int32_t>keep_within_cap(
                        self.list_limits, &merged[starts[item]], sizes[item], self.per_item, pool[i]
                    )


def sort_lists(const int64_t[::1] starts, const int32_t[::1] sizes, Candidate[::1] merged):
    """Sort each heap, best first. Heap i has `sizes[i]` candidates, from `starts[i]`."""
    cdef int64_t item
    with nogil:
        for item in range(sizes.shape[0]):
            if sizes[item]:
                sort_best_first(&merged[starts[item]], sizes[item])
