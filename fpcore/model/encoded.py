"""What every reader returns, and every miner starts from."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, renumbered
from fpcore.columnar.codes import recode
from fpcore.columnar.equality import join_values
from fpcore.model.amounts import Amounts, add_at
from fpcore.model.catalog import Catalog
from fpcore.model.ranked import RankedBaskets, kept_codes


@dataclass(frozen=True)
class EncodedBaskets:
    """Baskets as integers, with the catalog that says what those integers stand for."""

    ranked: RankedBaskets
    catalog: Catalog
    #: What `value=` read.
    amounts: Amounts | None = None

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
        items = np.ones(len(catalog.items), np.bool_) if items is None else items
        return self._rebuilt(baskets, kept_codes(items), catalog)

    def recoded(self, new_codes: Codes, catalog: Catalog) -> Self:
        """The baskets with each item replaced by its new code in `catalog`, or left out if that is -1.

        Items that get the same code become one item, and their amounts are added up.
        """
        if (np.diff(new_codes, prepend=-1) > 0).all():  # The items all stay, apart and in order, and so do their ranks.
            ranked = replace(self.ranked, rank_items=new_codes[self.ranked.rank_items])
            return replace(self, ranked=ranked, catalog=catalog)
        return self._rebuilt(None, new_codes, catalog)

    def with_items(self, items: pa.Array) -> Self:
        """The same baskets, with these items in the catalog too. The new ones get codes, and no ranks."""
        joined = join_values(self.catalog.items, items, self.catalog.item_equality)
        return self.recoded(joined.ours, self.catalog.with_items(joined.values, joined.ours))

    def _rebuilt(self, baskets: NDArray[np.bool_] | None, new_codes: Codes, catalog: Catalog) -> Self:
        baskets = np.ones(len(self), np.bool_) if baskets is None else baskets
        ranked = self.ranked.recoded(baskets, new_codes, len(catalog.items))
        amounts = self.amounts
        if amounts is not None:
            new_baskets = recode(self.ranked.cell_baskets(), renumbered(baskets))
            cells = ranked.cells_at(new_baskets, recode(self.ranked.cell_items(), new_codes))
            limbs = np.zeros((len(ranked.paths), amounts.limbs.shape[1]), np.int64)
            add_at(limbs, cells, amounts.limbs)
            limbs[0] = 0  # What was left out was all sent to this cell, which holds no item.
            amounts = replace(amounts, limbs=limbs)
        return replace(self, ranked=ranked, catalog=catalog, amounts=amounts)
