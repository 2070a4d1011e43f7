"""Finds each segment's commonest rules, by searches that go ever further down the order of the result.

That order is by falling count, and then by rising size. A segment drops out as soon as it has enough rules.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import Recording
from fpcore.mining.itemsets.widespread import falling_floors, most_itemsets
from fpcore.mining.rules.best import BestRules
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import RuleMaker, Rules, Splits

Integers = NDArray[np.int64]

#: This many itemsets that tie at the threshold are too few to be worth taking a size at a time.
FEW_TIES = 10_000
#: Where there are more, the rules of up to these sizes are tried before all the others.
SIZES_TO_TRY = (2, 4, 8, 16)


def commonest_rules(search: RuleSearch, rule_filter: RuleFilter, top: int) -> Rules:
    job = search.job
    best, longest, above_all = BestRules(job, top, "support_count"), job.ranked.longest, job.ranked.totals + 1

    def standing(counts: NDArray[np.integer], sizes: NDArray[np.integer] | int) -> Integers:
        """One number that is higher for a rule that comes earlier in the order."""
        return counts.astype(np.int64) * (longest + 1) - sizes

    def offer_between(lowest: Integers, offered: Integers, splits: Splits) -> None:
        standings, segments = standing(splits.both_counts(), splits.sizes()), splits.segments
        best.offer(splits.where((standings >= lowest.take(segments)) & (standings < offered.take(segments))))

    # Each segment's rules of this standing or higher have been offered.
    offered = standing(above_all, longest)
    is_open = np.ones(len(offered), np.bool_)
    for floors, max_size in _steps(search, rule_filter, top):
        lowest = np.minimum(standing(floors, max_size or longest), offered)
        unions, rests = search.record(np.where(is_open & (lowest < offered), floors, above_all), max_size)
        RuleMaker(search.job, rule_filter, unions, rests).map_splits(partial(offer_between, lowest, offered))
        offered, rules = lowest, best.in_order()
        is_open = np.bincount(rules.segments, minlength=len(floors)) < top
        is_open &= offered > standing(job.min_counts, longest)
        if not is_open.any():
            break
    return rules


def _steps(search: RuleSearch, rule_filter: RuleFilter, top: int) -> Iterator[tuple[Integers, int | None]]:
    """Each search's thresholds, and its limit on the size if it has one. The last finds every rule."""
    job = search.job
    plan = search.union_plan.with_sizes(min_size=2, max_size=rule_filter.max_size)
    if job.options.min_customers is not None and rule_filter.max_size is None and not rule_filter.restricts_sides:
        plan = Plan.of(job, "closed").with_sizes(min_size=2)  # One household's habit is then one itemset.
    for floors in falling_floors(plan, top):
        if _are_mostly_ties(plan, floors):
            yield floors + 1, None
            yield from ((floors, size) for size in SIZES_TO_TRY if size < plan.max_size)
        yield floors, None


def _are_mostly_ties(plan: Plan, floors: Integers) -> bool:
    """Whether most of the itemsets that reach the floors only just do, as all the subsets of a basket do at 1."""
    n_above = Recording.of(replace(plan, min_counts=floors + 1), most_itemsets(plan.job)).n_rows
    most_rows = 2 * n_above + FEW_TIES
    return Recording.of(replace(plan, min_counts=floors), most_rows).n_rows > most_rows
