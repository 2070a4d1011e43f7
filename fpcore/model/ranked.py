"""Baskets as the kernels see them: integers only."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each, inverse, starts_of
from fpcore.columnar.codes import recode
from fpcore.columnar.ordering import order_by
from fpcore.model import limits
from fpcore.model._ranking import find_cells, rank_baskets, tally_items
from fpcore.runtime import parallel

_NUMBER_BITS = 32


class SegmentLookup:
    """A list of distinct pairs of a segment and a 32-bit number, sorted so that it can be searched."""

    def __init__(self, segments: NDArray, numbers: NDArray) -> None:
        order = order_by(segments, numbers)
        # The last key is above every other, so that a search never falls off the end.
        self._keys = np.append(_keys_of(segments, numbers)[order], np.iinfo(np.int64).max)
        self._places = np.append(order, -1).astype(np.int32)

    def places_of(self, segments: NDArray, numbers: NDArray) -> Codes:
        """Each pair's place in the list. It is -1 if the list lacks the pair, as it does one that holds a -1."""
        wanted = _keys_of(segments, numbers)
        found = self._keys.searchsorted(wanted)
        return np.where(self._keys[found] == wanted, self._places[found], np.int32(-1))


def _keys_of(segments: NDArray, numbers: NDArray) -> NDArray[np.int64]:
    return (segments.astype(np.int64) << _NUMBER_BITS) | numbers


#: Ranking a row is about this many times as quick as mining one, so a thread pays only for more of them.
_TIMES_QUICKER_THAN_MINING = 12


def lay_out(sizes: NDArray) -> tuple[Codes, NDArray[np.uint32]]:
    """The `paths`, with -1 in every cell as yet, and the `starts` for baskets of these sizes."""
    starts = np.ones(len(sizes) + 1, np.uint32)
    np.add(sizes, 1, out=starts[1:], casting="unsafe")
    np.cumsum(starts, out=starts)
    return np.full(starts[-1], -1, np.int32), starts


