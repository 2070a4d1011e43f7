"""The prefix, which is the itemset that the search has reached, and the items that may extend it.

A *perfect extension* is an item that is in every basket that holds the prefix. Adding it changes no count, so the
search need not branch on it. The prefix stands for a *family* of itemsets with one count: its required items,
together with any subset of its perfect extensions.
"""

from libc.stdint cimport int32_t, int64_t


cdef struct Member:  # An item that is frequent together with a prefix.
    int32_t rank
    int32_t count   # How many baskets hold both the item and the prefix.
    int32_t code    # The item's code in its level's paths, or its bit in its level's bit paths.
    int32_t bitset  # The number of the item's tid bitset, where there are tid bitsets.


cdef struct Prefix:  # A stack of items.
    int32_t* entries     # A required item's rank, or the complement (~rank) of a perfect extension's.
    int64_t height       # How many entries there are.
    int64_t n_perfect    # How many of them are perfect extensions.
    int64_t n_unchanged  # How many entries, from the bottom, have not changed since a `Recorder` last looked.


cdef inline void push_required(Prefix* prefix, int32_t rank) noexcept nogil:
    prefix.entries[prefix.height] = rank
    prefix.height += 1


cdef inline void push_perfect(Prefix* prefix, int32_t rank) noexcept nogil:
    prefix.entries[prefix.height] = ~rank
    prefix.height += 1
    prefix.n_perfect += 1


cdef inline void pop_to(Prefix* prefix, int64_t height, int64_t n_perfect) noexcept nogil:
    """Cut the stack back to an earlier state."""
    prefix.height = height
    prefix.n_perfect = n_perfect
    prefix.n_unchanged = min(prefix.n_unchanged, height)


cdef inline int64_t n_required(const Prefix* prefix) noexcept nogil:
    return prefix.height - prefix.n_perfect


cdef inline bint is_perfect(int32_t entry) noexcept nogil:
    return entry < 0


cdef inline int32_t rank_of(int32_t entry) noexcept nogil:
    return max(entry, ~entry)
