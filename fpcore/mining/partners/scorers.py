"""Chooses the quickest scorer for a measure, and works out the tables that it reads."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fpcore.mining.partners._scorers import CountScorer, MeasureScorer, Scorer, SignificanceScorer, SymmetricScorer
from fpcore.model._measures import Measure
from fpcore.model.ranked import RankedBaskets


@dataclass(frozen=True)
class Scoring:
    """One way to score pairs."""

    #: Makes a scorer. Each thread needs its own.
    make_scorer: Callable[[], Scorer]
    #: The baskets' weights, if the score uses any. One of zero leaves a basket out. Those of an item's baskets must add
    #: up to less than 2**31.
    weights: NDArray[np.int32] | None = None
    #: Whether, of two partners that share as many baskets with an item, the rarer scores clearly higher.
    favours_rare: bool = False
    #: Whether the scorer must be given all of an item's partners in one row.
    needs_all_partners: bool = False
    #: Whether the scores only put partners in order, and are not the values to show.
    is_sort_key: bool = False


#: The struct of the same name in _scorers.pyx.
FACTORS = np.dtype([("as_left", np.float32), ("as_right", np.float32), ("prior", np.float32)])

#: The measures that order an item's partners as their counts do.
_FOLLOW_COUNT = (Measure.SUPPORT_COUNT, Measure.SUPPORT, Measure.CONFIDENCE)
_SYMMETRIC = (Measure.COSINE, Measure.LIFT, Measure.JACCARD)
_FAVOUR_COMMON = (*_FOLLOW_COUNT, Measure.RIGHT_COUNT)
#: Stirling's formula is off by under 0.003 for each of the nine terms of a significance bound.
_STIRLING_SLACK = 0.03
#: How much of the largest term the rounding of those nine can add up to.
_ROUNDING_SLACK = 1e-14


def scoring_by(name: str, ranked: RankedBaskets) -> Scoring:
    """The scoring by a measure of the four counts."""
    measure = Measure[name.upper()]
    return Scoring(
        _scorer_maker(measure, ranked),
        favours_rare=measure not in _FAVOUR_COMMON,
        is_sort_key=measure not in _SYMMETRIC,
    )


def _scorer_maker(measure: Measure, ranked: RankedBaskets) -> Callable[[], Scorer]:
    counts = ranked.rank_counts
    if measure in _FOLLOW_COUNT:
        return partial(CountScorer, counts)
    if measure in (Measure.LOG_LIKELIHOOD, Measure.P_VALUE):
        terms = _significance_terms(measure, int(ranked.totals.max(initial=1)))
        return partial(SignificanceScorer, counts, measure, terms, _STIRLING_SLACK + _ROUNDING_SLACK * terms[-1])
    return partial(SymmetricScorer if measure in _SYMMETRIC else MeasureScorer, counts, measure)


def factor_table(as_left: NDArray, as_right: NDArray, prior: ArrayLike = 0) -> NDArray[np.void]:
    """Each rank's factors, for the score (weight + prior[right]) * as_left[left] * as_right[right]."""
    factors = np.empty(len(as_left), FACTORS)
    factors["as_left"], factors["as_right"], factors["prior"] = as_left, as_right, prior
    return factors


def _significance_terms(measure: Measure, total: int) -> NDArray[np.float64]:
    """For each n up to `total`, n ln(n); or for a p-value ln(n!) + n, since the sum of those n cancels out."""
    terms = np.zeros(total + 1)
    n = np.arange(1.0, total + 1)
    logarithms = np.log(n)
    terms[1:] = n * logarithms
    if measure == Measure.P_VALUE:
        terms[1:] += (logarithms + np.log(2 * np.pi)) / 2 + 1 / (12 * n)
    return terms
