"""The FP-tree.

A *path* is a run of ascending item codes in one shared array, after a cell that holds its negated
weight. Read as unsigned, the next path's weight cell exceeds every code, so it ends the run.

A node keeps no links. It points at one path that runs through it, so its ancestors are the codes
before its own item: one sequential read.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.runtime._buffer cimport Buffer


cdef struct Node:
    uint32_t path  # where a path through this node starts
    int32_t count


cdef struct Tree:
    const int32_t* paths  # borrowed
    Buffer nodes          # Node, grouped by item: the header lists
    Buffer headers        # uint32: where each item's nodes start, then where the last end


cdef struct Row:
    uint32_t path
    int32_t length  # how much of the path goes into the tree


cdef struct Builder:  # scratch that one thread reuses from tree to tree
    Buffer rows       # Row: filled by the caller
    Buffer shared     # int32: how long a prefix each sorted row shares with the one before
    Buffer moved, keys, key_counts, distinct_keys, groups, pending, sorting


cdef struct Partner:
    int32_t item
    int32_t count


cdef struct Counter:  # scratch for counting partners
    Buffer counts     # int32 for each item; all zero between calls
    Buffer partners   # Partner: the last call's answer
    Buffer found, sorting
    int64_t visited   # path cells that the last call read


cdef int build_tree(
    Tree* tree, Builder* builder, int64_t n_rows, int64_t n_items, bint whole_rows, const int64_t* stop
) except -1 nogil
cdef int64_t count_partners(
    Counter* counter, const Tree* trees, int64_t n_trees, int64_t item,
    uint32_t first, uint32_t limit, int32_t min_count,
) except -1 nogil
cdef void release_tree(Tree* tree) noexcept nogil
cdef void release_builder(Builder* builder) noexcept nogil
cdef void release_counter(Counter* counter) noexcept nogil


cdef inline const Node* header_start(const Tree* tree, int64_t item) noexcept nogil:
    """The item's first node. Its list ends where the next item's starts."""
    return <Node*>tree.nodes.data + (<uint32_t*>tree.headers.data)[item]


cdef class Forest:
    cdef Buffer trees  # Tree
    cdef int64_t n_trees
    cdef const int32_t[::1] paths
    cdef const uint32_t[::1] starts
    cdef const int64_t[::1] segment_baskets
    cdef const int64_t[::1] limits
    cdef int64_t n_items

    cdef int64_t gather(self, Builder* builder, int64_t first, int64_t last) except -1 nogil
