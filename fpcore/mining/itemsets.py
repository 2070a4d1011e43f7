"""Frequent itemsets, listed or only counted."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore import limits
from fpcore._findings import Census
from fpcore.arguments import one_of, whole
from fpcore.errors import ArgumentError
from fpcore.mining.job import Job
from fpcore.mining.search import NO_ITEMSETS, Itemsets, Plan, Recorded
from fpcore.result import Result

KINDS = ("all", "closed", "maximal")


def size_limits(arguments: dict[str, Any], least_max: int = 1) -> tuple[int, int | None]:
    min_size = whole("min_size", arguments.get("min_size", 1))
    max_size = whole("max_size", arguments["max_size"], least_max) if "max_size" in arguments else None
    if max_size is not None and min_size > max_size:
        raise ArgumentError(f"min_size={min_size} is above max_size={max_size}.")
    return min_size, max_size


def mine_itemsets(job: Job) -> Result:
    given = job.arguments.get
    kind = one_of("kind", given("kind", "all"), KINDS)
    top = None if given("top") is None else min(whole("top", given("top")), limits.MAX_RESULTS + 1)
    if kind == "maximal" and given("min_count") is None and given("min_support") is None:
        raise ArgumentError("What is maximal depends on the threshold, so give min_count= or min_support= too.")
    containing = job.catalog.item_codes("containing", given("containing")) if given("containing") else None
    advice = "set max_size= or top=" + (", use kind='closed' or kind='maximal'" if kind == "all" else "")
    plan = Plan(job, kind, *size_limits(job.arguments), containing)
    recorded = Recorded.search(plan, job.max_results, lambda segment: job.refuse(segment, advice), top)

    def batch(itemsets: Itemsets) -> pa.RecordBatch:
        numbers = {
            "size": np.diff(itemsets.offsets).astype(np.int64),
            "support_count": itemsets.counts.astype(np.int64),
            "support": itemsets.counts / job.totals_of(itemsets.segments),
        }
        return job.batch(itemsets.segments, {"items": (itemsets.offsets, itemsets.codes)}, numbers)

    return job.result(recorded.expand(batch) or [batch(NO_ITEMSETS)])


def count_itemsets(job: Job) -> dict[int, int]:
    plan = Plan(job, "all", *size_limits(job.arguments))
    censuses = plan.run(lambda: Census(job.ranked.longest, 1, plan.max_size, job.min_counts), job.threads)

    # A family with r required and n optional items adds x^r (1+x)^n to a polynomial in the size. That is
    # x^(r-1) ((1+x)^(n+1) - (1+x)^n), so the many families of one huge basket cancel down to two terms.
    terms: Counter[tuple[int, int]] = Counter()
    for census in censuses:
        for required, families in enumerate(census.families()):
            for optional in np.flatnonzero(families).tolist():
                terms[required - 1, optional + 1] += int(families[optional])
                terms[required - 1, optional] -= int(families[optional])
    by_size: Counter[int] = Counter()
    for (shift, power), ways in terms.items():
        for taken in range(min(power, plan.max_size - shift) + 1 if ways else 0):
            by_size[shift + taken] += ways
            ways = ways * (power - taken) // (taken + 1)
    return {size: by_size[size] for size in sorted(by_size) if by_size[size]}
