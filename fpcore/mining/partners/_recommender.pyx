"""Suggests items for one cart after another: tally the offers that its items trigger, pick the best, and fill up."""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint8_t

from fpcore.columnar._arrays cimport sort_distinct
from fpcore.mining.partners._fill cimport Filler, SellerPools
from fpcore.mining.partners._heap cimport Candidate, is_worse, keep_if_among_best, scored, sort_best_first
from fpcore.mining.partners._limits cimport ListLimits, keep_within_cap
from fpcore.model._measures cimport to_twelve_digits
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport load, prefetch


@cython.final
cdef class OfferIndex:
    """A mined table's offers, under the items that trigger them. In a segment, a commoner item has a lower number."""

    def __cinit__(
        self, const Offer[::1] offers, const int64_t[::1] starts, const int64_t[::1] filled_starts, bint adds_up
    ):
        cdef int64_t item
        self.offers, self.starts, self.filled_starts, self.adds_up = offers, starts, filled_starts, adds_up
        self.n_items = filled_starts.shape[0]
        for item in range(self.n_items):
            self.longest = max(self.longest, starts[item + 1] - starts[item])

    def set_conditions(self, const int64_t[::1] condition_starts, const int32_t[::1] conditions):
        self.has_conditions, self.condition_starts, self.conditions = True, condition_starts, conditions

    def set_fill(
        self, SellerPools sellers, const int32_t[::1] item_pools, const int32_t[::1] barred_categories,
        const int32_t[::1] segment_pools,
    ):
        self.sellers, self.segment_pools = sellers, segment_pools
        self.item_pools, self.barred_categories = item_pools, barred_categories


cdef enum:
    NO_CATEGORY = -1


