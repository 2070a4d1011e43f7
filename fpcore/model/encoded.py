"""What every reader returns, and every miner starts from."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, group_of_each, group_sums, inverse, renumbered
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

    def without(self, unwanted: Mapping[str, NDArray[np.bool_]]) -> Self:
        """Drop the baskets that are marked for any reason. Their rows are reported under the first that applies."""
        sizes = self.ranked.sizes()
        kept = np.ones(len(self), np.bool_)
        dropped = {}
        for reason, marks in unwanted.items():
            dropped[reason] = int(sizes[kept & marks].sum())
            kept &= ~marks
        return self if kept.all() else self.select(kept).with_dropped(dropped)

    def with_catalog(self, **fields: Any) -> Self:
        """The same baskets, with these fields of their catalog changed."""
        return replace(self, catalog=replace(self.catalog, **fields))

    def with_dropped(self, rows: Mapping[str, int]) -> Self:
        """The same baskets, with these rows added to those that their catalog reports as dropped."""
        dropped = Counter(self.catalog.dropped) + Counter(rows)
        return self.with_catalog(dropped=dict(dropped))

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

    def merged(self, order: Codes, firsts: NDArray[np.int64], catalog: Catalog) -> Self:
        """One basket for each run of these, where run i is `order[firsts[i]:firsts[i + 1]]`, in one segment.

        `order` has every basket, segment by segment. Amounts are added up.
        """
        old = self.ranked
        _, cells = take_runs(old.starts.astype(np.int64), old.cell_items(), order)
        sizes, segment_baskets = group_sums(old.sizes()[order], firsts), firsts.searchsorted(old.segment_baskets)
        ranked = RankedBaskets.of_lists(sizes, cells[cells >= 0], segment_baskets, len(catalog.items))
        new_baskets = group_of_each(np.diff(firsts))[inverse(order)]
        return self._with(ranked, catalog, new_baskets, None)

    def _rebuilt(self, baskets: NDArray[np.bool_] | None, new_codes: Codes, catalog: Catalog) -> Self:
        baskets = np.ones(len(self), np.bool_) if baskets is None else baskets
        ranked = self.ranked.recoded(baskets, new_codes, len(catalog.items))
        return self._with(ranked, catalog, renumbered(baskets), new_codes)

    def _with(self, ranked: RankedBaskets, catalog: Catalog, new_baskets: Codes, new_codes: Codes | None) -> Self:
        """Other baskets, to which the amounts move by each basket's new number and each item's new code."""
        amounts = self.amounts
        if amounts is not None:
            owners = recode(self.ranked.cell_baskets(), new_baskets)
            cells = ranked.cells_at(owners, recode(self.ranked.cell_items(), new_codes))
            limbs = np.zeros((len(ranked.paths), amounts.limbs.shape[1]), np.int64)
            add_at(limbs, cells, amounts.limbs)
            limbs[0] = 0  # What was left out was all sent to this cell, which holds no item.
            amounts = replace(amounts, limbs=limbs)
        return replace(self, ranked=ranked, catalog=catalog, amounts=amounts)
