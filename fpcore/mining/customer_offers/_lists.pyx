"""Picks each customer's best offers among all the items, without scoring them all.

A new item's score is its own part, plus the customer's, plus a weight times log(1 + affinity) for each affinity. Only
the partners of the customer's items have any affinity. The other items keep the order of their own parts, so a walk
down that order can stop at the first one that is not good enough.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, fabs, log1p, rint
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memcpy

from fpcore.mining.partners._heap cimport Candidate, is_worse, scored, sort_best_first
from fpcore.mining.partners._limits cimport ListLimits, keep_within_cap


cdef struct Link:
    int32_t item
    float by_basket
    float by_customer


cdef struct Offer:
    double score
    double by_basket
    double by_customer
    int32_t item
    int32_t because  # The rank of the customer's item that adds most to the score, or -1.
    int64_t purchase  # Its place among the given purchases, or -1 for a new item.


cdef struct Affinity:
    double by_basket
    double by_customer


cdef enum Mark:
    UNSEEN
    LINKED
    OWNED
    OFFERED


# Scores are whole multiples of this, so that their sums are exact and no processor's last digit decides a tie.
SCORE_UNIT = 2.0**-20
cdef double UNIT = SCORE_UNIT
# A positive float's bits, read as an integer, are nearly linear in its logarithm.
cdef double LOG_PER_BIT = 0.6931471805599453 / (1 << 23)
cdef int32_t BITS_OF_ONE = 127 << 23
cdef double ROUGH_LOG_ERROR = 0.06


cdef inline double rough_log1p(double value) noexcept nogil:
    """At most `ROUGH_LOG_ERROR` below log(1 + value)."""
    cdef float single = <float>(1 + value)
    cdef int32_t bits
    memcpy(&bits, &single, sizeof(bits))
    return (bits - BITS_OF_ONE) * LOG_PER_BIT


@cython.final
cdef class Picker:
    """One thread's picker. An item or a purchase whose score is minus infinity is never offered.

    `sellers` has each segment's ranks that may be offered as new, in the order of their `item_scores`.
    """

    cdef const double[::1] item_scores
    cdef const int32_t[::1] sellers
    cdef const int64_t[::1] seller_starts, link_starts
    cdef const Link[::1] links
    cdef ListLimits limits
    cdef double basket_weight, customer_weight
    # These have an entry for each rank, and are cleared after each customer.
    cdef Affinity[::1] affinities
    cdef uint8_t[::1] marks
    cdef int32_t[::1] linked
    cdef int64_t[::1] places
    cdef int64_t n_linked

    def __cinit__(
        self, *, item_scores, sellers, seller_starts, link_starts, links, double basket_weight, double customer_weight,
        ListLimits limits not None,
    ):
        self.limits = limits
        self.item_scores, self.sellers, self.seller_starts = item_scores, sellers, seller_starts
        self.link_starts, self.links = link_starts, links
        self.basket_weight, self.customer_weight = basket_weight, customer_weight
        n_ranks = len(item_scores)
        self.affinities = np.zeros(n_ranks, [("by_basket", np.float64), ("by_customer", np.float64)])
        self.marks, self.places = np.zeros(n_ranks, np.uint8), np.empty(n_ranks, np.int64)
        self.linked = np.empty(n_ranks + 1, np.int32)

    def pick(
        self, *, const int32_t[::1] segments, const double[::1] customer_scores, const int64_t[::1] starts,
        const int32_t[::1] ranks, const double[::1] purchase_scores, const float[::1] says,
        const int64_t[::1] offer_starts, Offer[::1] offers,
    ):
        """Fill each customer's place in `offers`. What a cap leaves over gets the item -1.

        Customer i has the purchases from `starts[i]` to `starts[i + 1]`.
        """
        cdef int64_t longest = np.diff(offer_starts).max(initial=1)
        cdef Candidate[::1] heap = np.empty(longest, [("score", np.float64), ("count", np.int32), ("item", np.int32)])
        cdef double[::1] best_gains = np.empty(longest)
        cdef int64_t i, at, wanted, size
        cdef Offer* own_offers
        with nogil:
            for i in range(segments.shape[0]):
                wanted, size = offer_starts[i + 1] - offer_starts[i], 0
                if wanted == 0:
                    continue
                for at in range(starts[i], starts[i + 1]):
                    self.marks[ranks[at]], self.places[ranks[at]] = OWNED, at
                    if purchase_scores[at] > -INFINITY:
                        size = keep_within_cap(
                            self.limits, &heap[0], size, wanted, scored(ranks[at], purchase_scores[at])
                        )
                for at in range(starts[i], starts[i + 1]):
                    self.add_links(ranks[at], says[at])
                size = self.try_linked(&heap[0], size, wanted, customer_scores[i])
                size = self.try_sellers(&heap[0], size, wanted, customer_scores[i], segments[i])
                sort_best_first(&heap[0], size)

                own_offers = &offers[offer_starts[i]]
                for at in range(size, wanted):
                    own_offers[at] = Offer(score=0, by_basket=0, by_customer=0, item=-1, because=-1, purchase=-1)
                if self.write(&heap[0], size, own_offers, &best_gains[0]):
                    for at in range(starts[i], starts[i + 1]):
                        self.try_as_reason(ranks[at], says[at], own_offers, &best_gains[0])
                for at in range(starts[i], starts[i + 1]):
                    self.clear(ranks[at])
                for at in range(self.n_linked):
                    self.clear(self.linked[at])
                self.n_linked = 0

    cdef inline void clear(self, int32_t rank) noexcept nogil:
        self.marks[rank], self.affinities[rank] = UNSEEN, Affinity(0, 0)

    cdef inline void add_links(self, int32_t rank, double say) noexcept nogil:
        if say == 0:
            return
        cdef Affinity* affinities = &self.affinities[0]
        cdef uint8_t* marks = &self.marks[0]
        cdef int32_t* linked = &self.linked[0]
        cdef int64_t at, n_linked = self.n_linked
        cdef Link link
        for at in range(self.link_starts[rank], self.link_starts[rank + 1]):
            link = self.links[at]
            affinities[link.item].by_basket += say * link.by_basket
            affinities[link.item].by_customer += say * link.by_customer
            # The item is always written and only sometimes kept, since the processor could not predict a branch.
            linked[n_linked] = link.item
            n_linked += marks[link.item] == UNSEEN
            marks[link.item] = max(marks[link.item], <uint8_t>LINKED)
        self.n_linked = n_linked

    cdef inline double gain(self, double by_basket, double by_customer) noexcept nogil:
        return self.basket_weight * log1p(by_basket) + self.customer_weight * log1p(by_customer)

    cdef int64_t try_linked(self, Candidate* heap, int64_t size, int64_t wanted, double customer_score) noexcept nogil:
        cdef double slack = ROUGH_LOG_ERROR * (fabs(self.basket_weight) + fabs(self.customer_weight)) + UNIT
        cdef double score, rough
        cdef Affinity affinity
        cdef int32_t rank
        cdef int64_t at
        for at in range(self.n_linked):
            rank = self.linked[at]
            score, affinity = customer_score + self.item_scores[rank], self.affinities[rank]
            rough = self.basket_weight * rough_log1p(affinity.by_basket)
            rough += self.customer_weight * rough_log1p(affinity.by_customer)
            if (size < wanted or score + rough + slack >= heap[0].score) and score > -INFINITY:
                score += rint(self.gain(affinity.by_basket, affinity.by_customer) / UNIT) * UNIT
                size = keep_within_cap(self.limits, heap, size, wanted, scored(rank, score))
        return size

    cdef int64_t try_sellers(
        self, Candidate* heap, int64_t size, int64_t wanted, double customer_score, int32_t segment
    ) noexcept nogil:
        cdef Candidate seller
        cdef int64_t at
        for at in range(self.seller_starts[segment], self.seller_starts[segment + 1]):
            seller = scored(self.sellers[at], customer_score + self.item_scores[self.sellers[at]])
            if size == wanted and is_worse(seller, heap[0]):
                break
            if self.marks[seller.item] == UNSEEN:
                size = keep_within_cap(self.limits, heap, size, wanted, seller)
        return size

    cdef bint write(self, const Candidate* best, int64_t size, Offer* offers, double* best_gains) noexcept nogil:
        """Write the offers, as yet with no reasons, and return whether any of them may have one."""
        cdef bint has_linked = False
        cdef int32_t rank
        cdef int64_t at
        for at in range(size):
            rank, best_gains[at] = best[at].item, 0
            offers[at] = Offer(
                score=best[at].score,
                by_basket=self.affinities[rank].by_basket,
                by_customer=self.affinities[rank].by_customer,
                item=rank,
                because=-1,
                purchase=self.places[rank] if self.marks[rank] == OWNED else -1,
            )
            if self.marks[rank] == LINKED:
                self.marks[rank], self.places[rank], has_linked = OFFERED, at, True
        return has_linked

    cdef inline void try_as_reason(self, int32_t rank, double say, Offer* offers, double* best_gains) noexcept nogil:
        """Make an own item the reason for each offer whose score would fall further without it than without others."""
        if say == 0:
            return
        cdef int64_t at, place
        cdef double gain
        cdef Link link
        for at in range(self.link_starts[rank], self.link_starts[rank + 1]):
            link = self.links[at]
            if self.marks[link.item] == OFFERED:
                place = self.places[link.item]
                gain = -self.gain(
                    -say * link.by_basket / (1 + offers[place].by_basket),
                    -say * link.by_customer / (1 + offers[place].by_customer),
                )
                if gain > best_gains[place] + UNIT * UNIT:
                    best_gains[place], offers[place].because = gain, rank
