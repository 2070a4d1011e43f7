"""Counts many given sets of ranks at once, and adds up their items' amounts.

The sets are put in a trie, each with its rarest item first. The nodes just under the root are called tops. For each top
we visit only the baskets that hold its item, and in each of those only the commoner items, which come before it. Those
items lead straight to the top's children. Deeper nodes are reached by a walk that asks whether the basket has each.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fpcore.columnar._codebook cimport Codebook
from fpcore.columnar._sort cimport sort_distinct
from fpcore.runtime._buffer cimport Buffer, release, reserve
from fpcore.runtime._cpu cimport load, prefetch

cdef enum:
    AHEAD = 8  # A basket is fetched this many visits before it is needed.


# The same fields as NODE in trie.py, which says what they mean.
cdef struct Node:
    int32_t rank
    int32_t first_child
    int32_t end_child
    int32_t count
    int64_t first_sum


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


@cython.final
cdef class TrieCounter:
    """One thread's work on a trie. Threads may share `nodes` and `sums`, so long as they count different tops."""

    cdef const int32_t[::1] paths
    cdef const int64_t[:, ::1] amounts
    cdef Node[::1] nodes
    cdef int64_t[:, ::1] sums
    cdef int32_t[::1] child_of_rank  # the present top's child for each rank, or 0
    cdef uint32_t[::1] cell_of_rank  # where each rank was last seen
    cdef uint32_t[::1] path_cells    # at each depth of the walk, the cell that holds that node's item
    cdef int32_t[::1] path_nodes
    cdef int32_t[::1] next_children  # at each depth of the walk, the child to try next

    def __cinit__(self, paths, amounts, nodes, sums, int64_t n_ranks, int64_t largest_set):
        self.paths, self.amounts, self.nodes, self.sums = paths, amounts, nodes, sums
        self.child_of_rank = np.zeros(n_ranks, np.int32)
        self.cell_of_rank = np.zeros(n_ranks, np.uint32)
        self.path_cells = np.empty(largest_set, np.uint32)
        self.path_nodes = np.empty(largest_set, np.int32)
        self.next_children = np.empty(largest_set, np.int32)

    def count(
        self, int64_t first_top, int64_t end_top, const int64_t[::1] starts, const uint32_t[::1] cells,
        const int64_t[::1] stop,
    ):
        """Count the sets under some tops. Top i's item is in `cells[starts[i]:starts[i + 1]]`."""
        cdef int64_t top, at
        cdef int32_t child
        cdef bint is_deep
        with nogil:
            for top in range(first_top, end_top):
                is_deep = False
                for child in range(self.nodes[top].first_child, self.nodes[top].end_child):
                    self.child_of_rank[self.nodes[child].rank] = child
                    is_deep |= self.nodes[child].first_child < self.nodes[child].end_child
                for at in range(starts[top], starts[top + 1]):
                    if load(&stop[0]):
                        break
                    prefetch(&self.paths[cells[min(at + AHEAD, cells.shape[0] - 1)]])
                    self.visit_basket(<int32_t>top, cells[at], is_deep)
                for child in range(self.nodes[top].first_child, self.nodes[top].end_child):
                    self.child_of_rank[self.nodes[child].rank] = 0

    cdef inline void visit_basket(self, int32_t top, int64_t top_cell, bint is_deep) noexcept nogil:
        """Count every node under a top that one basket holds. The basket has the top's item in `top_cell`."""
        cdef const int32_t* paths = &self.paths[0]
        cdef const int32_t* child_of_rank = &self.child_of_rank[0]
        cdef int64_t cell, first_cell = top_cell
        cdef int32_t child
        self.record(top, 0, top_cell)
        while is_deep and paths[first_cell - 1] >= 0:
            first_cell -= 1
            self.cell_of_rank[paths[first_cell]] = <uint32_t>first_cell
        cell = top_cell - 1
        while paths[cell] >= 0:
            child = child_of_rank[paths[cell]]
            if child:
                self.record(child, 1, cell)
                if is_deep:
                    self.walk_below(child, first_cell, top_cell)
            cell -= 1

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
        if first_sum >= 0:
            for limb in range(self.sums.shape[1]):
                for level in range(depth + 1):
                    self.sums[first_sum + level, limb] += self.amounts[self.path_cells[level], limb]
