"""`Baskets.compare`: the pairs that are frequent in either of two sets of baskets, counted exactly in both."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, group_sums
from fpcore.columnar.ordering import distinct_rows, order_by
from fpcore.errors import ArgumentError
from fpcore.mining.alignment import align
from fpcore.mining.chance.attributes import fit_chance
from fpcore.mining.chance.habits import seen_dispersions
from fpcore.mining.chance.model import adjusted_lift
from fpcore.mining.chance.significance import Observed, all_pairs_of, as_uneven, q_values
from fpcore.mining.job import Job
from fpcore.mining.kinds import COMPARISON
from fpcore.mining.layout import PAIR_COLUMNS, Layout, in_batches
from fpcore.mining.options import MiningOptions
from fpcore.mining.pairs.scan import Pairs, collect_pairs, pair_source
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets, count_sets
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import comparable
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime.arguments import check_choice

COLUMNS = (
    *PAIR_COLUMNS,
    Column("support_count", Role.MEASURE),
    Column("support_count_before", Role.MEASURE, measure="support_count"),
    Column("adjusted_lift", Role.MEASURE, nullable=True),
    Column("adjusted_lift_before", Role.MEASURE, nullable=True, measure="adjusted_lift"),
    Column("q_value", Role.MEASURE),
)
SUPPORT_COLUMNS = (
    Column("support", Role.MEASURE, nullable=True),
    Column("support_before", Role.MEASURE, nullable=True, measure="support"),
)
#: The count of a pair on the side where it was not frequent, until it has been counted there.
_UNKNOWN = -1


@dataclass(kw_only=True)
class CompareOptions(MiningOptions):
    on: str = "adjusted_lift"
    max_q: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.require_threshold("compare")
        check_choice("on", self.on, ("adjusted_lift", "support"))


class _ItemPairs(NamedTuple):
    """Pairs of item codes, which both sides share, with the smaller on the left."""

    segments: Codes
    lefts: Codes
    rights: Codes


@dataclass(frozen=True)
class _Figures:
    """What one side says of each pair."""

    observed: Observed
    #: Marks the pairs whose items the side has both sold.
    is_present: NDArray[np.bool_]
    #: Marks those of them that its model lets meet.
    is_tested: NDArray[np.bool_]
    #: How many pairs of each segment's items its model does not let meet.
    n_untested: NDArray
    #: The basket total of each pair's segment.
    totals: NDArray[np.int64]

    @property
    def against_totals(self) -> Observed:
        """The counts, each expected in proportion to its basket total, as it is if its support does not change."""
        return self.observed._replace(expected=self.totals.astype(np.float64))

    def supports(self, rows: NDArray[np.int64]) -> pa.Array:
        totals = self.totals[rows]
        return as_arrow(self.observed.counts[rows] / np.maximum(totals, 1), present=totals > 0)

    def lifts(self, rows: NDArray[np.int64]) -> pa.Array:
        lifts = adjusted_lift(self.observed.counts[rows], self.observed.expected[rows])
        return as_arrow(lifts, present=self.is_present[rows])


def compare(baskets: EncodedBaskets, before: EncodedBaskets, options: CompareOptions) -> MinedTable:
    """The pairs of both sides, with the surest changes first."""
    if (baskets.catalog.customers is None) != (before.catalog.customers is None):
        raise ArgumentError(
            f"The {'later' if baskets.catalog.customers is None else 'earlier'} baskets have no customers, so one "
            "household's habit there would pass for a change. Read both sides with customer=, or neither."
        )
    now_job, before_job = (Job(side, options) for side in align(baskets, before))
    is_on_support = options.on == "support"
    wanted = (*COLUMNS, *SUPPORT_COLUMNS) if is_on_support else COLUMNS
    layout = Layout(now_job.catalog, COMPARISON, wanted, key=("left_item", "right_item"), is_directed=False)
    pairs, now_counts, before_counts = _frequent_in_either(now_job, before_job)
    now, then = _figures(now_job, pairs, now_counts), _figures(before_job, pairs, before_counts)

    threads = now_job.threads_for(len(now_counts))
    if is_on_support:
        p_values = as_uneven(now.against_totals, then.against_totals, threads)
    else:
        p_values = as_uneven(now.observed, then.observed, threads)
        p_values[~(now.is_tested & then.is_tested)] = 1
    n_tests = all_pairs_of(_items_in_either(now_job, before_job)) - np.maximum(now.n_untested, then.n_untested)
    q = q_values(p_values, np.ones(len(p_values), np.int32), pairs.segments, n_tests)

    # The pairs are in order of their items, and both sorts are stable.
    rows = np.flatnonzero(q <= (options.max_q or 1))
    rows = rows[np.argsort(-comparable("q_value", q[rows]), kind="stable")]
    rows = rows[order_by(pairs.segments[rows])]
    if len(rows) > options.max_results:
        now_job.refuse(pairs.segments[rows[-1]], "set max_q=")
    columns = {
        "left_item": pairs.lefts[rows],
        "right_item": pairs.rights[rows],
        "support_count": now.observed.counts[rows],
        "support_count_before": then.observed.counts[rows],
        "adjusted_lift": now.lifts(rows),
        "adjusted_lift_before": then.lifts(rows),
        "q_value": q[rows],
    }
    if is_on_support:
        columns |= {"support": now.supports(rows), "support_before": then.supports(rows)}
    mined = now_job.finish(layout.schema, in_batches(now_job, layout, pairs.segments[rows], columns))
    return mined.also_from(before, "earlier baskets")


def _frequent_in_either(now: Job, before: Job) -> tuple[_ItemPairs, Codes, Codes]:
    """The pairs in order, with their count on each side where they are frequent."""
    found = [(job.ranked, _frequent_pairs(job)) for job in (now, before)]
    segments = np.concatenate([ranked.rank_segments.take(pairs.left) for ranked, pairs in found])
    lefts = np.concatenate([ranked.rank_items.take(pairs.left) for ranked, pairs in found])
    rights = np.concatenate([ranked.rank_items.take(pairs.right) for ranked, pairs in found])
    firsts, rows = distinct_rows(segments, lefts, rights)

    (_, now_pairs), (_, before_pairs) = found
    now_counts, before_counts = np.full((2, len(firsts)), _UNKNOWN, np.int32)
    now_counts[rows[: len(now_pairs.both)]] = now_pairs.both
    before_counts[rows[len(now_pairs.both) :]] = before_pairs.both
    return _ItemPairs(segments[firsts], lefts[firsts], rights[firsts]), now_counts, before_counts


def _frequent_pairs(job: Job) -> Pairs:
    return collect_pairs(job, pair_source(job), "compare categories", lambda pairs: pairs.by_value(job.ranked))


def _figures(job: Job, pairs: _ItemPairs, known_counts: Codes) -> _Figures:
    """Count the pairs that were not frequent on this side, and find what chance would give for all of them."""
    lefts, rights = job.ranked.ranks_of(pairs.segments, pairs.lefts), job.ranked.ranks_of(pairs.segments, pairs.rights)
    is_present = (lefts >= 0) & (rights >= 0)
    uncounted = is_present & (known_counts == _UNKNOWN)
    counts = np.where(is_present, known_counts, 0).astype(np.int64)
    counts[uncounted] = count_sets(job, RankSets.of_pairs(lefts[uncounted], rights[uncounted]))
    model, lefts, rights = fit_chance(job), lefts[is_present], rights[is_present]
    expected, is_tested = np.zeros(len(counts)), is_present.copy()
    expected[is_present], is_tested[is_present] = model.expected(lefts, rights), model.is_tested(lefts, rights)
    observed = Observed(counts, expected)
    if buyers := Buyers.if_known(job, np.concatenate([lefts, rights])):
        basket_pairs = np.zeros_like(counts)
        basket_pairs[is_present] = buyers.basket_pairs(RankSets.of_pairs(lefts, rights), on_threads=True)
        observed = Observed(counts, expected, seen_dispersions(counts, basket_pairs))
    return _Figures(observed, is_present, is_tested, model.n_untested, job.ranked.totals[pairs.segments])


def _items_in_either(now: Job, before: Job) -> NDArray[np.int64]:
    """How many items each segment has on one side or both."""
    earlier = before.ranked
    only_before = now.ranked.ranks_of(earlier.rank_segments, earlier.rank_items) < 0
    return np.diff(now.ranked.segment_ranks) + group_sums(only_before, earlier.segment_ranks)
