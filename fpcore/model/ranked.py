"""Baskets as the kernels see them: integers only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.model import limits
from fpcore.model._ranking import rank_baskets, tally_items
from fpcore.runtime import parallel


def lay_out(sizes: NDArray) -> tuple[Codes, NDArray[np.uint32]]:
    """Empty `paths`, and their `starts`, for baskets of these sizes."""
    starts = np.ones(len(sizes) + 1, np.uint32)
    np.add(sizes, 1, out=starts[1:], casting="unsafe")
    np.cumsum(starts, out=starts)
    return np.full(starts[-1], -1, np.int32), starts


@dataclass(frozen=True)
class RankedBaskets:
    """Each basket as its items' ranks, ascending.

    Ranks run through the segments one after another, so an item has a rank in each segment that holds
    it. Segments then share nothing, and one tree and one search serve them all.
    """

    #: -1, a basket, -1, a basket, ..., -1. See _tree.pxd.
    paths: Codes
    #: Where each basket starts in `paths`, then the length of `paths`.
    starts: NDArray[np.uint32]
    #: Each segment's first basket, then the number of baskets.
    segment_baskets: NDArray[np.int64]
    #: Each segment's first rank, then the number of ranks.
    segment_ranks: NDArray[np.int64]
    #: Each rank's item code. Codes follow the items' value order.
    rank_items: Codes
    rank_counts: NDArray[np.int32]

    @classmethod
    def of(
        cls,
        paths: Codes,
        starts: NDArray[np.uint32],
        segment_baskets: Sequence[int] | NDArray,
        n_items: int,
        item_codes: Codes | None = None,
    ) -> Self:
        """Rank, in place, baskets of codes below `n_items`. `item_codes` puts those in value order."""
        limits.check_limit(n_items, limits.MAX_ITEMS, "distinct items")
        limits.check_limit(len(starts) - 1, limits.MAX_BASKETS, "baskets")
        segment_baskets = np.asarray(segment_baskets, np.int64)
        items, counts, segment_ranks = tally_items(paths, starts, segment_baskets, n_items)
        items = items if item_codes is None else item_codes.take(items)
        order = order_by(_segment_of_each(segment_ranks), ~counts, items)
        ranks = inverse(order)
        segment_ranks[-1] = np.count_nonzero(counts)
        items, counts = (column.take(order[: segment_ranks[-1]]) for column in (items, counts))
        ranked = cls(paths[: starts[-1]], starts, segment_baskets, segment_ranks, items, counts)
        limits.check_limit(ranked.longest, limits.MAX_BASKET_SIZE, "items in one basket")
        threads = parallel.threads_for(len(paths) // 4, parallel.usable_cpus())
        parallel.run(
            lambda part: rank_baskets(paths, starts[part[0] : part[1] + 1], ranks),
            parallel.split_evenly(starts, threads),
            threads,
        )
        return ranked

    @cached_property
    def rank_segments(self) -> NDArray[np.int32]:
        return _segment_of_each(self.segment_ranks)

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        """Each segment's basket total."""
        return np.diff(self.segment_baskets)

    @cached_property
    def longest(self) -> int:
        return int(self.sizes().max(initial=0))

    def sizes(self) -> NDArray[np.uint32]:
        sizes = np.diff(self.starts)
        sizes -= 1
        return sizes

    def frequent_ranks(self, min_counts: NDArray[np.int64]) -> Codes:
        """The ranks that reach their segment's count."""
        least = np.repeat(min_counts.astype(np.int32), np.diff(self.segment_ranks))
        return np.flatnonzero(self.rank_counts >= least).astype(np.int32)

    def frequent_limits(self, min_counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each segment's first rank that is not frequent."""
        return self.segment_ranks[:-1] + np.diff(np.searchsorted(self.frequent_ranks(min_counts), self.segment_ranks))

    def cells_of(self, items: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Marks the cells of `paths` that hold a marked item code."""
        return np.append(items[self.rank_items], False)[self.paths]

    def per_basket(self, cells: NDArray[np.bool_]) -> NDArray[np.uint32]:
        """How many of the marked cells each basket has."""
        return np.add.reduceat(cells, self.starts[:-1], dtype=np.uint32)

    def select(self, baskets: NDArray[np.bool_], items: NDArray[np.bool_]) -> Self:
        """The marked baskets with only the marked item codes, ranked anew."""
        cells = self.cells_of(items)
        paths, starts = lay_out(self.per_basket(cells)[baskets])
        cells |= self.paths < 0
        cells[1:] &= np.repeat(baskets, np.diff(self.starts))
        paths[:] = np.append(self.rank_items, np.int32(-1))[self.paths[cells]]
        return self.of(paths, starts, starts_of(baskets)[self.segment_baskets], len(items))


def _segment_of_each(segment_starts: NDArray[np.int64]) -> NDArray[np.int32]:
    return np.repeat(np.arange(len(segment_starts) - 1, dtype=np.int32), np.diff(segment_starts))
