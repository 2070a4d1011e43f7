"""`Baskets.sequences`: the frequent sequential patterns, or the K commonest."""

import threading
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, as_arrow, first_of_each, marks_of, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import BATCH_ROWS
from fpcore.mining.kinds import SEQUENCES
from fpcore.mining.layout import ItemLists, Layout, StepLists, Values, measure_columns
from fpcore.mining.sequences._search import FOUND, STEP, SequenceSearch
from fpcore.mining.sequences.options import SequenceOptions
from fpcore.mining.sequences.timelines import TimeJob, Timelines
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

COLUMNS = (
    Column("steps", Role.ITEM, label="labels"),
    *measure_columns(["size", "customers", "support"]),
    Column("confidence", Role.MEASURE, nullable=True),
)
#: The most items in a pattern. All that it begins with are patterns too, so listing one costs the square of its size.
MOST_SIZE = 5000
_ADVICE = "shorten within=, lower max_size=, keep only the commonest with top=, or raise max_results="

#: A job that has read this many cells, which takes about half a second, samples the patterns to see how many there are.
#: It does so again whenever its work has grown by `_GROWTH`.
_FIRST_SAMPLE_WORK, _GROWTH = 10**8, 4
#: A job is refused early only if so many separate samples put it above so many times `max_results`.
_SAMPLES_TO_AGREE, _SAMPLE_MARGIN = 3, 4
#: A narrow sample usually falls short. So wider ones follow, unless it is short by more than `_FAR_SHORT` times.
_FIRST_SAMPLE_WIDTH, _FAR_SHORT = 8, 200
#: A sample goes no further than this above `min_size`. With two choices at each size, that is past any limit.
_SAMPLE_DEPTH = 40
#: Nor does it read more than this many of a history's cells. Both limits can only lower its estimate.
_SAMPLE_CELLS = 2000
_N_DRAWS = 100_003
#: Small batches let the thresholds of a search for the commonest rise soon.
_LEAST_BATCH_ROWS = 256


class Patterns(NamedTuple):
    """Rows with the fields of the kernel's `FOUND`, and their extensions end to end."""

    rows: NDArray[np.void]
    extensions: Codes

    @classmethod
    def join(cls, batches: Iterable[Self]) -> Self:
        nothing = cls(np.empty(0, FOUND), np.empty(0, np.int32))
        return cls(*(np.concatenate(columns) for columns in zip(nothing, *batches, strict=True)))

    def starts(self) -> NDArray[np.int64]:
        return starts_of(self.rows["size"])

    def take(self, picks: NDArray, starts: NDArray[np.int64]) -> "Patterns":
        return Patterns(self.rows.take(picks), take_runs(starts, self.extensions, picks.astype(np.int32))[1])


@dataclass(frozen=True)
class SearchPlan:
    """What the threads' searches share."""

    timelines: Timelines
    #: Each step's fields of the kernel's `STEP`.
    steps: NDArray[np.void]
    #: Marks the items of `starts_with` and of `ends_with`, or all.
    may_start: NDArray[np.uint8]
    may_end: NDArray[np.uint8]
    min_size: int
    min_counts: NDArray[np.int64]
    stop: parallel.StopFlag

    @classmethod
    def of(cls, job: TimeJob, options: SequenceOptions) -> Self:
        timelines = Timelines.of(job, options.within, job.min_counts)

        def marks(argument: str, named: list[Any] | None) -> NDArray[np.bool_]:
            if named is None:
                return np.ones(len(timelines.codes), np.bool_)
            return marks_of(job.catalog.item_codes(argument, named), len(job.catalog.items))[timelines.codes]

        may_start, may_end = marks("starts_with", options.starts_with), marks("ends_with", options.ends_with)
        steps = np.zeros(len(timelines.histories), STEP)
        steps["history"], steps["end"] = timelines.histories, timelines.step_starts[1:]
        steps["window_end"] = timelines.step_starts.take(timelines.window_ends)
        steps["opening_end"], closers = steps["end"], np.arange(len(steps))
        if options.starts_with is not None:
            openers, steps["opening_end"] = np.flatnonzero(may_start.take(timelines.items)).astype(np.int32), 0
            np.maximum.at(steps["opening_end"], timelines.cell_steps.take(openers), openers + 1)
        if options.ends_with is not None:
            closers = timelines.cell_steps[may_end.take(timelines.items)].astype(np.int64)
        closing_ends = np.zeros(len(job.histories), np.int32)
        np.maximum.at(closing_ends, timelines.histories.take(closers), steps["end"][closers])
        steps["closing_end"] = closing_ends.take(timelines.histories)
        flags = may_start.view(np.uint8), may_end.view(np.uint8)
        return cls(timelines, steps, *flags, options.min_size, job.min_counts, job.stop)

    def cut_to(self, n_cells: int) -> Self:
        """The plan for only about the first `n_cells` of each history."""
        steps, histories = self.steps.copy(), self.timelines.histories
        starts = self.timelines.step_starts[:-1]
        cuts = np.maximum.accumulate(np.where(first_of_each(histories, 1), starts, 0)) + np.int64(n_cells)
        steps["opening_end"][starts >= cuts] = 0
        steps["window_end"] = np.clip(cuts, steps["end"], steps["window_end"])
        return replace(self, steps=steps)


