"""One level of the search: the conditional tree of a prefix."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer
from fpcore.mining.itemsets._holders cimport Columns, Holders, Member
from fpcore._tree cimport Builder, Counter, Forest, Tree
from fpcore.mining.itemsets._words cimport Words


cdef struct Frame:
    # Members [first, n_live) can extend the prefix, each in turn with those before it. Members
    # [n_live, n_members) belong to other branches, and only tell whether a set is closed or maximal.
    Member* members
    int64_t first, n_live, n_members
    int64_t current           # the member being explored
    int64_t height, optional  # of the prefix
    bint has_words            # the paths are `words`, not `trees`
    bint has_columns          # other branches' members are in bit columns, not on the paths
    const Tree* trees
    int64_t n_trees
    Words words
    Holders holders
    Tree tree
    Buffer member_store, path_store


cdef struct Projection:  # the paths of `parent` that hold one of its members
    const Frame* parent
    int64_t header       # their header list
    int64_t pivot        # that member
    uint32_t limit       # codes from here up are ignored
    int64_t n_cells


cdef struct Scratch:
    Builder builder
    Counter counter
    Buffer code_map  # all zero between calls
    Buffer slots


cdef int make_root(
    Frame* root, Forest forest, int64_t segment, Columns* columns, bint weighted, Scratch* scratch
) except -1 nogil
cdef int find_members(Frame* child, Projection* source, int32_t min_count, Scratch* scratch) except -1 nogil
cdef int make_columns(Frame* child, const Projection* source, Columns* columns) except -1 nogil
cdef int make_words(Frame* child, const Projection* source, Columns* columns, Scratch* scratch) except -1 nogil
cdef int32_t make_tree(
    Frame* child, const Projection* source, bint whole_rows, Scratch* scratch, const int64_t* stop
) except -1 nogil
cdef void release_frame(Frame* frame) noexcept nogil
cdef void release_scratch(Scratch* scratch) noexcept nogil
