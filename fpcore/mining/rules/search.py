"""Finds the itemsets that a job's rules are made from, and as few others as it can.

A rule's *union* is its two sides together. If one side is restricted, every union holds one of the items that are
allowed there, which are called the *anchors*. Ranking the anchors last makes their tasks find exactly the itemsets
that hold one. A second search then counts the *rests*, which are what remains of those without their anchors.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.ordering import order_by
from fpcore.mining.itemsets import widespread
from fpcore.mining.itemsets._constraints import WeightLimit
from fpcore.mining.itemsets.plan import Plan, reranked
from fpcore.mining.itemsets.recording import Recording
from fpcore.mining.itemsets.widespread import Listed, by_closures, check_room, most_itemsets, widespread_among
from fpcore.mining.job import Job
from fpcore.mining.rules._counts import InTable
from fpcore.mining.rules.filters import UNLIMITED_SIDE, RuleFilter
from fpcore.mining.rules.index import FingerprintTerms, tabulate
from fpcore.mining.sets.buyers import Buyers

#: With more itemsets than this, searching again to leave out those that only give redundant rules is worth it.
MANY_ITEMSETS = 1_000_000
#: Anchors that are in more than this share of the order lines spare less than their second search costs.
MOST_ANCHOR_SHARE = 0.1


class RuleItemsets(NamedTuple):
    unions: Recording | Listed
    #: The subsets of the unions that are not among them. They are needed only for their counts.
    rests: Recording | None


class RuleSearch:
    """The searches behind one job's rules. They can be run more than once, at the job's thresholds or above."""

    def __init__(self, job: Job, rule_filter: RuleFilter, buyers: Buyers | None = None) -> None:
        """Give `buyers` to keep only the unions that reach the job's `min_customers`."""
        self._filter, self._buyers = rule_filter, buyers
        self._plan(job, with_anchors=rule_filter.restricts_sides and _anchors_pay(job, rule_filter))

    def _plan(self, job: Job, with_anchors: bool) -> None:
        rule_filter = self._filter
        self._anchors = _choose_anchors(job, rule_filter) if with_anchors else None
        if self._anchors is not None:
            job = _with_anchors_last(job, self._anchors, rule_filter.usable)
        #: The job that the itemsets belong to, which may rank the items in its own way.
        self.job = job

        plan = Plan.of(job).with_sizes(max_size=rule_filter.max_size)
        # Neither side of a rule is rarer than the threshold, and that caps its lift.
        may_have_rules = job.ranked.totals / job.min_counts >= rule_filter.min_lift
        tasks = plan.task_ranks[may_have_rules[plan.task_segments]]
        is_anchor = np.ones(len(tasks), np.bool_)
        if self._anchors is not None:
            is_anchor = self._anchors[job.ranked.rank_items[tasks]]
        self.union_plan = replace(plan.with_tasks(tasks[is_anchor]), constraint=self._right_side_limit())
        self._rest_plan = plan.with_tasks(tasks[~is_anchor])

    def _right_side_limit(self) -> WeightLimit | None:
        """The items that cannot be on the left must all fit on the right."""
        ranked, rule_filter = self.job.ranked, self._filter
        if rule_filter.may_be_left.all() or rule_filter.max_right_size == UNLIMITED_SIDE:
            return None
        weights = np.where(rule_filter.may_be_left[ranked.rank_items], 0, 1).astype(np.uint64)
        return WeightLimit(weights, np.zeros(len(ranked.totals), np.uint64), rule_filter.max_right_size)

    def record(
        self, min_counts: NDArray[np.int64], max_size: int | None = None, give_up_at: int | None = None
    ) -> RuleItemsets | None:
        """Find the itemsets behind the rules that reach these counts. Those above `max_size` may be left out.

        The outcome is None if there are more unions than `give_up_at`.
        """
        room, buyers = most_itemsets(self.job), self._buyers
        is_unlimited = self._filter.max_size is None and not self._filter.restricts_sides
        most_unions = widespread.MANY_CANDIDATES if buyers and is_unlimited else room
        plan = self.union_plan.with_sizes(max_size=max_size) if max_size else self.union_plan
        unions = Recording.of(replace(plan, min_counts=min_counts), min(most_unions, give_up_at or room))
        if give_up_at and unions.n_rows > min(give_up_at, room):
            return None
        if unions.n_rows > room and self._filter.restricts_sides and self._anchors is None:
            self._plan(self.job, with_anchors=True)  # However little they prune, it may be enough.
            return self.record(min_counts, max_size)
        if buyers and unions.n_rows > most_unions:
            return RuleItemsets(by_closures(buyers, Plan.of, "all", min_counts, 1, self._filter.max_size), None)
        if self._filter.non_redundant and self._anchors is None and unions.n_rows > MANY_ITEMSETS:
            unions = self._without_long_unions(unions)
        check_room(unions, self.job, room)
        rests = None
        if self._anchors is not None and len(self._rest_plan.task_ranks):
            rests = self._record_rests(unions, self._anchors, room - unions.n_rows)
            check_room(rests, self.job, room - unions.n_rows)
        return RuleItemsets(widespread_among(unions, buyers) if buyers else unions, rests)

    def _without_long_unions(self, unions: Recording) -> Recording:
        """Search again without the itemsets that are too long to give any rule but a redundant one.

        A left side that holds a perfect extension is redundant, so no other is longer than the most required items of
        any family. A search that was cut short understates that number, and the limit then has to rise in steps.
        """
        room, full_plan = most_itemsets(self.job), unions.plan
        max_size = 0
        while (needed := min(unions.most_required + self._filter.max_right_size, full_plan.max_size)) > max_size:
            max_size = needed
            unions = Recording.of(full_plan.with_sizes(max_size=max_size), room)
            check_room(unions, self.job, room)
        return unions

    def _record_rests(self, unions: Recording, anchors: NDArray[np.bool_], room: int) -> Recording:
        """Search the items that are not anchors, and follow only the itemsets that are some union's rest."""
        terms = FingerprintTerms.draw(self.job, seed=0)
        # With nothing added for its anchors, a union has the fingerprint of its rest.
        wanted = tabulate([unions], terms._replace(items=np.where(anchors, np.uint64(0), terms.items)))
        is_wanted = InTable(terms.items[self.job.ranked.rank_items], terms.segments, wanted)
        plan = replace(self._rest_plan, min_counts=unions.plan.min_counts, constraint=is_wanted)
        if anchors is self._filter.may_be_left:  # Every rest is then on a right side.
            plan = plan.with_sizes(max_size=min(plan.max_size, self._filter.max_right_size))
        recording = Recording.of(plan, room)
        return replace(recording, plan=replace(plan, constraint=None))  # This lets the table go.


