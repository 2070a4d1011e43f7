"""`Baskets`: transactions, read once and mined as often as you like."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, TypeVar

import numpy as np
import pyarrow as pa

from fpcore.arguments import whole
from fpcore.arrays import as_arrow
from fpcore.catalog import Catalog, KeyColumn
from fpcore.limits import DEFAULT_MAX_RESULTS
from fpcore.mining.itemsets import count_itemsets, mine_itemsets
from fpcore.mining.job import Job
from fpcore.mining.pairs import PairMiner
from fpcore.mining.rules import mine_rules
from fpcore.mining.tree import outline_tree
from fpcore.progress import status
from fpcore.ranked import Ranked
from fpcore.result import Result
from fpcore.summary import Summary, summarise
from fpcore.values import listed

Items = Iterable[Any] | None
Mined = TypeVar("Mined")


def mining_arguments(given: Mapping[str, Any]) -> dict[str, Any]:
    """A mining method's arguments, from its `locals()`, with each collection read once into a list."""
    arguments = {name: value for name, value in given.items() if name not in ("self", "progress")}
    for name in ("left_only", "right_only", "containing", "measures"):
        if arguments.get(name) is not None:
            arguments[name] = listed(arguments[name])
    return arguments


class Baskets:
    """Made by `read_sql`, `read_file`, `from_frame` and `from_lists`. It never changes, so threads may share it.

    Every mining method takes `min_count` (a number of baskets) or `min_support` (a share of them) or
    both; `threads` (default: every CPU that the process may use); `progress`, for a status line on a
    terminal; and `max_results`, past which it raises `TooManyResults`. Thresholds are inclusive.
    """

    def __init__(self, ranked: Ranked, catalog: Catalog) -> None:
        self._ranked = ranked
        self._catalog = catalog

    def __len__(self) -> int:
        """The basket total, over all segments."""
        return len(self._ranked.starts) - 1

    def __repr__(self) -> str:
        segments = f" in {len(self._ranked.totals):,} segments" if self._catalog.segments else ""
        items = len(np.unique(self._ranked.rank_items))
        return f"<Baskets: {len(self):,} baskets{segments}, {items:,} items, from {self._catalog.source}>"

    def filter(
        self, *, exclude_items: Items = None, exclude_baskets: Items = None, max_basket_size: int | None = None
    ) -> "Baskets":
        """New baskets without some items, some baskets (by key), or the baskets that are then too large.

        Dropped baskets leave the total. Excluded items do not change it.
        """
        ranked, catalog = self._ranked, self._catalog
        items = ~catalog.mark_items("exclude_items", [] if exclude_items is None else exclude_items)
        sizes = ranked.per_basket(ranked.cells_of(items))
        dropped = {"excluded item": int(ranked.sizes().sum() - sizes.sum())}
        kept = np.ones(len(self), np.bool_)
        if exclude_baskets is not None:
            kept = ~catalog.mark_baskets("exclude_baskets", exclude_baskets)
            dropped["excluded basket"] = int(sizes[~kept].sum())
        if max_basket_size is not None:
            too_large = kept & (sizes > whole("max_basket_size", max_basket_size))
            dropped["basket too large"] = int(sizes[too_large].sum())
            kept &= ~too_large
        keys = {name: KeyColumn(column.values, column.places[kept]) for name, column in catalog.keys.items()}
        dropped = {reason: rows + catalog.dropped.get(reason, 0) for reason, rows in dropped.items() if rows}
        return Baskets(ranked.select(kept, items), replace(catalog, keys=keys, dropped={**catalog.dropped, **dropped}))

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        directed: bool = False,
        orient: Literal["rarer", "value"] = "rarer",
        per_item: int | None = None,
        rank_by: str = "support_count",
        right_only: Items = None,
        top: int | None = None,
        measures: Iterable[str] | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The pairs of items that occur together, commonest first.

        Each comes once, with the rarer item on the left, or the smaller under `orient="value"`.
        `directed` gives both directions, and so do `right_only` (the items allowed on the right) and
        `per_item` (each item's N best partners by `rank_by`). `top` keeps the K commonest pairs.
        """
        return self._mine("pairs", lambda job: PairMiner(job).mine(), locals())

    def itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        kind: Literal["all", "closed", "maximal"] = "all",
        min_size: int = 1,
        max_size: int | None = None,
        top: int | None = None,
        containing: Items = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The frequent sets of items.

        A set is closed if no larger one is as common, and maximal if no larger one is frequent. The size
        limits and `containing` (all of these items) filter after that. `top` keeps the K commonest.
        """
        return self._mine("itemsets", mine_itemsets, locals())

    def rules(
        self,
        *,
        min_confidence: float | None = None,
        min_count: int | None = None,
        min_support: float | None = None,
        min_lift: float | None = None,
        max_size: int | None = None,
        max_right_size: int | None = 1,
        left_only: Items = None,
        right_only: Items = None,
        non_redundant: bool = False,
        measures: Iterable[str] | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """Rules "baskets with the left items have the right ones too". `min_confidence` is required.

        `max_size` bounds both sides together. `left_only` and `right_only` are the items allowed on each
        side. `non_redundant` drops a rule if part of its left side predicts its right side as well.
        """
        return self._mine("rules", mine_rules, locals())

    def count_itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        max_size: int | None = None,
        threads: int | None = None,
        progress: bool = False,
    ) -> dict[int, int]:
        """How many frequent itemsets there are of each size, over all segments, without listing them."""
        return self._mine("count_itemsets", count_itemsets, locals())

    def tree(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        threads: int | None = None,
        max_results: int = DEFAULT_MAX_RESULTS,
        progress: bool = False,
    ) -> Result:
        """The FP-tree's nodes, depth first, with siblings in rank order. Node 0 is the root, and 0 links to none."""
        return self._mine("tree", outline_tree, locals())

    def summary(self) -> Summary:
        """What was read and dropped, the largest baskets, the commonest items, and what some thresholds give."""
        return summarise(self._ranked, self._catalog)

    def _mine(self, kind: str, miner: Callable[[Job], Mined], given: Mapping[str, Any]) -> Mined:
        with status(f"Mining {len(self):,} baskets", given["progress"]):
            return miner(Job(kind, self._ranked, self._catalog, mining_arguments(given)))


def items_of(baskets: Baskets) -> pa.Array:
    return baskets._catalog.items


def keys_of_empty(baskets: Baskets, column: str) -> pa.Array:
    """A key column's value in each basket that has no item."""
    keys = baskets._catalog.keys[column]
    return keys.values.take(as_arrow(keys.places[baskets._ranked.sizes() == 0]))
