cimport cython
from libc.stdint cimport int32_t, int64_t

from fpcore.mining.partners._fill cimport SellerPools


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
