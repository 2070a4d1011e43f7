"""Fits the model of model.py to one segment after another, and fills in its table of expected counts.

It uses only the four basic operations and square roots, in a fixed order, so the table does not depend on a maths
library or on threads.
"""

import numpy as np

from libc.math cimport M_PI, fabs, sqrt
from libc.stdint cimport int64_t

from fpcore.runtime._cpu cimport load, lowest_bit

cdef enum:
    # A fit takes a dozen rounds. Where the margins force some chances to 0 or 1, it only ever comes closer, and is
    # stopped here. Odds of MOST_STEP ** (2 * MOST_ROUNDS) still fit a double.
    MOST_ROUNDS = 200
    MOST_STEP = 4  # One step multiplies or divides a factor by at most this.
    PLAIN_ROUNDS = 12  # A fit that takes longer goes on with momentum.
    MOMENTUM_DELAY = 3  # Nesterov's schedule keeps n / (n + this) of the last move, after n moves that went one way.
    # A sum over n points of the half circle cannot tell a size from one that is 2 * n away. With this many points,
    # and this many more for each standard deviation of the size, those other sizes have a negligible chance.
    LEAST_POINTS = 7
    POINTS_PER_DEVIATION = 4
    # A point's weight is at most e ** (-variance * (1 - z.real)). Fewer than MOST_POINTS are above e ** -this.
    NEGLIGIBLE_DECAY = 28
    MOST_POINTS = 32
    COUNT_BITS = 31  # A segment has fewer than 2 ** this items.
    SERIES_TERMS = 14  # These give e ** (i * angle) to the last bit, for an angle of up to pi / (2 * LEAST_POINTS).

cdef double TOLERANCE = 1e-9  # An item's count holds when it is off by less than this share.
cdef double SIZE_TOLERANCE = 0.1  # A mean size that is this near makes the wanted size about the likeliest.


# One side of the table of baskets and items: the distinct basket sizes, or the distinct item counts.
cdef struct Side:
    int64_t n
    const double* margins  # each class's size or count
    const double* members  # how many baskets or items each class has
    double* factors        # each class's x or y


# What the fit knows of an item of each class. These are separate arrays, so that a compiler can take several classes
# in one instruction.
cdef struct Items:
    # For the size in hand:
    double* free_chance  # p, its chance if the items were drawn independently
    double* chance       # its chance in a basket of just that size
    double* twin_chance  # the chance that such a basket holds both it and a given other item of its class
    # Over all the sizes:
    double* count
    double* slope         # how fast `count` rises with the logarithm of the factor
    double* paired_count  # the part of `count` that is in baskets of two items or more
    double* twin_count
    double* move  # what the last round multiplied the factor by


# A complex number for each of the points on the circle, laid out in the same way.
cdef struct AtPoints:
    double[MOST_POINTS] real
    double[MOST_POINTS] imag


# C's own complex type is not in every compiler.
cdef struct Complex:
    double real
    double imag


cdef inline Complex times(Complex a, Complex b) noexcept nogil:
    return Complex(real=a.real * b.real - a.imag * b.imag, imag=a.real * b.imag + a.imag * b.real)


cdef inline Complex power(Complex base, int64_t exponent) noexcept nogil:
    cdef Complex product = base if exponent & 1 else Complex(real=1, imag=0)
    while exponent > 1:
        exponent >>= 1
        base = times(base, base)
        if exponent & 1:
            product = times(product, base)
    return product


cdef Complex on_circle(double angle) noexcept nogil:
    """e ** (i * angle), for a small angle."""
    cdef Complex point = Complex(real=1, imag=0)
    cdef int term
    for term in range(SERIES_TERMS, 0, -1):
        point = Complex(real=1 - point.imag * angle / term, imag=point.real * angle / term)
    return point


cdef inline Complex at(const AtPoints* numbers, int64_t k) noexcept nogil:
    return Complex(real=numbers.real[k], imag=numbers.imag[k])


cdef inline void put(AtPoints* numbers, int64_t k, Complex number) noexcept nogil:
    numbers.real[k], numbers.imag[k] = number.real, number.imag


cdef inline Complex term_of(double free_chance, Complex z) noexcept nogil:
    """An item's term in the generating function of a basket's size: 1 - p + p * z."""
    return Complex(real=1 - free_chance + free_chance * z.real, imag=free_chance * z.imag)


cdef inline double bounded(double move) noexcept nogil:
    return min(max(move, 1.0 / MOST_STEP), <double>MOST_STEP)


cdef inline double step(double shortfall, double slope) noexcept nogil:
    """What a Newton step multiplies a factor by."""
    return bounded(1 + shortfall / max(slope, TOLERANCE))


