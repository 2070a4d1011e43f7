"""Keeps each item's best partners, in memory that follows items x N."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared


cdef struct Candidate:
    double score
    int32_t count
    int32_t right


cdef struct Heap:  # the worst candidate is first
    Buffer candidates
    int64_t size


cdef inline bint worse(Candidate one, Candidate other) noexcept nogil:
    if one.score != other.score:
        return one.score < other.score
    return one.count < other.count if one.count != other.count else one.right > other.right


cdef inline void replace_worst(Candidate* heap, int64_t size, Candidate new) noexcept nogil:
    cdef int64_t at = 0, child = 1
    while child < size:
        child += child + 1 < size and worse(heap[child + 1], heap[child])
        if not worse(heap[child], new):
            break
        heap[at] = heap[child]
        at, child = child, 2 * child + 1
    heap[at] = new


@cython.final
cdef class BestPartners:
    """The `per_item` highest scores of each left item. Ties go to the higher count, then the earlier rank."""

    cdef Buffer heaps
    cdef int64_t n_items, per_item
    cdef readonly int64_t size

    def __cinit__(self, int64_t n_items, int64_t per_item):
        reserve_cleared(&self.heaps, n_items, sizeof(Heap))
        self.n_items = n_items
        self.per_item = per_item

    def __dealloc__(self):
        cdef int64_t item
        for item in range(self.n_items):
            release(&(<Heap*>self.heaps.data)[item].candidates)
        release(&self.heaps)

    def offer(
        self, const int32_t[::1] lefts, const int32_t[::1] rights, const int32_t[::1] counts,
        const double[::1] scores,
    ):
        """Consider these pairs. One thread at a time."""
        cdef int64_t i, at
        cdef Heap* heap
        cdef Candidate* held
        cdef Candidate new
        with nogil:
            for i in range(lefts.shape[0]):
                heap = <Heap*>self.heaps.data + lefts[i]
                new = Candidate(scores[i], counts[i], rights[i])
                if heap.size < self.per_item:
                    held = <Candidate*>reserve(&heap.candidates, heap.size + 1, sizeof(Candidate))
                    at = heap.size
                    while at and worse(new, held[(at - 1) // 2]):
                        held[at] = held[(at - 1) // 2]
                        at = (at - 1) // 2
                    held[at] = new
                    heap.size += 1
                    self.size += 1
                elif worse((<Candidate*>heap.candidates.data)[0], new):
                    replace_worst(<Candidate*>heap.candidates.data, heap.size, new)

    def drain(self):
        """Empty the heaps into rows of left rank, right rank, count and place from 1, by left then place."""
        cdef int32_t[:, ::1] rows = np.empty((4, self.size), np.int32)
        cdef int64_t item, place, first = 0
        cdef Heap* heap
        cdef Candidate* held
        with nogil:
            for item in range(self.n_items):
                heap = <Heap*>self.heaps.data + item
                held = <Candidate*>heap.candidates.data
                for place in range(heap.size - 1, -1, -1):
                    rows[0, first + place] = <int32_t>item
                    rows[1, first + place] = held[0].right
                    rows[2, first + place] = held[0].count
                    rows[3, first + place] = <int32_t>place + 1
                    replace_worst(held, place, held[place])
                first += heap.size
                heap.size = 0
            self.size = 0
        return np.asarray(rows)
