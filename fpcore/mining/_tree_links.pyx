"""Works out the links between an FP-tree's nodes. The miners need none, so they exist only for showing the tree."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from fpcore._tree cimport Builder, Forest, Insertion, release_builder, sort_paths
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport load

cdef enum:
    ROOT = 0     # Each segment's nodes are numbered from its root.
    NO_NODE = 0  # The root is nobody's child or sibling, so its number can stand for none.

cdef struct LinkedNode:
    int64_t segment
    int64_t number   # The node's place in its segment's tree, depth first.
    int64_t rank     # The node's item. It means nothing for the root.
    int64_t count    # How many baskets run through the node. The root shows 0.
    int64_t child    # The number of its first child.
    int64_t sibling  # The number of its next sibling.
    int64_t parent   # The number of its parent.

LINKED_NODE = np.dtype(
    [(field, np.int64) for field in ("segment", "number", "rank", "count", "child", "sibling", "parent")]
)


@cython.final
cdef class Linker:
    """Lists the nodes of each segment's tree in turn. The forest need not have been built."""

    cdef Forest forest
    cdef Builder builder
    cdef Buffer nodes  # LinkedNode: those of all the segments so far.
    cdef Buffer trail  # int64: the number of the node at each depth of the latest path.
    cdef int64_t n_nodes

    def __cinit__(self, Forest forest):
        self.forest = forest

    def __dealloc__(self):
        release_builder(&self.builder)
        release(&self.nodes)
        release(&self.trail)

    def link(self, int64_t most_nodes, const int64_t[::1] stop):
        """List the nodes. Returns the segment that would take them past `most_nodes`, or None if they all fit."""
        cdef Forest forest = self.forest
        cdef int64_t segment, first, last, n_paths, n_new
        with nogil:
            for segment in range(forest.limits.shape[0]):
                first, last = forest.segment_baskets[segment], forest.segment_baskets[segment + 1]
                n_paths = forest.gather(&self.builder, segment, first, last)
                sort_paths(&self.builder, &forest.paths[0], n_paths, forest.n_items, ordered=True, stop=&stop[0])
                if load(&stop[0]):
                    break
                n_new = self.count_nodes(n_paths)
                if self.n_nodes + n_new > most_nodes:
                    with gil:
                        return segment
                self.add_tree(segment, n_paths, n_new)
        return None

    def listed_nodes(self):
        """The nodes, as an array of LINKED_NODE."""
        return to_numpy(&self.nodes, self.n_nodes, LINKED_NODE)

    cdef int64_t count_nodes(self, int64_t n_paths) noexcept nogil:
        """How many nodes the builder's sorted paths make, with the root."""
        cdef const Insertion* insertions = <Insertion*>self.builder.insertions.data
        cdef const int32_t* shared = <int32_t*>self.builder.shared.data
        cdef int64_t i, n_nodes = 1
        for i in range(n_paths):
            n_nodes += insertions[i].length - shared[i]
        return n_nodes

    cdef int add_tree(self, int64_t segment, int64_t n_paths, int64_t n_new) except -1 nogil:
        """Append the `n_new` nodes of the builder's sorted paths."""
        cdef const Insertion* insertions = <Insertion*>self.builder.insertions.data
        cdef const int32_t* shared = <int32_t*>self.builder.shared.data
        cdef LinkedNode* nodes = <LinkedNode*>reserve(&self.nodes, self.n_nodes + n_new, sizeof(LinkedNode))
        cdef int64_t* trail = <int64_t*>reserve_cleared(&self.trail, n_new, sizeof(int64_t))
        cdef int64_t i, depth, parent, number = ROOT
        nodes += self.n_nodes
        nodes[ROOT] = new_node(segment, ROOT, 0, NO_NODE)
        for i in range(n_paths):
            for depth in range(shared[i], insertions[i].length):
                number += 1
                parent = trail[depth]
                nodes[number] = new_node(segment, number, self.forest.paths[insertions[i].path + depth], parent)
                if nodes[parent].child == NO_NODE:
                    nodes[parent].child = number
                else:
                    nodes[trail[depth + 1]].sibling = number
                trail[depth + 1] = number
            nodes[trail[insertions[i].length]].count += 1
        # So far a node counts only the baskets that end at it. Children come after their parents.
        for number in range(n_new - 1, ROOT, -1):
            if nodes[number].parent != ROOT:
                nodes[nodes[number].parent].count += nodes[number].count
        self.n_nodes += n_new
        return 0


cdef inline LinkedNode new_node(int64_t segment, int64_t number, int64_t rank, int64_t parent) noexcept nogil:
    return LinkedNode(segment=segment, number=number, rank=rank, count=0, child=NO_NODE, sibling=NO_NODE, parent=parent)
