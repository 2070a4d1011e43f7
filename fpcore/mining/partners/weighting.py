"""Turns a ranking's parameters into a weight for each basket and factors for each item.

    weight(basket) = (4 / (its items + 2)) ^ size / (1 + (√2 - 1) * age / half_life) ^ 2
    score(a → b)   = (N(a, b) + prior * share(b)) / (N(a) + 30) * boost(b)
    boost(b)       = rise(b) ^ trend / (N(b) + 30) ^ popularity

N adds up the weights of the baskets that hold some items, in units of the mean weight of an order line's basket. The
share of b is its part of all the baskets' weight, and its rise is how much larger that share has been of late. Age
costs less than it would under steady halving, because old baskets are all that most rare items have. The weights are
whole numbers, so that no sum depends on the order of its terms.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import group_sums
from fpcore.mining.partners._scorers import WeightedScorer, weigh_items
from fpcore.mining.partners.scorers import Scoring, factor_table
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranking import Ranking
from fpcore.model.times import DAY, LATEST_FOR_AGES

#: The weight of a new basket of two items, unless a segment has so many baskets that all must weigh less.
UNIT_WEIGHT = 1 << 20
#: The kernel adds weights up in 31 bits. This leaves room for those that are rounded up to 1.
SEGMENT_WEIGHT_BITS = 30
#: The smallest basket that holds a pair. A smaller one weighs the same.
PAIR_SIZE = 2
#: A basket counts as this many items larger, so that the smallest ones do not drown all the others.
SIZE_OFFSET = 2
#: An item counts as having this many more baskets, so that a few say less about it than many would.
SHRINKAGE = 30
#: In an item's recent sales, a basket's weight halves every so many days.
RECENT_DAYS = 4


@dataclass(frozen=True)
class Weights:
    of_baskets: NDArray[np.int32]
    #: For each rank, the mean weight of an order line's basket in its segment.
    units: NDArray[np.float64]
    #: For each rank, N of its item, and N of all the baskets in its segment.
    of_items: NDArray[np.float64]
    of_segments: NDArray[np.float64]

    @property
    def shares(self) -> NDArray[np.float64]:
        return self.of_items / self.of_segments


class Weighting:
    """Weighs the counted baskets, and gives the others no weight. It remembers what rankings have in common."""

    def __init__(self, baskets: EncodedBaskets, counted: NDArray[np.bool_] | None = None) -> None:
        self._ranked, self._times = baskets.ranked, baskets.catalog.times
        self._counted = np.ones(len(baskets), np.bool_) if counted is None else counted
        self._sizes = self._ranked.sizes()
        self._usual: dict[tuple[float, float], Weights] = {}
        self._recent: dict[float, Weights] = {}

    def scoring(self, ranking: Ranking) -> Scoring:
        weights = self.weights(ranking)
        as_left = 1 / ((weights.of_items + SHRINKAGE) * weights.units)
        factors = factor_table(as_left, self.boosts(ranking), ranking.prior * weights.shares * weights.units)
        return Scoring(partial(WeightedScorer, self._ranked.rank_counts, factors), weights.of_baskets)

    def boosts(self, ranking: Ranking) -> NDArray[np.float32]:
        """Each rank's boost. Rounding to floats hides any difference in the last digit of a processor's powers."""
        weights = self.weights(ranking)
        boosts = (weights.of_items + SHRINKAGE) ** -ranking.popularity
        if ranking.trend:
            recent = self._recent_weights(ranking.size)
            rise = (recent.of_items + SHRINKAGE) / (weights.shares * recent.of_segments + SHRINKAGE)
            boosts *= rise**ranking.trend
        return boosts.astype(np.float32)

    def weights(self, ranking: Ranking) -> Weights:
        size_power, half_life = ranking.size, ranking.half_life
        if (size_power, half_life) not in self._usual:
            freshness = 1 / np.square(1 + (math.sqrt(2) - 1) / half_life * self._ages) if half_life else 1.0
            self._usual[size_power, half_life] = self._weigh(size_power, freshness)
        return self._usual[size_power, half_life]

    def _recent_weights(self, size_power: float) -> Weights:
        if size_power not in self._recent:
            self._recent[size_power] = self._weigh(size_power, np.exp2(self._ages / -RECENT_DAYS))
        return self._recent[size_power]

    def _weigh(self, size_power: float, freshness: NDArray[np.float64] | float) -> Weights:
        ranked = self._ranked
        sizes = np.maximum(np.arange(ranked.longest + 1), PAIR_SIZE)
        by_size = UNIT_WEIGHT * ((PAIR_SIZE + SIZE_OFFSET) / (sizes + SIZE_OFFSET)) ** size_power
        weights = np.where(self._counted, np.rint(by_size.take(self._sizes) * freshness), 0).astype(np.int32)
        _, total_bits = np.frexp(self.sum_by_segment(weights))
        excess_bits = np.repeat(np.maximum(total_bits - SEGMENT_WEIGHT_BITS, 0), ranked.totals)
        weights = np.where(self._counted, np.maximum(weights >> excess_bits, 1), 0)

        of_items = self.sum_by_item(weights)
        of_lines = group_sums(of_items, ranked.segment_ranks)
        units = np.maximum(of_lines / self._lines_by_segment, 1)
        of_segments = np.maximum(self.sum_by_segment(weights), 1) / units
        segments = ranked.rank_segments
        return Weights(weights, units[segments], of_items / units[segments], of_segments[segments])

    def sum_by_item(self, weights: NDArray[np.int32]) -> NDArray[np.int64]:
        """The weight of each rank's baskets. Spark has only samples of them, so it overrides this and the next."""
        return weigh_items(self._ranked.paths, self._ranked.starts, weights, len(self._ranked.rank_items))

    def sum_by_segment(self, of_baskets: NDArray) -> NDArray[np.int64]:
        return group_sums(of_baskets, self._ranked.segment_baskets)

    @cached_property
    def _lines_by_segment(self) -> NDArray[np.int64]:
        return np.maximum(self.sum_by_segment(np.where(self._counted, self._sizes, 0)), 1)

    @cached_property
    def _ages(self) -> NDArray[np.float64]:
        """Each basket's age in days. One that has no time is as old as the median basket."""
        assert self._times is not None
        known = self._times.micros[self._times.present & self._counted]
        if not len(known):
            return np.zeros(len(self._counted))
        median, latest = np.quantile(known, [0.5, LATEST_FOR_AGES], method="higher")
        return np.maximum(latest - np.where(self._times.present, self._times.micros, median), 0) / DAY
