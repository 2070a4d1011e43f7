"""Counts the frequent itemsets of each size, without listing them.

The counts are the coefficients of a polynomial, in which x^k stands for an itemset of size k. A family with r
required items and n perfect extensions adds x^r (1+x)^n to it. If the task's own item stands for m twins, any
non-empty subset of those may take its place, which makes that x^(r-1) ((1+x)^(n+m) - (1+x)^n). `SizeCounter` adds up
the coefficients of such terms, and they are multiplied out here.
"""

from collections import defaultdict

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.ordering import order_by
from fpcore.mining.itemsets._collectors import SizeCounter
from fpcore.mining.itemsets.plan import Plan, Twins, reranked
from fpcore.mining.job import Job


def count_by_size(job: Job, max_size: int | None) -> dict[int, int]:
    """How many frequent itemsets there are of each size."""
    plan, task_twins = _plan_by_twins(job)
    plan = plan.with_sizes(max_size=max_size)

    def new_counter() -> SizeCounter:
        return SizeCounter(job.ranked.longest, plan.max_size, plan.min_counts, task_twins)

    terms: dict[tuple[int, int], int] = {}
    for counter in plan.run(new_counter, plan.threads, job.stop):
        counter.add_terms_to(terms)
    return _multiply_out(terms, plan.max_size)


def _plan_by_twins(job: Job) -> tuple[Plan, NDArray[np.int64]]:
    """A search with one task for each group of twins, and how many twins each of its tasks stands for."""
    twins = Twins.of(job.ranked)
    if twins is None:
        plan = Plan.of(job)
        return plan, np.ones(len(plan.task_ranks), np.int64)
    # Once twins have neighbouring ranks, the same items come before each of them, apart from the twins themselves.
    order = order_by(twins.first)
    plan = Plan.of(reranked(job, order, job.ranked.rank_counts))
    group_sizes = np.bincount(twins.first, minlength=len(order))[order]  # This is 0 for all but a group's first.
    plan = plan.with_tasks(plan.task_ranks[group_sizes[plan.task_ranks] > 0])
    return plan, group_sizes[plan.task_ranks].astype(np.int64)


def _multiply_out(terms: dict[tuple[int, int], int], max_size: int) -> dict[int, int]:
    """Expand each term x^shift (1+x)^power by the binomial theorem, in Python's integers, which cannot overflow."""
    by_size: defaultdict[int, int] = defaultdict(int)
    for (shift, power), coefficient in terms.items():
        if coefficient == 0:
            continue
        for taken in range(min(power, max_size - shift) + 1):
            by_size[shift + taken] += coefficient
            coefficient = coefficient * (power - taken) // (taken + 1)
    return {size: by_size[size] for size in sorted(by_size) if by_size[size]}
