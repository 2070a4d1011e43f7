"""The measures that take more than a line, and the measures of whole columns. `_measures.pxd` defines the rest."""

import math

import numpy as np

from libc.math cimport M_PI, exp, fabs, floor, ilogb, isfinite, log, log1p, rint
from libc.stdint cimport int64_t
from libc.stdlib cimport llabs

cdef enum:
    STIRLING_TABLE_SIZE = 2048
    SERIES_FROM = 32  # From here on, Stirling's series is more exact than a difference of large logarithms.
    LARGEST_POWER = 308  # The largest power of ten that a double holds.
    SIGNIFICANT_DIGITS = 12
    FEW_BASKETS = 30  # A double holds the product of this many counts.

#: A term that is this much smaller than a sum no longer changes it.
cdef double NEGLIGIBLE = 1e-17
cdef double LOG10_OF_2 = math.log10(2)

cdef double[LARGEST_POWER + 1] POWERS_OF_TEN = [float(10**power) for power in range(LARGEST_POWER + 1)]


cdef inline double stirling_series(double n) noexcept nogil:
    cdef double inverse_square = 1 / (n * n)
    cdef double series = 1.0 / 12 - (1.0 / 360 - (1.0 / 1260 - inverse_square / 1680) * inverse_square) * inverse_square
    return 0.5 * log(2 * M_PI * n) + series / n


cdef double[STIRLING_TABLE_SIZE] STIRLING_REMAINDERS = [
    stirling_series(n) if n >= SERIES_FROM else math.log(math.factorial(n) / n**n) + n
    for n in list(range(STIRLING_TABLE_SIZE))
]


cdef inline double stirling_remainder(int64_t n) noexcept nogil:
    """What ln(n!) has beyond n ln(n) - n."""
    return STIRLING_REMAINDERS[n] if n < STIRLING_TABLE_SIZE else stirling_series(n)


cdef inline double deviance(int64_t observed, int64_t surplus, int64_t margins) noexcept nogil:
    """One cell's O ln(O / E), where O / E is 1 + surplus / margins. log1p keeps it exact near independence."""
    return observed * log1p(<double>surplus / <double>margins) if observed else 0


cdef double log_likelihood(Counts c) noexcept nogil:
    """The G statistic of the two-by-two table. Each of its cells is off its expectation by the same amount."""
    cdef int64_t no_left = c.total - c.left, no_right = c.total - c.right
    cdef double agree = (
        deviance(c.both, excess(c), c.left * c.right) + deviance(c.total - either(c), excess(c), no_left * no_right)
    )
    cdef double differ = (
        deviance(c.left - c.both, -excess(c), c.left * no_right)
        + deviance(c.right - c.both, -excess(c), no_left * c.right)
    )
    return max(2 * (agree + differ), 0)


cdef double log_chance(Counts c) noexcept nogil:
    """The logarithm of the hypergeometric chance of exactly these counts.

    The leading terms of its nine factorials add up to -G / 2, so no large logarithms are left to cancel.
    """
    cdef double margins = (
        stirling_remainder(c.left) + stirling_remainder(c.total - c.left)
        + stirling_remainder(c.right) + stirling_remainder(c.total - c.right)
    )
    cdef double cells = (
        stirling_remainder(c.both) + stirling_remainder(c.total - either(c))
        + stirling_remainder(c.left - c.both) + stirling_remainder(c.right - c.both)
    )
    return margins - cells - stirling_remainder(c.total) - 0.5 * log_likelihood(c)


cdef double chance_of_few(Counts c) noexcept nogil:
    """The same chance, not its logarithm, as a product with a factor for each of the left side's few baskets."""
    cdef double ways = 1, top = 1, bottom = 1
    cdef int64_t i
    for i in range(c.both):
        ways = ways * (c.left - i) / (i + 1)
        top *= c.right - i
    for i in range(c.left - c.both):
        top *= c.total - c.right - i
    for i in range(c.left):
        bottom *= c.total - i
    return ways * top / bottom


cdef double upper_tail(Counts c) noexcept nogil:
    """The chance of `c.both` or more, which must be above its expectation, so that the terms fall."""
    cdef double term = 1, terms = 1
    cdef int64_t both = c.both, neither = c.total - either(c)
    while term > NEGLIGIBLE * terms:
        term *= <double>((c.left - both) * (c.right - both)) / <double>((both + 1) * (neither + 1))
        terms += term
        both += 1
        neither += 1
    return chance_of_few(c) * terms if c.left <= FEW_BASKETS else exp(log_chance(c) + log(terms))


cdef double p_value(Counts c) noexcept nogil:
    """Fisher's one-sided exact test."""
    # The test is symmetric, and one order of the sides makes its rounding so too.
    cdef int64_t rarer = min(c.left, c.right), commoner = max(c.left, c.right)
    if c.both == 0 or either(c) == c.total:
        return 1
    if excess(c) > 0:
        return upper_tail(Counts(both=c.both, left=rarer, right=commoner, total=c.total))
    # Fewer baskets with both sides means more with only the rarer one.
    return 1 - upper_tail(Counts(both=rarer - c.both + 1, left=rarer, right=c.total - commoner, total=c.total))


cdef double large_ratio(int64_t top, int64_t bottom) noexcept nogil:
    """A double rounds integers of over 53 bits, so the fraction is first put in its lowest terms."""
    cdef int64_t divisor = llabs(top), remainder = bottom
    while remainder:
        divisor, remainder = remainder, divisor % remainder
    return <double>(top // divisor) / <double>(bottom // divisor)


cdef double to_twelve_digits(double value) noexcept nogil:
    """Round to twelve significant digits, so that values which differ only by rounding error compare equal."""
    cdef int power
    cdef double first_step, second_step
    if value == 0 or not isfinite(value):
        return value
    power = SIGNIFICANT_DIGITS - 1 - <int>floor(ilogb(value) * LOG10_OF_2)
    if power <= 0:
        return rint(value / POWERS_OF_TEN[-power]) * POWERS_OF_TEN[-power]
    # The power may be past what one double holds, so it is applied in two steps.
    first_step = POWERS_OF_TEN[max(power - LARGEST_POWER, 0)]
    power = min(power, LARGEST_POWER)
    if fabs(value) * first_step * POWERS_OF_TEN[power] >= POWERS_OF_TEN[SIGNIFICANT_DIGITS] - 0.5:
        power -= 1
    second_step = POWERS_OF_TEN[power]
    return rint(value * first_step * second_step) / second_step / first_step


def measure_column(
    Measure measure, const int64_t[:] both, const int64_t[:] left, const int64_t[:] right, const int64_t[:] total
):
    """The measure of each row of counts."""
    cdef double[::1] values = np.empty(both.shape[0])
    cdef int64_t row
    with nogil:
        for row in range(both.shape[0]):
            values[row] = value_of(measure, Counts(both=both[row], left=left[row], right=right[row], total=total[row]))
    return np.asarray(values)


def round_for_ties(const double[::1] values):
    """Each value at twelve significant digits."""
    cdef double[::1] rounded = np.empty(values.shape[0])
    cdef int64_t row
    with nogil:
        for row in range(values.shape[0]):
            rounded[row] = to_twelve_digits(values[row])
    return np.asarray(rounded)


def is_exact(Measure measure):
    """Whether the measure's doubles can be compared as they are."""
    return ties_exactly(measure)
