"""Turns unions into rules, a batch at a time. `_splitting.pyx` does the splitting."""

import threading
from collections.abc import Callable, Sequence
from math import comb
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, starts_of
from fpcore.errors import TooManyResults
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets
from fpcore.mining.itemsets.widespread import most_itemsets
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.layout import ItemLists
from fpcore.mining.rules._splitting import SPLIT, Splitter, list_sides
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.index import ItemsetSource, index_itemsets
from fpcore.model.measures import Counts

Converted = TypeVar("Converted")

#: An itemset has a right side for each of its subsets, and most may fail. So those of several items that a job tries
#: are limited too, to this many for each itemset that it may have.
WIDE_TRIES_PER_ITEMSET = 4


class Splits(NamedTuple):
    """Some rules, whose items are still in their batch of unions."""

    unions: Itemsets
    #: An array of `SPLIT`.
    rows: NDArray[np.void]

    @property
    def segments(self) -> Codes:
        return self.unions.segments.take(self.rows["itemset"])

    def sizes(self) -> Codes:
        """How many items each rule has on both sides together."""
        return np.diff(self.unions.offsets).take(self.rows["itemset"])

    def both_counts(self) -> Codes:
        return self.unions.counts.take(self.rows["itemset"])

    def counts(self, job: Job) -> Counts:
        return job.counts(self.segments, self.both_counts(), self.rows["left_count"], self.rows["right_count"])

    def where(self, is_kept: NDArray[np.bool_]) -> "Splits":
        return Splits(self.unions, self.rows.compress(is_kept))


class Rules(NamedTuple):
    """Some rules, with their items and counts."""

    segments: Codes
    left: ItemLists
    right: ItemLists
    both_counts: Codes
    left_counts: Codes
    right_counts: Codes

    @classmethod
    def of(cls, splits: Splits) -> Self:
        unions, rows = splits
        left, right = list_sides(unions.offsets, unions.codes, rows)
        counts = splits.both_counts(), rows["left_count"], rows["right_count"]
        return cls(splits.segments, ItemLists(*left), ItemLists(*right), *counts)

    @classmethod
    def join(cls, batches: Sequence[Self]) -> Self:
        segments, left, right, *counts = zip(*batches, strict=True)
        return cls(np.concatenate(segments), _join_lists(left), _join_lists(right), *map(np.concatenate, counts))

    def take(self, rows: Codes) -> "Rules":
        left, right = (ItemLists(*take_runs(*side, rows)) for side in (self.left, self.right))
        counts = (self.both_counts[rows], self.left_counts[rows], self.right_counts[rows])
        return Rules(self.segments[rows], left, right, *counts)

    def counts(self, job: Job) -> Counts:
        return job.counts(self.segments, self.both_counts, self.left_counts, self.right_counts)


def _join_lists(batches: Sequence[ItemLists]) -> ItemLists:
    offsets = starts_of(np.concatenate([np.diff(lists.offsets) for lists in batches]))
    if offsets[-1] > np.iinfo(np.int32).max:
        raise TooManyResults("The best rules have more than 2 billion items in all. Lower top=, or set max_size=.")
    return ItemLists(offsets.astype(np.int32), np.concatenate([lists.codes for lists in batches]))


NO_RULES = Rules.of(Splits(NO_ITEMSETS, np.empty(0, SPLIT)))


class RuleMaker:
    """Makes the rules of some unions. Each subset of a union must be another union, or among the `rests`."""

    def __init__(self, job: Job, rule_filter: RuleFilter, unions: ItemsetSource, rests: ItemsetSource | None) -> None:
        self._job, self._filter, self._unions = job, rule_filter, unions
        self._table, self._prints = index_itemsets(job, [unions] if rests is None else [unions, rests])

    def could_exceed(self, n_rules: int) -> bool:
        """Whether the unions have more than this many right sides."""
        most_right = self._filter.max_right_size

        def right_sides(size: int) -> int:
            return sum(comb(size, right_size) for right_size in range(1, min(most_right, size - 1) + 1))

        def count_right_sides(batch: Itemsets) -> int:
            by_size = np.bincount(np.diff(batch.offsets)).tolist()
            return sum(n_unions * right_sides(size) for size, n_unions in enumerate(by_size))

        # At least half of a union's subsets are unions too, which bounds its size without listing anything.
        if self._unions.n_rows * right_sides(self._unions.n_rows.bit_length() + 1) <= n_rules:
            return False
        return sum(self._unions.map_batches(count_right_sides)) > n_rules

    def map_splits(self, convert: Callable[[Splits], Converted]) -> list[Converted]:
        """Find the rules in order, and convert each batch of them on the thread that found it."""
        most_tries = WIDE_TRIES_PER_ITEMSET * most_itemsets(self._job)
        n_tries = 0
        lock = threading.Lock()

        def split(unions: Itemsets) -> list[Converted]:
            nonlocal n_tries
            splitter, converted = self._splitter(unions), []
            while not splitter.is_done:
                if len(rows := splitter.next_splits(BATCH_ROWS)):
                    converted.append(convert(Splits(unions, rows)))
                with lock:
                    n_tries += splitter.n_wide_tries
                if n_tries > most_tries:
                    excess = f"There are more than {most_tries:,} rules to try"
                    self._job.refuse(splitter.latest_segment, "set max_size=, lower max_right_size=", excess)
            return converted

        return [each for batch in self._unions.map_batches(split) for each in batch]

    def _splitter(self, unions: Itemsets) -> Splitter:
        rule_filter = self._filter
        return Splitter(
            table=self._table,
            item_prints=self._prints.items,
            segment_prints=self._prints.segments,
            totals=self._job.ranked.totals,
            may_be_left=rule_filter.may_be_left.view(np.uint8),
            may_be_right=rule_filter.may_be_right.view(np.uint8),
            min_confidence=rule_filter.min_confidence,
            min_lift=rule_filter.min_lift,
            max_right_size=rule_filter.max_right_size,
            non_redundant=rule_filter.non_redundant,
            stop=self._job.stop,
            offsets=unions.offsets,
            codes=unions.codes,
            counts=unions.counts,
            segments=unions.segments,
        )
