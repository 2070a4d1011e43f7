"""What a mined table remembers of the items that it came from, so that it can recommend and be evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each
from fpcore.columnar.equality import EXACT, Equality
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.pair_filter import PairFilter


@dataclass(frozen=True, eq=False)
class Assortment:
    """The items of the mined baskets, with each segment's best sellers first. It holds no basket."""

    #: The items in value order. An item's code is its place here.
    items: pa.Array
    #: Each rank's item code, and each segment's first rank, as in `RankedBaskets`.
    rank_items: Codes
    segment_ranks: NDArray[np.int64]
    labels: pa.Array | None = None
    #: Each `by` column's value for each segment.
    segments: Mapping[str, pa.Array] = field(default_factory=dict)
    equality: Equality = EXACT
    allowed: PairFilter = field(default_factory=PairFilter)
    #: Whether short lists are completed with best sellers.
    fills: bool = False
    #: It is False if the items were only gathered from a table's rows, so that their ranks say nothing of sales.
    knows_best_sellers: bool = True

    @classmethod
    def of(cls, baskets: EncodedBaskets, allowed: PairFilter, *, fills: bool = False) -> Self:
        """The assortment of some baskets. It shares their arrays, and so costs nothing."""
        catalog, ranked = baskets.catalog, baskets.ranked
        return cls(
            items=catalog.items,
            rank_items=ranked.rank_items,
            segment_ranks=ranked.segment_ranks,
            labels=catalog.labels,
            segments=catalog.segments,
            equality=catalog.item_equality,
            allowed=allowed,
            fills=fills,
        )

    @property
    def n_segments(self) -> int:
        return len(self.segment_ranks) - 1

    @cached_property
    def rank_segments(self) -> Codes:
        return group_of_each(np.diff(self.segment_ranks))
