"""Tid bitsets: for each item, a bit for each basket (a transaction id, or tid) that says whether it holds the item.

They serve closed and maximal sets only. The *cover* of an itemset is the set of baskets that hold it. The itemset
is not closed if another item's bitset has all of its cover, and not maximal if one has enough of it.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.mining.itemsets._prefix cimport Member
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed
from fpcore.runtime._cpu cimport WORD_BITS, bit_at, covers, popcount

cdef enum:
    BITS_PER_CELL = 20  # Bitsets beat reading the paths while they take no more bits than this for each path cell.
    COMMON_SHARE = 16   # An item that is in one basket of this many leaves few words of a cover empty.
    N_SAMPLES = 3       # This many words of a cover are tried before the rest.


cdef struct TidBitsets:  # The bitsets of some members, one after another. This struct owns no memory.
    uint64_t* words
    int64_t stride     # How many words it is from one bitset to the next.
    int64_t n_baskets  # How many baskets the bits stand for. Equal baskets may share a bit.


cdef struct BitsetWriter:  # Turns paths into tid bitsets, 64 paths at a time.
    TidBitsets target
    const Member* members  # Bitset i is that of members[i].
    int64_t n_members
    int64_t n_paths        # How many paths have been added.
    Buffer block           # uint64: for each code, the bits of the paths that have not been written out yet.


cdef struct Cover:  # A tid bitset that may leave out its empty words.
    uint64_t* words
    const int32_t* places  # Where each word belongs in a whole bitset.
    int64_t size           # How many words there are.
    bint is_whole          # No word has been left out, so word i belongs at place i.
    Buffer word_store, place_store  # These own the two arrays, unless the arrays are borrowed from another cover.


cdef inline bint bitsets_pay(int64_t n_bits, int64_t n_cells) noexcept nogil:
    """Whether bitsets of `n_bits` in all are quicker to check than paths of `n_cells` in all."""
    return n_bits <= BITS_PER_CELL * n_cells


cdef inline int64_t words_for(int64_t n_paths) noexcept nogil:
    return (n_paths + WORD_BITS - 1) // WORD_BITS


cdef inline int64_t stride_for(int64_t n_paths) noexcept nogil:
    """The stride is odd, so that the bitsets do not compete for the same cache sets."""
    return words_for(n_paths) | 1


cdef inline int start_bitsets(
    BitsetWriter* writer, TidBitsets target, const Member* members, int64_t n_members, int64_t n_codes
) except -1 nogil:
    """Begin the members' bitsets. Call `add_path` for each path, and then `finish_bitsets`."""
    cdef uint64_t* block = <uint64_t*>reserve_zeroed(&writer.block, n_codes, sizeof(uint64_t))
    cdef int64_t i
    writer.target, writer.members, writer.n_members, writer.n_paths = target, members, n_members, 0
    for i in range(n_members):
        block[members[i].code] = 0
    return 0


cdef inline uint64_t add_path(
    BitsetWriter* writer, const uint32_t* cell, uint32_t first, uint32_t limit, const uint64_t* bit_of
) noexcept nogil:
    """Add the path's cells below `limit`. A cell's code is its distance from `first`.

    Given each cell's bit in `bit_of`, this also returns the path as a bit path, which spares reading it twice.
    """
    cdef uint64_t* block = <uint64_t*>writer.block.data
    cdef uint64_t bit_path = 0, tid_bit = bit_at(<uint64_t>writer.n_paths % WORD_BITS)
    while cell[0] < limit:
        block[cell[0] - first] |= tid_bit
        if bit_of:
            bit_path |= bit_of[cell[0]]
        cell += 1
    writer.n_paths += 1
    if writer.n_paths % WORD_BITS == 0:
        write_block(writer)
    return bit_path


cdef inline void finish_bitsets(BitsetWriter* writer) noexcept nogil:
    if writer.n_paths % WORD_BITS:
        write_block(writer)


cdef inline void write_block(BitsetWriter* writer) noexcept nogil:
    cdef uint64_t* block = <uint64_t*>writer.block.data
    cdef uint64_t* word = writer.target.words + (writer.n_paths - 1) // WORD_BITS
    cdef int64_t i, stride = writer.target.stride
    for i in range(writer.n_members):
        word[i * stride] = block[writer.members[i].code]
        block[writer.members[i].code] = 0


