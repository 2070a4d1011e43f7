"""Counts many given sets of ranks at once, adds up their items' amounts, and finds their repeat buyers.

The sets are put in a trie, each with its rarest item first. The nodes just under the root are called tops. For each top
we visit only the baskets that hold its item, and in each of those only the commoner items, which come before it.

A top's children are pairs, and most sets are no larger. They are tallied in a table by rank, with no branch to
mispredict. Deeper nodes are reached by a walk that asks whether the basket has each.

For repeats, a top's baskets are visited history by history, so a node need only remember the last history that held its
set. A history that has the top's item just once can repeat none of its sets, and is skipped.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fpcore.columnar._arrays cimport sort_distinct
from fpcore.columnar._codebook cimport Codebook
from fpcore.runtime._buffer cimport Buffer, release, reserve
from fpcore.runtime._cpu cimport load, prefetch

cdef enum:
    AHEAD = 8  # A basket is fetched this many visits before it is needed.
    AMOUNTS_PER_LINE = 8  # A cache line holds this many limbs.


# The same fields as NODE in trie.py, which says what they mean.
cdef struct Node:
    int32_t rank
    int32_t first_child
    int32_t end_child
    int32_t count
    int64_t first_sum


# The amounts of a top's item and of a commoner one, over the baskets that hold both. They are unsigned so that the
# entries that nobody reads or clears may wrap around.
cdef struct PairSums:
    uint64_t top
    uint64_t other


# The same fields as TALLY in trie.py.
cdef struct Tally:
    int64_t repeats
    int64_t basket_pairs
    uint32_t history
    uint32_t run


cdef inline void tally_basket(Tally* tally, uint32_t history) noexcept nogil:
    """Note one more basket that holds a set. A history's baskets must come one after another."""
    cdef uint32_t earlier = tally.run if tally.history == history else 0
    tally.repeats += earlier > 0
    tally.basket_pairs += earlier
    tally.history, tally.run = history, earlier + 1


cdef inline bint recurs(const uint32_t* histories, int64_t i, int64_t n) noexcept nogil:
    """Whether one of `n` histories, which are in order, is there more than once."""
    return (i > 0 and histories[i - 1] == histories[i]) or (i + 1 < n and histories[i + 1] == histories[i])


def number_prefixes(const int64_t[::1] offsets, const int32_t[::1] ranks, int64_t n_ranks):
    """Number the distinct prefixes of sets, each taken from its rarest item. No set may be empty or repeat a rank.

    Returns each prefix's parent, or -1, and its last rank; each set's own prefix; and each element's depth in its set.
    """
    cdef Codebook prefixes = Codebook()
    cdef int32_t[::1] set_prefixes = np.empty(offsets.shape[0] - 1, np.int32)
    cdef int32_t[::1] depths = np.empty(ranks.shape[0], np.int32)
    cdef int32_t[::1] depth_of_rank = np.zeros(n_ranks, np.int32)
    cdef Buffer set_buffer = Buffer(NULL, 0), scratch = Buffer(NULL, 0)
    cdef int32_t* ascending
    cdef int64_t i, at, size, depth
    cdef int32_t prefix, rank
    prefixes.is_wide = True
    try:
        with nogil:
            for i in range(set_prefixes.shape[0]):
                size = offsets[i + 1] - offsets[i]
                ascending = <int32_t*>reserve(&set_buffer, size, sizeof(int32_t))
                memcpy(ascending, &ranks[offsets[i]], size * sizeof(int32_t))
                sort_distinct(ascending, size, n_ranks, &scratch)
                prefix = -1
                for depth in range(size):
                    rank = ascending[size - 1 - depth]
                    depth_of_rank[rank] = <int32_t>depth
                    prefix = prefixes.encode_integer(<uint64_t>(prefix + 1) << 32 | <uint64_t>rank)
                set_prefixes[i] = prefix
                for at in range(offsets[i], offsets[i + 1]):
                    depths[at] = depth_of_rank[ranks[at]]
    finally:
        release(&set_buffer)
        release(&scratch)
    keys = prefixes.integers()
    return ((keys >> 32) - 1).astype(np.int32), keys.astype(np.int32), np.asarray(set_prefixes), np.asarray(depths)


def list_cells(const int32_t[::1] paths, int64_t[::1] next_places, uint32_t[::1] cells):
    """Put each cell of `paths` at its rank's next place in `cells`, unless that place is -1."""
    cdef int64_t cell
    with nogil:
        for cell in range(paths.shape[0]):
            if paths[cell] >= 0 and next_places[paths[cell]] >= 0:
                cells[next_places[paths[cell]]] = <uint32_t>cell
                next_places[paths[cell]] += 1


def list_cells_by_history(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] baskets, const int64_t[::1] history_starts,
    int64_t[::1] next_places, uint32_t[::1] cells, uint32_t[::1] histories,
):
    """Like `list_cells`, in the order of `baskets`, and with each cell's history beside it in `histories`."""
    cdef int64_t history, i, cell, place
    with nogil:
        for history in range(history_starts.shape[0] - 1):
            for i in range(history_starts[history], history_starts[history + 1]):
                for cell in range(starts[baskets[i]], starts[baskets[i] + 1] - 1):
                    place = next_places[paths[cell]]
                    if place >= 0:
                        cells[place], histories[place] = <uint32_t>cell, <uint32_t>history
                        next_places[paths[cell]] += 1


