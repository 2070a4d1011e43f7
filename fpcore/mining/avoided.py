"""`Baskets.avoided_pairs`: tests every pair that is expected often enough, whether or not it ever meets."""

from dataclasses import dataclass

import numpy as np

from fpcore.columnar.arrays import Codes, group_of_each, starts_of
from fpcore.columnar.codes import TupleCodes
from fpcore.columnar.ordering import order_by
from fpcore.errors import TooManyResults
from fpcore.mining.chance.attributes import fit_chance
from fpcore.mining.chance.habits import Loyalties
from fpcore.mining.chance.model import ChanceModel, adjusted_lift
from fpcore.mining.chance.significance import Floats, Observed, at_most, q_values
from fpcore.mining.job import Job
from fpcore.mining.kinds import AVOIDED_PAIRS
from fpcore.mining.layout import PAIR_COLUMNS, Layout, in_batches, measure_columns
from fpcore.mining.options import FilterOptions
from fpcore.mining.pairs.scan import Pairs, scan_pairs, share_out
from fpcore.mining.sets.buyers import Buyers
from fpcore.model import limits
from fpcore.model.measures import OF_CHANCE, comparable
from fpcore.model.mined import MinedTable
from fpcore.runtime import parallel
from fpcore.runtime.arguments import check_number

COLUMNS = (*PAIR_COLUMNS, *measure_columns(["support_count", "left_count", "right_count", *OF_CHANCE]))
#: A count that reaches its expectation has a lower tail of more than this.
_P_AT_EXPECTATION = 0.5


@dataclass(kw_only=True)
class AvoidedOptions(FilterOptions):
    THRESHOLDS = "min_expected="

    min_expected: float = 5
    max_q: float | None = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        self.min_expected = check_number("min_expected", self.min_expected, above_zero=True)


def mine_avoided(job: Job, options: AvoidedOptions) -> MinedTable:
    """The pairs that are below their expectation, the surest first."""
    layout = Layout(job.catalog, AVOIDED_PAIRS, COLUMNS, key=("left_item", "right_item"), is_directed=False)
    ranked, model = job.ranked, fit_chance(job)
    pairs = _tested_pairs(job, model, options.min_expected)
    n_tests = np.diff(np.searchsorted(pairs.left, ranked.segment_ranks))
    max_q = options.max_q or 1
    if max_q <= _P_AT_EXPECTATION:
        # A test whose p-value is above `max_q` changes no q-value that is below it, so it need only be counted.
        pairs = pairs.take(pairs.both < model.expected(pairs.left, pairs.right))
    q = _lower_tail_q(job, model, pairs, n_tests)
    expected = model.expected(pairs.left, pairs.right)

    kept = (pairs.both < expected) & (q <= max_q)
    kept &= job.allowed.allows(ranked.rank_items.take(pairs.left), ranked.rank_items.take(pairs.right))
    pairs, expected, q = pairs.take(kept).by_value(ranked), expected[kept], q[kept]
    segments = ranked.rank_segments[pairs.left]
    if len(segments):
        job.spend(len(segments), segments[-1], "lower max_q=")
    columns: dict[str, np.ndarray] = {
        "left_item": ranked.rank_items[pairs.left],
        "right_item": ranked.rank_items[pairs.right],
        "support_count": pairs.both.astype(np.int64),
        "left_count": ranked.rank_counts[pairs.left].astype(np.int64),
        "right_count": ranked.rank_counts[pairs.right].astype(np.int64),
        "expected_count": expected,
        "adjusted_lift": adjusted_lift(pairs.both, expected),
        "q_value": q,
    }
    lift = comparable("adjusted_lift", columns["adjusted_lift"])
    # Doubles that are not negative are in the same order as their bits, and integers sort several times as fast.
    scores = np.abs([comparable("q_value", q), lift]).view(np.int64)
    order = order_by(segments, *scores, columns["left_item"], columns["right_item"])
    ordered = {name: column[order] for name, column in columns.items()}
    return job.finish(layout.schema, in_batches(job, layout, segments[order], ordered))


def _tested_pairs(job: Job, model: ChanceModel, min_expected: float) -> Pairs:
    """Every pair that is expected at least `min_expected` times, by left rank, with its count, which may be 0.

    A rank's partners in those pairs are among the commonest ranks of its segment. So they are laid out as one run for
    each rank, and a scan of the pairs that do meet fills in their counts.
    """
    ranked = job.ranked
    firsts, ends = ranked.segment_ranks[ranked.rank_segments], model.partner_limits(min_expected)
    sizes = ends - firsts
    starts = starts_of(sizes)
    if starts[-1] > max(job.max_results, limits.DEFAULT_MAX_RESULTS):
        raise TooManyResults(
            f"{starts[-1]:,} pairs are expected {min_expected:g} times or more, which is too many to test. "
            "Raise min_expected=, or raise max_results=."
        )
    origins = starts[:-1] - firsts
    counts = np.zeros(starts[-1], np.int32)
    tested_ranks = np.flatnonzero(sizes)
    rank_limits = ranked.segment_ranks[:-1].copy()
    np.maximum.at(rank_limits, ranked.rank_segments[tested_ranks], tested_ranks + 1)
    forest = job.build_forest(limits=rank_limits)

    def fill_in(ranks: Codes) -> None:
        for met in scan_pairs(job, forest, ranks[sizes[ranks] > 0]):
            met = met.take(met.right < ends.take(met.left))
            counts[origins.take(met.left) + met.right] = met.both

    parallel.run(fill_in, share_out(job), job.threads_for(len(ranked.paths)), job.stop_if_long)
    lefts = group_of_each(sizes)
    pairs = Pairs(lefts, (np.arange(len(lefts)) - origins.take(lefts)).astype(np.int32), counts)
    return pairs.take(model.expected(pairs.left, pairs.right) >= min_expected)


def _lower_tail_q(job: Job, model: ChanceModel, pairs: Pairs, n_tests: np.ndarray) -> Floats:
    """Each pair's q-value for "fewer than expected". Without customers, like pairs share their test."""
    if job.catalog.customers is not None:
        ranks = np.flatnonzero(np.bincount(np.concatenate([pairs.left, pairs.right]))).astype(np.int32)
        expected = model.expected(pairs.left, pairs.right)
        dispersions = Loyalties(Buyers(job, "q_value", ranks), ranks).dispersions(pairs.left, pairs.right, expected)
        p_values = at_most(Observed(pairs.both, expected, dispersions), job.threads_for(len(expected)))
        return q_values(p_values, np.ones(len(p_values), np.int32), job.ranked.rank_segments.take(pairs.left), n_tests)
    distinct = TupleCodes(model.N_KEYS + 1)
    tests = distinct.encode([*model.keys(pairs.left, pairs.right), pairs.both])
    *keys, counts = distinct.distinct()
    lefts, rights = model.pairs_of(keys)
    p_values = at_most(Observed(counts, model.expected(lefts, rights)), job.threads_for(len(counts)))
    return q_values(p_values, np.bincount(tests), job.ranked.rank_segments.take(lefts), n_tests)[tests]
