"""Records the families that a search finds, and lists their itemsets afterwards.

A recording is far smaller than its itemsets, and knows how many they are. So a result that is too large is refused
before any of it is listed.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, starts_of
from fpcore.mining.itemsets._collectors import FloorRaiser, Recorder
from fpcore.mining.itemsets._listing import Lister
from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.job import BATCH_ROWS
from fpcore.mining.layout import ItemLists
from fpcore.runtime import parallel

Converted = TypeVar("Converted")

#: A batch of long itemsets ends early, once it has this many item codes.
BATCH_CODES = 12 * BATCH_ROWS
#: Listing is cut into several runs for each thread, so that none waits long, but into no runs smaller than this.
RUNS_PER_THREAD = 8
FEWEST_ROWS_IN_RUN = BATCH_ROWS // 4


class Itemsets(NamedTuple):
    """A batch of itemsets. Itemset i has the item codes `codes[offsets[i]:offsets[i + 1]]`, in ascending order."""

    offsets: Codes
    codes: Codes
    counts: Codes
    segments: Codes

    @property
    def items(self) -> ItemLists:
        return ItemLists(self.offsets, self.codes)

    def take(self, rows: NDArray[np.integer]) -> "Itemsets":
        return Itemsets(*take_runs(*self.items, rows.astype(np.int32)), self.counts[rows], self.segments[rows])


NO_ITEMSETS = Itemsets(np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.int32), np.empty(0, np.int32))


class Cutoff(NamedTuple):
    """Where each segment's commonest itemsets end."""

    #: The count of the last of them, or the search's own threshold if there are too few.
    floors: NDArray[np.int64]
    #: How many of them may have just that count.
    ties: NDArray[np.int64]


def find_cutoff(plan: Plan, top: int) -> Cutoff:
    """Find the count of each segment's `top`-th commonest itemset, by a search that raises its own threshold."""
    ranked = plan.job.ranked
    floors, reaching = plan.min_counts.copy(), np.zeros_like(plan.min_counts)
    raiser = FloorRaiser(ranked.longest, plan.min_size, plan.max_size, floors, top, reaching, ranked.totals)
    _pruned_by(plan.from_commonest(), floors).run(lambda: raiser, 1, parallel.stop_flag())
    # A floor that rose has ended just above the count that is wanted.
    rose = floors > plan.min_counts
    return Cutoff(floors=np.where(rose, floors - 1, floors), ties=np.where(rose, top - reaching, top))


def _pruned_by(plan: Plan, floors: NDArray[np.int64]) -> Plan:
    """The search with a collector's floors as its thresholds. What is maximal depends on those, so there they stay."""
    return plan if plan.kind == "maximal" else replace(plan, min_counts=floors)


@dataclass(frozen=True)
class Recording:
    """The families of one search. If it has more rows than it was allowed, it is incomplete and must not be listed."""

    plan: Plan
    recorders: list[Recorder]
    #: An array of `PIECE`, in the order of the result.
    pieces: NDArray[np.void]

    @classmethod
    def of(cls, plan: Plan, most_rows: int) -> Self:
        """Record every itemset of the plan, or stop soon after there are more than `most_rows`."""
        return cls._record(plan, most_rows, plan.min_counts, None, plan.threads)

    @classmethod
    def of_top(cls, plan: Plan, most_rows: int, top: int) -> Self:
        """Record each segment's `top` commonest itemsets. One thread does it, so that the same ties always win."""
        floors, ties = find_cutoff(plan, top)
        return cls._record(_pruned_by(plan.from_commonest(), floors), most_rows, floors, ties, 1)

    @classmethod
    def _record(
        cls, plan: Plan, most_rows: int, floors: NDArray[np.int64], ties: NDArray[np.int64] | None, threads: int
    ) -> Self:
        longest, shared_rows, stop = plan.job.ranked.longest, np.zeros(1, np.int64), parallel.stop_flag()

        def new_recorder() -> Recorder:
            return Recorder(longest, plan.min_size, plan.max_size, floors, ties, most_rows, shared_rows, stop)

        recorders = plan.run(new_recorder, threads, stop)
        by_recorder = [recorder.list_pieces() for recorder in recorders]
        for number, pieces in enumerate(by_recorder):
            pieces["recorder"] = number
        pieces = np.concatenate(by_recorder)
        return cls(plan, recorders, pieces.take(np.lexsort((pieces["first_record"], pieces["branch"], pieces["task"]))))

    @property
    def n_rows(self) -> int:
        return int(self.pieces["rows"].sum())

    @property
    def certain_rules(self) -> float:
        """At least this many rules of these itemsets have a confidence of 1."""
        return sum(recorder.certain_rules for recorder in self.recorders)

    @property
    def most_required(self) -> int:
        """The most required items that any of the families has."""
        return max(recorder.most_required for recorder in self.recorders)

    def fullest_segment(self) -> int:
        """The segment with the most itemsets, which is the one to name when there are too many."""
        return int(np.bincount(self.pieces["segment"], self.pieces["rows"]).argmax())

    def map_batches(self, convert: Callable[[Itemsets], Converted]) -> list[Converted]:
        """List the itemsets in order, and convert each batch on the thread that made it."""
        plan, job, n_rows = self.plan, self.plan.job, self.n_rows
        ranked, n_items = job.ranked, len(job.catalog.items)

        def list_run(run: tuple[int, int]) -> list[Converted]:
            pieces = self.pieces[slice(*run)]
            lister = Lister(
                self.recorders, pieces, ranked.rank_items, n_items, ranked.longest, plan.min_size, plan.max_size
            )
            converted = []
            while not job.stop[0] and (batch := lister.next_batch(BATCH_ROWS, BATCH_CODES)):
                converted.append(convert(Itemsets(*batch)))
            return converted

        threads = job.threads if n_rows >= FEWEST_ROWS_IN_RUN else 1
        n_runs = min(RUNS_PER_THREAD * threads, 1 + n_rows // FEWEST_ROWS_IN_RUN)
        runs = parallel.split_evenly(starts_of(self.pieces["rows"]), n_runs)
        stop = job.stop if len(runs) > 1 or n_rows > BATCH_ROWS else None
        return [batch for run in parallel.run(list_run, runs, threads, stop) for batch in run]
