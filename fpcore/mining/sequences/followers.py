"""`Baskets.followed_by`: the pairs of an item and one that its buyers buy afterwards."""

import threading
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, places_in_groups
from fpcore.columnar.codes import TupleCounts
from fpcore.columnar.ordering import order_by
from fpcore.mining.chance.significance import Floats, Observed, at_least, q_values
from fpcore.mining.job import BATCH_ROWS
from fpcore.mining.kinds import FOLLOWERS
from fpcore.mining.layout import PAIR_COLUMNS, Layout, in_batches, measure_columns
from fpcore.mining.sequences._windows import ROW, WindowScan
from fpcore.mining.sequences.chance import WindowChance
from fpcore.mining.sequences.options import FollowerOptions
from fpcore.mining.sequences.timelines import TimeJob, Timelines
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import comparable
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

Outcome = TypeVar("Outcome")
#: Pairs, with the fields of the kernel's `ROW`.
Rows = NDArray[np.void]

_MICROS_A_DAY = 86_400_000_000
#: An item of one buyer is left out of the windows, unless it can be in the result. Otherwise a crawler's visit to
#: 100,000 pages that nobody else opens would cost their square.
_LEAST_BUYERS = 2
#: Expected counts keep this many bits, or about three digits. That is finer than the model's classes.
_EXPECTED_BITS = 10
_ADVICE = "shorten within=, keep only the best with per_item=, or raise max_results="


def mine_followers(baskets: EncodedBaskets, options: FollowerOptions) -> MinedTable:
    return FollowerMiner(TimeJob(baskets, options, "followed_by"), options).mine()


class FollowerMiner:
    """A first pass over the windows measures them for the chance model, and a second makes the rows.

    Every frequent pair is tested, so that no filter changes a q-value. Pairs of one segment that have the same count
    and the same expected count share a test.
    """

    def __init__(self, job: TimeJob, options: FollowerOptions) -> None:
        self._job, self._options = job, options
        columns = [*PAIR_COLUMNS, *measure_columns(self._measures)]
        if options.per_item:
            columns.append(Column("rank", Role.RANK))
        key = ("left_item", "rank" if options.per_item else "right_item")
        self._layout = Layout(job.catalog, FOLLOWERS, columns, key=key, is_ranked=bool(options.per_item))
        self._timelines = timelines = Timelines.of(job, options.within, np.minimum(job.min_counts, _LEAST_BUYERS))
        self._min_counts = job.min_counts[timelines.segments]
        self._threads = job.threads_for(len(timelines.items))
        self._lock = threading.Lock()
        self._tests = TupleCounts(3)
        self._chance, self._lefts = self._measure_windows()

    def _measure_windows(self) -> tuple[WindowChance, Codes]:
        """The chance model, and the items that have a frequent follower."""
        job, options, timelines = self._job, self._options, self._timelines
        n_items = len(timelines.codes)
        window_sizes, n_frequent = np.zeros(len(timelines.items), np.int32), np.zeros(n_items, np.int32)
        windows_holding = np.zeros(n_items, np.int64)
        keeps_all = job.allowed.allows_all and not (options.min_confidence or options.max_q or options.per_item)

        def measure(lefts: Codes) -> None:
            scan, holding = WindowScan(timelines, lefts, self._min_counts, job.stop), np.zeros(n_items, np.int64)
            while scan.measure(window_sizes, holding, n_frequent, BATCH_ROWS * 16):
                if keeps_all and n_frequent.sum() > job.max_results:
                    job.refuse(timelines.segments[lefts[n_frequent[lefts].argmax()]], _ADVICE)
            with self._lock:
                np.add(windows_holding, holding, out=windows_holding)

        runs = timelines.share_out(np.arange(n_items, dtype=np.int32), self._threads)
        parallel.run(measure, runs, self._threads, job.stop)
        return WindowChance(job, timelines, window_sizes, windows_holding), np.flatnonzero(n_frequent).astype(np.int32)

    def mine(self) -> MinedTable:
        job, options, timelines = self._job, self._options, self._timelines
        is_wanted = job.allowed.lefts_among(timelines.codes)
        if options.max_q is not None or options.rank_by == "q_value":
            self._map(self._add_tests, self._lefts, np.zeros_like(is_wanted))
            self._run_tests()
            batches = self._map(self._select, self._lefts[is_wanted[self._lefts]], is_wanted)
        else:
            batches = self._map(self._test_and_select, self._lefts, is_wanted)
            self._run_tests()
        rows = np.concatenate([np.empty(0, ROW), *batches])
        lefts = rows["left"]
        keys = [~timelines.buyers.take(lefts)] if options.per_item else [~rows["customers"], lefts, rows["right"]]
        rows = rows.take(order_by(timelines.segments.take(lefts), *keys))
        columns: dict[str, NDArray] = {
            "left_item": timelines.codes.take(rows["left"]),
            "right_item": timelines.codes.take(rows["right"]),
            **{name: measure(rows) for name, measure in self._measures.items()},
        }
        if options.per_item:
            columns["rank"] = places_in_groups(rows["left"]) + 1
        return job.finish(
            self._layout.schema, in_batches(job, self._layout, timelines.segments.take(rows["left"]), columns)
        )

    def _map(self, work: Callable[[Rows], Outcome], lefts: Codes, is_detailed: NDArray[np.bool_]) -> list[Outcome]:
        """Call `work` with each batch of these items' frequent pairs. A batch has all the pairs of its left items."""

        def scan_run(run: Codes) -> list[Outcome]:
            scan, outcomes = WindowScan(self._timelines, run, self._min_counts, self._job.stop), []
            while len(rows := scan.next_rows(self._chance, is_detailed.view(np.uint8), BATCH_ROWS)):
                rows["expected"] = _rounded(rows["expected"])
                outcomes.append(work(rows))
            return outcomes

        runs = parallel.run(scan_run, self._timelines.share_out(lefts, self._threads), self._threads, self._job.stop)
        return [outcome for run in runs for outcome in run]

    @property
    def _measures(self) -> Mapping[str, Callable[[Rows], NDArray]]:
        def buyers(rows: Rows) -> NDArray[np.int64]:
            return self._timelines.buyers.take(rows["left"]).astype(np.int64)

        return {
            "customers": lambda rows: rows["customers"].astype(np.int64),
            "left_customers": buyers,
            "confidence": lambda rows: rows["customers"] / buyers(rows),
            "reverse_customers": lambda rows: rows["reverse_customers"].astype(np.int64),
            "median_days": lambda rows: rows["median_gap"] / _MICROS_A_DAY,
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

    def _test_and_select(self, rows: Rows) -> Rows:
        self._add_tests(rows)
        return self._select(rows)

    def _test_keys(self, rows: Rows) -> list[Codes]:
        expected = rows["expected"].astype(np.float32).view(np.int32)
        return [self._timelines.segments.take(rows["left"]), rows["customers"], expected]

    def _add_tests(self, rows: Rows) -> None:
        keys = self._test_keys(rows)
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


def _rounded(expected: Floats) -> Floats:
    """Expected counts, rounded so that many pairs share a test, and above 0 even where the fit's margins force it."""
    fractions, exponents = np.frexp(np.maximum(expected, np.finfo(np.float32).eps))
    return np.ldexp(np.rint(fractions * 2**_EXPECTED_BITS), exponents - _EXPECTED_BITS)
