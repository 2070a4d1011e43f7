cimport cython
from libc.math cimport fabs
from libc.stdint cimport int32_t, int64_t, uint8_t

from fpcore.mining.partners._fill cimport Filler, SellerPools
from fpcore.mining.partners._heap cimport Candidate
from fpcore.mining.partners._limits cimport ListLimits
from fpcore.runtime._buffer cimport Buffer


cdef struct Offer:  # An item to suggest to a cart that holds some other item, the offer's *trigger*.
    double score
    int32_t item
    int32_t rule  # If offers have conditions, the number of this one's.


@cython.final
cdef class OfferIndex:
    # Item i triggers `offers[starts[i]:starts[i + 1]]`, best first. Those from `filled_starts[i]` on are filled rows.
    cdef const Offer[::1] offers
    cdef const int64_t[::1] starts, filled_starts
    cdef readonly int64_t n_items
    cdef int64_t longest  # The most offers that one item triggers.
    cdef bint adds_up     # An item's score is the sum of its offers' scores, and not the best of them.

    # Rule i applies only to a cart that holds all of `conditions[condition_starts[i]:condition_starts[i + 1]]`.
    cdef bint has_conditions
    cdef const int64_t[::1] condition_starts
    cdef const int32_t[::1] conditions

    cdef SellerPools sellers  # It is None unless short lists are filled.
    cdef const int32_t[::1] item_pools, barred_categories
    cdef const int32_t[::1] segment_pools  # For an item that the index does not know.


cdef enum:  # What an item is to the current cart.
    FREE = 0
    HELD = 1
    SUGGESTED = 2
    BLOCKED = 3


cdef struct Suggestion:
    double score
    int32_t item
    bint is_filled  # It is a best seller that only fills up the list.


cdef struct Tally:  # What the offers so far say of one item.
    double score
    int32_t n_offers
    int32_t last_trigger  # One more than the trigger of its latest offer.


cdef inline double lowest_tie(double score) noexcept nogil:
    """Sums are compared at twelve digits. One that is below this value can neither beat `score` nor tie with it."""
    cdef double rounding_margin = 2e-11  # This is two units of the twelfth digit, as a share of the value, at most.
    return score - rounding_margin * fabs(score)


@cython.final
cdef class Recommender:
    cdef OfferIndex index
    cdef ListLimits limits
    cdef Filler filler  # It is None unless short lists are filled.
    cdef Buffer item_arrays, pool_marks, sorting

    cdef int32_t* cart      # The cart's known items, in ascending order.
    cdef uint8_t* marks     # A mark for each item.
    cdef int64_t cart_size, n_unknown, segment

    cdef Tally* tallies     # One for each item. They are all zero between carts.
    cdef int32_t* offered   # The items whose tallies are in use.
    cdef int64_t n_offered
    cdef Candidate* best    # The answer, best first.
    cdef int64_t n_picked   # How many of those were offered. The rest fill the list.
    cdef int32_t* sellers   # The best sellers that `fill` has considered.
    cdef int64_t n_sellers
    cdef int32_t* pools     # The pools that `fill` draws on. It marks them, so that it takes each once.
    cdef uint8_t* is_drawn_on

    cdef int load_cart(self, const int32_t* items, int64_t size, int64_t segment) except -1 nogil
    cdef void unload_cart(self) noexcept nogil
    cdef int64_t recommend(self, int64_t n) noexcept nogil
    cdef void change_blocked(self, uint8_t old_mark, uint8_t new_mark) noexcept nogil
    cdef void tally_sums(self) noexcept nogil
    cdef void tally_best_offers(self, int64_t n) noexcept nogil
    cdef bint meets_conditions(self, int32_t rule) noexcept nogil
    cdef int64_t pick_best(self, int64_t n) noexcept nogil
    cdef void clear_tallies(self) noexcept nogil
    cdef int64_t fill(self, int64_t size, int64_t n) noexcept nogil
    cdef Candidate as_seller(self, int32_t item) noexcept nogil
    cdef int64_t fill_from(self, int64_t pool, int32_t barred, Candidate* heap, int64_t size, int64_t n) noexcept nogil
