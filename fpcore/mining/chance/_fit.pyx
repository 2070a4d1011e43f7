"""Fits the model of model.py to one segment after another, and fills in its table of expected counts.

It uses only the four basic operations, in a fixed order, so the table does not depend on a BLAS or on threads.
"""

import numpy as np

from libc.math cimport fabs, frexp, ldexp
from libc.stdint cimport int64_t

from fpcore.runtime._cpu cimport load

cdef enum:
    # A fit takes a few dozen rounds. Where the margins force some chances to 0 or 1, it only ever comes closer, and is
    # stopped here. Odds of MOST_STEP ** (2 * MOST_ROUNDS) still fit a double.
    MOST_ROUNDS = 200
    MOST_STEP = 4  # One round multiplies or divides a factor by at most this.
    # The exact fit also stops once the factors above 1 have a product of this many bits, before a double overflows.
    MOST_BITS = 800
    NO_CLASS = -1

cdef double TOLERANCE = 1e-10  # A margin holds when it is off by less than this share.


# One side of the table of baskets and items: the distinct basket sizes, or the distinct item counts.
cdef struct Side:
    int64_t n
    const double* margins  # each class's size or count
    const double* members  # how many baskets or items each class has
    double* factors        # each class's x or y


cdef inline double chance_of(double odds) noexcept nogil:
    return odds / (1 + odds)


cdef inline bint step(double* factor, double margin, double mean, double variance) noexcept nogil:
    """Take a Newton step that moves a mean towards its margin. Return whether the margin held already."""
    if fabs(margin - mean) <= TOLERANCE * margin:
        return True
    factor[0] *= min(max(1 + (margin - mean) / max(variance, TOLERANCE), 1.0 / MOST_STEP), <double>MOST_STEP)
    return False


# The exact model, for segments of few items.

cdef void weigh_sizes(
    const Side* counts, int64_t without, int64_t also_without, int64_t largest, double* weights
) noexcept nogil:
    """For each size up to `largest`, add up the weights of all the possible baskets that lack one item of each class.

    Those sums are the coefficients of the product of (1 + y * t) over the items.
    """
    cdef int64_t i, size, members, n_items = 0
    cdef double factor
    weights[0] = 1
    for size in range(1, largest + 1):
        weights[size] = 0
    for i in range(counts.n):
        factor = counts.factors[i]
        members = <int64_t>counts.members[i]
        if i == without:
            members -= 1
        if i == also_without:
            members -= 1
        for _ in range(members):
            n_items += 1
            for size in range(min(n_items, largest), 0, -1):
                weights[size] += factor * weights[size - 1]


cdef int64_t centre(Side* counts) noexcept nogil:
    """Scale all the factors alike, which changes no chance, to lie around 1. Return the bits of those above 1."""
    cdef int64_t i
    cdef int exponent
    cdef double exponents = 0, n_items = 0, bits = 0
    for i in range(counts.n):
        frexp(counts.factors[i], &exponent)
        exponents += exponent * counts.members[i]
        n_items += counts.members[i]
    for i in range(counts.n):
        counts.factors[i] = ldexp(counts.factors[i], -<int>(exponents / n_items))
        frexp(counts.factors[i], &exponent)
        bits += max(exponent, 0) * counts.members[i]
    return <int64_t>bits


cdef void fit_exactly(const Side* sizes, Side* counts, double* weights) noexcept nogil:
    """Find the items' factors under which their counts hold. `weights` is room for each size."""
    cdef int64_t i, j, size, largest = <int64_t>sizes.margins[sizes.n - 1]
    cdef double with_item, chance, mean, variance
    cdef bint all_hold
    for i in range(counts.n):
        counts.factors[i] = counts.margins[i]
    for _ in range(MOST_ROUNDS):
        if centre(counts) > MOST_BITS:
            return
        all_hold = True
        for i in range(counts.n):
            weigh_sizes(counts, i, NO_CLASS, largest, weights)
            mean = variance = 0
            for j in range(sizes.n):
                size = <int64_t>sizes.margins[j]
                with_item = counts.factors[i] * weights[size - 1]
                chance = with_item / (with_item + weights[size])
                mean += sizes.members[j] * chance
                variance += sizes.members[j] * chance * (1 - chance)
            all_hold &= step(&counts.factors[i], counts.margins[i], mean, variance)
        if all_hold:
            return


