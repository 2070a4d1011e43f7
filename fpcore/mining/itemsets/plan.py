"""Says what an itemset search is to find, and runs it on threads. `_search.pyx` holds the search itself."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.columnar.arrays import Codes, inverse, starts_of
from fpcore.mining.itemsets._collectors import Collector
from fpcore.mining.itemsets._constraints import Constraint
from fpcore.mining.itemsets._root import MOST_BIT_PATH_ITEMS, Root, root_suits_bitsets
from fpcore.mining.itemsets._search import Search
from fpcore.mining.itemsets._tasks import TaskBoard, group_twins
from fpcore.mining.job import Job
from fpcore.mining.options import ItemsetKind
from fpcore.model._ranking import rank_baskets
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import parallel

#: Looking for twins takes a pass over all the baskets, which pays only if one of them is longer than this.
LONG_BASKET = 2000


class Twins(NamedTuple):
    """For each rank, the first and the last rank of its *twins*, the items that are in exactly the same baskets.

    A task reads all of its item's baskets, so the tasks of a basket with n items take n² steps. But the items of a
    very long basket are mostly twins, and one task can stand for each group of them.
    """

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


AnyCollector = TypeVar("AnyCollector", bound=Collector)

#: Baskets with fewer cells are searched on one thread by default, which spares a tiny job finding the CPU quota.
FEW_CELLS = 1000


@dataclass(frozen=True, kw_only=True)
class Plan:
    """One search. Copies with other sizes, tasks or higher thresholds share its root, which is the costly part."""

    job: Job
    kind: ItemsetKind
    root: Root
    #: Each task's item, in the order of the result. The tasks of a segment are neighbours.
    task_ranks: Codes
    task_segments: Codes
    #: Each segment's threshold.
    min_counts: NDArray[np.int64]
    max_size: int
    min_size: int = 1
    #: Marks the ranks that every itemset must have. There is then one task for each segment, and no `task_ranks`.
    containing: NDArray[np.uint8] | None = None
    #: Only a search for all itemsets can have one.
    constraint: Constraint | None = None
    commonest_first: bool = False

    @classmethod
    def of(cls, job: Job, kind: ItemsetKind = "all") -> Self:
        """The search for every frequent itemset of this kind."""
        ranked = job.ranked
        frequent = job.frequent_ranks()
        n_frequent = job.n_frequent
        has_bit_paths = bool(n_frequent.max(initial=0) <= MOST_BIT_PATH_ITEMS)
        has_bitsets = kind != "all" and (
            has_bit_paths
            or root_suits_bitsets(int(n_frequent @ ranked.totals), int(ranked.rank_counts[frequent].sum()))
        )
        # Without tid bitsets, closed and maximal sets are judged on the paths, which must then stay apart.
        merge_paths = kind == "all" or has_bitsets
        forest = _unbuilt_forest(job) if has_bit_paths else job.build_forest(merge_paths, by_length=not merge_paths)
        root = _build_root(job, kind, forest, has_bit_paths, has_bitsets)

        if kind != "all" and (twins := Twins.of(ranked)):
            # A closed set has all of an item's twins or none, so its last item is the last of its group.
            frequent = frequent[twins.last[frequent] == frequent]
        # The rarest items go first. Their tasks are the largest on dense data, and an explosion shows there soonest.
        rarest_first = frequent[::-1]
        tasks = rarest_first[np.argsort(ranked.rank_segments[rarest_first], kind="stable")]
        return cls(
            job=job,
            kind=kind,
            root=root,
            task_ranks=tasks,
            task_segments=ranked.rank_segments[tasks],
            min_counts=job.min_counts,
            max_size=ranked.longest,
        )

    @classmethod
    def of_supersets(cls, job: Job, kind: ItemsetKind, codes: Codes) -> Self:
        """The search for the itemsets that have all of these item codes. It reads only the baskets that do."""
        ranked = job.ranked
        is_wanted = np.isin(np.arange(len(job.catalog.items)), codes)
        holds_all = ranked.per_basket(ranked.cells_of(is_wanted)) == len(np.unique(codes))
        headers = starts_of(holds_all)[ranked.segment_baskets].astype(np.uint32)
        forest = _unbuilt_forest(job)
        forest.set_header_lists(ranked.starts[:-1][holds_all], headers)
        root = _build_root(job, kind, forest, has_bit_paths=False, has_bitsets=False)
        segments = np.flatnonzero(np.diff(headers)).astype(np.int32)
        containing = is_wanted[ranked.rank_items].view(np.uint8)
        return cls(
            job=job,
            kind=kind,
            root=root,
            task_ranks=np.empty(0, np.int32),
            task_segments=segments,
            min_counts=job.min_counts,
            max_size=ranked.longest,
            containing=containing,
        )

    @property
    def threads(self) -> int:
        is_tiny = len(self.job.ranked.paths) < FEW_CELLS
        return 1 if is_tiny and self.job.options.threads is None else self.job.threads

    def with_sizes(self, min_size: int = 1, max_size: int | None = None) -> Self:
        """The same search for itemsets of these sizes only. The limits are cut to fit the kernels' integers."""
        longest = self.job.ranked.longest
        return replace(self, min_size=min(min_size, longest + 1), max_size=min(max_size or longest, longest))

    def with_tasks(self, ranks: Codes) -> Self:
        return replace(self, task_ranks=ranks, task_segments=self.job.ranked.rank_segments[ranks])

    def from_commonest(self) -> Self:
        """The same search in an order that meets the high counts early, so that a rising threshold prunes the most."""
        plan = replace(self, commonest_first=True)
        return plan.with_tasks(np.sort(self.task_ranks)) if self.containing is None else plan

    def run(
        self, new_collector: Callable[[], AnyCollector], threads: int, stop: parallel.StopFlag
    ) -> list[AnyCollector]:
        """Search with a collector for each thread, and return those."""
        board = TaskBoard(self.task_ranks, self.task_segments, threads)

        def work(thread: int) -> AnyCollector:
            collector = new_collector()
            search = Search(
                self.root,
                board,
                collector,
                self.kind,
                self.min_counts,
                self.containing,
                self.constraint,
                self.commonest_first,
                stop,
            )
            search.run(thread)
            return collector

        # The search takes signals between its steps, which is often enough unless one step alone can be long.
        return parallel.run(work, range(threads), threads, stop, takes_signals=self.job.stop_if_long is None)


def reranked(job: Job, order: NDArray[np.int64], rank_counts: NDArray[np.int32]) -> Job:
    """The same job with its ranks in another `order`, and with these counts for its present ranks.

    The search is correct in any order that keeps the segments apart, and each one's frequent items first.
    """
    paths = job.ranked.paths.copy()
    rank_baskets(paths, job.ranked.starts, inverse(order))
    ranked = replace(job.ranked, paths=paths, rank_items=job.ranked.rank_items[order], rank_counts=rank_counts[order])
    return Job(replace(job.baskets, ranked=ranked), job.options, job.allowed)


def _unbuilt_forest(job: Job) -> Forest:
    """A forest that has the job's baskets, and one part with no nodes yet."""
    ranked = job.ranked
    return Forest(ranked.paths, ranked.starts, ranked.segment_baskets, job.frequent_limits, 1)


def _build_root(job: Job, kind: ItemsetKind, forest: Forest, has_bit_paths: bool, has_bitsets: bool) -> Root:
    root = Root(forest, job.ranked.segment_ranks, has_bit_paths, has_bitsets)
    root.build(job.ranked.rank_counts, bit_for_each_basket=kind == "maximal")
    return root
