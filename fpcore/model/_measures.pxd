"""The one definition of each measure of a pair or a rule, over its four counts.

No measure is ever NaN. Where a formula gives 0 / 0, one side is in every basket, and so is independent of the
other: the measure then has its value for independence.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.stdlib cimport llabs


cpdef enum Measure:
    SUPPORT_COUNT
    LEFT_COUNT
    RIGHT_COUNT
    SUPPORT
    CONFIDENCE
    LIFT
    LEVERAGE
    CONVICTION
    JACCARD
    COSINE
    KULCZYNSKI
    ALL_CONFIDENCE
    ZHANG
    CERTAINTY
    IMBALANCE
    ODDS_RATIO
    PHI
    CHI_SQUARED
    LOG_LIKELIHOOD
    P_VALUE
    BASKET_TOTAL


# Each count is below 2**31, so the product of any two fits in 64 bits.
cdef struct Counts:
    int64_t both   # baskets that hold both sides
    int64_t left   # baskets that hold the left side
    int64_t right  # baskets that hold the right side
    int64_t total  # all baskets


cdef double log_likelihood(Counts counts) noexcept nogil
cdef double p_value(Counts counts) noexcept nogil
cdef double large_ratio(int64_t top, int64_t bottom) noexcept nogil
cdef double to_twelve_digits(double value) noexcept nogil


cdef inline double ratio(int64_t top, int64_t bottom) noexcept nogil:
    """Divide so that equal fractions give the very same double, which makes their rows tie."""
    if (llabs(top) | bottom) >> 53:
        return large_ratio(top, bottom)
    return <double>top / <double>bottom


cdef inline double ratio_or(int64_t top, int64_t bottom, double zero_by_zero) noexcept nogil:
    return zero_by_zero if top == 0 and bottom == 0 else ratio(top, bottom)


cdef inline Counts turned(Counts c) noexcept nogil:
    """The counts with the two sides swapped."""
    return Counts(both=c.both, left=c.right, right=c.left, total=c.total)


cdef inline int64_t excess(Counts c) noexcept nogil:
    """How far the count of both sides is above independence, times the total."""
    return c.both * c.total - c.left * c.right


cdef inline int64_t either(Counts c) noexcept nogil:
    return c.left + c.right - c.both


cdef inline double phi(Counts c) noexcept nogil:
    cdef double margins = <double>(c.left * (c.total - c.left)) * <double>(c.right * (c.total - c.right))
    return max(-1.0, min(1.0, excess(c) / sqrt(margins))) if margins else 0


cdef inline double chi_squared(Counts c) noexcept nogil:
    cdef double margins = <double>(c.left * (c.total - c.left)) * <double>(c.right * (c.total - c.right))
    return <double>excess(c) * <double>excess(c) / margins * c.total if margins else 0


cdef inline double value_of(Measure measure, Counts c) noexcept nogil:
    if measure == SUPPORT_COUNT:
        return c.both
    elif measure == LEFT_COUNT:
        return c.left
    elif measure == RIGHT_COUNT:
        return c.right
    elif measure == SUPPORT:
        return <double>c.both / c.total
    elif measure == CONFIDENCE:
        return <double>c.both / c.left
    elif measure == LIFT:
        return ratio(c.both * c.total, c.left * c.right)
    elif measure == LEVERAGE:
        return ratio(excess(c), c.total * c.total)
    elif measure == CONVICTION:
        return ratio_or(c.left * (c.total - c.right), c.total * (c.left - c.both), INFINITY)
    elif measure == JACCARD:
        return <double>c.both / either(c)
    elif measure == COSINE:
        # The root comes last, so that pairs whose squares are the same fraction tie.
        return sqrt(ratio(c.both * c.both, c.left * c.right))
    elif measure == KULCZYNSKI:
        return ratio(c.both * (c.left + c.right), 2 * c.left * c.right)
    elif measure == ALL_CONFIDENCE:
        return <double>c.both / max(c.left, c.right)
    elif measure == ZHANG:
        return ratio_or(excess(c), max(c.both * (c.total - c.left), c.left * (c.right - c.both)), 0)
    elif measure == CERTAINTY:
        return ratio_or(excess(c), c.left * (c.total - c.right), 0)
    elif measure == IMBALANCE:
        return <double>llabs(c.left - c.right) / either(c)
    elif measure == ODDS_RATIO:
        return ratio_or(c.both * (c.total - either(c)), (c.left - c.both) * (c.right - c.both), 1)
    elif measure == PHI:
        return phi(c)
    elif measure == CHI_SQUARED:
        return chi_squared(c)
    elif measure == LOG_LIKELIHOOD:
        return log_likelihood(c)
    elif measure == P_VALUE:
        return p_value(c)
    else:
        return c.total


cdef inline bint ties_exactly(Measure measure) noexcept nogil:
    """Whether counts that have the same value of the measure always give the same double."""
    return measure not in (PHI, CHI_SQUARED, LOG_LIKELIHOOD, P_VALUE)
