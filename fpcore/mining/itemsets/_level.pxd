"""One level of the search: the conditional tree of a prefix, and the items that are frequent in it."""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore._tree cimport Builder, Counter, Tree
from fpcore.mining.itemsets._bit_paths cimport BitPaths
from fpcore.mining.itemsets._prefix cimport Member
from fpcore.mining.itemsets._tid_bitsets cimport BitsetWriter, Cover, TidBitsets
from fpcore.runtime._buffer cimport Buffer


cdef struct Level:
    # Members [first, n_candidates) are *candidates*: each in turn extends the prefix, and those before it may follow.
    # Members [n_candidates, n_members) are *excluded*: other branches add them. They are kept only to tell whether
    # a set is closed or maximal.
    Member* members
    int64_t first              # This is 0, except at the root, where it is the segment's first rank.
    int64_t n_candidates, n_members
    int64_t current            # The candidate that is being explored.
    int64_t height, n_perfect  # The state of the prefix at this level.

    # The conditional tree has one of two forms.
    bint has_bit_paths
    BitPaths bit_paths
    const Tree* trees  # These are the forest's parts at the root, and just `tree` below it.
    int64_t n_trees
    Tree tree

    # With tid bitsets, those answer for the excluded items, and the paths need hold only the candidates.
    bint has_bitsets
    Cover cover  # The baskets that hold the prefix.

    Buffer member_store  # Member: this owns `members`, except at the root.
    Buffer path_store    # int32: this owns the paths of `tree`.


cdef struct Projection:  # The paths of a level that hold one of its members: that member's conditional pattern base.
    const Level* parent
    int64_t pivot    # The member's place in `parent.members`.
    int64_t header   # The header list that has those paths.
    uint32_t limit   # Codes from here up are ignored.
    int64_t n_cells  # How many cells the paths have below the limit. `find_members` fills this in.


cdef struct Scratch:  # The memory that one thread reuses from level to level.
    Builder builder
    Counter counter
    Buffer code_map      # What each of a parent's codes becomes in its child. It is all zero between calls.
    Buffer slots         # int32: the hash table of `merge_bit_paths`.
    Buffer subset_table  # int32: the answer of `count_subsets`.
    TidBitsets bitsets   # These serve the first level that has bitsets, and all the levels below it.
    Buffer bitset_store  # uint64: this owns the bitsets, unless they are borrowed from the `Root`.
    BitsetWriter writer


cdef int find_members(Level* child, Projection* projection, int32_t min_count, Scratch* scratch) except -1 nogil
cdef int make_bitsets(Level* child, const Projection* projection, Scratch* scratch) except -1 nogil
cdef int make_bit_paths(Level* child, const Projection* projection, bint add_bitsets, Scratch* scratch) except -1 nogil
cdef int32_t make_tree(
    Level* child, const Projection* projection, Scratch* scratch, const int64_t* stop, bint keep_excluded
) except -1 nogil
cdef void release_level(Level* level) noexcept nogil
cdef void release_scratch(Scratch* scratch) noexcept nogil
