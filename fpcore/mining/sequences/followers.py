"""`Baskets.followed_by`: the pairs of an item and one that its buyers buy afterwards."""

import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, places_in_groups
from fpcore.columnar.codes import TupleCounts
from fpcore.columnar.ordering import order_by
from fpcore.errors import TooManyResults
from fpcore.mining.chance.significance import Floats, Observed, at_least, q_values
from fpcore.mining.job import BATCH_ROWS
from fpcore.mining.kinds import FOLLOWERS
from fpcore.mining.layout import PAIR_COLUMNS, Layout, measure_columns
from fpcore.mining.sequences._windows import ROW, WindowScan, fill_expected
from fpcore.mining.sequences.chance import WindowChance
from fpcore.mining.sequences.options import FollowerOptions
from fpcore.mining.sequences.timelines import TimeJob, Timelines
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import comparable
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.model.times import DAY
from fpcore.runtime import parallel

Outcome = TypeVar("Outcome")
#: Pairs, with the fields of the kernel's `ROW`.
Rows = NDArray[np.void]

#: An item of one buyer is left out of the windows, unless it can be in the result. Otherwise a crawler's visit to
#: 100,000 pages that nobody else opens would cost their square.
_LEAST_BUYERS = 2
#: Up to this many frequent pairs are kept until they are filtered. They take 128 MB.
_MOST_KEPT = 1 << 22
#: One customer may make this many pairs for each row that a job may have. Far more may be counted than tested, and a
#: threshold of 1 has every one of them tested.
_TESTED_PER_ROW, _COUNTED_PER_ROW = 4, 200
_ADVICE = "shorten within=, keep only the best with per_item=, or raise max_results="


def mine_followers(baskets: EncodedBaskets, options: FollowerOptions) -> MinedTable:
    return FollowerMiner(TimeJob(baskets, options, "followed_by"), options).mine()


def _check_histories(job: TimeJob, timelines: Timelines) -> None:
    """Refuse a job that one customer, such as a crawler, would hold up with the square of their distinct items."""
    histories, most_rows = job.histories, max(job.max_results, limits.DEFAULT_MAX_RESULTS)
    longest = int(np.bincount(timelines.histories, np.diff(timelines.step_starts)).max(initial=0))
    if longest**2 <= _TESTED_PER_ROW * most_rows:
        return
    are_tested = np.repeat(job.min_counts == 1, job.totals)
    most_pairs = most_rows * np.where(are_tested, _TESTED_PER_ROW, _COUNTED_PER_ROW)
    n_pairs = timelines.least_pairs(len(histories))
    worst = int((n_pairs / most_pairs).argmax())
    if n_pairs[worst] > most_pairs[worst]:
        customer = job.catalog.require_customers("followed_by").values[int(histories.customers[worst])].as_py()
        raise TooManyResults(
            f"Customer {customer!r} has so many distinct items that they alone make {n_pairs[worst]:,} pairs or "
            f"more, and the limit is {most_pairs[worst]:,}. Leave that customer out when you read, "
            f"{'set min_customers= to 2 or more, ' if are_tested[worst] else ''}shorten within=, or raise max_results=."
        )


