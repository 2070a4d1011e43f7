"""Counts pairs along the FP-tree's header lists, or reads them from a table of all pairs."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.mining._dense cimport PairTable, row_of
from fpcore.runtime._buffer cimport Buffer, release, reserve, to_numpy
from fpcore.runtime._cpu cimport load
from fpcore._tree cimport Counter, Forest, Partner, Tree, count_partners, release_counter


@cython.final
cdef class PairScan:
    """One thread's pass over some ranks, pairing each with the ranks before it.

    `min_counts` holds each segment's threshold, and may be raised between batches. Given each rank's class, it gives
    only the first of a run of partners that are of one class and are each met once. Nearly all the pairs of a huge
    basket are in such runs.
    """

    cdef Forest forest    # The pairs are counted in this, unless there is a table.
    cdef PairTable table
    cdef const int32_t[::1] ranks, rank_segments, rank_counts, classes
    cdef const int64_t[::1] segment_ranks, min_counts, stop
    cdef int64_t done  # how many of the ranks have been scanned
    cdef Counter counter
    cdef Buffer lefts, rights, counts, run_lengths
    cdef int64_t n_pairs  # how many the last batch had

    def __cinit__(
        self, Forest forest, PairTable table, const int32_t[::1] ranks, const int32_t[::1] rank_segments,
        const int32_t[::1] rank_counts, const int64_t[::1] segment_ranks, const int64_t[::1] min_counts,
        const int64_t[::1] stop, const int32_t[::1] classes,
    ):
        self.forest, self.table = forest, table
        self.ranks = ranks
        self.rank_segments = rank_segments
        self.rank_counts = rank_counts
        self.segment_ranks = segment_ranks
        self.min_counts = min_counts
        self.stop = stop
        self.classes = classes

    def __dealloc__(self):
        release_counter(&self.counter)
        release(&self.lefts)
        release(&self.rights)
        release(&self.counts)
        release(&self.run_lengths)

    def next_batch(self, int64_t enough):
        """The left ranks, right ranks and counts of about `enough` more pairs, in rank order. None at the end."""
        cdef int64_t i, n_partners, segment, n = 0
        cdef int32_t rank
        cdef int32_t* lefts
        cdef int32_t* rights
        cdef int32_t* counts
        cdef const Partner* partners
        with nogil:
            while self.done < self.ranks.shape[0] and n < enough and not load(&self.stop[0]):
                rank = self.ranks[self.done]
                self.done += 1
                segment = self.rank_segments[rank]
                if self.rank_counts[rank] < self.min_counts[segment]:
                    continue
                n_partners = self.find_partners(rank, self.segment_ranks[segment], <int32_t>self.min_counts[segment])
                if self.classes is not None:
                    n_partners = self.fold_runs(n_partners, n)
                partners = <Partner*>self.counter.partners.data
                lefts = <int32_t*>reserve(&self.lefts, n + n_partners, sizeof(int32_t)) + n
                rights = <int32_t*>reserve(&self.rights, n + n_partners, sizeof(int32_t)) + n
                counts = <int32_t*>reserve(&self.counts, n + n_partners, sizeof(int32_t)) + n
                for i in range(n_partners):
                    lefts[i], rights[i], counts[i] = rank, partners[i].item, partners[i].count
                n += n_partners
        self.n_pairs = n
        if n == 0:
            return None
        return (
            to_numpy(&self.lefts, n, np.int32),
            to_numpy(&self.rights, n, np.int32),
            to_numpy(&self.counts, n, np.int32),
        )

    def repeats(self):
        """How many pairs each one of the last batch stands for. Only a scan with `classes` has this."""
        return to_numpy(&self.run_lengths, self.n_pairs, np.int64)

    cdef int64_t fold_runs(self, int64_t n_partners, int64_t n_before) except -1 nogil:
        """Keep the first partner of each run, and return how many runs there are. The batch has `n_before` so far."""
        cdef Partner* partners = <Partner*>self.counter.partners.data
        cdef int64_t* lengths = <int64_t*>reserve(&self.run_lengths, n_before + n_partners, sizeof(int64_t)) + n_before
        cdef const int32_t* classes = &self.classes[0]
        cdef int64_t end, first = 0, n_runs = 0
        while first < n_partners:
            end = first + 1
            if partners[first].count == 1:
                while (
                    end < n_partners and partners[end].count == 1
                    and classes[partners[end].item] == classes[partners[first].item]
                ):
                    end += 1
            partners[n_runs], lengths[n_runs] = partners[first], end - first
            n_runs += 1
            first = end
        return n_runs

    cdef int64_t find_partners(self, int32_t rank, int64_t first, int32_t min_count) except -1 nogil:
        """Put in `counter.partners` the ranks from `first` that share enough baskets with `rank`. Return how many."""
        cdef Partner* partners
        cdef const int32_t* counts
        cdef int64_t i, n = 0
        if self.table is None:
            return count_partners(
                &self.counter, <Tree*>self.forest.trees.data, self.forest.n_trees, rank,
                <uint32_t>first, rank, min_count,
            )
        partners = <Partner*>reserve(&self.counter.partners, rank - first, sizeof(Partner))
        counts = row_of(self.table, rank)
        for i in range(rank - first):
            partners[n] = Partner(item=<int32_t>(first + i), count=counts[i])
            n += counts[i] >= min_count
        return n
