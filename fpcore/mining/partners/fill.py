"""The best sellers that may complete a short list.

A *pool* is the best sellers that one list draws on: those of its segment that may be on the right or, under
`category_rule="same"`, only those in its own category. Under `"different"`, a list skips its own category.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.partners._fill import SellerPools
from fpcore.model.mined_items import MinedItems

NO_CATEGORY = -1


class FillSources(NamedTuple):
    """Where each of some lists gets its best sellers."""

    pools: Codes
    barred_categories: Codes


class BestSellers:
    """The pools of some mined items. They are all empty if those do not fill their lists.

    With `recent`, they go by the latest sales, where the baskets had times.
    """

    def __init__(self, mined_items: MinedItems, *, recent: bool) -> None:
        allowed = mined_items.allowed
        self._rule = allowed.category_rule
        self._n_categories = int(allowed.categories_of(mined_items.rank_items).max(initial=0)) + 1
        by_sales = mined_items.recent_ranks() if recent else None
        if by_sales is None:
            by_sales = np.arange(len(mined_items.rank_items), dtype=np.int32)
        sellers = by_sales[allowed.rights_among(mined_items.rank_items[by_sales]) & mined_items.fills]
        segments = mined_items.rank_segments[sellers]
        groups = self._groups_of(segments, allowed.categories_of(mined_items.rank_items[sellers]))
        pool_sizes = np.bincount(segments, minlength=mined_items.n_segments)
        if self._rule == "same":
            by_group = _by_group(groups)
            sellers, groups = sellers[by_group], groups[by_group]
            self._groups, pool_sizes = np.unique(groups, return_counts=True)
        next_alike, next_heads = _chains(groups)
        # The last pool is empty. It is for the items that no seller suits.
        starts = starts_of(np.append(pool_sizes, 0))
        self.kernel = SellerPools(
            starts=starts, sellers=sellers, places=inverse(by_sales), next_alike=next_alike, next_heads=next_heads
        )

    def sources_for(self, segments: NDArray, categories: Codes) -> FillSources:
        """The sources of the lists whose left items are in these segments and categories."""
        barred = categories if self._rule == "different" else np.full(len(segments), NO_CATEGORY, np.int32)
        if self._rule != "same":
            return FillSources(segments.astype(np.int32), barred)
        groups = self._groups_of(segments, categories)
        places = np.where(np.isin(groups, self._groups), np.searchsorted(self._groups, groups), len(self._groups))
        return FillSources(places.astype(np.int32), barred)

    def _groups_of(self, segments: NDArray, categories: Codes) -> NDArray[np.int64]:
        """One number for each pair of segment and category. It is -1 where no sold item has the category."""
        is_sold = (categories >= 0) & (categories < self._n_categories)
        return np.where(is_sold, segments.astype(np.int64) * self._n_categories + categories, -1)


def _by_group(groups: NDArray[np.int64]) -> NDArray[np.int64]:
    """The places that have a group, in the groups' order."""
    places = np.flatnonzero(groups >= 0)
    return places[order_by(groups[places])]


def _chains(groups: NDArray[np.int64]) -> tuple[Codes, Codes]:
    """For each place, the next one in its group or -1, and the next one that follows no other of its group."""
    order = _by_group(groups)
    is_linked = groups[order[:-1]] == groups[order[1:]]
    earlier, later = order[:-1][is_linked], order[1:][is_linked]
    next_alike, heads = np.full(len(groups), -1, np.int32), np.arange(len(groups) + 1, dtype=np.int32)
    next_alike[earlier], heads[later] = later, len(groups)
    return next_alike, np.minimum.accumulate(heads[:0:-1])[::-1].copy()
