"""Fills a triangular table with the count of every pair of frequent items.

Each item gets a bitset of the baskets that hold it, and a pair's count is the number of bits that two bitsets share.
The baskets are taken a block at a time, so that all the bitsets stay in the processor's cache.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fpcore.runtime._buffer cimport Buffer, release, reserve
from fpcore.runtime._cpu cimport BITSET_WORDS, WORD_BITS, add_common_bits, bit_at, choose_level, load

choose_level()

cdef enum:
    BLOCK_BASKETS = WORD_BITS * BITSET_WORDS


@cython.final
cdef class PairTable:
    def __cinit__(self, const int32_t[::1] counts, const int64_t[::1] row_starts):
        self.counts, self.row_starts = counts, row_starts


cdef int64_t fill_bitsets(
    const uint32_t* paths, const uint32_t* starts, int64_t n_baskets, uint32_t first, uint32_t limit,
    uint64_t* bitsets, uint64_t* words,
) noexcept nogil:
    """Give each rank in [first, limit) its bitset of these baskets, and return how many words of each are in use.

    The bits of 64 baskets are first gathered in `words`, which lie side by side, and not a bitset apart.
    """
    cdef int64_t word, basket, item, n_words = (n_baskets + WORD_BITS - 1) // WORD_BITS
    cdef const uint32_t* cell
    cdef uint64_t bit
    for word in range(n_words):
        memset(words, 0, (limit - first) * sizeof(uint64_t))
        for basket in range(word * WORD_BITS, min((word + 1) * WORD_BITS, n_baskets)):
            cell, bit = paths + starts[basket], bit_at(basket % WORD_BITS)
            while cell[0] < limit:
                words[cell[0] - first] |= bit
                cell += 1
        for item in range(limit - first):
            bitsets[item * BITSET_WORDS + word] = words[item]
    return n_words


def count_pairs(
    const int32_t[::1] paths, const uint32_t[::1] starts, const int64_t[::1] segment_baskets,
    const int64_t[::1] segment_ranks, const int64_t[::1] limits, const int64_t[::1] row_starts,
    int32_t[::1] counts, const int64_t[::1] stop,
):
    """Add to `counts` the pairs of the ranks below `limits`, in each segment's baskets from `segment_baskets`."""
    cdef Buffer store = Buffer(NULL, 0)
    cdef uint64_t* bitsets
    cdef int64_t segment, basket, end, first, item, n_items, n_words
    try:
        with nogil:
            for segment in range(limits.shape[0]):
                first, n_items = segment_ranks[segment], limits[segment] - segment_ranks[segment]
                basket, end = segment_baskets[segment], segment_baskets[segment + 1]
                bitsets = <uint64_t*>reserve(&store, n_items * (BITSET_WORDS + 1), sizeof(uint64_t))
                while basket < end and not load(&stop[0]):
                    n_words = fill_bitsets(
                        <const uint32_t*>&paths[0], &starts[basket], min(end - basket, <int64_t>BLOCK_BASKETS),
                        <uint32_t>first, <uint32_t>limits[segment], bitsets, bitsets + n_items * BITSET_WORDS,
                    )
                    for item in range(1, n_items):
                        add_common_bits(
                            bitsets + item * BITSET_WORDS, bitsets, item, n_words, &counts[row_starts[first + item]]
                        )
                    basket += BLOCK_BASKETS
    finally:
        release(&store)
