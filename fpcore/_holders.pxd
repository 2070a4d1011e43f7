"""Which baskets hold an itemset, as bits: how closed and maximal sets are checked against the items
that a branch of the search has left behind."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore._buffer cimport Buffer, release, reserve, reserve_cleared
from fpcore._cpu cimport bit_at, covers


cdef struct Columns:  # a bit for each basket, for each item
    Buffer bits
    int64_t stride    # words from one item's column to the next


cdef struct Holders:  # the words of a column that are not zero, and where they sit in it
    Buffer words, places
    int64_t size


cdef inline bint dense_enough(int64_t n_bits, int64_t n_cells) noexcept nogil:
    """Whether bit columns beat reading the baskets themselves."""
    return n_bits <= 24 * n_cells


cdef inline int start_columns(Columns* columns, Holders* everyone, int64_t n_items, int64_t n_baskets) except -1 nogil:
    """Make empty columns, and holders for all their baskets."""
    cdef int64_t i, n_words = (n_baskets + 63) // 64
    cdef uint64_t* words = <uint64_t*>reserve(&everyone.words, n_words, sizeof(uint64_t))
    cdef int32_t* places = <int32_t*>reserve(&everyone.places, n_words, sizeof(int32_t))
    columns.stride = n_words | 1  # odd, so that the columns do not share cache sets
    reserve_cleared(&columns.bits, n_items * columns.stride, sizeof(uint64_t))
    for i in range(n_words):
        words[i] = ~(<uint64_t>0)
        places[i] = <int32_t>i
    everyone.size = n_words
    return 0


cdef inline void mark_basket(
    Columns* columns, int64_t basket, const uint32_t* cell, uint32_t limit, const int32_t* column_of
) noexcept nogil:
    """Set the basket's bit in the column of each code on its path. Column 0 takes the unwanted codes."""
    cdef uint64_t* word = <uint64_t*>columns.bits.data + (basket >> 6)
    cdef uint64_t bit = bit_at(basket & 63)
    cdef int64_t stride = columns.stride
    while cell[0] < limit:
        word[column_of[cell[0]] * stride] |= bit
        cell += 1


cdef inline const uint64_t* column_at(const Columns* columns, int64_t column) noexcept nogil:
    return <uint64_t*>columns.bits.data + column * columns.stride


cdef inline int narrow(Holders* fewer, const Holders* holders, const uint64_t* column) except -1 nogil:
    """Keep the holders that are in `column`. `fewer` may be `holders` itself."""
    cdef int64_t i, kept = 0, size = holders.size
    cdef uint64_t* words = <uint64_t*>reserve(&fewer.words, size, sizeof(uint64_t))
    cdef int32_t* places = <int32_t*>reserve(&fewer.places, size, sizeof(int32_t))
    cdef const uint64_t* old_words = <uint64_t*>holders.words.data
    cdef const int32_t* old_places = <int32_t*>holders.places.data
    cdef uint64_t word
    cdef int32_t place
    for i in range(size):
        place = old_places[i]
        word = old_words[i] & column[place]
        words[kept] = word
        places[kept] = place
        kept += word != 0
    fewer.size = kept
    return 0


cdef inline bint nearly_all_in(const Holders* holders, const uint64_t* column, int64_t slack) noexcept nogil:
    """Whether at most `slack` of the holders are missing from `column`."""
    return covers(column, <uint64_t*>holders.words.data, <int32_t*>holders.places.data, holders.size, slack)


cdef inline void release_holders(Holders* holders) noexcept nogil:
    release(&holders.words)
    release(&holders.places)
