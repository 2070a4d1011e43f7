"""Plans an itemset search and runs it on threads. See _search.pyx."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.columnar.arrays import Codes, starts_of
from fpcore.mining.itemsets._findings import Cutoff, Findings, Recorder
from fpcore.mining.itemsets._listing import Lister
from fpcore.mining.itemsets._search import Search, suits_columns
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.runtime import parallel

Found = TypeVar("Found", bound=Findings)
Converted = TypeVar("Converted")


class Plan:
    """What to search for, as the kernel reads it."""

    def __init__(
        self,
        job: Job,
        kind: str = "all",
        min_size: int = 1,
        max_size: int | None = None,
        containing: Codes | None = None,
    ) -> None:
        ranked = job.ranked
        self.job, self.ranked, self.stop, self.min_counts = job, ranked, job.stop, job.min_counts
        self.kind = kind
        self.min_size = min(min_size, ranked.longest + 1)
        self.max_size = min(max_size or ranked.longest, ranked.longest)
        self.commonest_first = False
        self.root_columns = False
        self.wanted: NDArray[np.uint8] | None = None

        frequent, frequent_limits = job.frequent_ranks(), job.frequent_limits
        n_frequent = frequent_limits - ranked.segment_ranks[:-1]
        # With so few items, each basket is a word from the start.
        self.root_words = containing is None and n_frequent.max(initial=0) <= 64
        ranks = np.arange(frequent_limits.max(initial=0), dtype=np.int32)
        places = ranks - ranked.segment_ranks[ranked.rank_segments[ranks]].astype(np.int32)
        self.root_members = np.column_stack(
            (ranks, ranked.rank_counts[ranks], places if self.root_words else ranks, places)
        )
        if containing is not None:
            self._start_from_holders(containing)
            return
        if kind != "all":
            cells = int(ranked.rank_counts[frequent].sum())
            self.root_columns = self.root_words or suits_columns(int(n_frequent @ ranked.totals), cells)
        if self.root_words:
            self.forest = Forest(ranked.paths, ranked.starts, ranked.segment_baskets, frequent_limits, 0)
        else:
            self.forest = job.build_forest(merge_paths=kind == "all" or self.root_columns)
        # Rarest first: those tasks are the largest on dense data, and an explosion shows there soonest.
        tasks = frequent[::-1]
        self._set_tasks(tasks[np.argsort(ranked.rank_segments[tasks], kind="stable")])

    def _set_tasks(self, tasks: Codes) -> None:
        self.tasks = tasks
        self.task_segments = self.ranked.rank_segments[tasks]

    def _start_from_holders(self, containing: Codes) -> None:
        """One task a segment, over just the baskets that hold all of these item codes."""
        ranked = self.ranked
        wanted = np.isin(np.arange(len(self.job.catalog.items)), containing)
        holds_all = ranked.per_basket(ranked.cells_of(wanted)) == len(np.unique(containing))
        headers = starts_of(holds_all)[ranked.segment_baskets].astype(np.uint32)
        self.wanted = wanted[ranked.rank_items].view(np.uint8)
        self.forest = Forest(ranked.paths, ranked.starts, ranked.segment_baskets, self.job.frequent_limits, 1)
        self.forest.set_header_lists(ranked.starts[:-1][holds_all], headers)
        self.tasks = self.task_segments = np.flatnonzero(np.diff(headers)).astype(np.int32)

    def go_commonest_first(self) -> None:
        """Meet the high counts early, so that a rising threshold prunes the most."""
        self.commonest_first = True
        if self.wanted is None:
            self._set_tasks(np.sort(self.tasks))

    def run(self, findings: Callable[[], Found], threads: int) -> list[Found]:
        next_task = np.zeros(1, np.int64)
        next_branches = np.zeros(len(self.tasks), np.int64)
        running = np.full(threads, -1, np.int64)

        def work(thread: int) -> Found:
            found = findings()
            Search(self, found).run(thread, next_task, next_branches, running)
            return found

        return parallel.run(work, range(threads), threads, self.stop)


class Itemsets(NamedTuple):
    """Lists of item codes, as offsets and codes, with each one's count and segment."""

    offsets: Codes
    codes: Codes
    counts: Codes
    segments: Codes


NO_ITEMSETS = Itemsets(np.zeros(1, np.int32), *(np.empty(0, np.int32),) * 3)


@dataclass(frozen=True)
class Recorded:
    """A search's finds, not yet multiplied out."""

    plan: Plan
    recorders: list[Recorder]
    #: In the result's order: recorder, segment, first record, rows.
    pieces: NDArray[np.int64]

    @classmethod
    def search(cls, plan: Plan, most_rows: int, refuse: Callable[[int], None], top: int | None = None) -> Self:
        """Search, calling `refuse` with the segment at fault if there are more than `most_rows` itemsets."""
        sizes = plan.ranked.longest, plan.min_size, plan.max_size
        floors, ties, threads = plan.min_counts, np.empty(0, np.int64), plan.job.threads
        if top is not None:
            # One pass finds each segment's K-th count, and a second lists down to it. What is maximal
            # depends on the threshold, so there the floor cannot also prune.
            plan.go_commonest_first()
            floors, threads = floors.copy() if plan.kind == "maximal" else floors, 1
            lowest, above = floors.copy(), np.zeros_like(floors)
            plan.run(lambda: Cutoff(*sizes, floors, top, above, plan.ranked.totals), 1)
            ties = np.where(floors > lowest, top - above, top)
            floors -= floors > lowest

        announced = np.zeros(1, np.int64)
        recorders = plan.run(lambda: Recorder(*sizes, floors, ties, most_rows, announced, plan.stop), threads)
        found = [recorder.list_pieces() for recorder in recorders]
        owners = np.repeat(np.arange(len(found)), [len(each) for each in found])
        task, branch, segment, first_record, rows = np.concatenate(found).T
        if rows.sum() > most_rows:
            refuse(int(np.bincount(segment, rows).argmax()))
        pieces = np.column_stack((owners, segment, first_record, rows))
        return cls(plan, recorders, pieces[np.lexsort((first_record, branch, task))])

    def expand(self, convert: Callable[[Itemsets], Converted]) -> list[Converted]:
        """List the itemsets in order, and convert each batch on the thread that made it."""
        plan, rows_before = self.plan, starts_of(self.pieces[:, 3])

        def work(run: tuple[int, int]) -> list[Converted]:
            pieces, ranked = self.pieces[run[0] : run[1]], plan.ranked
            lister = Lister(self.recorders, pieces, ranked.rank_items, ranked.longest, plan.min_size, plan.max_size)
            converted = []
            while not plan.stop[0] and (batch := lister.next_batch(BATCH_ROWS, 12 * BATCH_ROWS)):
                converted.append(convert(Itemsets(*batch)))
            return converted

        runs = parallel.split_evenly(rows_before, min(8 * plan.job.threads, 1 + rows_before[-1] // (BATCH_ROWS // 4)))
        stop = plan.stop if len(runs) > 1 or rows_before[-1] > BATCH_ROWS else None
        return [each for run in parallel.run(work, runs, plan.job.threads, stop) for each in run]