cdef void fill_exactly(
    const Side* sizes, const Side* counts, double* weights, double* all_weights, double* triangle
) noexcept nogil:
    """Fill in the expected count of each pair of classes. `weights` and `all_weights` are room for each size."""
    cdef int64_t a, b, j, size, largest = <int64_t>sizes.margins[sizes.n - 1]
    cdef double with_both
    weigh_sizes(counts, NO_CLASS, NO_CLASS, largest, all_weights)
    for a in range(counts.n):
        for b in range(a + 1 if counts.members[a] > 1 else a):  # A class of one item has no pair within it.
            weigh_sizes(counts, a, b, largest, weights)
            for j in range(sizes.n):
                size = <int64_t>sizes.margins[j]
                if size > 1:
                    with_both = counts.factors[a] * counts.factors[b] * weights[size - 2]
                    triangle[b] += sizes.members[j] * (with_both / all_weights[size])
        triangle += a + 1


# The approximation, for segments of many items.

cdef bint adjust(Side* side, const Side* other) noexcept nogil:
    """Move each factor of one side a Newton step towards its margin. Return whether all the margins held already."""
    cdef int64_t i, j
    cdef double chance, mean, variance
    cdef bint all_hold = True
    for i in range(side.n):
        mean = variance = 0
        for j in range(other.n):
            chance = chance_of(side.factors[i] * other.factors[j])
            mean += other.members[j] * chance
            variance += other.members[j] * chance * (1 - chance)
        all_hold &= step(&side.factors[i], side.margins[i], mean, variance)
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


cdef inline Side side_of(
    const int64_t* bounds, const double* margins, const double* members, double* factors
) noexcept nogil:
    """The side that has the classes from `bounds[0]` up to `bounds[1]`."""
    return Side(n=bounds[1] - bounds[0], margins=margins + bounds[0], members=members + bounds[0], factors=factors)


def fill_table(
    const double[::1] sizes, const double[::1] size_members, const int64_t[::1] segment_sizes,
    const double[::1] counts, const double[::1] count_members, const int64_t[::1] segment_counts,
    const int64_t[::1] segment_items, int64_t few_items, double[::1] table, const int64_t[::1] stop,
):
    """Add the expected counts to `table`, which holds a lower triangle of count classes for each segment in turn.

    Segment i has the size classes from `segment_sizes[i]` up to `segment_sizes[i + 1]`, and likewise for the counts.
    Sizes ascend. The model is worked out exactly if `segment_items[i]` is at most `few_items`.
    """
    cdef double[::1] size_factors = np.empty(sizes.shape[0]), count_factors = np.empty(counts.shape[0])
    cdef double[::1] chances = np.empty(counts.shape[0]), variances = np.empty(counts.shape[0])
    cdef double[::1] weights = np.empty(few_items + 1), all_weights = np.empty(few_items + 1)
    cdef int64_t segment, i, filled = 0
    cdef Side by_size, by_count
    cdef double* triangle
    with nogil:
        for segment in range(segment_sizes.shape[0] - 1):
            if segment_counts[segment] == segment_counts[segment + 1] or load(&stop[0]):
                continue
            by_size = side_of(&segment_sizes[segment], &sizes[0], &size_members[0], &size_factors[0])
            by_count = side_of(&segment_counts[segment], &counts[0], &count_members[0], &count_factors[0])
            triangle = &table[filled]
            filled += by_count.n * (by_count.n + 1) // 2
            if segment_items[segment] <= few_items:
                fit_exactly(&by_size, &by_count, &weights[0])
                fill_exactly(&by_size, &by_count, &weights[0], &all_weights[0], triangle)
                continue
            fit(&by_size, &by_count)
            for i in range(by_size.n):
                if by_size.margins[i] > 1 and not load(&stop[0]):  # A basket of one item holds no pair.
                    add_size(by_size.factors[i], by_size.members[i], &by_count, &chances[0], &variances[0], triangle)
