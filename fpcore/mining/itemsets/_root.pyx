"""The top level of the search, whose prefix is empty. It is built once, and every thread then reads it."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fpcore._tree cimport Tree
from fpcore.mining.itemsets._bit_paths cimport merge_bit_paths, release_bit_paths, reserve_bit_paths
from fpcore.mining.itemsets._prefix cimport Member
from fpcore.mining.itemsets._tid_bitsets cimport (
    add_path,
    bitsets_pay,
    cover_all,
    finish_bitsets,
    release_cover,
    start_bitsets,
    stride_for,
    words_for,
)
from fpcore.runtime._buffer cimport release, reserve, reserve_cleared
from fpcore.runtime._cpu cimport WORD_BITS, bit_at, lowest_bit

#: A bit path holds this many items.
MOST_BIT_PATH_ITEMS = WORD_BITS


def root_suits_bitsets(int64_t n_bits, int64_t n_cells):
    """Whether the baskets are so dense that closed and maximal sets are best judged by tid bitsets from the root on."""
    return bitsets_pay(n_bits, n_cells)


@cython.final
cdef class Root:
    """The root level of every segment. With `has_bit_paths` it needs only the forest's baskets, and not its trees."""

    def __cinit__(self, Forest forest, const int64_t[::1] segment_ranks, bint has_bit_paths, bint has_bitsets):
        self.forest = forest
        self.segment_ranks = segment_ranks
        self.has_bit_paths = has_bit_paths
        self.has_bitsets = has_bitsets
        reserve(&self.members, forest.n_items, sizeof(Member))
        reserve_cleared(&self.segments, forest.limits.shape[0], sizeof(SegmentRoot))

    def __dealloc__(self):
        release(&self.members)
        release(&self.segments)
        release_bit_paths(&self.bit_paths)
        release(&self.bitset_store)
        release_cover(&self.full_cover)
        release(&self.slots)
        release(&self.writer.block)

    def build(self, const int32_t[::1] rank_counts, bint bit_for_each_basket):
        """Make the members, bit paths and tid bitsets.

        Equal bit paths share a bit in the tid bitsets, unless `bit_for_each_basket`. Maximal sets need that, since
        they count the bits.
        """
        cdef const int32_t* counts = &rank_counts[0] if rank_counts.shape[0] else NULL
        cdef int64_t segment, most_tids = 0
        with nogil:
            for segment in range(self.forest.limits.shape[0]):
                self.add_members(segment, counts)
                if self.has_bit_paths:
                    self.add_bit_paths(segment)
                if self.has_bitsets and self.has_bit_paths and not bit_for_each_basket:
                    self.add_bitsets_of_bit_paths(segment)
                elif self.has_bitsets:
                    self.add_bitsets_of_baskets(segment)
                most_tids = max(most_tids, self.part(segment).n_tids)
            cover_all(&self.full_cover, most_tids)

    cdef int add_members(self, int64_t segment, const int32_t* rank_counts) except -1 nogil:
        cdef Member* members = <Member*>self.members.data
        cdef int32_t rank, place, first = <int32_t>self.segment_ranks[segment]
        for rank in range(first, <int32_t>self.forest.limits[segment]):
            place = rank - first
            members[rank] = Member(
                rank=rank, count=rank_counts[rank], code=place if self.has_bit_paths else rank, bitset=place
            )
        return 0

    cdef int add_bit_paths(self, int64_t segment) except -1 nogil:
        cdef const uint32_t* paths = <const uint32_t*>&self.forest.paths[0]
        cdef const uint32_t* starts = &self.forest.starts[self.forest.segment_baskets[segment]]
        cdef const uint32_t* cell
        cdef uint32_t first = <uint32_t>self.segment_ranks[segment], limit = <uint32_t>self.forest.limits[segment]
        cdef int64_t basket, n_earlier = self.bit_paths.size
        cdef uint64_t word
        cdef BitPaths added
        memset(&added, 0, sizeof(added))
        added.size = self.n_baskets(segment)
        reserve_bit_paths(&self.bit_paths, n_earlier + added.size)
        added.words, added.weights = self.bit_paths.words + n_earlier, self.bit_paths.weights + n_earlier
        for basket in range(added.size):
            cell, word = paths + starts[basket], 0
            while cell[0] < limit:
                word |= bit_at(cell[0] - first)
                cell += 1
            added.words[basket], added.weights[basket] = word, 1
        merge_bit_paths(&added, &self.slots, keep_lone_items=True)
        self.part(segment).first_path, self.part(segment).n_paths = n_earlier, added.size
        self.bit_paths.size += added.size
        return 0

    cdef int start_segment_bitsets(self, int64_t segment, int64_t n_tids) except -1 nogil:
        cdef int64_t first = self.segment_ranks[segment], limit = self.forest.limits[segment]
        self.part(segment).first_word, self.part(segment).n_tids = self.n_words, n_tids
        self.n_words += (limit - first) * stride_for(n_tids)
        reserve(&self.bitset_store, self.n_words, sizeof(uint64_t))
        return start_bitsets(
            &self.writer, self.bitsets_of(segment), <Member*>self.members.data + first, limit - first, limit
        )

    cdef int add_bitsets_of_baskets(self, int64_t segment) except -1 nogil:
        cdef const uint32_t* paths = <const uint32_t*>&self.forest.paths[0]
        cdef const uint32_t* starts = &self.forest.starts[self.forest.segment_baskets[segment]]
        cdef uint32_t first_code = <uint32_t>self.segment_ranks[segment] if self.has_bit_paths else 0
        cdef uint32_t limit = <uint32_t>self.forest.limits[segment]
        cdef int64_t basket
        self.start_segment_bitsets(segment, self.n_baskets(segment))
        for basket in range(self.n_baskets(segment)):
            add_path(&self.writer, paths + starts[basket], first_code, limit, NULL)
        finish_bitsets(&self.writer)
        return 0

    cdef int add_bitsets_of_bit_paths(self, int64_t segment) except -1 nogil:
        cdef const uint64_t* words = self.bit_paths.words + self.part(segment).first_path
        cdef uint32_t path[WORD_BITS + 1]
        cdef uint64_t word
        cdef int64_t i, length
        self.start_segment_bitsets(segment, self.part(segment).n_paths)
        for i in range(self.part(segment).n_paths):
            word, length = words[i], 0
            while word:
                path[length] = lowest_bit(word)
                word &= word - 1
                length += 1
            path[length] = WORD_BITS  # No code is this high, so it ends the path.
            add_path(&self.writer, path, 0, WORD_BITS, NULL)
        finish_bitsets(&self.writer)
        return 0

    cdef SegmentRoot* part(self, int64_t segment) noexcept nogil:
        return <SegmentRoot*>self.segments.data + segment

    cdef int64_t n_baskets(self, int64_t segment) noexcept nogil:
        return self.forest.segment_baskets[segment + 1] - self.forest.segment_baskets[segment]

    cdef TidBitsets bitsets_of(self, int64_t segment) noexcept nogil:
        return TidBitsets(
            words=<uint64_t*>self.bitset_store.data + self.part(segment).first_word,
            stride=stride_for(self.part(segment).n_tids),
            n_baskets=self.n_baskets(segment),
        )

    cdef void lend(self, int64_t segment, Level* level) noexcept nogil:
        """Make `level` the segment's root. It only borrows the arrays, and must not change them."""
        cdef const SegmentRoot* part = self.part(segment)
        level.members = <Member*>self.members.data
        level.first = self.segment_ranks[segment]
        level.n_candidates = level.n_members = self.forest.limits[segment]
        level.trees, level.n_trees = <Tree*>self.forest.trees.data, self.forest.n_trees
        level.has_bit_paths, level.has_bitsets = self.has_bit_paths, self.has_bitsets
        if self.has_bit_paths:
            level.bit_paths.words = self.bit_paths.words + part.first_path
            level.bit_paths.weights = self.bit_paths.weights + part.first_path
            level.bit_paths.size = part.n_paths
        if self.has_bitsets:
            level.cover.words, level.cover.places = self.full_cover.words, self.full_cover.places
            level.cover.size, level.cover.is_whole = words_for(part.n_tids), True