@cython.final
cdef class Recommender:
    """The working memory for recommending from an index. One thread at a time may use it."""

    def __cinit__(self, OfferIndex index, ListLimits limits not None):
        cdef int64_t length = index.n_items + 1
        cdef int64_t bytes_per_item = sizeof(Tally) + sizeof(Candidate) + 4 * sizeof(int32_t) + sizeof(uint8_t)
        self.index, self.limits = index, limits
        self.tallies = <Tally*>reserve_cleared(&self.item_arrays, length, bytes_per_item)
        self.best = <Candidate*>(self.tallies + length)
        self.cart = <int32_t*>(self.best + length)
        self.offered = self.cart + length
        self.sellers = self.offered + length
        self.pools = self.sellers + length
        self.marks = <uint8_t*>(self.pools + length)
        if index.sellers is not None:
            self.filler = Filler(index.sellers, limits)
            self.is_drawn_on = <uint8_t*>reserve_cleared(&self.pool_marks, index.sellers.starts.shape[0], 1)

    def __dealloc__(self):
        release(&self.item_arrays)
        release(&self.pool_marks)
        release(&self.sorting)

    def for_carts(
        self, const int32_t[::1] items, const uint32_t[::1] starts, const int32_t[::1] segments,
        const int64_t[::1] carts, int64_t n, const int64_t[::1] stop,
    ):
        """Recommend for each of these carts. Return how many items each got, and the bytes of all those suggestions.

        `items` and `starts` are laid out as `RankedBaskets.paths` and its starts are. An unknown item is -1, and so
        is an unknown segment.
        """
        cdef int64_t[::1] sizes = np.zeros(carts.shape[0], np.int64)
        cdef Buffer found = Buffer(NULL, 0)
        cdef Suggestion* room
        cdef int64_t i, at, cart, n_found = 0
        try:
            with nogil:
                for i in range(carts.shape[0]):
                    cart = carts[i]
                    if segments[cart] < 0 or load(&stop[0]):
                        continue
                    self.load_cart(&items[starts[cart]], starts[cart + 1] - 1 - starts[cart], segments[cart])
                    sizes[i] = self.recommend(n)
                    self.unload_cart()
                    room = <Suggestion*>reserve(&found, n_found + sizes[i], sizeof(Suggestion)) + n_found
                    for at in range(sizes[i]):
                        room[at] = Suggestion(self.best[at].score, self.best[at].item, is_filled=at >= self.n_picked)
                    n_found += sizes[i]
            return np.asarray(sizes), to_numpy(&found, n_found * sizeof(Suggestion), np.uint8)
        finally:
            release(&found)

    cdef int load_cart(self, const int32_t* items, int64_t size, int64_t segment) except -1 nogil:
        cdef int64_t i
        self.cart_size, self.n_unknown, self.segment = 0, 0, segment
        for i in range(size):
            if items[i] < 0:
                self.n_unknown += 1
            elif self.marks[items[i]] == FREE:
                self.marks[items[i]] = HELD
                self.cart[self.cart_size] = items[i]
                self.cart_size += 1
        # A sum of doubles depends on its order, so the cart is put in one that does not depend on the input's.
        return sort_distinct(self.cart, self.cart_size, self.index.n_items, &self.sorting)

    cdef void unload_cart(self) noexcept nogil:
        cdef int64_t i
        for i in range(self.cart_size):
            self.marks[self.cart[i]] = FREE

    cdef int64_t recommend(self, int64_t n) noexcept nogil:
        """Put up to `n` items in `best`, and return how many. Only the cart's items that are marked as held count."""
        cdef int64_t size
        self.change_blocked(FREE, BLOCKED)
        if self.index.adds_up:
            self.tally_sums()
        else:  # Under a cap, any offer may be needed.
            self.tally_best_offers(self.index.n_items if self.limits.has_cap else n)
        self.n_picked = self.pick_best(n)
        self.clear_tallies()
        size = self.fill(self.n_picked, n)
        self.change_blocked(BLOCKED, FREE)
        return size

    cdef void change_blocked(self, uint8_t old_mark, uint8_t new_mark) noexcept nogil:
        """Of the items that the held ones block, give those that have the old mark the new one."""
        cdef int64_t i, at
        if not self.limits.has_blocks:
            return
        for i in range(self.cart_size):
            if self.marks[self.cart[i]] == HELD:
                for at in range(self.limits.block_starts[self.cart[i]], self.limits.block_starts[self.cart[i] + 1]):
                    if self.marks[self.limits.blocked[at]] == old_mark:
                        self.marks[self.limits.blocked[at]] = new_mark

    cdef void tally_sums(self) noexcept nogil:
        cdef Tally* tallies = self.tallies
        cdef int32_t* offered = self.offered
        cdef const Offer* offer
        cdef int64_t i, at, first, to_next_list, n_offered = 0, last_offer = self.index.offers.shape[0] - 1
        for i in range(self.cart_size):
            if self.marks[self.cart[i]] != HELD:  # `evaluate` hides one item at a time by unmarking it.
                continue
            first = self.index.starts[self.cart[i]]
            to_next_list = self.index.starts[self.cart[min(i + 1, self.cart_size - 1)]] - first
            for at in range(first, self.index.filled_starts[self.cart[i]]):
                prefetch(&self.index.offers[min(at + to_next_list, last_offer)])
                offer = &self.index.offers[at]
                offered[n_offered] = offer.item
                n_offered += tallies[offer.item].n_offers == 0
                tallies[offer.item].score += offer.score
                tallies[offer.item].n_offers += 1
        self.n_offered = n_offered

    cdef void tally_best_offers(self, int64_t n) noexcept nogil:
        """Once one trigger has offered `n` items, no worse offer can matter, from that trigger or from any other."""
        cdef double worst_useful = -INFINITY
        cdef const Offer* offer
        cdef Tally* tally
        cdef int64_t i, at, n_items
        cdef int32_t trigger
        self.n_offered = 0
        for i in range(self.cart_size):
            trigger, n_items = self.cart[i], 0
            if self.marks[trigger] != HELD:
                continue
            for at in range(self.index.starts[trigger], self.index.filled_starts[trigger]):
                offer = &self.index.offers[at]
                if offer.score < worst_useful:
                    break
                tally = self.tallies + offer.item
                if self.marks[offer.item] != FREE or tally.last_trigger == trigger + 1:
                    continue
                if self.index.has_conditions and not self.meets_conditions(offer.rule):
                    continue
                if tally.n_offers == 0:
                    self.offered[self.n_offered] = offer.item
                    self.n_offered += 1
                    tally.score = offer.score
                tally[0] = Tally(score=max(tally.score, offer.score), n_offers=1, last_trigger=trigger + 1)
                n_items += 1
                if n_items == n:
                    worst_useful = offer.score
                    break

    cdef inline bint meets_conditions(self, int32_t rule) noexcept nogil:
        cdef int64_t at
        for at in range(self.index.condition_starts[rule], self.index.condition_starts[rule + 1]):
            if self.marks[self.index.conditions[at]] != HELD:
                return False
        return True

    cdef int64_t pick_best(self, int64_t n) noexcept nogil:
        """Put the `n` best of the tallied items that the cart lacks in `best`, and return how many there are."""
        cdef const Tally* tallies = self.tallies
        cdef double score, floor = -INFINITY
        cdef int64_t i, size = 0
        cdef int32_t item
        for i in range(self.n_offered):
            item = self.offered[i]
            score = tallies[item].score
            if score >= floor and self.marks[item] == FREE:
                size = keep_within_cap(self.limits, self.best, size, n, scored(item, to_twelve_digits(score)))
                if size == n:
                    floor = lowest_tie(self.best[0].score)
        sort_best_first(self.best, size)
        for i in range(size):
            self.best[i].score = tallies[self.best[i].item].score
        return size

    cdef void clear_tallies(self) noexcept nogil:
        cdef int64_t i
        for i in range(self.n_offered):
            self.tallies[self.offered[i]] = Tally(score=0, n_offers=0, last_trigger=0)

    cdef int64_t fill(self, int64_t size, int64_t n) noexcept nogil:
        """Add best sellers to the `size` items in `best`, and return the new size.

        A best seller suits the cart if the list of any one of its known items could hold it.
        """
        cdef Candidate* heap = self.best + size
        cdef int64_t i, n_filled = 0, n_pools = 0
        cdef int32_t item, pool, barred = NO_CATEGORY
        if size == n or self.index.sellers is None:
            return size
        for i in range(size):
            self.marks[self.best[i].item] = SUGGESTED
            self.filler.count(self.best[i].item, 1)
        for i in range(self.cart_size):
            item = self.cart[i]
            if self.marks[item] != HELD:
                continue
            # A category is barred only if every item bars it.
            if n_pools == 0:
                barred = self.index.barred_categories[item]
            elif barred != self.index.barred_categories[item]:
                barred = NO_CATEGORY
            pool = self.index.item_pools[item]
            if not self.is_drawn_on[pool]:
                self.is_drawn_on[pool] = True
                self.pools[n_pools] = pool
                n_pools += 1
        if n_pools == 0:
            self.pools[0], n_pools = self.index.segment_pools[self.segment], 1
        self.n_sellers = 0
        for i in range(n_pools):
            self.is_drawn_on[self.pools[i]] = False
            n_filled = self.fill_from(self.pools[i], barred, heap, n_filled, n - size)
        for i in range(self.n_sellers):
            self.marks[self.sellers[i]] = FREE
        for i in range(size):
            self.marks[self.best[i].item] = FREE
            self.filler.count(self.best[i].item, -1)
        sort_best_first(heap, n_filled)
        return size + n_filled

    cdef inline Candidate as_seller(self, int32_t item) noexcept nogil:
        """Best sellers all score 0, so the count breaks the tie."""
        return Candidate(score=0, count=-self.index.sellers.places[item], item=item)

    cdef int64_t fill_from(self, int64_t pool, int32_t barred, Candidate* heap, int64_t size, int64_t n) noexcept nogil:
        """Offer a pool's best sellers to a heap that keeps `n`. They are marked, so that none comes twice."""
        cdef int32_t* sellers = self.sellers + self.n_sellers
        cdef int64_t i, n_taken, first = self.index.sellers.starts[pool]
        if first == self.index.sellers.starts[pool + 1]:
            return size
        if size == n and is_worse(self.as_seller(self.index.sellers.sellers[first]), heap[0]):
            return size  # Even its best would be turned away.
        n_taken = self.filler.take(pool, barred, self.marks, n, sellers)
        for i in range(n_taken):
            self.marks[sellers[i]] = SUGGESTED
            size = keep_if_among_best(heap, size, n, self.as_seller(sellers[i]))
        self.n_sellers += n_taken
        return size
