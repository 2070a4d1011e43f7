"""Counts the hits in held-out baskets, for each basket or for each left item."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

from fpcore.mining.partners._heap cimport Candidate, keep_if_among_best, scored, sort_best_first
from fpcore.mining.partners._limits cimport ListLimits
from fpcore.mining.partners._recommender cimport FREE, HELD, Offer, OfferIndex, Recommender, Tally, lowest_tie
from fpcore.model._measures cimport to_twelve_digits
from fpcore.runtime._buffer cimport Buffer, release, reserve
from fpcore.runtime._cpu cimport load

cpdef enum Task:
    ITEM  # Count the ordered pairs (a, b) of a basket's items where b is among a's first n.
    CART  # Count a basket's items that are among the first n recommended for the rest of it.


cdef enum:
    NOTHING = -1

#: What a basket is worth if all its pairs hit. Whole numbers keep the sums independent of the baskets' order.
FULL_SCORE = 1 << 40


@cython.final
cdef class HitCounter:
    """One thread's counter. It marks in `was_offered` each item that it sees among a first `n`."""

    cdef OfferIndex index
    cdef Recommender recommender
    cdef uint8_t[::1] was_offered
    cdef int64_t n, full_score
    #: At the item task, what each item's list has added to the baskets' scores.
    cdef readonly int64_t[::1] by_item
    cdef Buffer shortlist  # Candidate: the best items for the whole basket.
    cdef int64_t shortlist_size
    cdef bint has_shortlist

    def __cinit__(self, OfferIndex index, uint8_t[::1] was_offered, int64_t n, ListLimits limits=None):
        if limits is None:
            limits = ListLimits(np.zeros(0, np.int32), None)
        self.index, self.recommender = index, Recommender(index, limits)
        # Under blocks or a cap, hiding one item can let in any other, so no shortlist would be sure to have it.
        self.has_shortlist = index.adds_up and not limits.has_cap and not limits.has_blocks
        self.was_offered, self.n = was_offered, n
        self.by_item, self.full_score = np.zeros(index.n_items, np.int64), FULL_SCORE

    def __dealloc__(self):
        release(&self.shortlist)

    def count(
        self, Task task, const int32_t[::1] items, const uint32_t[::1] starts, const int32_t[::1] segments,
        const int64_t[::1] baskets, const int64_t[::1] stop,
    ):
        """Each basket's hits. The arrays are as for `Recommender.for_carts`."""
        cdef int64_t[::1] hits = np.zeros(baskets.shape[0], np.int64)
        cdef int64_t i, basket, size
        with nogil:
            for i in range(baskets.shape[0]):
                basket = baskets[i]
                if segments[basket] < 0 or load(&stop[0]):
                    continue
                size = starts[basket + 1] - 1 - starts[basket]
                self.recommender.load_cart(&items[starts[basket]], size, segments[basket])
                hits[i] = self.item_hits(self.full_score // (size * (size - 1))) if task == ITEM else self.cart_hits()
                self.recommender.unload_cart()
        return np.asarray(hits)

    cdef int64_t item_hits(self, int64_t pair_score) noexcept nogil:
        cdef int64_t i, at, first, item_hits, hits = 0
        cdef int32_t item, partner
        for i in range(self.recommender.cart_size):
            item = self.recommender.cart[i]
            first, item_hits = self.index.starts[item], 0
            for at in range(first, min(first + self.n, self.index.starts[item + 1])):
                partner = self.index.offers[at].item
                self.note_offered(partner)
                item_hits += self.recommender.marks[partner] == HELD
            self.by_item[item] += item_hits * pair_score
            hits += item_hits
        return hits

    cdef inline void note_offered(self, int32_t item) noexcept nogil:
        # Threads share these marks, and would slow each other by writing ones that are set already.
        if not self.was_offered[item]:
            self.was_offered[item] = True

    cdef int64_t cart_hits(self) except -1 nogil:
        cdef int64_t i, hits = 0
        if self.has_shortlist:
            self.make_shortlist()
        for i in range(self.recommender.cart_size):
            self.recommender.marks[self.recommender.cart[i]] = FREE
            hits += self.is_recommended(self.recommender.cart[i])
            self.recommender.marks[self.recommender.cart[i]] = HELD
        if self.recommender.n_unknown:  # Hiding an unknown item is a miss, but what it was offered counts as offered.
            self.is_recommended(NOTHING)
        if self.has_shortlist:
            self.recommender.clear_tallies()
        return hits

    cdef bint is_recommended(self, int32_t hidden) noexcept nogil:
        cdef int64_t i, size
        cdef bint is_found = False
        if self.has_shortlist:
            size = self.recommender.fill(self.best_without(hidden), self.n)
        else:
            size = self.recommender.recommend(self.n)
        for i in range(size):
            self.note_offered(self.recommender.best[i].item)
            is_found |= self.recommender.best[i].item == hidden
        return is_found

    cdef int make_shortlist(self) except -1 nogil:
        """Add up the whole basket's offers once, and not again for each hidden item.

        Hiding an item changes only the sums of the items in its own list, so the rest of the answer is on this list.
        """
        cdef Candidate* shortlist
        cdef Candidate best
        cdef int64_t i
        self.recommender.tally_sums()
        self.shortlist_size = self.recommender.pick_best(self.n + self.index.longest)
        shortlist = <Candidate*>reserve(&self.shortlist, self.shortlist_size, sizeof(Candidate))
        for i in range(self.shortlist_size):
            best = self.recommender.best[i]
            shortlist[i] = scored(best.item, to_twelve_digits(best.score))
        return 0

    cdef int64_t best_without(self, int32_t hidden) noexcept nogil:
        """Put in the recommender's `best` what it would recommend without the hidden item, and return how many."""
        cdef Tally* tallies = self.recommender.tallies
        cdef Candidate* heap = self.recommender.best
        cdef const Candidate* shortlist = <Candidate*>self.shortlist.data
        cdef const Offer* offer
        cdef int64_t at, size = 0
        if hidden != NOTHING:
            for at in range(self.index.starts[hidden], self.index.filled_starts[hidden]):
                tallies[self.index.offers[at].item].last_trigger = hidden + 1
        for at in range(self.shortlist_size):
            if hidden == NOTHING or tallies[shortlist[at].item].last_trigger != hidden + 1:
                size = keep_if_among_best(heap, size, self.n, shortlist[at])
                if size == self.n:
                    break
        if hidden != NOTHING:
            if tallies[hidden].n_offers:
                size = self.consider(hidden, tallies[hidden].score, size)
            for at in range(self.index.starts[hidden], self.index.filled_starts[hidden]):
                offer = &self.index.offers[at]
                if tallies[offer.item].n_offers > 1 and self.recommender.marks[offer.item] == FREE:
                    size = self.consider(offer.item, tallies[offer.item].score - offer.score, size)
        sort_best_first(heap, size)
        return size

    cdef inline int64_t consider(self, int32_t item, double score, int64_t size) noexcept nogil:
        if size == self.n and score < lowest_tie(self.recommender.best[0].score):
            return size
        return keep_if_among_best(self.recommender.best, size, self.n, scored(item, to_twelve_digits(score)))
