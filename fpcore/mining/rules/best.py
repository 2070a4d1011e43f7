"""Keeps each segment's best rules while the others stream past."""

import threading

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, first_of_each, marks_of, strings_from
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import Job
from fpcore.mining.layout import ItemLists
from fpcore.mining.rules.splitting import NO_RULES, Rules, Splits
from fpcore.model.measures import score

#: What a rule must reach to be worth keeping: the score, count and size of its segment's last kept rule.
BAR = np.dtype([("score", np.float64), ("count", np.int64), ("size", np.int64)])


class BestRules:
    """Each segment's `top` best rules by a measure. Any thread may offer more.

    Ties go to the higher count, then the fewer items, and then the smaller left side and right side in value order.
    So the same rules are kept in whatever order they are offered.
    """

    def __init__(self, job: Job, top: int, measure: str) -> None:
        self._job, self._top, self._measure = job, top, measure
        self._lock = threading.Lock()
        self._kept = NO_RULES
        self._waiting: list[Rules] = []
        self._bars = np.zeros(len(job.ranked.totals), BAR)
        self._bars["score"] = -np.inf

    def offer(self, splits: Splits) -> None:
        contenders = splits.where(self._reaches_bar(splits))
        if not len(contenders.rows):
            return
        rules = Rules.of(contenders)
        with self._lock:
            self._waiting.append(rules)
            if sum(len(each.segments) for each in self._waiting) >= len(self._kept.segments):
                self._cut()

    def in_order(self) -> Rules:
        """The rules that are kept, by segment and then best first."""
        if self._waiting:
            self._cut()
        return self._kept

    def _reaches_bar(self, splits: Splits) -> NDArray[np.bool_]:
        counts, bars = splits.counts(self._job), self._bars.take(splits.segments)
        scores = score(self._measure, counts)
        wins_tie = (counts.both > bars["count"]) | ((counts.both == bars["count"]) & (splits.sizes() <= bars["size"]))
        return (scores > bars["score"]) | ((scores == bars["score"]) & wins_tie)

    def _cut(self) -> None:
        """Merge the waiting rules with those that are kept, drop all but the best, and raise the bars."""
        rules = Rules.join([self._kept, *self._waiting])
        scores = score(self._measure, rules.counts(self._job))
        # The segments that have no new rule are in order already. Where segments are many, those are most of them.
        is_new = np.arange(len(scores)) >= len(self._kept.segments)
        is_open = marks_of(rules.segments[is_new], len(self._bars))[rules.segments]
        rows = np.flatnonzero(is_open).astype(np.int32)
        order = np.concatenate([np.flatnonzero(~is_open), rows[best_rows(rules.take(rows), scores[rows], self._top)]])
        order = order[order_by(rules.segments[order])].astype(np.int32)
        self._kept, self._waiting = rules.take(order), []
        if len(order) > self._job.max_results:
            self._job.refuse(self._kept.segments[-1], "lower top=")

        n_kept = np.bincount(self._kept.segments, minlength=len(self._bars))
        is_full = n_kept == self._top
        last = order[np.cumsum(n_kept)[is_full] - 1]
        bars = self._bars.copy()  # Other threads read the bars without the lock, so they are replaced as a whole.
        bars["score"][is_full] = scores[last]
        bars["count"][is_full] = rules.both_counts[last]
        bars["size"][is_full] = _sizes(rules)[last]
        self._bars = bars


def _sizes(rules: Rules) -> Codes:
    return np.diff(rules.left.offsets) + np.diff(rules.right.offsets)


def best_rows(rules: Rules, scores: NDArray[np.float64], top: int) -> Codes:
    """The rows of each segment's `top` rules, by segment and then best first."""
    keys = {
        "segment": as_arrow(rules.segments),
        "score": as_arrow(-scores),
        "count": as_arrow(-rules.both_counts),
        "size": as_arrow(_sizes(rules)),
        "left": _sortable(rules.left),
        "right": _sortable(rules.right),
    }
    order = as_numpy(pc.sort_indices(pa.table(keys), [(name, "ascending") for name in keys]), np.int64)
    return order[first_of_each(rules.segments[order], top)].astype(np.int32)


def _sortable(lists: ItemLists) -> pa.Array:
    """Arrow cannot sort lists. As strings of big-endian codes, they sort in the same order."""
    big_endian = lists.codes.astype(">i4")
    return strings_from(lists.offsets.astype(np.int64) * big_endian.itemsize, big_endian.view(np.uint8))
