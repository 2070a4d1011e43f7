"""Turns a ranking's parameters into a weight for each basket and factors for each item.

    weight(basket) = 0.5 ^ (age / half_life) / max(size - 1, 1) ^ ranking.size
    score(a → b)   = (W(a, b) + prior · m · W(b) / W) / (W(a) + k) / (W(b) / m + K) ^ popularity · rise(b) ^ trend

W adds up the weights of the baskets that hold the items, or of all of them. m is the mean weight of an order line's
basket, and k is K of those. The weights are whole numbers, so that no sum depends on the order of its terms.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._weights import weigh_items
from fpcore.mining.top_partners._scorers import WeightedScorer
from fpcore.mining.top_partners.scorers import ScorerMaker, factor_table
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranking import Ranking

#: The weight of a new basket of two items.
UNIT_WEIGHT = 1 << 20
#: The kernel adds weights up in 32 bits. This leaves room for the weights that are rounded up to 1.
MOST_WEIGHT_BITS = 30
#: K above. It keeps an item's few baskets from counting as much as many would.
SHRINKAGE = 10
#: Age runs back from this quantile of the times, so that a few orders dated far ahead do not make all others old.
LATEST_QUANTILE = 0.99
#: The half-life, in days, of what counts as an item's recent sales.
RECENT_DAYS = 7
MICROS_PER_DAY = 86_400_000_000


@dataclass(frozen=True)
class Weights:
    of_baskets: NDArray[np.int32]
    #: For each rank, W of its item.
    of_items: NDArray[np.int64]
    #: For each rank, W of all the baskets in its segment.
    of_segments: NDArray[np.float64]
    #: For each rank, m of its segment.
    means: NDArray[np.float64]


class Weighting:
    """Weighs some of the baskets, and leaves the others out. It remembers what rankings have in common."""

    def __init__(self, baskets: EncodedBaskets, counted: NDArray[np.bool_] | None = None) -> None:
        self._ranked, self._times = baskets.ranked, baskets.catalog.times
        self._counted = np.ones(len(baskets), np.bool_) if counted is None else counted
        self._weights: dict[tuple[float, float], Weights] = {}

    def apply(self, ranking: Ranking) -> tuple[ScorerMaker, NDArray[np.int32]]:
        """The scorer and the baskets' weights."""
        weights = self._weigh(ranking.size, ranking.half_life)
        in_baskets = weights.of_items / weights.means + SHRINKAGE
        as_right = in_baskets**-ranking.popularity
        if ranking.trend:
            as_right *= self._rise(weights, ranking) ** ranking.trend
        prior = ranking.prior * weights.means * weights.of_items / weights.of_segments
        # The table holds floats, whose rounding hides any difference in the last digit of a processor's powers.
        factors = factor_table(1 / (in_baskets * weights.means), as_right, prior)
        return partial(WeightedScorer, self._ranked.rank_counts, factors), weights.of_baskets

    def _rise(self, usual: Weights, ranking: Ranking) -> NDArray[np.float64]:
        """Each item's share of recent sales over its usual share, drawn towards 1 where it has few of them."""
        recent = self._weigh(ranking.size, RECENT_DAYS)
        expected = usual.of_items * (recent.of_segments / usual.of_segments)
        return (recent.of_items + SHRINKAGE * recent.means) / (expected + SHRINKAGE * recent.means)

    def _weigh(self, size_power: float, half_life: float) -> Weights:
        if (size_power, half_life) not in self._weights:
            self._weights[size_power, half_life] = self._new_weights(size_power, half_life)
        return self._weights[size_power, half_life]

    def _new_weights(self, size_power: float, half_life: float) -> Weights:
        ranked = self._ranked
        by_size = UNIT_WEIGHT * np.maximum(np.arange(ranked.longest + 1.0) - 1, 1) ** -size_power
        exact = by_size[ranked.sizes()]
        if half_life:
            exact *= np.exp2(self._ages / -half_life)
        weights = np.maximum(np.rint(exact), 1).astype(np.int32) * self._counted
        of_items = self._add_up(weights)
        heaviest = np.zeros(len(ranked.totals), np.int64)
        np.maximum.at(heaviest, ranked.rank_segments, of_items)
        if (excess_bits := np.maximum(np.frexp(heaviest)[1] - MOST_WEIGHT_BITS, 0)).any():
            weights = np.maximum(weights >> np.repeat(excess_bits, ranked.totals), 1) * self._counted
            of_items = self._add_up(weights)
        of_segments = np.diff(np.append(0, np.cumsum(weights, dtype=np.int64))[ranked.segment_baskets])
        means = self._by_segment(of_items) / self._lines_by_segment
        per_rank = ranked.rank_segments
        return Weights(weights, of_items, np.maximum(of_segments, 1.0)[per_rank], np.maximum(means, 1)[per_rank])

    def _add_up(self, weights: NDArray[np.int32]) -> NDArray[np.int64]:
        return weigh_items(self._ranked.paths, self._ranked.starts, weights, len(self._ranked.rank_items))

    def _by_segment(self, of_ranks: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.diff(np.append(0, np.cumsum(of_ranks))[self._ranked.segment_ranks])

    @cached_property
    def _lines_by_segment(self) -> NDArray[np.int64]:
        lines = np.append(0, np.cumsum(self._ranked.sizes() * self._counted, dtype=np.int64))
        return np.maximum(np.diff(lines[self._ranked.segment_baskets]), 1)

    @cached_property
    def _ages(self) -> NDArray[np.float64]:
        """Each basket's age in days. One that has no time is as old as the median basket."""
        assert self._times is not None
        known = self._times.micros[self._times.present & self._counted]
        if not len(known):
            return np.zeros(len(self._counted))
        median, latest = np.quantile(known, [0.5, LATEST_QUANTILE], method="higher")
        return np.maximum(latest - np.where(self._times.present, self._times.micros, median), 0) / MICROS_PER_DAY