def mine_sequences(baskets: EncodedBaskets, options: SequenceOptions) -> MinedTable:
    return SequenceMiner(TimeJob(baskets, options, "sequences"), options).mine()


class SequenceMiner:
    def __init__(self, job: TimeJob, options: SequenceOptions) -> None:
        self._job, self._options = job, options
        self._layout = Layout(job.catalog, SEQUENCES, COLUMNS)
        self._plan = SearchPlan.of(job, options)
        self._timelines = self._plan.timelines
        self._max_size = min(options.max_size or limits.MAX_ROWS, limits.MAX_ROWS)
        self._lock = threading.Lock()
        self._work, self._work_to_sample_at = 0, _FIRST_SAMPLE_WORK

    def mine(self) -> MinedTable:
        job, top = self._job, self._options.top
        if top:
            (found,) = parallel.run(self._commonest, [top], 1, job.stop)
        else:
            runs = parallel.run(self._list, self._timelines.share_out(job.threads), job.threads, job.stop)
            found = Patterns.join(batch for run in runs for batch in run)
            del runs
        starts = found.starts()
        segments = self._segments(found, starts)
        order = order_by(segments, ~found.rows["customers"])

        def batch(run: slice) -> pa.RecordBatch:
            picks = order[run]
            return self._layout.batch(segments[picks], self._columns(found.take(picks, starts), segments[picks]))

        return job.finish(self._layout.schema, job.batches(len(order), batch))

    def _segments(self, patterns: Patterns, starts: NDArray[np.int64]) -> Codes:
        return self._timelines.segments.take(patterns.extensions.take(starts[:-1]))

    def _columns(self, patterns: Patterns, segments: Codes) -> dict[str, Values]:
        codes, rows = self._timelines.codes, patterns.rows
        step_starts = np.append(np.flatnonzero(patterns.extensions < len(codes)), len(patterns.extensions))
        steps = ItemLists(step_starts.astype(np.int32), codes.take(patterns.extensions, mode="wrap"))
        customers, before = rows["customers"].astype(np.int64), rows["customers_before"]
        return {
            "steps": StepLists(step_starts.searchsorted(patterns.starts()).astype(np.int32), steps),
            "size": rows["size"].astype(np.int64),
            "customers": customers,
            "support": customers / self._job.totals.take(segments),
            "confidence": as_arrow(customers / np.maximum(before, 1), present=before > 0),
        }

    def _batches(self, search: SequenceSearch, roots: Codes, rows: int) -> Iterator[tuple[Patterns, int]]:
        """A search's batches, each with the segment that the search has reached."""
        while found := search.next_batch(rows):
            patterns, segment = Patterns(*found), self._timelines.segments[roots[search.n_begun - 1]]
            if patterns.rows["size"].max(initial=0) > MOST_SIZE:
                self._job.refuse(segment, "or give max_size=", f"Some patterns have more than {MOST_SIZE:,} items")
            yield patterns, segment

    def _list(self, roots: Codes) -> list[Patterns]:
        """All the frequent patterns that begin with these items."""
        search, batches, work = SequenceSearch(self._plan, roots, self._max_size), [], 0
        for patterns, segment in self._batches(search, roots, BATCH_ROWS):
            self._job.spend(len(patterns.rows), segment, _ADVICE)
            batches.append(patterns)
            with self._lock:  # The other threads wait for a sample, so that they do not fill memory meanwhile.
                self._work, work = self._work + search.work - work, search.work
                if self._work > self._work_to_sample_at:
                    self._refuse_if_vast(roots[search.n_begun - 1], segment)
                    self._work_to_sample_at *= _GROWTH
        return batches

    def _refuse_if_vast(self, root: int, segment: int) -> None:
        """Reaching `max_results` may take minutes, so a job that samples show to be far past it is refused at once."""
        job, plan, rng = self._job, self._plan.cut_to(_SAMPLE_CELLS), np.random.default_rng(self._work_to_sample_at)
        enough = _SAMPLE_MARGIN * max(job.max_results, limits.DEFAULT_MAX_RESULTS)
        max_size = min(self._max_size, self._options.min_size + _SAMPLE_DEPTH)
        roots = np.roll(np.arange(len(self._timelines.codes), dtype=np.int32), -root)  # The first are always drawn.
        width, spare_work, n_past = _FIRST_SAMPLE_WIDTH, self._work // 2, 0
        while n_past < _SAMPLES_TO_AGREE:
            sample = SequenceSearch(plan, roots, max_size)
            estimate = sample.estimate(width, enough, spare_work, rng.random(_N_DRAWS))
            spare_work -= sample.work
            if estimate > enough:
                n_past += 1
            elif spare_work <= 0 or estimate < enough / _FAR_SHORT:
                return
            else:
                width *= 2
        job.refuse(segment, _ADVICE, f"By a sample, the result has far more than max_results={job.max_results:,} rows")

    def _commonest(self, top: int) -> Patterns:
        """Search at thresholds that halve, until each segment has `top` patterns or is down to the job's threshold."""
        job, segments = self._job, self._timelines.segments
        floors = job.min_counts.copy()
        np.maximum.at(floors, segments, self._timelines.buyers.astype(np.int64))
        is_open, settled = np.ones(len(floors), np.bool_), []
        while is_open.any():
            floors = np.maximum(floors // 2, job.min_counts)
            best = self._best_above(floors, top, np.flatnonzero(is_open[segments]).astype(np.int32))
            starts = best.starts()
            best_segments = self._segments(best, starts)
            is_open &= (floors > job.min_counts) & (np.bincount(best_segments, minlength=len(floors)) < top)
            settled.append(best.take(np.flatnonzero(~is_open[best_segments]), starts))
            if len(settled[-1].rows):
                job.spend(len(settled[-1].rows), best_segments[-1], "lower top=, or raise max_results=")
        return Patterns.join(settled)

    def _best_above(self, floors: NDArray[np.int64], top: int, roots: Codes) -> Patterns:
        """Once a segment has `top` patterns, a later one loses every tie, and so must beat the last one's count."""
        plan = replace(self._plan, min_counts=floors.copy())

        def best_of(batches: list[Patterns]) -> Patterns:
            patterns = Patterns.join(batches)
            starts, customers = patterns.starts(), patterns.rows["customers"]
            segments = self._segments(patterns, starts)
            order = order_by(segments, ~customers)
            order = order[first_of_each(segments[order], top)]
            if len(order) > self._job.max_results:
                self._job.refuse(segments[-1], "lower top=, or raise max_results=")
            lasts = order if top == 1 else order[~first_of_each(segments[order], top - 1)]
            plan.min_counts[segments[lasts]] = customers[lasts] + 1
            return patterns.take(order, starts)

        best, waiting, n_waiting = Patterns.join([]), [], 0
        rows = min(max(top, _LEAST_BATCH_ROWS), BATCH_ROWS)
        for patterns, _ in self._batches(SequenceSearch(plan, roots, self._max_size), roots, rows):
            waiting.append(patterns)
            n_waiting += len(patterns.rows)
            if n_waiting >= len(best.rows):  # Sorting no sooner keeps the work in proportion to the patterns found.
                best, waiting, n_waiting = best_of([best, *waiting]), [], 0
        return best_of([best, *waiting])
