"""The FP-tree of Han, Pei and Yin: a trie of the baskets, with a header list of each item's nodes.

A *path* is a run of ascending item codes in one shared array, after a cell that holds its negated
weight. Read as unsigned, the next path's weight cell exceeds every code, so it ends the run.

A node keeps no links. It points at one path that runs through it, so its ancestors are the codes
before its own item, which take one sequential read. docs/search.md has an example.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.runtime._buffer cimport Buffer
from fpcore.runtime._cpu cimport prefetch

cdef enum:
    NODES_AHEAD = 12     # A path is fetched from memory this many nodes before it is read.
    CELLS_PER_LINE = 16  # How many path cells a cache line holds.


cdef struct Node:
    uint32_t path  # Where a path through this node starts.
    int32_t count  # The total weight of the paths through this node.


cdef struct Tree:
    const int32_t* paths  # The array of paths, which the tree only borrows.
    Buffer nodes          # Node: all the nodes, grouped by item. Each group is that item's header list.
    int64_t n_nodes
    Buffer headers        # uint32: where each item's nodes start, and then where the last item's end.


cdef struct Insertion:  # A path that is to go into a tree.
    uint32_t path   # Where the path starts.
    int32_t length  # How many of its items get nodes.


cdef struct Builder:  # Scratch memory for building, which one thread reuses from tree to tree.
    Buffer insertions     # Insertion: the paths of the next tree. The caller fills this one.
    Buffer shared         # int32: how many leading items each sorted path shares with the one before it.
    Buffer groups         # The stack of groups of paths that are still to be sorted.
    Buffer keys           # int32: each path's sort key in the current pass.
    Buffer key_counts     # int32: how many paths have each key. It is all zero between passes.
    Buffer distinct_keys  # int32: the keys that occur in the current pass.
    Buffer moved          # Insertion: where a pass puts the paths before it copies them back.
    Buffer pending        # int32: for each depth, the weight that is still to be added to a node there.
    Buffer sorting        # Room for `sort_distinct`.


cdef struct Partner:  # An item that shares baskets with another.
    int32_t item
    int32_t count  # How many baskets hold both.


cdef struct Counter:  # Scratch memory for `count_partners`, which one thread reuses from item to item.
    Buffer counts    # int32: a counter for each item. They are all zero between calls.
    Buffer partners  # Partner: the last call's answer.
    Buffer found     # int32: the partners' items, before they are sorted.
    Buffer sorting   # Room for `sort_distinct`.
    int64_t visited  # How many path cells the last call read.


cdef int sort_paths(
    Builder* builder, const int32_t* paths, int64_t n_paths, int64_t n_items, bint ordered, const int64_t* stop
) except -1 nogil
cdef int build_tree(
    Tree* tree, Builder* builder, int64_t n_paths, int64_t n_items, bint merge_paths, const int64_t* stop
) except -1 nogil
cdef int64_t count_partners(
    Counter* counter, const Tree* trees, int64_t n_trees, int64_t item,
    uint32_t first, uint32_t limit, int32_t min_count,
) except -1 nogil
cdef void release_tree(Tree* tree) noexcept nogil
cdef void release_builder(Builder* builder) noexcept nogil
cdef void release_counter(Counter* counter) noexcept nogil


cdef inline const Node* header_start(const Tree* tree, int64_t item) noexcept nogil:
    """The first node of the item's header list. The list ends where the next item's starts."""
    return <Node*>tree.nodes.data + (<uint32_t*>tree.headers.data)[item]


cdef inline void prefetch_later_path(const Tree* tree, const Node* node, const uint32_t* paths) noexcept nogil:
    """Start to fetch the path of a later node, from its weight cell on.

    That node may be in the next item's list. Most lists are short, and the next one is usually read next.
    """
    if node - <Node*>tree.nodes.data + NODES_AHEAD < tree.n_nodes:
        prefetch(paths + node[NODES_AHEAD].path - 1)
        prefetch(paths + node[NODES_AHEAD].path - 1 + CELLS_PER_LINE)


cdef class Forest:
    cdef Buffer trees                        # Tree: the parts.
    cdef int64_t n_trees
    cdef const int32_t[::1] paths            # This and the next two are `RankedBaskets`' arrays of the same names.
    cdef const uint32_t[::1] starts
    cdef const int64_t[::1] segment_baskets
    cdef const int64_t[::1] limits           # Each segment's first rank that is left out of the tree.
    cdef int64_t n_items                     # The highest of the limits, and so the number of header lists.

    cdef int64_t gather(self, Builder* builder, int64_t segment, int64_t first, int64_t last) except -1 nogil
