"""Which baskets hold an itemset, as bits: how closed and maximal sets are checked against the items
that a branch of the search has left behind."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed
from fpcore.runtime._cpu cimport bit_at, covers


cdef struct Member:  # an item that is frequent together with a prefix
    int32_t rank
    int32_t count
    int32_t code     # its code in the frame's paths, or its bit in the frame's words
    int32_t column   # its bit column, where there are columns


cdef struct Columns:  # a bit for each row, for each of some members
    Buffer bits
    int64_t stride    # words from one column to the next
    int64_t n_baskets
    Buffer all_places  # int32: 0, 1, 2, ...

    # While they are being filled:
    const Member* members
    int64_t n_members, n_rows
    Buffer block      # uint64 for each code: the bits of the latest 64 rows


cdef struct Holders:  # words of a column, and where they sit in it. Zero words may be left out.
    uint64_t* words
    const int32_t* places
    int64_t size
    Buffer word_store, place_store


cdef inline bint dense_enough(int64_t n_bits, int64_t n_cells) noexcept nogil:
    """Whether bit columns beat reading the baskets themselves."""
    return n_bits <= 20 * n_cells


cdef inline int start_columns(
    Columns* columns, const Member* members, int64_t n_members, int64_t n_codes, int64_t n_rows, int64_t n_baskets
) except -1 nogil:
    """Column i will be members[i]'s. Add each row, then call `finish_columns`."""
    cdef uint64_t* block = <uint64_t*>reserve_zeroed(&columns.block, n_codes, sizeof(uint64_t))
    cdef int64_t i
    columns.members, columns.n_members, columns.n_rows, columns.n_baskets = members, n_members, 0, n_baskets
    columns.stride = (n_rows + 63) // 64 | 1  # odd, so that the columns do not share cache sets
    reserve(&columns.bits, n_members * columns.stride, sizeof(uint64_t))
    for i in range(n_members):
        block[members[i].code] = 0
    return 0


cdef inline void flush_block(Columns* columns) noexcept nogil:
    cdef uint64_t* block = <uint64_t*>columns.block.data
    cdef uint64_t* word = <uint64_t*>columns.bits.data + (columns.n_rows - 1) // 64
    cdef int64_t i, stride = columns.stride
    for i in range(columns.n_members):
        word[i * stride] = block[columns.members[i].code]
        block[columns.members[i].code] = 0


cdef inline uint64_t add_row(
    Columns* columns, const uint32_t* cell, uint32_t first, uint32_t limit, const uint64_t* bit_of
) noexcept nogil:
    """Add a path's cells below `limit`. A cell's code is its distance from `first`.

    Given `bit_of`, return the path as a word too, which spares a second walk.
    """
    cdef uint64_t* block = <uint64_t*>columns.block.data
    cdef uint64_t word = 0, bit = bit_at(columns.n_rows & 63)
    while cell[0] < limit:
        block[cell[0] - first] |= bit
        if bit_of:
            word |= bit_of[cell[0]]
        cell += 1
    columns.n_rows += 1
    if columns.n_rows & 63 == 0:
        flush_block(columns)
    return word


cdef inline int finish_columns(Columns* columns, Holders* everyone) except -1 nogil:
    cdef int64_t i, n_words = (columns.n_rows + 63) // 64
    cdef int32_t* places = <int32_t*>reserve(&columns.all_places, n_words, sizeof(int32_t))
    if columns.n_rows & 63:
        flush_block(columns)
    everyone.words = <uint64_t*>reserve(&everyone.word_store, n_words, sizeof(uint64_t))
    everyone.places, everyone.size = places, n_words
    for i in range(n_words):
        everyone.words[i], places[i] = ~(<uint64_t>0), <int32_t>i
    return 0


cdef inline const uint64_t* column_of(const Columns* columns, const Member* member) noexcept nogil:
    return <uint64_t*>columns.bits.data + member.column * columns.stride


cdef inline int narrow(
    Holders* fewer, const Holders* holders, const Columns* columns, const Member* member
) except -1 nogil:
    """Keep the holders that have `member`. `fewer` may be `holders` itself."""
    cdef int64_t i, kept = 0, size = holders.size
    cdef const uint64_t* column = column_of(columns, member)
    cdef const uint64_t* old_words = holders.words
    cdef const int32_t* old_places = holders.places
    cdef uint64_t* words = <uint64_t*>reserve(&fewer.word_store, size, sizeof(uint64_t))
    cdef int32_t* places
    cdef uint64_t word
    cdef int32_t place
    if old_places == columns.all_places.data and member.count >= columns.n_baskets // 16:
        for i in range(size):  # few words will be zero, and this loop vectorises
            words[i] = old_words[i] & column[i]
        fewer.words, fewer.places, fewer.size = words, old_places, size
        return 0
    places = <int32_t*>reserve(&fewer.place_store, size, sizeof(int32_t))
    for i in range(size):
        place = old_places[i]
        word = old_words[i] & column[place]
        words[kept], places[kept] = word, place
        kept += word != 0
    fewer.words, fewer.places, fewer.size = words, places, kept
    return 0


cdef inline bint any_in_enough(
    const Holders* holders, const Columns* columns, const Member* members, int64_t n, int32_t count, int32_t least
) noexcept nogil:
    """Whether one of the members is in `least` of the holders, who number `count`."""
    cdef const uint64_t* column
    cdef uint64_t[3] sample
    cdef int64_t[3] at
    cdef int64_t i, slack = count - least
    cdef int k
    for k in range(3):
        i = (holders.size - 1) * (3 * k + 1) // 7
        sample[k], at[k] = holders.words[i] if slack == 0 else 0, holders.places[i]
    for i in range(n):
        column = column_of(columns, members + i)
        # With no slack, three words nearly always show a miss, and they take no branch.
        if (
            (sample[0] & ~column[at[0]]) | (sample[1] & ~column[at[1]]) | (sample[2] & ~column[at[2]])
            | (members[i].count < least)
        ) == 0 and covers(column, holders.words, holders.places, holders.size, slack):
            return True
    return False


cdef inline void release_holders(Holders* holders) noexcept nogil:
    release(&holders.word_store)
    release(&holders.place_store)


cdef inline void release_columns(Columns* columns) noexcept nogil:
    release(&columns.bits)
    release(&columns.all_places)
    release(&columns.block)