cdef inline const uint64_t* bitset_of(const TidBitsets* bitsets, const Member* member) noexcept nogil:
    return bitsets.words + member.bitset * bitsets.stride


cdef inline int cover_all(Cover* cover, int64_t n_paths) except -1 nogil:
    """Make the cover of every path. Its last word has spare bits set, which the first `intersect` clears."""
    cdef int64_t i, size = words_for(n_paths)
    cdef int32_t* places = <int32_t*>reserve(&cover.place_store, size, sizeof(int32_t))
    cover.words = <uint64_t*>reserve(&cover.word_store, size, sizeof(uint64_t))
    cover.places, cover.size, cover.is_whole = places, size, True
    for i in range(size):
        cover.words[i], places[i] = ~(<uint64_t>0), <int32_t>i
    return 0


cdef inline int intersect(
    Cover* result, const Cover* cover, const TidBitsets* bitsets, const Member* member
) except -1 nogil:
    """Keep the baskets of `cover` that hold `member`. `result` may be `cover` itself."""
    cdef int64_t i, kept = 0, size = cover.size
    cdef const uint64_t* bitset = bitset_of(bitsets, member)
    cdef const uint64_t* old_words = cover.words
    cdef const int32_t* old_places = cover.places
    cdef uint64_t* words = <uint64_t*>reserve(&result.word_store, size, sizeof(uint64_t))
    cdef int32_t* places
    cdef uint64_t word
    cdef int32_t place
    if cover.is_whole and member.count >= bitsets.n_baskets // COMMON_SHARE:
        for i in range(size):  # Keeping the empty words lets this loop vectorise.
            words[i] = old_words[i] & bitset[i]
        result.words, result.places, result.size, result.is_whole = words, old_places, size, True
        return 0
    places = <int32_t*>reserve(&result.place_store, size, sizeof(int32_t))
    for i in range(size):
        place = old_places[i]
        word = old_words[i] & bitset[place]
        words[kept], places[kept] = word, place
        kept += word != 0
    result.words, result.places, result.size, result.is_whole = words, places, kept, False
    return 0


cdef inline bint any_member_reaches(
    const Cover* cover, const TidBitsets* bitsets, const Member* members, int64_t n_members,
    int32_t count, int32_t least,
) noexcept nogil:
    """Whether one of the members is in at least `least` of the cover's `count` baskets."""
    cdef const uint64_t* bitset
    cdef uint64_t[N_SAMPLES] samples
    cdef int64_t[N_SAMPLES] sample_places
    cdef uint64_t missed
    cdef int64_t i, k, fewest_misses, allowed_misses = count - least
    # A few words from across the cover rule most members out, unless many baskets may be missed.
    for k in range(N_SAMPLES):
        i = (cover.size - 1) * (N_SAMPLES * k + 1) // (N_SAMPLES * (N_SAMPLES - 1) + 1)
        samples[k] = cover.words[i]
        sample_places[k] = cover.places[i]
    for i in range(n_members):
        bitset = bitset_of(bitsets, members + i)
        missed = 0
        for k in range(N_SAMPLES):
            missed |= samples[k] & ~bitset[sample_places[k]]
        fewest_misses = popcount(missed) if allowed_misses else missed != 0
        if (fewest_misses <= allowed_misses) & (members[i].count >= least):
            if covers(bitset, cover.words, cover.places, cover.size, allowed_misses):
                return True
    return False


cdef inline int64_t keep_frequent(
    const Cover* cover, const TidBitsets* bitsets, Member* members, int64_t n_members, int32_t count, int32_t min_count
) noexcept nogil:
    """Recount the members in the cover's `count` baskets, and move the frequent ones to the front. Returns how many.

    Where equal baskets share a bit a count may come out too high, which only keeps a member longer than it need be.
    """
    cdef const uint64_t* bitset
    cdef int64_t i, k, kept = 0
    cdef Member member
    for i in range(n_members):
        member, bitset = members[i], bitset_of(bitsets, members + i)
        member.count = count
        for k in range(cover.size):
            member.count -= popcount(cover.words[k] & ~bitset[cover.places[k]])
        members[kept] = member
        kept += member.count >= min_count
    return kept


cdef inline void release_cover(Cover* cover) noexcept nogil:
    release(&cover.word_store)
    release(&cover.place_store)