@cython.final
cdef class TrieCounter:
    """One thread's work on a trie. Threads may share `nodes` and `sums`, so long as they take different tops.

    If `sums` has any rows it adds up amounts. If `tallies` has, which is one for each node, it finds repeats.
    Otherwise it counts baskets.
    """

    cdef const int32_t[::1] paths
    cdef const int64_t[:, ::1] amounts
    cdef Node[::1] nodes
    cdef int64_t[:, ::1] sums
    cdef Tally[::1] tallies
    cdef const int64_t[::1] stop
    cdef uint32_t history            # that of the basket which is being walked
    cdef uint32_t[::1] pair_counts   # by the commoner item's rank
    cdef PairSums[::1] pair_sums     # likewise
    cdef Tally[::1] pair_tallies     # likewise
    cdef int32_t[::1] child_of_rank  # the present top's child for each rank, if it has children itself, or else 0
    cdef uint32_t[::1] cell_of_rank  # where each rank was last seen
    cdef uint32_t[::1] path_cells    # at each depth of the walk, the cell that holds that node's item
    cdef int32_t[::1] path_nodes
    cdef int32_t[::1] next_children  # at each depth of the walk, the child to try next

    def __cinit__(self, paths, amounts, nodes, sums, tallies, int64_t n_ranks, int64_t largest_set, stop):
        self.paths, self.amounts, self.nodes, self.sums, self.stop = paths, amounts, nodes, sums, stop
        self.tallies, self.pair_tallies = tallies, np.zeros(n_ranks if len(tallies) else 0, tallies.dtype)
        self.pair_counts = np.zeros(n_ranks, np.uint32)
        self.pair_sums = np.zeros(n_ranks, [("top", np.uint64), ("other", np.uint64)])
        self.child_of_rank = np.zeros(n_ranks, np.int32)
        self.cell_of_rank = np.zeros(n_ranks, np.uint32)
        self.path_cells = np.empty(largest_set, np.uint32)
        self.path_nodes = np.empty(largest_set, np.int32)
        self.next_children = np.empty(largest_set, np.int32)

    def count(
        self, int64_t first_top, int64_t end_top, const int64_t[::1] starts, const uint32_t[::1] cells,
        const uint32_t[::1] histories,
    ):
        """Do the sets under some tops. Rank r is in `cells[starts[r]:starts[r + 1]]`. Only repeats need `histories`."""
        cdef int64_t top, limb, first, n
        cdef const uint32_t* top_histories = NULL
        with nogil:
            for top in range(first_top, end_top):
                first = starts[self.nodes[top].rank]
                n = starts[self.nodes[top].rank + 1] - first
                if self.tallies.shape[0]:
                    top_histories = &histories[first]
                    self.tally_pairs(top, &cells[first], top_histories, n)
                elif self.sums.shape[0]:
                    for limb in range(self.sums.shape[1]):
                        self.sum_pairs(&self.nodes[top], &cells[first], n, limb)
                else:
                    self.count_pairs(&self.nodes[top], &cells[first], n)
                self.walk_baskets(&self.nodes[top], &cells[first], top_histories, n)

    cdef void count_pairs(self, Node* top, const uint32_t* top_cells, int64_t n) noexcept nogil:
        """Count a top, whose item is in these `n` cells, and its children."""
        cdef const int32_t* paths = &self.paths[0]
        cdef uint32_t* counts = &self.pair_counts[0]
        cdef int64_t i, cell, child
        top.count = <int32_t>n
        for child in range(top.first_child, top.end_child):
            counts[self.nodes[child].rank] = 0
        for i in range(n):
            if load(&self.stop[0]):
                return
            prefetch(paths + top_cells[min(i + AHEAD, n - 1)])
            cell = top_cells[i] - 1
            while paths[cell] >= 0:
                counts[paths[cell]] += 1
                cell -= 1
        for child in range(top.first_child, top.end_child):
            self.nodes[child].count = <int32_t>counts[self.nodes[child].rank]

    cdef void tally_pairs(
        self, int64_t top, const uint32_t* top_cells, const uint32_t* histories, int64_t n
    ) noexcept nogil:
        """Find the repeats of a top, whose item is in these `n` cells, and those of its children."""
        cdef const int32_t* paths = &self.paths[0]
        cdef Tally* tallies = &self.pair_tallies[0]
        cdef int64_t i, cell, child
        cdef uint32_t history
        for child in range(self.nodes[top].first_child, self.nodes[top].end_child):
            tallies[self.nodes[child].rank] = self.tallies[child]
        for i in range(n):
            if load(&self.stop[0]):
                return
            prefetch(paths + top_cells[min(i + AHEAD, n - 1)])
            if not recurs(histories, i, n):
                continue
            history, cell = histories[i], top_cells[i] - 1
            tally_basket(&self.tallies[top], history)
            while paths[cell] >= 0:
                tally_basket(&tallies[paths[cell]], history)
                cell -= 1
        for child in range(self.nodes[top].first_child, self.nodes[top].end_child):
            self.tallies[child] = tallies[self.nodes[child].rank]

    cdef void sum_pairs(self, const Node* top, const uint32_t* top_cells, int64_t n, int64_t limb) noexcept nogil:
        """Add up one limb of the amounts for a top, whose item is in these `n` cells, and for its children."""
        cdef const int32_t* paths = &self.paths[0]
        cdef const int64_t* amounts = &self.amounts[0, limb]
        cdef PairSums* sums = &self.pair_sums[0]
        cdef int64_t i, cell, child, top_amount, top_total = 0, stride = self.amounts.shape[1]
        cdef const Node* node
        for child in range(top.first_child, top.end_child):
            sums[self.nodes[child].rank] = PairSums(top=0, other=0)
        for i in range(n):
            if load(&self.stop[0]):
                return
            cell = top_cells[min(i + AHEAD, n - 1)]
            prefetch(paths + cell)
            prefetch(amounts + cell * stride)
            prefetch(amounts + max(cell * stride - AMOUNTS_PER_LINE, 0))
            top_amount = amounts[top_cells[i] * stride]
            top_total += top_amount
            cell = top_cells[i] - 1
            while paths[cell] >= 0:
                sums[paths[cell]].top += <uint64_t>top_amount
                sums[paths[cell]].other += <uint64_t>amounts[cell * stride]
                cell -= 1
        if top.first_sum >= 0:
            self.sums[top.first_sum, limb] = top_total
        for child in range(top.first_child, top.end_child):
            node = &self.nodes[child]
            if node.first_sum >= 0:
                self.sums[node.first_sum, limb] = <int64_t>sums[node.rank].top
                self.sums[node.first_sum + 1, limb] = <int64_t>sums[node.rank].other

    cdef void walk_baskets(
        self, const Node* top, const uint32_t* top_cells, const uint32_t* histories, int64_t n
    ) noexcept nogil:
        """Do the nodes below a top's children, if there are any, basket by basket."""
        cdef int64_t i
        cdef int32_t child
        cdef bint is_deep = False
        for child in range(top.first_child, top.end_child):
            if self.nodes[child].first_child < self.nodes[child].end_child:
                self.child_of_rank[self.nodes[child].rank] = child
                is_deep = True
        if not is_deep:
            return
        for i in range(n):
            if load(&self.stop[0]):
                break
            prefetch(&self.paths[top_cells[min(i + AHEAD, n - 1)]])
            if histories != NULL:
                if not recurs(histories, i, n):
                    continue
                self.history = histories[i]
            self.walk_basket(top_cells[i])
        for child in range(top.first_child, top.end_child):
            self.child_of_rank[self.nodes[child].rank] = 0

    cdef inline void walk_basket(self, int64_t top_cell) noexcept nogil:
        """Walk below each of the top's children that one basket holds. It has the top's item in `top_cell`."""
        cdef int64_t cell, first_cell = top_cell
        cdef int32_t child
        while self.paths[first_cell - 1] >= 0:
            first_cell -= 1
            self.cell_of_rank[self.paths[first_cell]] = <uint32_t>first_cell
        self.path_cells[0] = <uint32_t>top_cell
        for cell in range(first_cell, top_cell):
            child = self.child_of_rank[self.paths[cell]]
            if child:
                self.path_cells[1] = <uint32_t>cell
                self.walk_below(child, first_cell, top_cell)

    cdef void walk_below(self, int32_t child, int64_t first_cell, int64_t top_cell) noexcept nogil:
        """Count, depth first, the nodes under a top's child whose items are all in cells [first_cell, top_cell)."""
        cdef int64_t cell, depth = 1
        cdef int32_t node
        self.path_nodes[1], self.next_children[1] = child, self.nodes[child].first_child
        while depth > 0:
            node = self.next_children[depth]
            if node == self.nodes[self.path_nodes[depth]].end_child:
                depth -= 1
                continue
            self.next_children[depth] += 1
            cell = self.cell_of_rank[self.nodes[node].rank]
            if first_cell <= cell < top_cell:  # Otherwise the rank was last seen in another basket.
                depth += 1
                self.record(node, depth, cell)
                self.path_nodes[depth], self.next_children[depth] = node, self.nodes[node].first_child

    cdef inline void record(self, int32_t node, int64_t depth, int64_t cell) noexcept nogil:
        """Count a basket for a node, whose own item is in `cell`. If the node has sums, add each item's amount."""
        cdef int64_t level, limb, first_sum = self.nodes[node].first_sum
        self.nodes[node].count += 1
        self.path_cells[depth] = <uint32_t>cell
        if self.tallies.shape[0]:
            tally_basket(&self.tallies[node], self.history)
        elif first_sum >= 0:
            for limb in range(self.sums.shape[1]):
                for level in range(depth + 1):
                    self.sums[first_sum + level, limb] += self.amounts[self.path_cells[level], limb]
