"""Works out a weighted ranking for baskets that stay in the cluster.

Without times, a basket's weight follows from its segment and its size. So the driver weighs one *sample* basket for
each of those, and counts it as often as the cluster has its like.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pyspark.sql import functions as sql

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.errors import TransientError
from fpcore.mining.partners.scorers import Scoring
from fpcore.mining.partners.weighting import Weighting
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, SegmentLookup, lay_out
from fpcore.model.ranking import Ranking
from fpcore.spark.grouping import ROWS_CHANGED, GroupedBaskets, integers
from fpcore.spark.ranking import codes_of


@dataclass(frozen=True)
class SizeWeights:
    """A ranking's scoring for the samples, from which any basket's weight can be looked up."""

    scoring: Scoring
    #: It finds a sample by its segment and size.
    samples: SegmentLookup

    @classmethod
    def of(cls, grouped: GroupedBaskets, baskets: EncodedBaskets, ranking: Ranking) -> Self:
        weighting = _SampleWeighting(grouped, baskets)
        return cls(weighting.scoring(ranking), weighting.samples)

    def scoring_of(self, ranked: RankedBaskets) -> Scoring:
        """The scoring for a shard's baskets, which must be whole."""
        samples = _find_samples(self.samples, ranked.basket_segments, ranked.sizes())
        assert self.scoring.weights is not None
        return replace(self.scoring, weights=self.scoring.weights.take(samples))


def _find_samples(samples: SegmentLookup, segments: NDArray, sizes: NDArray) -> Codes:
    found = samples.places_of(segments, sizes)
    if (found < 0).any():
        raise TransientError(ROWS_CHANGED)
    return found


class _SampleWeighting(Weighting):
    """Weighs the samples, and adds them up as if they were all the baskets."""

    def __init__(self, grouped: GroupedBaskets, baskets: EncodedBaskets) -> None:
        sized = grouped.numbered.withColumn("size", sql.size("items"))
        samples = sized.groupBy("segment", "size").count().toArrow()
        samples = samples.sort_by([("segment", "ascending"), ("size", "ascending")])
        segments, sizes = integers(samples["segment"]), integers(samples["size"])
        self.samples = SegmentLookup(segments, sizes)
        self._n_alike = integers(samples["count"])

        # This says how many baskets like each sample hold each item.
        lines = sized.select("segment", "size", sql.explode("items").alias("item"))
        held = lines.groupBy("segment", "size", "item").count().toArrow()
        held_segments = integers(held["segment"]).astype(np.int32)
        codes = codes_of(held["item"].combine_chunks(), baskets.catalog.items)
        self._held_ranks = baskets.ranked.ranks_of(held_segments, codes)
        self._held_samples = _find_samples(self.samples, held_segments, integers(held["size"]))
        self._held_counts = integers(held["count"])

        ranked = baskets.ranked
        paths, starts = lay_out(sizes)
        segment_samples = starts_of(np.bincount(segments, minlength=len(ranked.totals)))
        sampled = RankedBaskets(
            paths, starts, segment_samples, ranked.segment_ranks, ranked.rank_items, ranked.rank_counts
        )
        super().__init__(replace(baskets, ranked=sampled))

    def sum_by_segment(self, of_baskets: NDArray) -> NDArray[np.int64]:
        return super().sum_by_segment(of_baskets * self._n_alike)

    def sum_by_item(self, weights: NDArray[np.int32]) -> NDArray[np.int64]:
        of_items = np.zeros(len(self._ranked.rank_items), np.int64)
        np.add.at(of_items, self._held_ranks, weights.take(self._held_samples) * self._held_counts)
        return of_items
