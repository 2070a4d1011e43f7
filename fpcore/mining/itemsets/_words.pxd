"""A conditional tree of at most 64 items: each path is one word, with a bit for each item."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, reserve_zeroed
from fpcore.runtime._cpu cimport highest_bit, superset_sums


cdef struct Words:
    uint64_t* bits    # in `bit_store`
    int32_t* weights  # in `weight_store`
    int64_t size
    Buffer bit_store, weight_store


cdef inline int reserve_words(Words* words, int64_t size) except -1 nogil:
    words.bits = <uint64_t*>reserve(&words.bit_store, size + 8, sizeof(uint64_t))
    words.weights = <int32_t*>reserve(&words.weight_store, size + 8, sizeof(int32_t))
    return 0


cdef inline int merge_words(Words* words, Buffer* slot_store, bint keep_lone_bits) except -1 nogil:
    """Merge equal words, and drop those with a lone bit, which have no pair to count, unless asked not to.

    A slot remembers only the latest word, so a few equal words stay apart. That changes no count, and
    spares both probing and clearing.
    """
    cdef int slot_bits = min(highest_bit(words.size | 1) + 3, 17)
    cdef int32_t* slots = <int32_t*>reserve_zeroed(slot_store, 1 << slot_bits, sizeof(int32_t))
    cdef uint64_t* bits = words.bits
    cdef int32_t* weights = words.weights
    cdef int64_t i, at, kept = 0
    cdef uint64_t word, slot
    cdef int32_t weight
    for i in range(words.size):
        word, weight = bits[i], weights[i]
        slot = (word * 0x9E3779B97F4A7C15ULL) >> (64 - slot_bits)
        bits[kept], weights[kept] = word, 0
        at = min(<int64_t>slots[slot], kept)
        at += (kept - at) & -<int64_t>(bits[at] != word)
        weights[at] += weight
        slots[slot] = <int32_t>at
        kept += (at == kept) & (word & (word - 1 + keep_lone_bits) != 0)
    words.size = kept
    return 0


cdef inline int32_t weight_of(const Words* words, uint64_t word) noexcept nogil:
    cdef int64_t i
    cdef int32_t total = 0
    for i in range(words.size):
        total += words.weights[i] & -<int32_t>(words.bits[i] == word)
    return total


cdef inline const int32_t* count_subsets(const Words* words, int n_bits, Buffer* store) except NULL nogil:
    """The count of every subset of the items, by bit mask. The table has at least 64 entries."""
    cdef int32_t* table = <int32_t*>reserve_cleared(store, max(1 << n_bits, 64), sizeof(int32_t))
    cdef int64_t i
    for i in range(words.size):
        table[words.bits[i]] += words.weights[i]
    superset_sums(table, max(1 << n_bits, 8))
    return table


cdef inline void release_words(Words* words) noexcept nogil:
    release(&words.bit_store)
    release(&words.weight_store)
