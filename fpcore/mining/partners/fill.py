"""The best sellers that may complete a short list.

A *pool* is the best sellers that one list draws on: those of its segment that may be on the right or, under
`category_rule="same"`, only those in its own category. Under `"different"`, a list skips its own category.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.partners._fill import SellerPools
from fpcore.model.mined_items import MinedItems

NO_CATEGORY = -1


class FillSources(NamedTuple):
    """Where each of some lists gets its best sellers."""

    pools: Codes
    barred_categories: Codes
    #: How many best sellers that leaves it, its own item included.
    sizes: NDArray[np.int64]


class BestSellers:
    def __init__(self, mined_items: MinedItems) -> None:
        self._rule = mined_items.allowed.category_rule
        self._n_categories = int(mined_items.allowed.categories_of(mined_items.rank_items).max(initial=0)) + 1
        sellers = np.flatnonzero(mined_items.allowed.rights_among(mined_items.rank_items)).astype(np.int32)
        segments = mined_items.rank_segments[sellers]
        categories = mined_items.allowed.categories_of(mined_items.rank_items[sellers])
        self._segment_sizes = np.bincount(segments, minlength=mined_items.n_segments)
        groups = self._groups_of(segments, categories)
        #: The sellers' distinct pairs of segment and category, and how many sellers each has.
        self._groups, self._group_sizes = np.unique(groups[groups >= 0], return_counts=True)
        pool_sizes = self._segment_sizes
        if self._rule == "same":
            by_group = order_by(groups)[np.count_nonzero(groups < 0) :]
            sellers, categories, pool_sizes = sellers[by_group], categories[by_group], self._group_sizes
        # The last pool is empty. It is for the items that no seller suits.
        self.kernel = SellerPools(starts_of(np.append(pool_sizes, 0)), sellers, categories, _run_ends(categories))

    def sources_for(self, segments: NDArray, categories: Codes) -> FillSources:
        """The sources of the lists whose left items are in these segments and categories."""
        none_barred = np.full(len(segments), NO_CATEGORY, np.int32)
        if self._rule is None:
            return FillSources(segments.astype(np.int32), none_barred, self._segment_sizes[segments])
        groups = self._groups_of(segments, categories)
        places = np.where(np.isin(groups, self._groups), np.searchsorted(self._groups, groups), len(self._groups))
        n_alike = np.append(self._group_sizes, 0)[places]
        if self._rule == "same":
            return FillSources(places.astype(np.int32), none_barred, n_alike)
        return FillSources(segments.astype(np.int32), categories, self._segment_sizes[segments] - n_alike)

    def _groups_of(self, segments: NDArray, categories: Codes) -> NDArray[np.int64]:
        """One number for each pair of segment and category. It is -1 where no sold item has the category."""
        is_sold = (categories >= 0) & (categories < self._n_categories)
        return np.where(is_sold, segments.astype(np.int64) * self._n_categories + categories, -1)


def _run_ends(categories: Codes) -> NDArray[np.int64]:
    """For each place, where the run of equal categories that it is in ends."""
    ends = np.append(np.flatnonzero(np.diff(categories)) + 1, len(categories))
    return np.repeat(ends, np.diff(ends, prepend=0))