class FollowerMiner:
    """One pass over the windows finds the frequent pairs, and measures the windows for the chance model.

    Every frequent pair is then tested, so that no filter changes a q-value. Pairs of one segment that have the same
    count and the same expected count share a test. Where far more pairs are frequent than are wanted, they are not
    kept, and each later pass finds them again.
    """

    def __init__(self, job: TimeJob, options: FollowerOptions) -> None:
        self._job, self._options = job, options
        columns = [*PAIR_COLUMNS, *measure_columns(self._measures)]
        if options.per_item:
            columns.append(Column("rank", Role.RANK))
        key = ("left_item", "rank" if options.per_item else "right_item")
        self._layout = Layout(job.catalog, FOLLOWERS, columns, key=key, is_ranked=bool(options.per_item))
        self._timelines = timelines = Timelines.of(job, options.within, np.minimum(job.min_counts, _LEAST_BUYERS))
        _check_histories(job, timelines)
        self._min_counts = job.min_counts[timelines.segments]
        self._threads = job.threads_for(len(timelines.items))
        self._lock = threading.Lock()
        self._tests = TupleCounts(3)
        self._window_sizes = np.zeros(len(timelines.items), np.int32)
        self._windows_holding = np.zeros(len(timelines.codes), np.int64)
        self._is_detailed = job.allowed.lefts_among(timelines.codes).view(np.uint8)
        self._n_frequent = 0
        self._wants_all = job.allowed.allows_all and not (options.min_confidence or options.max_q or options.per_item)

    def mine(self) -> MinedTable:
        job, options, timelines = self._job, self._options, self._timelines
        kept = self._scan(self._keep, self._is_detailed)
        self._chance = WindowChance(job, timelines, self._window_sizes, self._windows_holding)
        if self._wants_all or self._n_frequent <= _MOST_KEPT:
            parallel.run(self._add_tests, kept, self._threads, job.stop)
            self._run_tests()
            selected = parallel.run(self._select, kept, self._threads, job.stop)
        else:
            kept.clear()
            self._scan(self._add_tests, self._is_detailed)
            self._run_tests()
            is_wanted = job.allowed.lefts_among(timelines.codes)
            selected = self._scan(lambda rows: self._select(self._with_expected(rows)), is_wanted.view(np.uint8))
        rows = np.concatenate([np.empty(0, ROW), *selected], dtype=ROW)
        del kept, selected
        lefts = np.ascontiguousarray(rows["left"])
        keys = [~timelines.buyers.take(lefts)] if options.per_item else [~rows["customers"], lefts, rows["right"]]
        order = order_by(timelines.segments.take(lefts), *keys)
        ranks = {"rank": places_in_groups(lefts) + 1} if options.per_item else {}

        def batch(run: slice) -> pa.RecordBatch:
            picks = order[run]
            part = rows.take(picks)
            columns = {
                "left_item": timelines.codes.take(part["left"]),
                "right_item": timelines.codes.take(part["right"]),
                **{name: measure(part) for name, measure in self._measures.items()},
                **{name: column[picks] for name, column in ranks.items()},
            }
            return self._layout.batch(timelines.segments.take(part["left"]), columns)

        return job.finish(self._layout.schema, job.batches(len(rows), batch))

    def _scan(self, work: Callable[[Rows], Outcome], is_detailed: NDArray[np.uint8]) -> list[Outcome]:
        """Call `work` with each batch of the frequent pairs. A batch has all the pairs of its left items."""

        def scan_run(lefts: Codes) -> list[Outcome]:
            scan = WindowScan(self._timelines, lefts, self._min_counts, self._window_sizes, self._job.stop)
            outcomes = []
            while len(rows := scan.next_rows(is_detailed, BATCH_ROWS)):
                outcomes.append(work(rows))
            with self._lock:
                self._windows_holding += scan.windows_holding()
            return outcomes

        runs = parallel.run(scan_run, self._timelines.share_out(self._threads), self._threads, self._job.stop)
        return [outcome for run in runs for outcome in run]

    def _keep(self, rows: Rows) -> Rows:
        """A batch of the first pass, or none of it once there are too many to keep."""
        with self._lock:
            self._n_frequent += len(rows)
        if self._wants_all:
            if self._n_frequent > self._job.max_results:
                self._job.refuse(self._timelines.segments[rows["left"][-1]], _ADVICE)
        elif self._n_frequent > _MOST_KEPT:
            self._is_detailed[:] = False
            return np.empty(0, ROW)
        return rows

    def _with_expected(self, rows: Rows) -> Rows:
        fill_expected(rows, self._timelines.item_starts, self._chance)
        return rows

    @property
    def _measures(self) -> Mapping[str, Callable[[Rows], NDArray]]:
        def buyers(rows: Rows) -> NDArray[np.int64]:
            return self._timelines.buyers.take(rows["left"]).astype(np.int64)

        return {
            "customers": lambda rows: rows["customers"].astype(np.int64),
            "left_customers": buyers,
            "confidence": lambda rows: rows["customers"] / buyers(rows),
            "reverse_customers": lambda rows: rows["reverse_customers"].astype(np.int64),
            "median_days": lambda rows: rows["median_gap"] / DAY,
            "adjusted_lift": lambda rows: rows["customers"] / rows["expected"],
            "q_value": self._q_values,
        }

    def _select(self, rows: Rows) -> Rows:
        """The pairs that pass every filter. With `per_item`, each item's best, best first."""
        job, options, timelines = self._job, self._options, self._timelines
        segment = timelines.segments[rows["left"][-1]]
        if not job.allowed.allows_all:
            rows = rows[job.allowed.allows(timelines.codes.take(rows["left"]), timelines.codes.take(rows["right"]))]
        if options.min_confidence:
            rows = rows[self._measures["confidence"](rows) >= options.min_confidence]
        if options.max_q is not None:
            rows = rows[self._q_values(rows) <= options.max_q]
        if options.per_item:
            order = order_by(rows["left"], ~rows["customers"], rows["right"])
            if options.rank_by not in ("customers", "confidence"):
                scores = comparable(options.rank_by, self._measures[options.rank_by](rows))
                losses = scores if options.rank_by == "median_days" else -scores
                order = order[np.lexsort((losses[order], rows["left"][order]))]
            rows = rows.take(order[first_of_each(rows["left"][order], options.per_item)])
        job.spend(len(rows), segment, _ADVICE)
        return rows

    def _test_keys(self, rows: Rows) -> list[Codes]:
        expected = rows["expected"].astype(np.float32).view(np.int32)
        return [self._timelines.segments.take(rows["left"]), rows["customers"], expected]

    def _add_tests(self, rows: Rows) -> None:
        keys = self._test_keys(self._with_expected(rows))
        with self._lock:
            self._tests.add(keys)

    def _run_tests(self) -> None:
        segments, counts, expected = self._tests.codes.distinct()
        p_values = at_least(
            Observed(counts, expected.view(np.float32).astype(np.float64)), self._job.threads_for(len(counts))
        )
        n_tests = np.diff(self._job.ranked.segment_ranks).astype(np.float64) ** 2
        self._q_of_test = q_values(p_values, self._tests.counts, segments, n_tests)

    def _q_values(self, rows: Rows) -> Floats:
        keys = self._test_keys(rows)
        with self._lock:
            tests = self._tests.codes.encode(keys)
        return self._q_of_test.take(tests)