def _choose_anchors(job: Job, rule_filter: RuleFilter) -> NDArray[np.bool_]:
    """Mark the item codes of the side whose items are in fewer baskets, since that side prunes more."""
    item_counts = job.baskets.item_counts
    return min(rule_filter.may_be_right, rule_filter.may_be_left, key=lambda side: int(item_counts[side].sum()))


def _anchors_pay(job: Job, rule_filter: RuleFilter) -> bool:
    if not rule_filter.usable.all():  # Ranking the items anew leaves these out too.
        return True
    item_counts = job.baskets.item_counts
    return bool(item_counts[_choose_anchors(job, rule_filter)].sum() <= MOST_ANCHOR_SHARE * item_counts.sum())


def _with_anchors_last(job: Job, anchors: NDArray[np.bool_], usable: NDArray[np.bool_]) -> Job:
    """The same job, with each segment's items ranked anew: the others, then the anchors, then those that are left out.

    An item that is not `usable` is left out by giving it a count of 0.
    """
    ranked = job.ranked
    counts = np.where(usable[ranked.rank_items], ranked.rank_counts, np.int32(0))
    is_left_out = counts < job.min_counts[ranked.rank_segments]
    order = order_by(ranked.rank_segments, is_left_out.view(np.uint8), anchors[ranked.rank_items].view(np.uint8))
    return reranked(job, order, counts)
