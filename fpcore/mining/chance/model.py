"""How often two items would meet by chance, if every basket kept its size and every item its count.

Large baskets make all items look linked, so lift against independence misleads. This is the maximum-entropy model in
which each basket has just its size, and each item has its count on average. Every item has a factor y. A possible
basket's weight is the product of its items' factors, and its chance is its share of the weight of all those of its
size. This is known as conditional Poisson sampling.

The same baskets come from drawing each item independently, with the chance

    p = x[s] * y[a] / (1 + x[s] * y[a])

and keeping only the draws of size s. Any x[s] will do, and the fit takes one that makes s about the likeliest size.
From the p it works out each item's exact chance in a basket of that size, and moves the y until every count holds.
With n[a] the count of item a, the model then gives

    expected(a, b) = (y[a] * n[b] - y[b] * n[a]) / (y[a] - y[b])

because the baskets that hold a but not b are y[a] / y[b] times as likely as those that hold b but not a.

Items with the same count are alike to the model, and form a class. So the work goes by the distinct sizes and counts.
Distinct counts add up to no more than the rows, so the table of all pairs of classes is no longer than the rows either.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each, new_rows, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.chance._fit import fill_table
from fpcore.mining.job import Job
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import parallel

#: A fit of up to this many sizes times counts is so quick that no thread needs to stand by for Ctrl-C.
_SHORT_FIT = 10_000


@dataclass(frozen=True)
class _Classes:
    """Baskets of one size, or items of one count, within each segment."""

    #: Each class's size or count.
    margins: NDArray[np.float64]
    #: Where each class starts among the baskets or items, then how many those are.
    starts: NDArray[np.int64]
    segments: Codes
    #: Each segment's first class, then the number of classes.
    segment_starts: NDArray[np.int64]

    @classmethod
    def of(cls, segments: Codes, margins: NDArray[np.integer], n_segments: int) -> "_Classes":
        """The classes of baskets or items that are in order of their segment and then of their margin."""
        firsts = np.flatnonzero(new_rows(segments, margins))
        segment_starts = starts_of(np.bincount(segments[firsts], minlength=n_segments))
        return cls(
            margins[firsts].astype(np.float64), np.append(firsts, len(margins)), segments[firsts], segment_starts
        )

    @property
    def members(self) -> NDArray[np.float64]:
        return np.diff(self.starts).astype(np.float64)


class ChanceModel(ABC):
    """A fitted model of a job's baskets. Pairs are given as ranks of one segment, in either order."""

    #: How many arrays `keys` gives.
    N_KEYS: ClassVar[int]
    #: How many pairs of each segment's items are not tested.
    n_untested: NDArray
    #: Each rank's class. The ranks of one class are alike to the model.
    classes: Codes

    @abstractmethod
    def expected(self, lefts: Codes, rights: Codes) -> NDArray[np.float64]:
        """How many baskets would hold each pair by chance."""

    @abstractmethod
    def is_tested(self, lefts: Codes, rights: Codes) -> NDArray[np.bool_]:
        """Marks the pairs that the model lets meet."""

    @abstractmethod
    def keys(self, lefts: Codes, rights: Codes) -> list[Codes]:
        """A key for each pair. Pairs with one key are alike to the model, so with one count they share a test."""

    @abstractmethod
    def pairs_of(self, keys: list[Codes]) -> tuple[Codes, Codes]:
        """Ranks that stand for the pairs with each key."""

    @abstractmethod
    def partner_limits(self, least: float) -> NDArray[np.int64]:
        """For each rank, where its commoner partners that may be expected `least` times end."""


class BasketModel(ChanceModel):
    N_KEYS = 1

    def __init__(self, job: Job, ranked: RankedBaskets) -> None:
        n_segments = len(ranked.totals)
        self.n_untested = np.zeros(n_segments)
        sizes = ranked.sizes()
        order = order_by(ranked.basket_segments, sizes)
        order = order[sizes[order] > 0]
        by_size = _Classes.of(ranked.basket_segments[order], sizes[order], n_segments)
        by_count = self._by_count = _Classes.of(ranked.rank_segments, ranked.rank_counts, n_segments)

        classes = np.arange(len(by_count.margins), dtype=np.int32)
        self.classes = np.repeat(classes, np.diff(by_count.starts))
        # A class's row of the table pairs it with each class of its segment, from the commonest to itself.
        first_classes = by_count.segment_starts[by_count.segments]
        self._row_starts = starts_of(classes - first_classes + 1)
        self._row_origins = (self._row_starts[:-1] - first_classes).astype(np.int32)
        #: The expected count for each pair of classes.
        self._table = np.zeros(self._row_starts[-1])

        def fit(_: None) -> None:
            fill_table(
                *(by_size.margins, by_size.members, by_size.segment_starts),
                *(by_count.margins, by_count.members, by_count.segment_starts),
                self._table,
                job.stop,
            )

        is_long = len(by_size.margins) * len(by_count.margins) > _SHORT_FIT
        parallel.run(fit, [None], 1, job.stop if is_long else None)

    def _entries(self, lefts: Codes, rights: Codes) -> Codes:
        """Each pair's place in the table."""
        rarer = self.classes.take(np.maximum(lefts, rights))
        return self._row_origins.take(rarer) + self.classes.take(np.minimum(lefts, rights))

    def expected(self, lefts: Codes, rights: Codes) -> NDArray[np.float64]:
        return self._table.take(self._entries(lefts, rights))

    def is_tested(self, lefts: Codes, rights: Codes) -> NDArray[np.bool_]:
        return np.ones(len(lefts), np.bool_)

    def keys(self, lefts: Codes, rights: Codes) -> list[Codes]:
        return [self._entries(lefts, rights)]

    def pairs_of(self, keys: list[Codes]) -> tuple[Codes, Codes]:
        (entries,) = keys
        rarer = group_of_each(np.diff(self._row_starts)).take(entries)
        first_ranks = self._by_count.starts.astype(np.int32)
        return first_ranks.take(rarer), first_ranks.take(entries - self._row_origins.take(rarer))

    def partner_limits(self, least: float) -> NDArray[np.int64]:
        classes = self._by_count
        reaching = np.where(self._table >= least, np.arange(len(self._table)), -1)
        last_entries = np.maximum.reduceat(reaching, self._row_starts[:-1])
        ends = np.where(
            last_entries >= 0, last_entries - self._row_origins + 1, classes.segment_starts[classes.segments]
        )
        return np.minimum(classes.starts[ends][self.classes], np.arange(len(self.classes)))


def adjusted_lift(counts: NDArray[np.integer], expected: NDArray[np.float64]) -> NDArray[np.float64]:
    """The count over the expected count. A pair that cannot meet, and does not, is just as expected."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((expected == 0) & (counts == 0), 1.0, counts / expected)
