"""What every reader returns, and every miner starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.model.catalog import Catalog
from fpcore.model.ranked import RankedBaskets


@dataclass(frozen=True)
class EncodedBaskets:
    """Baskets as integers, with the catalog that says what those integers stand for."""

    ranked: RankedBaskets
    catalog: Catalog

    def __len__(self) -> int:
        return len(self.ranked.starts) - 1

    @cached_property
    def item_counts(self) -> NDArray[np.int64]:
        """How many baskets hold each item code, over all segments."""
        counts = np.bincount(self.ranked.rank_items, self.ranked.rank_counts, len(self.catalog.items))
        return counts.astype(np.int64)

    @property
    def n_items(self) -> int:
        """How many items are in some basket. The catalog also lists those that were excluded or never sold."""
        return int(np.count_nonzero(self.item_counts))

    def select(self, baskets: NDArray[np.bool_] | None = None, items: NDArray[np.bool_] | None = None) -> Self:
        """The marked baskets with only the marked item codes. None marks them all. Item codes stay as they are."""
        catalog = self.catalog if baskets is None else self.catalog.of_baskets(baskets)
        baskets = np.ones(len(self), np.bool_) if baskets is None else baskets
        items = np.ones(len(catalog.items), np.bool_) if items is None else items
        return replace(self, ranked=self.ranked.select(baskets, items), catalog=catalog)
