"""Bit paths: a conditional tree of at most 64 items, where each path is one word with a bit for each item.

Selecting and counting such paths takes no pointers and no unpredictable branches, so it vectorises.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, reserve_zeroed
from fpcore.runtime._cpu cimport WORD_BITS, fibonacci_hash, highest_bit, superset_sums

cdef enum:
    SPARE_PATHS = 1          # `select_words` may write this far past the last path that it keeps.
    SLOTS_PER_PATH_BITS = 3  # The hash table for merging has four to eight slots for each path,
    MOST_SLOT_BITS = 17      # unless it would then not stay in the cache.
    MOST_TABLE_ITEMS = 13    # A subset table of more items costs more than the search that it replaces.
    SMALLEST_SUMS = 8        # `superset_sums` takes no table of fewer entries.


cdef struct BitPaths:
    uint64_t* words    # The paths.
    int32_t* weights   # How many baskets each path stands for.
    int64_t size       # How many paths there are.
    Buffer word_store, weight_store  # These own the two arrays, unless the arrays are borrowed from the `Root`.


cdef inline int reserve_bit_paths(BitPaths* paths, int64_t size) except -1 nogil:
    paths.words = <uint64_t*>reserve(&paths.word_store, size + SPARE_PATHS, sizeof(uint64_t))
    paths.weights = <int32_t*>reserve(&paths.weight_store, size + SPARE_PATHS, sizeof(int32_t))
    return 0


cdef inline int merge_bit_paths(BitPaths* paths, Buffer* slot_store, bint keep_lone_items) except -1 nogil:
    """Merge equal paths. Those of a single item hold no pair to count, and are dropped unless `keep_lone_items`.

    A hash slot remembers only the latest path, so a few equal paths stay apart. That changes no count, and it
    spares both probing and clearing the table.
    """
    cdef int slot_bits = min(highest_bit(paths.size | 1) + SLOTS_PER_PATH_BITS, <int>MOST_SLOT_BITS)
    cdef int32_t* slots = <int32_t*>reserve_zeroed(slot_store, 1 << slot_bits, sizeof(int32_t))
    cdef uint64_t* words = paths.words
    cdef int32_t* weights = paths.weights
    cdef uint64_t drop_lowest = 0 if keep_lone_items else 1  # word & (word - 1) is the word without its lowest bit.
    cdef int64_t i, place, kept = 0
    cdef uint64_t word, slot
    cdef int32_t weight
    # Whether a path is new is unpredictable, so each is appended on trial and the loop has no branch.
    for i in range(paths.size):
        word, weight = words[i], weights[i]
        words[kept], weights[kept] = word, 0
        slot = fibonacci_hash(word) >> (WORD_BITS - slot_bits)
        place = min(<int64_t>slots[slot], kept)
        place += (kept - place) & -<int64_t>(words[place] != word)  # If the slot has another path, this gives `kept`.
        weights[place] += weight
        slots[slot] = <int32_t>place
        kept += (place == kept) & (word & (word - drop_lowest) != 0)
    paths.size = kept
    return 0


cdef inline int32_t count_full_paths(const BitPaths* paths, int64_t n_items) noexcept nogil:
    """How many baskets hold all of the `n_items` items."""
    cdef uint64_t full = ~(<uint64_t>0) >> (WORD_BITS - n_items)
    cdef int64_t i
    cdef int32_t total = 0
    for i in range(paths.size):
        total += paths.weights[i] & -<int32_t>(paths.words[i] == full)
    return total


cdef inline const int32_t* count_subsets(const BitPaths* paths, int n_items, Buffer* store) except NULL nogil:
    """The *subset table*: the count of every subset of the items, by bit mask. It has at least 64 entries."""
    cdef int32_t* table = <int32_t*>reserve_cleared(store, max(1 << n_items, <int>WORD_BITS), sizeof(int32_t))
    cdef int64_t i
    for i in range(paths.size):
        table[paths.words[i]] += paths.weights[i]
    superset_sums(table, max(1 << n_items, <int>SMALLEST_SUMS))
    return table


cdef inline void release_bit_paths(BitPaths* paths) noexcept nogil:
    release(&paths.word_store)
    release(&paths.weight_store)
