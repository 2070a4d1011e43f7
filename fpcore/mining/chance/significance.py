"""P-values against the chance model, and their correction for the number of tests.

A count is taken to be Poisson. Its true spread is narrower for common items, so the tests err on the safe side.
"""

from collections.abc import Callable
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.runtime import parallel

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]


def at_least(counts: Integers, expected: Floats, threads: int) -> Floats:
    """The chance of each count, which must be above zero, or of a higher one."""
    from scipy.special import pdtrc

    return _on_threads(pdtrc, threads, counts - 1, expected)


def at_most(counts: Integers, expected: Floats, threads: int) -> Floats:
    """The chance of each count, or of a lower one."""
    from scipy.special import pdtr

    return _on_threads(pdtr, threads, counts, expected)


def as_uneven(counts: Integers, expected: Floats, others: Integers, others_expected: Floats, threads: int) -> Floats:
    """The two-sided chance that two counts differ so much, if each is the same multiple of its expectation.

    Given their sum, the one that is above its share is binomial. This is twice the chance of so many or more.
    """
    from scipy.special import betainc

    is_above = counts * others_expected >= others * expected
    high, low = np.where(is_above, counts, others), np.where(is_above, others, counts)
    both_expected = expected + others_expected
    share = np.where(is_above, expected, others_expected) / np.where(both_expected > 0, both_expected, 1)
    tails = _on_threads(betainc, threads, np.maximum(high, 1), low + 1, share)
    return np.where((high > 0) & (both_expected > 0), np.minimum(2 * tails, 1), 1)


def all_pairs_of(n_items: Integers) -> Floats:
    return n_items * (n_items - 1.0) / 2


def q_values(p_values: Floats, repeats: Integers, segments: Codes, n_tests: NDArray) -> Floats:
    """The Benjamini-Hochberg value for each p-value, among its segment's `n_tests`.

    Each p-value stands for `repeats` tests, and the tests that are not given have p = 1. SciPy's own function needs
    every test listed, and those are as many as the items squared.
    """
    order = np.argsort(p_values)
    order = order[order_by(segments[order])]
    starts = starts_of(np.bincount(segments, minlength=len(n_tests)))
    tests_before = starts_of(repeats[order])
    places = tests_before[1:] - np.repeat(tests_before[starts[:-1]], np.diff(starts))
    # A pair that is given with p = 1 but is no test can make the places run past the tests.
    ascending = np.minimum(p_values[order] * np.maximum(n_tests[segments[order]] / places, 1), 1)
    for first, end in pairwise(starts.tolist()):
        if end - first > 1:
            from_the_end = ascending[first:end][::-1]
            np.minimum.accumulate(from_the_end, out=from_the_end)
    values = np.empty(len(order))
    values[order] = ascending
    return values


def _on_threads(function: Callable[..., Floats], threads: int, *columns: NDArray) -> Floats:
    parts = zip(*(np.array_split(column, threads) for column in columns), strict=True)
    return np.concatenate(parallel.run(lambda part: function(*part), parts, threads))
