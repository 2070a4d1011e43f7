"""The ways to score a pair. Higher is better.

An exact score can be slow, and nearly all pairs are nowhere near the best. So a scorer first gives a cheap upper
bound for a whole row of partners, and is asked for the exact score only where that bound could win a place.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY, log, sqrtf
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fpcore.mining.partners._heap cimport Candidate
from fpcore.model._measures cimport (
    COSINE, LIFT, P_VALUE, Counts, Measure, excess, ties_exactly, to_twelve_digits, turned, value_of,
)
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


cdef inline double by_factors(Factors left, Factors right, int32_t weight) noexcept nogil:
    return (<double>weight + right.prior) * right.as_right * left.as_left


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
cdef class WeightedScorer(Scorer):
    """For a tuned ranking, whose score is defined by the pair's weight and the items' factors."""

    cdef const Factors[::1] factors

    def __cinit__(self, rank_counts, const Factors[::1] factors):
        self.factors = factors

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        bound_by_factors(row, &self.factors[0])

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        return by_factors(self.factors[left], self.factors[right], weight)


@cython.final
cdef class AddendScorer(Scorer):
    """For a tuned ranking with the further evidence of `evidence.py`. A row must have all of its item's partners.

    An item has fitted weights of its own, and is lent the partners of its group, unless that is -1. With `fills`, the
    lent partners that its row lacks are added to it, with a count of 0.
    """

    cdef const Factors[::1] factors
    cdef const int64_t[::1] fitted_starts, lent_starts
    cdef const Candidate[::1] fitted, lent
    cdef const int32_t[::1] groups
    cdef const float[::1] lent_scales  # For each rank, the factor of its group's scores.
    cdef bint fills
    cdef int32_t left          # The item whose addends are at hand, or -1.
    cdef double[::1] addends   # What the evidence adds to the score of each of its partners.
    cdef int32_t[::1] last_rows  # For each rank, the item of the last row that had it.

    def __cinit__(self, rank_counts, factors, fitted_starts, fitted, lent_starts, lent, groups, lent_scales, fills):
        self.factors, self.fitted_starts, self.fitted = factors, fitted_starts, fitted
        self.lent_starts, self.lent, self.groups, self.lent_scales = lent_starts, lent, groups, lent_scales
        self.fills, self.left = fills, -1
        self.addends, self.last_rows = np.zeros(len(factors)), np.full(len(factors), -1, np.int32)

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        cdef int32_t partner, group = self.groups[row.item]
        cdef int64_t i
        if self.fills and group >= 0:
            self.last_rows[row.item] = row.item
            for i in range(row.size):
                self.last_rows[row.partners[i]] = row.item
            for i in range(self.lent_starts[group], self.lent_starts[group + 1]):
                partner = self.lent[i].item
                row.partners[row.size], row.counts[row.size], row.weights[row.size] = partner, 0, 0
                row.size += self.last_rows[partner] != row.item
        self.turn_to(row.item)
        bound_by_factors(row, &self.factors[0])
        for i in range(row.size):
            row.forward[i] += FLOAT_SLACK * <float>self.addends[row.partners[i]]

    cdef double score(self, int32_t left, int32_t right, Counts counts, int32_t weight) noexcept nogil:
        self.turn_to(left)
        # The rounding hides whether a processor fuses a product with a sum.
        return <float>(by_factors(self.factors[left], self.factors[right], weight) + self.addends[right])

    cdef inline void turn_to(self, int32_t left) noexcept nogil:
        if left != self.left:
            if self.left >= 0:
                self.set_addends(is_kept=False)
            self.left = left
            self.set_addends(is_kept=True)

    cdef void set_addends(self, bint is_kept) noexcept nogil:
        """Work out the addends of the left item's partners, or else clear them."""
        cdef int32_t group = self.groups[self.left]
        cdef int64_t i
        cdef Candidate each
        for i in range(self.fitted_starts[self.left], self.fitted_starts[self.left + 1]):
            each = self.fitted[i]
            self.addends[each.item] = each.score * self.factors[each.item].as_right if is_kept else 0
        if group >= 0:
            for i in range(self.lent_starts[group], self.lent_starts[group + 1]):
                each = self.lent[i]
                each.score = self.addends[each.item] + each.score * self.lent_scales[self.left]
                self.addends[each.item] = each.score if is_kept else 0


@cython.final
cdef class SymmetricScorer(MeasureScorer):
    """For cosine, lift and Jaccard's index, whose bounds are the same in both directions."""

    cdef void bound(self, PartnerRow* row) noexcept nogil:
        cdef const int32_t* rank_counts = &self.rank_counts[0]
        cdef float* bounds = row.forward
        cdef float left = <float>row.count, total = <float>row.total
        cdef int64_t i
        # Each bound starts as the partner's count. Once that is fetched, the compiler can vectorise the arithmetic.
        for i in range(row.size):
            bounds[i] = <float>rank_counts[row.partners[i]]
        if self.measure == COSINE:
            for i in range(row.size):
                bounds[i] = FLOAT_SLACK * row.counts[i] / sqrtf(left * bounds[i])
        elif self.measure == LIFT:
            for i in range(row.size):
                bounds[i] = FLOAT_SLACK * total * row.counts[i] / (left * bounds[i])
        else:
            for i in range(row.size):
                bounds[i] = FLOAT_SLACK * row.counts[i] / (left + bounds[i] - row.counts[i])
        memcpy(row.backward, bounds, row.size * sizeof(float))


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
