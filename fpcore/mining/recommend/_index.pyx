"""The offers of a mined table, filed under the items that trigger them. `index.py` builds it."""

cimport cython
from libc.stdint cimport int32_t, int64_t

from fpcore.mining.partners._fill cimport SellerPools


@cython.final
cdef class OfferIndex:
    """Items go by number. Within a segment, a commoner item has a lower number."""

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
