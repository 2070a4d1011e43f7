"""Lays each customer's baskets out in time, as the kernels of this folder read them."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, group_of_each, new_rows, renumbered, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.errors import TooManyResults
from fpcore.mining.job import Job
from fpcore.mining.sequences._timelines import count_ranks, list_items, list_steps, window_ends
from fpcore.mining.sequences.options import TimeOptions
from fpcore.model.customers import Histories, known_in_time
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.times import MICROSECOND
from fpcore.runtime import parallel

_NO_LIMIT = np.iinfo(np.int64).max
#: A few items have most of the work, so each thread takes many runs of them.
_RUNS_PER_THREAD = 16


class TimeJob(Job):
    """A job that follows customers through time. Its thresholds and totals count customers."""

    def __init__(self, baskets: EncodedBaskets, options: TimeOptions, method: str) -> None:
        super().__init__(known_in_time(replace(baskets, amounts=None), method), options)
        self.histories = Histories.of(self.baskets, method)
        #: How many customers each segment has.
        self.totals = np.diff(self.histories.segment_starts)
        self.min_counts = options.min_counts(self.totals)

    def refuse(self, segment: int, advice: str, excess: str | None = None) -> NoReturn:
        threshold = f"{self.min_counts[segment]:,} of {self.totals[segment]:,} customers"
        raise TooManyResults(f"{self._too_many(segment, threshold, excess)} Raise {self.options.THRESHOLDS}, {advice}.")


@dataclass(frozen=True)
class Timelines:
    """The histories end to end, as steps. A step is what one customer bought at one time, and a cell is one item of it.

    Items are numbered anew: segment by segment, and in value order. A step's items ascend, and no step is empty.
    """

    #: Each item's code, its segment, and how many customers bought it.
    codes: Codes
    segments: Codes
    buyers: Codes
    #: Each cell's item.
    items: Codes
    #: Every cell and its step, item by item, and where each item's start, then their number.
    item_cells: Codes
    item_steps: Codes
    item_starts: NDArray[np.int64]
    #: Each step's first cell, then the number of cells.
    step_starts: Codes
    #: Each step's history, and its time in microseconds.
    histories: Codes
    times: NDArray[np.int64]
    #: The steps that follow step s within the limit are those from s + 1 up to `window_ends[s]`.
    window_ends: Codes

    @classmethod
    def of(cls, job: TimeJob, within: timedelta | None, least_buyers: NDArray[np.int64]) -> Self:
        """Keep only the items that have their segment's `least_buyers`."""
        ranked, order, starts = job.ranked, job.histories.baskets, job.histories.starts
        times = job.catalog.require_times("within=").micros_for_waits()[order]
        opens_step = first_of_each(times, 1)
        opens_step[starts[:-1]] = True
        times, histories = times[opens_step], group_of_each(np.diff(starts))[opens_step]
        baskets = (ranked.paths, ranked.starts, order, np.cumsum(opens_step, dtype=np.int32) - 1)
        n_steps, buyers = count_ranks(*baskets, histories, len(ranked.rank_items))

        ranks = np.flatnonzero(buyers >= least_buyers[ranked.rank_segments])
        ranks = ranks[order_by(ranked.rank_segments[ranks], ranked.rank_items[ranks])]
        rank_items = np.full(len(buyers), -1, np.int32)
        rank_items[ranks] = np.arange(len(ranks))
        item_starts, step_sizes = starts_of(n_steps[ranks]), np.zeros(len(times), np.int32)
        item_steps = list_steps(*baskets, rank_items, item_starts, step_sizes)
        if not (kept := step_sizes > 0).all():
            item_steps = renumbered(kept).take(item_steps)
            step_sizes, histories, times = step_sizes[kept], histories[kept], times[kept]
        step_starts = starts_of(step_sizes).astype(np.int32)
        items, item_cells = list_items(item_steps, item_starts, step_starts)
        limit = _NO_LIMIT if within is None else min(within // MICROSECOND, _NO_LIMIT)
        return cls(
            codes=ranked.rank_items[ranks],
            segments=ranked.rank_segments[ranks],
            buyers=buyers[ranks],
            items=items,
            item_cells=item_cells,
            item_steps=item_steps,
            item_starts=item_starts,
            step_starts=step_starts,
            histories=histories,
            times=times,
            window_ends=window_ends(histories, times, limit),
        )

    @cached_property
    def cell_steps(self) -> Codes:
        return group_of_each(np.diff(self.step_starts))

    @cached_property
    def window_starts(self) -> Codes:
        """The steps that step s follows within the limit are those from `window_starts[s]` up to s."""
        return np.cumsum(np.bincount(self.window_ends), dtype=np.int32)

    def least_pairs(self, n_histories: int) -> NDArray[np.int64]:
        """For each history, a lower bound on its pairs of an item and a follower: those of its first purchases."""
        items = group_of_each(np.diff(self.item_starts))
        is_first = new_rows(items, self.histories.take(self.item_steps))
        firsts = np.bincount(self.item_steps[is_first], minlength=len(self.histories))
        firsts_before = starts_of(firsts)
        followers = firsts_before.take(self.window_ends) - firsts_before[1:]
        return np.bincount(self.histories, firsts * followers, n_histories).astype(np.int64)

    def share_out(self, threads: int) -> list[Codes]:
        """The items, in runs that have about as many cells."""
        runs = parallel.split_evenly(self.item_starts, 1 if threads == 1 else _RUNS_PER_THREAD * threads)
        return [np.arange(first, end, dtype=np.int32) for first, end in runs]
