"""The ways to score a pair. Higher is better.

An exact score can be slow, and nearly all pairs are nowhere near the best. So a scorer first gives a cheap upper
bound for a whole row of partners, and is asked for the exact score only where that bound could win a place.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memset

from fpcore.model._measures cimport P_VALUE, Counts, Measure, excess, ties_exactly, to_twelve_digits, turned, value_of
from fpcore.runtime._cpu cimport WORD_BITS, fibonacci_hash

cdef enum:
    MEMO_BITS = 12

#: A bound that is worked out in floats is raised by this factor, which is more than their rounding can take off.
cdef float FLOAT_SLACK = 1.00001
#: A count that is not above its expectation has a p-value of at least a half, so -ln(p) is below this.
cdef double CHANCE_SCORE = 0.7
#: From about here, p-values lose their digits and then underflow to a tie at zero.
cdef double UNDERFLOW_SCORE = 700


cdef class Scorer:
    """One thread's scorer. Items go by their ranks."""

    def __cinit__(self, const int32_t[::1] rank_counts, *_):
        self.rank_counts = rank_counts

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        """Fill the row's `forward` and `backward`. With nothing cheaper at hand, the scores are their own bounds."""
        cdef int64_t i
        cdef int32_t partner
        cdef Counts counts
        for i in range(row.size):
            partner = row.partners[i]
            counts = Counts(both=row.counts[i], left=row.count, right=self.rank_counts[partner], total=row.total)
            row.forward[i] = <float>self.score(row.item, partner, counts, row.weights[i])
            row.backward[i] = <float>self.score(partner, row.item, turned(counts), row.weights[i])

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        return counts.both


cdef class MeasureScorer(Scorer):
    """Scores by any measure of the four counts."""

    cdef Measure measure

    def __cinit__(self, rank_counts, Measure measure, *_):
        self.measure = measure

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        cdef double value = value_of(self.measure, counts)
        return value if ties_exactly(self.measure) else to_twelve_digits(value)


@cython.final
cdef class CountScorer(Scorer):
    """For a measure that, within one item's list, rises with the pair's count alone, as confidence does.

    Most partners of a rare item have the same count, and no bound could tell them apart. So the score breaks the tie
    itself: it is the count, less a fraction that grows with the partner's rank.
    """

    cdef double fraction_per_rank

    def __cinit__(self, const int32_t[::1] rank_counts):
        self.fraction_per_rank = 1.0 / (rank_counts.shape[0] + 1)

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        cdef float fraction_per_rank = <float>self.fraction_per_rank, own_fraction = row.item * fraction_per_rank
        cdef float count
        cdef int64_t i
        for i in range(row.size):
            count = row.counts[i] * FLOAT_SLACK
            row.forward[i] = count - row.partners[i] * fraction_per_rank
            row.backward[i] = count - own_fraction

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        return counts.both - right * self.fraction_per_rank


cdef struct Factors:  # An item's part in a score of the form (weight + right.prior) * left.as_left * right.as_right.
    float as_left
    float as_right
    float prior


cdef inline void bound_by_factors(PartnerRow* row, const Factors* factors) noexcept nogil:
    cdef Factors own = factors[row.item]
    cdef float as_left = own.as_left * FLOAT_SLACK, as_right = own.as_right * FLOAT_SLACK, weight
    cdef const Factors* partner
    cdef int64_t i
    for i in range(row.size):
        partner, weight = factors + row.partners[i], <float>row.weights[i]
        row.forward[i] = (weight + partner.prior) * partner.as_right * as_left
        row.backward[i] = (weight + own.prior) * partner.as_left * as_right


@cython.final
cdef class ProductScorer(MeasureScorer):
    """For a measure that is the pair's count times a factor of each item, as cosine and lift are."""

    cdef const Factors[::1] factors

    def __cinit__(self, rank_counts, measure, const Factors[::1] factors):
        self.factors = factors

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        bound_by_factors(row, &self.factors[0])


@cython.final
cdef class WeightedScorer(Scorer):
    """For a tuned ranking, whose score is defined by the pair's weight and the items' factors."""

    cdef const Factors[::1] factors

    def __cinit__(self, rank_counts, const Factors[::1] factors):
        self.factors = factors

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        bound_by_factors(row, &self.factors[0])

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        return (<double>weight + self.factors[right].prior) * self.factors[right].as_right * self.factors[left].as_left


@cython.final
cdef class JaccardScorer(MeasureScorer):
    """Jaccard's index is no product, but it is symmetric, so one division bounds both directions."""

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        cdef const int32_t* rank_counts = &self.rank_counts[0]
        cdef int32_t count = <int32_t>row.count, either
        cdef int64_t i
        for i in range(row.size):
            either = count - row.counts[i] + rank_counts[row.partners[i]]
            row.forward[i] = row.backward[i] = FLOAT_SLACK * <float>row.counts[i] / <float>either


cdef struct Memo:  # A score that was worked out earlier.
    Counts counts
    double score


@cython.final
cdef class SignificanceScorer(MeasureScorer):
    """For `log_likelihood`, whose score is G / 2, and `p_value`, whose score is -ln(p).

    Both are bounded by a sum of `terms` over the cells of the two-by-two table, less the same over its margins. With
    n ln(n) as the terms that sum is G / 2. With ln(n!) it is -ln of the first term of the p-value.
    """

    cdef const double[::1] terms
    cdef double slack
    # Rare items have few distinct counts, so most of their scores come up again and again.
    cdef Memo memos[1 << MEMO_BITS]

    def __cinit__(self, rank_counts, measure, const double[::1] terms, double slack):
        self.terms = terms
        self.slack = slack
        memset(self.memos, 0, sizeof(self.memos))

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        cdef const double* terms = &self.terms[0]
        cdef int64_t i, both, right, left = row.count, total = row.total
        cdef double bound, of_item = terms[total] - terms[left] - terms[total - left] + self.slack
        for i in range(row.size):
            both, right = row.counts[i], self.rank_counts[row.partners[i]]
            bound = terms[both] + terms[left - both] + terms[right - both] + terms[total - left - right + both]
            bound += of_item - terms[right] - terms[total - right]
            if self.measure == P_VALUE and bound > CHANCE_SCORE:
                if excess(Counts(both=both, left=left, right=right, total=total)) <= 0:
                    bound = CHANCE_SCORE
                elif bound > UNDERFLOW_SCORE:
                    bound = INFINITY
            row.forward[i] = row.backward[i] = <float>bound

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        cdef uint64_t key = (<uint64_t>counts.both << 42) ^ (<uint64_t>counts.left << 21) ^ <uint64_t>counts.right
        cdef Memo* memo = &self.memos[fibonacci_hash(key) >> (WORD_BITS - MEMO_BITS)]
        cdef double value
        if not (
            memo.counts.both == counts.both and memo.counts.left == counts.left
            and memo.counts.right == counts.right and memo.counts.total == counts.total
        ):
            value = to_twelve_digits(value_of(self.measure, counts))
            memo.counts, memo.score = counts, -log(value) if self.measure == P_VALUE else value / 2
        return memo.score


def weigh_items(const int32_t[::1] paths, const uint32_t[::1] starts, const int32_t[::1] weights, int64_t n_ranks):
    """For each rank, the total weight of the baskets that hold it."""
    cdef int64_t[::1] totals = np.zeros(n_ranks, np.int64)
    cdef int64_t basket, at
    with nogil:
        for basket in range(weights.shape[0]):
            if weights[basket]:
                for at in range(starts[basket], starts[basket + 1] - 1):
                    totals[paths[at]] += weights[basket]
    return np.asarray(totals)
