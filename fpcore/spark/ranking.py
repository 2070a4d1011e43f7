"""Counts the items in the cluster, and ranks and weighs them on the driver. The executors are then told the results.

Without times, a basket's weight follows from its segment and its size. So the driver weighs one *sample* basket for
each of those, and counts it as often as the cluster has its like.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyspark.sql import functions as sql

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, starts_of
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.errors import TransientError
from fpcore.mining.partners.scorers import Scoring
from fpcore.mining.partners.weighting import Weighting
from fpcore.model.catalog import Catalog, Categories
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, SegmentLookup, lay_out
from fpcore.model.ranking import Ranking
from fpcore.spark.grouping import ROWS_CHANGED, GroupedBaskets, integers


@dataclass(frozen=True)
class ShardBaskets(RankedBaskets):
    """Some of the baskets, or none, with the ranks, counts and totals of them all."""

    has_all_baskets: ClassVar[bool] = False
    all_totals: NDArray[np.int64]

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        return self.all_totals


def codes_of(values: pa.Array, known: pa.Array) -> Codes:
    """Each value's place in `known`, or -1. Spark may give a timestamp's zone differently from place to place."""
    return as_numpy(pc.index_in(values, known.cast(values.type)).fill_null(-1), np.int32)


def rank_items(grouped: GroupedBaskets, min_counts: NDArray[np.int64]) -> EncodedBaskets:
    """Encoded baskets that hold no basket, but rank every item that reaches its segment's count."""
    counted = _count_items(grouped, min_counts)
    items = _in_value_order(counted["item"])
    segments, counts = integers(counted["segment"]), integers(counted["count"]).astype(np.int32)
    codes = codes_of(counted["item"].combine_chunks(), items)
    order = order_by(segments, ~counts, codes)
    n_segments = len(grouped.totals)
    paths, starts = lay_out(np.empty(0, np.int32))
    ranked = ShardBaskets(
        paths=paths,
        starts=starts,
        segment_baskets=np.zeros(n_segments + 1, np.int64),
        segment_ranks=starts_of(np.bincount(segments, minlength=n_segments)),
        rank_items=codes[order],
        rank_counts=counts[order],
        all_totals=grouped.totals,
    )

    # An item has a row for each segment that it is in, and any of those has its details.
    details = counted.take(as_arrow(np.unique(codes, return_index=True)[1]))
    catalog = Catalog(
        items=items,
        keys={},
        source="Spark",
        rows_read=grouped.n_rows,
        item_column=grouped.roles.item,
        labels=details["label"].combine_chunks() if grouped.roles.label else None,
        segments=grouped.segment_values,
        categories=_categories(details["category"]) if grouped.roles.category else None,
    )
    return EncodedBaskets(ranked, catalog)


def _count_items(grouped: GroupedBaskets, min_counts: NDArray[np.int64]) -> pa.Table:
    """A row for each frequent item of each segment, with its count and its details."""
    counted = grouped.numbered.select("segment", sql.explode("items").alias("item")).groupBy("segment", "item").count()
    if len(distinct := np.unique(min_counts)) == 1:
        counted = counted.where(sql.col("count") >= int(distinct[0]))
    else:
        numbers = np.arange(len(min_counts), dtype=np.int32)
        thresholds = grouped.spark.createDataFrame(pa.table({"segment": numbers, "least": min_counts}))
        counted = counted.join(sql.broadcast(thresholds), "segment").where("count >= least")
    if grouped.item_details is not None:
        counted = counted.join(grouped.item_details, "item", "left")
    return counted.toArrow()


def _in_value_order(column: pa.ChunkedArray) -> pa.Array:
    values = pc.unique(column).drop_null()
    return values.take(as_arrow(sort_order(values)))


def _categories(of_items: pa.ChunkedArray) -> Categories:
    values = _in_value_order(of_items)
    return Categories(values, codes_of(of_items.combine_chunks(), values))


@dataclass(frozen=True)
class SizeWeights:
    """A ranking's scoring for the samples, from which any basket's weight can be looked up."""

    scoring: Scoring
    #: Each sample's number, by its segment and size.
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

        # For each sample and item, count the baskets of that segment and size that hold the item.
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