cdef double draw_freely(double size, double* factor, const Side* counts, Items items) noexcept nogil:
    """Set the free chances, with `factor` moved until they add up to about `size`. Return the size's variance."""
    cdef int64_t i
    cdef double odds, mean, variance = 0
    for _ in range(MOST_ROUNDS):
        mean = variance = 0
        for i in range(counts.n):
            odds = factor[0] * counts.factors[i]
            items.free_chance[i] = odds / (1 + odds)
            mean += counts.members[i] * items.free_chance[i]
            variance += counts.members[i] * items.free_chance[i] * (1 - items.free_chance[i])
        if fabs(size - mean) <= SIZE_TOLERANCE:
            break
        factor[0] *= step(size - mean, variance)
    return variance


cdef inline void multiply_terms(
    const AtPoints* points, int64_t n_points, const Side* counts, const double* free_chances, Complex* products
) noexcept nogil:
    """Fill in the product of all the items' terms, at each point.

    A class's term is raised to the number of its members. The classes share the squarings: each puts its term in a
    product for each bit of that number, and the product for bit b is then raised to 2 ** b.
    """
    cdef AtPoints[COUNT_BITS] by_bit
    cdef AtPoints* product
    cdef int64_t i, k, bit, members, n_bits = 0
    for i in range(counts.n):
        members = <int64_t>counts.members[i]
        while members >> n_bits:
            for k in range(n_points):
                put(&by_bit[n_bits], k, Complex(real=1, imag=0))
            n_bits += 1
        while members:
            product = &by_bit[lowest_bit(members)]
            for k in range(n_points):
                put(product, k, times(at(product, k), term_of(free_chances[i], at(points, k))))
            members &= members - 1
    for k in range(n_points):
        products[k] = Complex(real=1, imag=0)
        for bit in reversed(range(n_bits)):
            products[k] = times(times(products[k], products[k]), at(&by_bit[bit], k))


cdef void fix_size(int64_t size, double variance, const Side* counts, Items items) noexcept nogil:
    """Turn the free chances into those in a basket of just this size.

    The chance of the size is the coefficient of z ** size in the product of the items' terms, which is the mean of that
    product over z ** size around the unit circle. With an item in the basket, p * z takes the place of its term. The
    lower half of the circle mirrors the upper, and the product shrinks along it, so about ten points do for any size.
    """
    cdef int64_t i, k, n_points = 0, n_around = LEAST_POINTS + <int64_t>(POINTS_PER_DEVIATION * sqrt(variance))
    cdef Complex weight, z = on_circle(M_PI / (2 * n_around)), turn = times(z, z)
    cdef AtPoints points
    cdef Complex[MOST_POINTS] products
    cdef double p, q, scale, turned_once, turned_twice, total = 0
    while n_points < min(n_around, <int64_t>MOST_POINTS) and variance * (1 - z.real) < NEGLIGIBLE_DECAY:
        put(&points, n_points, z)
        z = times(z, turn)
        n_points += 1
    multiply_terms(&points, n_points, counts, items.free_chance, products)
    for i in range(counts.n):
        items.chance[i] = items.twin_chance[i] = 0
    for k in range(n_points):
        z = at(&points, k)
        weight = times(products[k], power(Complex(real=z.real, imag=-z.imag), size))
        turned_once, turned_twice = times(weight, z).real, times(times(weight, z), z).real
        total += weight.real
        # With q = 1 - p, p * z over an item's term is p * (p + q * z) over the term's squared length.
        for i in range(counts.n):
            p = items.free_chance[i]
            q = 1 - p
            scale = p / (1 - 2 * p * q * (1 - z.real))
            items.chance[i] += scale * (p * weight.real + q * turned_once)
            items.twin_chance[i] += scale * scale * (
                p * p * weight.real + 2 * p * q * turned_once + q * q * turned_twice
            )
    for i in range(counts.n):
        items.chance[i] = min(items.chance[i] / total, 1.0)
        items.twin_chance[i] /= total


cdef void add_baskets(double size, double n_baskets, const Side* counts, Items items) noexcept nogil:
    """Add what the baskets of the size in hand give to each item's counts."""
    cdef int64_t i
    cdef double variance, all_variances = TOLERANCE
    for i in range(counts.n):
        all_variances += counts.members[i] * items.chance[i] * (1 - items.chance[i])
    for i in range(counts.n):
        variance = items.chance[i] * (1 - items.chance[i])
        items.count[i] += n_baskets * items.chance[i]
        # All the factors move at once, and what one item gains the others lose. The plain variance would overshoot.
        items.slope[i] += n_baskets * variance * all_variances / (all_variances - variance)
        if size > 1:
            items.paired_count[i] += n_baskets * items.chance[i]
            items.twin_count[i] += n_baskets * items.twin_chance[i]


cdef bint counts_hold(const Side* counts, Items items) noexcept nogil:
    cdef int64_t i
    for i in range(counts.n):
        if fabs(counts.margins[i] - items.count[i]) > TOLERANCE * counts.margins[i]:
            return False
    return True


cdef bint overshot(const Side* counts, Items items) noexcept nogil:
    """Whether the factors should now go back the way that they came, on the whole."""
    cdef int64_t i
    cdef double agreement = 0
    for i in range(counts.n):
        agreement += counts.members[i] * (counts.margins[i] - items.count[i]) * (items.move[i] - 1)
    return agreement < 0


