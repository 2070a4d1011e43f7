"""Keeps the best few of many candidates, in a binary heap whose first entry is the worst of them."""

from libc.stdint cimport int32_t, int64_t


cdef struct Candidate:
    double score
    int32_t count  # Of two equal scores, the one with the higher count is better.
    int32_t item   # The partner's rank. If the counts are equal too, the lower rank, the commoner item, is better.


cdef inline Candidate scored(int32_t item, double score) noexcept nogil:
    """A candidate that has no count, so that only its item breaks a tie."""
    return Candidate(score=score, count=0, item=item)


cdef inline bint is_worse(Candidate one, Candidate other) noexcept nogil:
    # Bitwise operators keep this free of branches, which the processor could not predict.
    cdef bint loses_tie = (one.count < other.count) | ((one.count == other.count) & (one.item > other.item))
    return (one.score < other.score) | ((one.score == other.score) & loses_tie)


cdef inline void push(Candidate* heap, int64_t size, Candidate new) noexcept nogil:
    """Add a candidate to a heap of `size` entries, which must have room for it."""
    cdef int64_t at = size
    while at and is_worse(new, heap[(at - 1) // 2]):
        heap[at] = heap[(at - 1) // 2]
        at = (at - 1) // 2
    heap[at] = new


cdef inline void replace_worst(Candidate* heap, int64_t size, Candidate new) noexcept nogil:
    replace_at(heap, size, 0, new)


cdef inline void replace_at(Candidate* heap, int64_t size, int64_t at, Candidate new) noexcept nogil:
    """Put a candidate in an entry's place. Unless that is the first, the candidate must be the better of the two."""
    cdef int64_t child = 2 * at + 1
    while child < size:
        if child + 1 < size:
            child += is_worse(heap[child + 1], heap[child])
        if not is_worse(heap[child], new):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = new


cdef inline int64_t keep_if_among_best(Candidate* heap, int64_t size, int64_t most, Candidate new) noexcept nogil:
    """Offer a candidate to a heap that keeps the `most` best, and return the heap's new size."""
    if size < most:
        push(heap, size, new)
        return size + 1
    if is_worse(heap[0], new):
        replace_worst(heap, size, new)
    return size


cdef inline void sort_best_first(Candidate* heap, int64_t size) noexcept nogil:
    """Turn the heap into a sorted list."""
    cdef Candidate worst
    cdef int64_t last
    for last in range(size - 1, 0, -1):
        worst = heap[0]
        replace_worst(heap, last, heap[last])
        heap[last] = worst
