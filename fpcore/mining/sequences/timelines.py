"""Lays each customer's baskets out in time, as the kernels of this folder read them."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, group_of_each, inverse, marks_of, renumbered, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.errors import TooManyResults
from fpcore.mining.job import Job
from fpcore.mining.sequences._windows import window_ends
from fpcore.mining.sequences.options import TimeOptions
from fpcore.model.customers import Histories, known_in_time
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import parallel

_STEP_BITS = 32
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
        where = ", ".join(f"{name}={value!r}" for name, value in self.catalog.segment_key(segment).items())
        raise TooManyResults(
            f"{excess or f'The result has more than max_results={self.max_results:,} rows'} "
            f"at {self.min_counts[segment]:,} of {self.totals[segment]:,} customers"
            f"{f', reached in segment {where}' if where else ''}. Raise {self.options.THRESHOLDS}, {advice}."
        )


@dataclass(frozen=True)
class Timelines:
    """The histories end to end, as steps. A step is what one customer bought at one time, and a cell is one item of it.

    Items are numbered anew: segment by segment, and in value order. A step's items ascend, and no step is empty.
    """

    #: Each item's code, its segment, and how many customers bought it.
    codes: Codes
    segments: Codes
    buyers: Codes
    #: Each cell's item and step.
    items: Codes
    cell_steps: Codes
    #: Every cell, item by item, and where each item's start, then their number.
    item_cells: Codes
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
        times = job.catalog.require_times("within=").micros[order]
        opens_step = first_of_each(times, 1)
        opens_step[starts[:-1]] = True
        times, histories = times[opens_step], group_of_each(np.diff(starts))[opens_step]
        basket_steps = np.empty(len(order), np.int32)
        basket_steps[order] = np.cumsum(opens_step, dtype=np.int32) - 1

        ranks = order_by(ranked.rank_segments, ranked.rank_items)
        keys = (inverse(ranks).astype(np.int64) << _STEP_BITS).take(ranked.paths[ranked.paths >= 0])
        keys |= np.repeat(basket_steps, ranked.sizes())
        keys.sort()
        keys = keys[first_of_each(keys, 1)]
        items, steps = (keys >> _STEP_BITS).astype(np.int32), keys.astype(np.int32)
        is_new_buyer = first_of_each(items, 1) | first_of_each(histories.take(steps), 1)
        buyers = np.bincount(items[is_new_buyer], minlength=len(ranks)).astype(np.int32)

        kept_items = buyers >= least_buyers[ranked.rank_segments]
        kept_cells = kept_items.take(items)
        items, steps = renumbered(kept_items).take(items[kept_cells]), steps[kept_cells]
        kept_steps = marks_of(steps, len(times))
        steps, histories, times = renumbered(kept_steps).take(steps), histories[kept_steps], times[kept_steps]
        by_step = order_by(steps)
        limit = _NO_LIMIT if within is None else min(within // timedelta(microseconds=1), _NO_LIMIT)
        return cls(
            codes=ranked.rank_items[ranks[kept_items]],
            segments=ranked.rank_segments[kept_items],
            buyers=buyers[kept_items],
            items=items.take(by_step),
            cell_steps=steps.take(by_step),
            item_cells=inverse(by_step),
            item_starts=starts_of(np.bincount(items)),
            step_starts=starts_of(np.bincount(steps)).astype(np.int32),
            histories=histories,
            times=times,
            window_ends=window_ends(histories, times, limit),
        )

    @cached_property
    def window_starts(self) -> Codes:
        """The steps that step s follows within the limit are those from `window_starts[s]` up to s."""
        return np.cumsum(np.bincount(self.window_ends), dtype=np.int32)

    def share_out(self, items: Codes, threads: int) -> list[Codes]:
        """Some items, in runs that have about as many cells."""
        cells_before = starts_of(np.diff(self.item_starts)[items])
        n_runs = 1 if threads == 1 else _RUNS_PER_THREAD * threads
        return [items[first:last] for first, last in parallel.split_evenly(cells_before, n_runs)]
