"""Fits the model of model.py to one segment after another, and fills in its table of expected counts.

It uses only the four basic operations, in a fixed order, so the table does not depend on a BLAS or on threads.
"""

import numpy as np

from libc.math cimport fabs
from libc.stdint cimport int64_t

from fpcore.runtime._cpu cimport load

cdef enum:
    # A fit takes a few dozen rounds. Where the margins force some chances to 0 or 1, it only ever comes closer, and is
    # stopped here. Odds of MOST_STEP ** (2 * MOST_ROUNDS) still fit a double.
    MOST_ROUNDS = 200
    MOST_STEP = 4  # One round multiplies or divides a factor by at most this.

cdef double TOLERANCE = 1e-10  # A margin holds when it is off by less than this share.


# One side of the table of baskets and items: the distinct basket sizes, or the distinct item counts.
cdef struct Side:
    int64_t n
    const double* margins  # each class's size or count
    const double* members  # how many baskets or items each class has
    double* factors        # each class's x or y


cdef inline double chance_of(double odds) noexcept nogil:
    return odds / (1 + odds)


cdef bint adjust(Side* side, const Side* other) noexcept nogil:
    """Move each factor of one side a Newton step towards its margin. Return whether all the margins held already."""
    cdef int64_t i, j
    cdef double chance, mean, variance, shortfall
    cdef bint all_hold = True
    for i in range(side.n):
        mean = variance = 0
        for j in range(other.n):
            chance = chance_of(side.factors[i] * other.factors[j])
            mean += other.members[j] * chance
            variance += other.members[j] * chance * (1 - chance)
        shortfall = side.margins[i] - mean
        if fabs(shortfall) > TOLERANCE * side.margins[i]:
            all_hold = False
            side.factors[i] *= min(max(1 + shortfall / max(variance, TOLERANCE), 1.0 / MOST_STEP), <double>MOST_STEP)
    return all_hold


cdef void fit(Side* sizes, Side* counts) noexcept nogil:
    """Find factors under which both sides' margins hold. It starts from those that suit very sparse baskets."""
    cdef int64_t i
    cdef double n_rows = 0
    cdef bint sizes_hold, counts_hold
    for i in range(sizes.n):
        sizes.factors[i] = sizes.margins[i]
        n_rows += sizes.margins[i] * sizes.members[i]
    for i in range(counts.n):
        counts.factors[i] = counts.margins[i] / n_rows
    for _ in range(MOST_ROUNDS):
        counts_hold = adjust(counts, sizes)
        sizes_hold = adjust(sizes, counts)
        if counts_hold and sizes_hold:
            return


cdef void add_size(
    double factor, double n_baskets, const Side* counts, double* chances, double* variances, double* triangle
) noexcept nogil:
    """Add what the baskets of one size give to each pair of counts. `chances` and `variances` are room to work in."""
    cdef int64_t a, b
    cdef double together, held_back, total_variance = 0
    for a in range(counts.n):
        chances[a] = chance_of(factor * counts.factors[a])
        variances[a] = chances[a] * (1 - chances[a])
        total_variance += counts.members[a] * variances[a]
    for a in range(counts.n):
        together = n_baskets * chances[a]
        held_back = n_baskets * variances[a] / total_variance if total_variance > 0 else 0
        for b in range(a + 1):
            triangle[b] += max(together * chances[b] - held_back * variances[b], 0.0)
        triangle += a + 1


def fill_table(
    const double[::1] sizes, const double[::1] size_members, const int64_t[::1] segment_sizes,
    const double[::1] counts, const double[::1] count_members, const int64_t[::1] segment_counts,
    double[::1] table, const int64_t[::1] stop,
):
    """Add the expected counts to `table`, which holds a lower triangle of count classes for each segment in turn.

    Segment i has the size classes from `segment_sizes[i]` up to `segment_sizes[i + 1]`, and likewise for the counts.
    """
    cdef double[::1] size_factors = np.empty(sizes.shape[0]), count_factors = np.empty(counts.shape[0])
    cdef double[::1] chances = np.empty(counts.shape[0]), variances = np.empty(counts.shape[0])
    cdef int64_t segment, i, first, filled = 0
    cdef Side by_size, by_count
    with nogil:
        for segment in range(segment_sizes.shape[0] - 1):
            if segment_counts[segment] == segment_counts[segment + 1]:
                continue
            first = segment_sizes[segment]
            by_size = Side(segment_sizes[segment + 1] - first, &sizes[first], &size_members[first], &size_factors[0])
            first = segment_counts[segment]
            by_count = Side(
                segment_counts[segment + 1] - first, &counts[first], &count_members[first], &count_factors[0]
            )
            fit(&by_size, &by_count)
            for i in range(by_size.n):
                if by_size.margins[i] > 1 and not load(&stop[0]):  # A basket of one item holds no pair.
                    add_size(
                        by_size.factors[i], by_size.members[i], &by_count, &chances[0], &variances[0], &table[filled]
                    )
            filled += by_count.n * (by_count.n + 1) // 2