@dataclass(frozen=True)
class RankedBaskets:
    """Each basket as its items' ranks, ascending.

    An item's rank is its place in order of falling count, with ties in value order. Ranks run through the segments one
    after another, so an item has a rank in each segment that holds it. Segments then share nothing, and one tree and
    one search serve them all.
    """

    #: This is False for a shard of the baskets, whose counts are those of them all.
    has_all_baskets: ClassVar[bool] = True

    #: The baskets end to end, with -1 before, between and after them. Each entry is called a cell.
    #: The tree reads the -1 before a basket as its negated weight, 1.
    paths: Codes
    #: Where each basket starts in `paths`, then the length of `paths`.
    starts: NDArray[np.uint32]
    #: Each segment's first basket, then the number of baskets.
    segment_baskets: NDArray[np.int64]
    #: Each segment's first rank, then the number of ranks.
    segment_ranks: NDArray[np.int64]
    #: Each rank's item code. Codes follow the items' value order.
    rank_items: Codes
    #: How many of its segment's baskets hold each rank.
    rank_counts: NDArray[np.int32]

    @classmethod
    def of(
        cls,
        paths: Codes,
        starts: NDArray[np.uint32],
        segment_baskets: Sequence[int] | NDArray,
        n_items: int,
        catalog_codes: Codes | None = None,
    ) -> Self:
        """Rank, in place, baskets of codes below `n_items`, and drop the repeats within each basket.

        If those are not the catalog's own codes, `catalog_codes` gives the catalog's code for each.
        """
        limits.check_limit(n_items, limits.MAX_ITEMS, "distinct items")
        limits.check_limit(len(starts) - 1, limits.MAX_BASKETS, "baskets")
        segment_baskets = np.asarray(segment_baskets, np.int64)
        items, counts, segment_ranks = tally_items(paths, starts, segment_baskets, n_items)
        items = items if catalog_codes is None else catalog_codes.take(items)
        order = order_by(group_of_each(np.diff(segment_ranks)), ~counts, items)
        ranks = inverse(order)
        # A lone segment also has tallies for the items that it lacks. They sort last, and get no rank.
        segment_ranks[-1] = np.count_nonzero(counts)
        items, counts = (column.take(order[: segment_ranks[-1]]) for column in (items, counts))
        ranked = cls(paths[: starts[-1]], starts, segment_baskets, segment_ranks, items, counts)
        limits.check_limit(ranked.longest, limits.MAX_BASKET_SIZE, "items in one basket")
        threads = parallel.threads_for(len(paths) // _TIMES_QUICKER_THAN_MINING)
        parts = [starts[first : last + 1] for first, last in parallel.split_evenly(starts, threads)]
        parallel.for_each(lambda part: rank_baskets(paths, part, ranks), parts, threads)
        return ranked

    @classmethod
    def of_lists(cls, sizes: NDArray, codes: Codes, segment_baskets: NDArray, n_items: int) -> Self:
        """Rank baskets of these sizes, whose item codes lie end to end."""
        paths, starts = lay_out(sizes)
        is_item = np.ones(len(paths), np.bool_)
        is_item[starts - 1] = False
        paths[is_item] = codes
        return cls.of(paths, starts, segment_baskets, n_items)

    @cached_property
    def rank_segments(self) -> NDArray[np.int32]:
        """Each rank's segment."""
        return group_of_each(np.diff(self.segment_ranks))

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        """Each segment's basket total."""
        return np.diff(self.segment_baskets)

    @cached_property
    def longest(self) -> int:
        """The size of the largest basket."""
        return int(self.sizes().max(initial=0))

    def sizes(self) -> NDArray[np.uint32]:
        """How many items each basket has."""
        sizes = np.diff(self.starts)
        sizes -= 1
        return sizes

    def frequent_ranks(self, min_counts: NDArray[np.int64]) -> Codes:
        """The ranks that reach their segment's count."""
        least = np.repeat(min_counts.astype(np.int32), np.diff(self.segment_ranks))
        return np.flatnonzero(self.rank_counts >= least).astype(np.int32)

    def frequent_limits(self, min_counts: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each segment's first rank that is not frequent."""
        frequent_before = np.searchsorted(self.frequent_ranks(min_counts), self.segment_ranks)
        return self.segment_ranks[:-1] + np.diff(frequent_before)

    @cached_property
    def basket_segments(self) -> NDArray[np.int32]:
        """Each basket's segment."""
        return group_of_each(np.diff(self.segment_baskets))

    def ranks_of(self, segments: Codes, items: Codes) -> Codes:
        """The rank of each item code in the segment beside it. It is -1 if either is, or the segment lacks the item."""
        if len(self.totals) == 1:
            return np.where(
                segments < 0, np.int32(-1), self._rank_of_item[np.minimum(items, len(self._rank_of_item) - 1)]
            )
        return self._lookup.places_of(segments, items)

    @cached_property
    def _rank_of_item(self) -> Codes:
        """A lone segment's rank for each item code. The last entry is -1, and serves -1 and every higher code."""
        ranks = np.full(self.rank_items.max(initial=-1) + 2, -1, np.int32)
        ranks[self.rank_items] = np.arange(len(self.rank_items))
        return ranks

    @cached_property
    def _lookup(self) -> SegmentLookup:
        return SegmentLookup(self.rank_segments, self.rank_items)

    def cells_at(self, baskets: Codes, items: Codes) -> NDArray[np.uint32]:
        """The cell in which each basket holds the item code beside it, as it must. If either is -1, the cell is 0."""
        if not len(self.rank_items):
            return np.zeros(len(baskets), np.uint32)
        segments = np.zeros(1, np.int32) if len(self.totals) == 1 else self.basket_segments[baskets]
        return find_cells(self.paths, self.starts, baskets, self.ranks_of(segments, items))

    def cell_baskets(self) -> Codes:
        """Each cell's basket. A -1 in `paths` goes with the basket before it, so the first one has the basket -1."""
        return np.repeat(np.arange(-1, len(self.starts) - 1, dtype=np.int32), np.diff(self.starts, prepend=0))

    def cell_items(self) -> Codes:
        """Each cell's item code, or -1."""
        return recode(self.paths, self.rank_items)

    def cells_of(self, items: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Marks the cells of `paths` that hold a marked item code."""
        return np.append(items[self.rank_items], False)[self.paths]

    def per_basket(self, cells: NDArray[np.bool_]) -> NDArray[np.uint32]:
        """How many of the marked cells each basket has."""
        return np.add.reduceat(cells, self.starts[:-1], dtype=np.uint32)

    def recoded(self, baskets: NDArray[np.bool_], new_codes: Codes, n_items: int) -> Self:
        """The marked baskets with each item code replaced by its new one, or left out if that is -1, ranked anew."""
        cells = self.cells_of(new_codes >= 0)
        _, starts = lay_out(self.per_basket(cells)[baskets])
        # Keep the first -1, and each marked basket's marked cells with the -1 after them.
        cells |= self.paths < 0
        cells[1:] &= np.repeat(baskets, np.diff(self.starts))
        paths = recode(self.paths[cells], new_codes[self.rank_items])
        return self.of(paths, starts, starts_of(baskets)[self.segment_baskets], n_items)


def kept_codes(kept: NDArray[np.bool_]) -> Codes:
    """New codes that leave the marked codes as they are, and drop the others."""
    return np.where(kept, np.arange(len(kept), dtype=np.int32), np.int32(-1))
