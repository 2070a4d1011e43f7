"""P-values against the chance model, and their correction for the number of tests.

A count is taken to be Poisson. Its true spread is narrower for common items, so the tests err on the safe side.
With customers, each count has a dispersion too, which `habits.py` explains. At a dispersion of 1 it changes nothing.
"""

from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.runtime import parallel

Floats = NDArray[np.float64]
Integers = NDArray[np.integer]

#: Up to this dispersion the Poisson tail is used, since the negative binomial's loses its precision near 1.
_NEARLY_POISSON = 1 + 1e-6


class Observed(NamedTuple):
    """Some pairs' counts, with what chance would give."""

    counts: Integers
    expected: Floats
    dispersions: Floats | float = 1.0

    @property
    def without_a_habit(self) -> Floats:
        """The counts less the repeats of one typical buyer, so that a lone household counts as one basket."""
        return self.counts.astype(np.float64) - (self.dispersions - 1)


def at_least(pairs: Observed, threads: int) -> Floats:
    """The chance of each count, which must be above zero, or of a higher one. Both sides are scaled to be Poisson."""
    from scipy.special import gammainc

    return _on_threads(gammainc, threads, pairs.without_a_habit / pairs.dispersions, pairs.expected / pairs.dispersions)


def at_most(pairs: Observed, threads: int) -> Floats:
    """The chance of each count, or of a lower one. A count that is more spread than a Poisson is negative binomial."""
    from scipy.special import betainc, pdtr

    counts, expected, dispersions = np.broadcast_arrays(*pairs)
    is_wide = dispersions > _NEARLY_POISSON
    chances, wide = np.empty(len(counts)), dispersions[is_wide]
    chances[~is_wide] = _on_threads(pdtr, threads, counts[~is_wide], expected[~is_wide])
    chances[is_wide] = _on_threads(betainc, threads, expected[is_wide] / (wide - 1), counts[is_wide] + 1, 1 / wide)
    return chances


def as_uneven(ours: Observed, theirs: Observed, threads: int) -> Floats:
    """The two-sided chance that two counts differ so much, if each is the same multiple of its expectation.

    Given their sum, the one that is above its share is binomial. This is twice the chance of so many or more.
    Both are scaled by the larger dispersion, since a side with few baskets may not show its own.
    """
    from scipy.special import betainc

    is_above = ours.counts * theirs.expected >= theirs.counts * ours.expected
    dispersions = np.maximum(ours.dispersions, theirs.dispersions)
    high = np.where(is_above, ours.without_a_habit, theirs.without_a_habit)
    low = np.where(is_above, theirs.counts, ours.counts)
    both_expected = ours.expected + theirs.expected
    share = np.where(is_above, ours.expected, theirs.expected) / np.where(both_expected > 0, both_expected, 1)
    tails = _on_threads(betainc, threads, np.maximum(high, 1) / dispersions, low / dispersions + 1, share)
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
