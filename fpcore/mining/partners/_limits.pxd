"""The blocks and the cap on each category, which every kernel that makes a list obeys."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from fpcore.mining.partners._heap cimport Candidate, is_worse, keep_if_among_best, replace_at


@cython.final
cdef class ListLimits:
    cdef const int32_t[::1] categories  # Each item's category. A negative one is none, and has no cap.
    cdef int64_t cap                    # The most items of one category in a list.
    cdef readonly bint has_cap, has_blocks
    # Left item i blocks `blocked[block_starts[i]:block_starts[i + 1]]`, which are in ascending order.
    cdef const int64_t[::1] block_starts
    cdef const int32_t[::1] blocked


cdef inline bint holds(const int32_t* ascending, int64_t first, int64_t end, int32_t wanted) noexcept nogil:
    cdef int64_t middle
    while first < end:
        middle = (first + end) // 2
        if ascending[middle] == wanted:
            return True
        if ascending[middle] < wanted:
            first = middle + 1
        else:
            end = middle
    return False


cdef inline bint is_blocked(ListLimits limits, int32_t left, int32_t right) noexcept nogil:
    if not limits.has_blocks:
        return False
    return holds(&limits.blocked[0], limits.block_starts[left], limits.block_starts[left + 1], right)


cdef inline int64_t keep_within_cap(
    ListLimits limits, Candidate* heap, int64_t size, int64_t most, Candidate new
) noexcept nogil:
    """Like `keep_if_among_best`, but a candidate whose category is full can only take the place of that one's worst.

    In whatever order candidates come, the heap ends as if they had been taken best first, skipping full categories.
    """
    cdef int64_t at, worst = 0, n_alike = 0
    if limits.has_cap and size >= limits.cap and limits.categories[new.item] >= 0:
        for at in range(size):
            if limits.categories[heap[at].item] == limits.categories[new.item]:
                if n_alike == 0 or is_worse(heap[at], heap[worst]):
                    worst = at
                n_alike += 1
        if n_alike == limits.cap:
            if is_worse(heap[worst], new):
                replace_at(heap, size, worst, new)
            return size
    return keep_if_among_best(heap, size, most, new)
