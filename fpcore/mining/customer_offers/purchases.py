"""Sums up each history as its purchases: one for each item that it holds, with the baskets that held it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, group_of_each, new_rows, starts_of
from fpcore.columnar.codes import recode
from fpcore.columnar.ordering import order_by
from fpcore.model.customers import Histories
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import SegmentLookup
from fpcore.model.times import DAY


@dataclass(frozen=True)
class Runs:
    """Some runs of a longer array, laid end to end."""

    #: Each entry's place in the longer array.
    places: NDArray[np.int64]
    #: Where each run starts in `places`, then the length of that.
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, starts: NDArray, chosen: NDArray) -> "Runs":
        """The chosen runs, of those that begin at `starts`. Run -1 is empty."""
        sizes = np.where(chosen < 0, 0, starts[chosen + 1] - starts[chosen])
        new_starts = starts_of(sizes)
        return cls(np.arange(new_starts[-1]) + np.repeat(starts[chosen] - new_starts[:-1], sizes), new_starts)

    @cached_property
    def owners(self) -> Codes:
        """Each entry's run."""
        return group_of_each(np.diff(self.starts))

    def sums(self, values: NDArray) -> NDArray[np.float64]:
        """Each run's sum of a value for each entry."""
        return np.bincount(self.owners, values, len(self.starts) - 1).astype(np.float64, copy=False)


class Purchases:
    """The purchases in baskets that all have a customer and a time, as they stand at the moment `now`.

    Here a basket goes by its place in `histories.baskets`. A history's purchases are in the order of their ranks.
    """

    def __init__(self, baskets: EncodedBaskets, now: int) -> None:
        self.baskets, self.ranked, self.now = baskets, baskets.ranked, now
        self.histories = histories = Histories.of(baskets, "customer_offers")
        #: Each history's segment.
        self.segments = group_of_each(np.diff(histories.segment_starts))
        owners = group_of_each(np.diff(histories.starts))
        #: Each basket's time, size, and age in days.
        self.micros = baskets.catalog.require_times("customer_offers").micros[histories.baskets]
        self.sizes = self.ranked.sizes()[histories.baskets]
        self.ages = (now - self.micros) / DAY
        steps = np.cumsum(new_rows(owners, self.micros), dtype=np.int32)
        #: How many steps of its history follow each basket. Baskets of one time are one step, as they have no order.
        self.steps_since = steps[histories.starts[1:] - 1][owners] - steps

        _, cells = take_runs(self.ranked.starts.astype(np.int64), self.ranked.paths, histories.baskets)
        ranks, line_owners = cells[cells >= 0], np.repeat(owners, self.sizes)
        order = order_by(line_owners, ranks)
        ranks = ranks[order]
        firsts = np.flatnonzero(new_rows(line_owners, ranks))
        #: The baskets of each purchase in turn, earliest first, and where each purchase starts among them.
        self.lines, self.line_starts = group_of_each(self.sizes)[order], np.append(firsts, len(ranks))
        #: Each purchase's rank, history, first and last basket, and number of baskets.
        self.ranks, self.owners = ranks[firsts], line_owners[firsts]
        self.firsts, self.lasts = self.lines[firsts], self.lines[self.line_starts[1:] - 1]
        self.counts = np.diff(self.line_starts).astype(np.int32)
        #: Each history's first purchase, then the number of purchases.
        self.starts = starts_of(np.bincount(self.owners, minlength=len(histories)))

    def of(self, histories: NDArray) -> Runs:
        """The purchases of some histories. History -1 has none."""
        return Runs.of(self.starts, histories)

    def histories_of(self, segments: NDArray, customers: NDArray) -> Codes:
        """The history of each customer in the segment beside it, or -1."""
        return SegmentLookup(self.segments, self.histories.customers).places_of(segments, customers)

    def later(self, baskets: EncodedBaskets, chosen: NDArray[np.int64], histories: Codes) -> SegmentLookup:
        """The pairs of a history and a rank that some later baskets hold. They have these histories, and our codes."""
        chosen, histories = chosen[histories >= 0], histories[histories >= 0]
        cells = Runs.of(baskets.ranked.starts.astype(np.int64), chosen)
        owners, items = histories[cells.owners], recode(baskets.ranked.paths[cells.places], baskets.ranked.rank_items)
        ranks = self.ranked.ranks_of(self.segments[owners], items)
        return SegmentLookup(owners[ranks >= 0], ranks[ranks >= 0])
