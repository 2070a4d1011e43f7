from libc.stdint cimport int32_t, int64_t

from fpcore._tree cimport Forest
from fpcore.mining.itemsets._bit_paths cimport BitPaths
from fpcore.mining.itemsets._level cimport Level
from fpcore.mining.itemsets._tid_bitsets cimport BitsetWriter, Cover, TidBitsets
from fpcore.runtime._buffer cimport Buffer


cdef struct SegmentRoot:  # Where one segment's share of a `Root` is.
    int64_t first_path, n_paths  # Its run of the bit paths.
    int64_t first_word           # Where its tid bitsets start.
    int64_t n_tids               # How many bits each of its tid bitsets has.


cdef class Root:
    cdef Forest forest
    cdef const int64_t[::1] segment_ranks
    cdef bint has_bit_paths, has_bitsets
    cdef Buffer members       # Member: one for each rank.
    cdef Buffer segments      # SegmentRoot: one for each segment.
    cdef BitPaths bit_paths   # Those of all the segments, one after another.
    cdef Buffer bitset_store  # uint64: the tid bitsets of all the segments, one after another.
    cdef int64_t n_words      # How much of `bitset_store` is in use.
    cdef Cover full_cover     # The cover of the empty prefix in the largest segment. The others use part of it.
    cdef Buffer slots         # This and `writer` are scratch memory for `build`.
    cdef BitsetWriter writer

    cdef int add_members(self, int64_t segment, const int32_t* rank_counts) except -1 nogil
    cdef int add_bit_paths(self, int64_t segment) except -1 nogil
    cdef int start_segment_bitsets(self, int64_t segment, int64_t n_tids) except -1 nogil
    cdef int add_bitsets_of_baskets(self, int64_t segment) except -1 nogil
    cdef int add_bitsets_of_bit_paths(self, int64_t segment) except -1 nogil
    cdef SegmentRoot* part(self, int64_t segment) noexcept nogil
    cdef int64_t n_baskets(self, int64_t segment) noexcept nogil
    cdef TidBitsets bitsets_of(self, int64_t segment) noexcept nogil
    cdef void lend(self, int64_t segment, Level* level) noexcept nogil
