"""`Baskets`: transactions, read once and mined as often as you like."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from fpcore.columnar.values import optional_list
from fpcore.encoding.subsets import filter_baskets
from fpcore.mining.itemsets.miner import count_itemsets, mine_itemsets
from fpcore.mining.itemsets.options import ItemsetKind, ItemsetOptions
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.pairs.miner import mine_pairs
from fpcore.mining.pairs.options import Orient, PairOptions
from fpcore.mining.rules.miner import mine_rules
from fpcore.mining.rules.options import RuleOptions
from fpcore.mining.summary import Summary, summarise
from fpcore.mining.tree.outline import outline_tree
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.limits import DEFAULT_MAX_RESULTS
from fpcore.result import Result
from fpcore.runtime.progress import status

Items = Iterable[Any] | None


class Baskets:
    """Made by `read_sql`, `read_file`, `from_frame` and `from_lists`. It never changes, so threads may share it.

    Every mining method takes `min_count` (a number of baskets) or `min_support` (a share of them) or
    both; `threads` (default: every CPU that the process may use); `progress`, for a status line on a
    terminal; and `max_results`, past which it raises `TooManyResults`. Thresholds are inclusive.
    """

    def __init__(self, encoded: EncodedBaskets) -> None:
        self._encoded = encoded

    def __len__(self) -> int:
        """The basket total, over all segments."""
        return len(self._encoded)

    def __repr__(self) -> str:
        segments = f" in {len(self._encoded.ranked.totals):,} segments" if self._encoded.catalog.segments else ""
        items = len(np.unique(self._encoded.ranked.rank_items))
        return f"<Baskets: {len(self):,} baskets{segments}, {items:,} items, from {self._encoded.catalog.source}>"

    def filter(
        self, *, exclude_items: Items = None, exclude_baskets: Items = None, max_basket_size: int | None = None
    ) -> "Baskets":
        """New baskets without some items, some baskets (by key), or the baskets that are then too large.

        Dropped baskets leave the total. Excluded items do not change it.
        """
        return Baskets(filter_baskets(self._encoded, exclude_items, exclude_baskets, max_basket_size))

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        directed: bool = False,
        orient: Orient = "rarer",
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
        options = PairOptions(
            min_count=min_count,
            min_support=min_support,
            threads=threads,
            max_results=max_results,
            min_confidence=min_confidence,
            min_lift=min_lift,
            directed=directed,
            orient=orient,
            per_item=per_item,
            rank_by=rank_by,
            top=top,
            right_only=optional_list("right_only", right_only),
            measures=optional_list("measures", measures),
        )
        with self._status(progress):
            return Result(mine_pairs(Job(self._encoded, options), options))

    def itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        kind: ItemsetKind = "all",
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
        options = ItemsetOptions(
            min_count=min_count,
            min_support=min_support,
            threads=threads,
            max_results=max_results,
            kind=kind,
            min_size=min_size,
            max_size=max_size,
            top=top,
            containing=optional_list("containing", containing),
        )
        with self._status(progress):
            return Result(mine_itemsets(Job(self._encoded, options), options))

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
        options = RuleOptions(
            min_count=min_count,
            min_support=min_support,
            threads=threads,
            max_results=max_results,
            min_confidence=min_confidence,
            min_lift=min_lift,
            max_size=max_size,
            max_right_size=max_right_size,
            non_redundant=non_redundant,
            left_only=optional_list("left_only", left_only),
            right_only=optional_list("right_only", right_only),
            measures=optional_list("measures", measures),
        )
        with self._status(progress):
            return Result(mine_rules(Job(self._encoded, options), options))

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
        options = ItemsetOptions(
            min_count=min_count,
            min_support=min_support,
            max_size=max_size,
            threads=threads,
        )
        with self._status(progress):
            return count_itemsets(Job(self._encoded, options), options)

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
        options = MiningOptions(
            min_count=min_count,
            min_support=min_support,
            threads=threads,
            max_results=max_results,
        )
        options.require_threshold("tree")
        with self._status(progress):
            return Result(outline_tree(Job(self._encoded, options)))

    def summary(self) -> Summary:
        """What was read and dropped, the largest baskets, the commonest items, and what some thresholds give."""
        return summarise(self._encoded)

    def _status(self, progress: bool) -> AbstractContextManager[None]:
        return status(f"Mining {len(self):,} baskets", progress)
