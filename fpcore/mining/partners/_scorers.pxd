from libc.stdint cimport int32_t, int64_t

from fpcore.model._measures cimport Counts


cdef struct PartnerRow:  # The partners of one item, as parallel arrays of `size` entries.
    int32_t item
    int64_t count      # How many baskets hold the item.
    int64_t total      # How many baskets its segment has.
    int64_t size
    int32_t* partners
    int32_t* counts    # How many baskets hold both the item and the partner.
    int32_t* weights   # Those baskets' total weight. Where baskets have no weights, this is `counts` itself.
    float* forward     # A bound that the partner's score in the item's list cannot exceed.
    float* backward    # The same for the item's score in the partner's list.


cdef class Scorer:
    cdef const int32_t[::1] rank_counts

    cdef void bound(self, PartnerRow* row) noexcept nogil
    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil
