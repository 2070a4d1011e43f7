"""Finds each segment's commonest rules, by searches that go ever further down the order of the result.

That order is by falling count, and then by rising size. A segment drops out as soon as it has enough rules.
"""

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.widespread import GROWTH, falling_floors
from fpcore.mining.rules.best import BestRules
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import RuleMaker, Rules, Splits

Integers = NDArray[np.int64]

#: A search that finds this many times the itemsets that it looks for, and so many more, has met a crowd of ties.
TIES_PER_WANTED, FEW_TIES = 2, 10_000
#: The rules of up to these sizes are then tried before all the others.
SIZES_TO_TRY = (2, 4, 8, 16)


def commonest_rules(search: RuleSearch, rule_filter: RuleFilter, top: int) -> Rules:
    job, descent = search.job, _Descent(search, rule_filter, top)
    plan = search.union_plan.with_sizes(min_size=2, max_size=rule_filter.max_size)
    if job.options.min_customers is not None and rule_filter.max_size is None and not rule_filter.restricts_sides:
        plan = Plan.of(job, "closed").with_sizes(min_size=2)  # One household's habit is then one itemset.
    n_wanted = top * len(job.min_counts)
    for floors in falling_floors(plan, top):
        # A lone item counts as an itemset in the search. At a floor of 1, so does every subset of a basket.
        n_singles = len(job.ranked.frequent_ranks(floors))
        if not descent.go_down_to(floors, give_up_at=n_singles + TIES_PER_WANTED * n_wanted + FEW_TIES):
            descent.go_down_to(floors + 1)
            for size in SIZES_TO_TRY:
                descent.go_down_to(floors, min(size, plan.max_size))
            descent.go_down_to(floors)
        if not descent.is_open.any():
            break
        n_wanted *= GROWTH
    return descent.best.in_order()


class _Descent:
    """Offers each rule once, however many of the searches find it."""

    def __init__(self, search: RuleSearch, rule_filter: RuleFilter, top: int) -> None:
        self._search, self._filter, self._top, self._job = search, rule_filter, top, search.job
        self._longest, self._above_all = self._job.ranked.longest, self._job.ranked.totals + 1
        self.best = BestRules(self._job, top, "support_count")
        #: Each segment's rules of this standing or higher have been offered.
        self._offered = self._standing(self._above_all, self._longest)
        #: Marks the segments that have too few rules as yet, and may have more.
        self.is_open = np.ones(len(self._offered), np.bool_)

    def _standing(self, counts: NDArray[np.integer], sizes: NDArray[np.integer] | int) -> Integers:
        """One number that is higher for a rule that comes earlier in the order."""
        return counts.astype(np.int64) * (self._longest + 1) - sizes

    def go_down_to(self, floors: Integers, max_size: int | None = None, give_up_at: int | None = None) -> bool:
        """Offer the rules that reach `floors`, unless they rest on over `give_up_at` itemsets. Return whether it did.

        With `max_size`, all the rules above the floors must have been offered already.
        """
        search, offered = self._search, self._offered
        lowest = np.minimum(self._standing(floors, max_size or self._longest), offered)
        is_searched = self.is_open & (lowest < offered)
        if is_searched.any():
            found = search.record(np.where(is_searched, floors, self._above_all), max_size, give_up_at)
            if found is None:
                return False

            def offer(splits: Splits) -> None:
                standings, segments = self._standing(splits.both_counts(), splits.sizes()), splits.segments
                is_new = (standings >= lowest.take(segments)) & (standings < offered.take(segments))
                self.best.offer(splits.where(is_new))

            RuleMaker(search.job, self._filter, *found).map_splits(offer)
        self._offered = lowest
        has_too_few = np.bincount(self.best.in_order().segments, minlength=len(floors)) < self._top
        self.is_open = has_too_few & (lowest > self._standing(self._job.min_counts, self._longest))
        return True
