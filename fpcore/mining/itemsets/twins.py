"""Spares the search a task for each twin. Twins are items that are in exactly the same baskets.

A task reads all of its item's baskets, so the tasks of a basket with n items take n² steps. But the items of a
very long basket are mostly twins, and one task can stand for each group of them.
"""

from typing import NamedTuple, Self

import numpy as np

from fpcore.columnar.arrays import Codes
from fpcore.mining.itemsets._twins import group_twins
from fpcore.model.ranked import RankedBaskets

#: Looking for twins takes a pass over all the baskets, which pays only if one of them is longer than this.
LONG_BASKET = 2000


class Twins(NamedTuple):
    """For each rank, the first and the last rank of its group of twins."""

    first: Codes
    last: Codes

    @classmethod
    def of(cls, ranked: RankedBaskets) -> Self | None:
        """The twins, or None if they are not worth looking for."""
        if ranked.longest <= LONG_BASKET:
            return None
        ranks = np.arange(len(ranked.rank_items), dtype=np.int32)
        groups = group_twins(ranked.paths, ranked.starts, len(ranks))
        first, last = np.full_like(ranks, len(ranks)), np.zeros_like(ranks)
        np.minimum.at(first, groups, ranks)
        np.maximum.at(last, groups, ranks)
        return cls(first[groups], last[groups])