cdef void fit(Side* sizes, Side* counts, Items items, const int64_t* stop) noexcept nogil:
    """Find the factors under which the items' counts hold. It starts from those that suit very sparse baskets."""
    cdef int64_t i, rounds
    cdef double variance, momentum, move, run = 0, n_rows = 0
    for i in range(sizes.n):
        sizes.factors[i] = sizes.margins[i]
        n_rows += sizes.margins[i] * sizes.members[i]
    for i in range(counts.n):
        counts.factors[i] = counts.margins[i] / n_rows
        items.move[i] = 1
    for rounds in range(1, MOST_ROUNDS + 1):
        for i in range(counts.n):
            items.count[i] = items.slope[i] = items.paired_count[i] = items.twin_count[i] = 0
        for i in range(sizes.n):
            if load(stop):
                return
            variance = draw_freely(sizes.margins[i], &sizes.factors[i], counts, items)
            fix_size(<int64_t>sizes.margins[i], variance, counts, items)
            add_baskets(sizes.margins[i], sizes.members[i], counts, items)
        if rounds == MOST_ROUNDS or counts_hold(counts, items):
            return
        # Where items vie only with those of about their own count, plain steps spread a change too slowly.
        run = 0 if rounds <= PLAIN_ROUNDS or overshot(counts, items) else run + 1
        momentum = run / (run + MOMENTUM_DELAY)
        for i in range(counts.n):
            move = step(counts.margins[i] - items.count[i], items.slope[i])
            items.move[i] = bounded(move * (1 + momentum * (items.move[i] - 1)))
            counts.factors[i] *= items.move[i]


cdef void fill_triangle(const Side* counts, Items items, double* triangle) noexcept nogil:
    """Fill in the expected count of each pair of classes."""
    cdef const double* y = counts.factors
    cdef int64_t a, b
    cdef double expected
    for a in range(counts.n):
        for b in range(a + 1):
            if y[a] == y[b]:  # A class of one item has no pair within it.
                expected = items.twin_count[a] if counts.members[a] > 1 else 0
            else:
                expected = (y[b] * items.paired_count[a] - y[a] * items.paired_count[b]) / (y[b] - y[a])
            triangle[b] = max(expected, 0.0)
        triangle += a + 1


cdef void fill_chances(Side* sizes, const Side* counts, Items items, double* rows) noexcept nogil:
    """Fill in a row for each class of items, with an item's chance in a basket of each size."""
    cdef int64_t i, k
    cdef double variance
    for i in range(sizes.n):
        variance = draw_freely(sizes.margins[i], &sizes.factors[i], counts, items)
        fix_size(<int64_t>sizes.margins[i], variance, counts, items)
        for k in range(counts.n):
            rows[k * sizes.n + i] = items.chance[k]


cdef inline Side side_of(
    const int64_t* bounds, const double* margins, const double* members, double* factors
) noexcept nogil:
    """The side that has the classes from `bounds[0]` up to `bounds[1]`."""
    return Side(n=bounds[1] - bounds[0], margins=margins + bounds[0], members=members + bounds[0], factors=factors)


def fill_table(
    const double[::1] sizes, const double[::1] size_members, const int64_t[::1] segment_sizes,
    const double[::1] counts, const double[::1] count_members, const int64_t[::1] segment_counts,
    double[::1] table, const int64_t[::1] stop, *, bint of_pairs=True,
):
    """Put the expected counts in `table`, which holds a lower triangle of count classes for each segment in turn.

    Unless it is `of_pairs`, the table holds each segment's rows of `fill_chances`.
    Segment i has the size classes from `segment_sizes[i]` up to `segment_sizes[i + 1]`, and likewise for the counts.
    """
    cdef double[::1] size_factors = np.empty(sizes.shape[0]), count_factors = np.empty(counts.shape[0])
    cdef double[:, ::1] room = np.empty((sizeof(Items) // sizeof(double*), counts.shape[0] + 1))
    cdef Items items = Items(
        free_chance=&room[0, 0], chance=&room[1, 0], twin_chance=&room[2, 0], count=&room[3, 0], slope=&room[4, 0],
        paired_count=&room[5, 0], twin_count=&room[6, 0], move=&room[7, 0],
    )
    cdef int64_t segment, filled = 0
    cdef Side by_size, by_count
    with nogil:
        for segment in range(segment_sizes.shape[0] - 1):
            if segment_counts[segment] == segment_counts[segment + 1] or load(&stop[0]):
                continue
            by_size = side_of(&segment_sizes[segment], &sizes[0], &size_members[0], &size_factors[0])
            by_count = side_of(&segment_counts[segment], &counts[0], &count_members[0], &count_factors[0])
            fit(&by_size, &by_count, items, &stop[0])
            if of_pairs:
                fill_triangle(&by_count, items, &table[filled])
                filled += by_count.n * (by_count.n + 1) // 2
            else:
                fill_chances(&by_size, &by_count, items, &table[filled])
                filled += by_count.n * by_size.n
