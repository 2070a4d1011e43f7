"""Frequent itemsets, listed or only counted."""

from collections import Counter

import numpy as np
import pyarrow as pa

from fpcore.mining.itemsets import ITEMSETS
from fpcore.mining.itemsets._findings import Census
from fpcore.mining.itemsets.options import ItemsetOptions
from fpcore.mining.itemsets.search import NO_ITEMSETS, Itemsets, Plan, Recorded
from fpcore.mining.job import Job
from fpcore.mining.layout import ItemLists, Layout, measure_columns
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

COLUMNS = (Column("items", Role.ITEM, label="labels"), *measure_columns(["size", "support_count", "support"]))


def mine_itemsets(job: Job, options: ItemsetOptions) -> MinedTable:
    layout = Layout(job.catalog, ITEMSETS, COLUMNS)
    containing = job.catalog.item_codes("containing", options.containing) if options.containing else None
    advice = "set max_size= or top=" + (", use kind='closed' or kind='maximal'" if options.kind == "all" else "")
    plan = Plan(job, options.kind, options.min_size, options.max_size, containing)
    recorded = Recorded.search(plan, job.max_results, lambda segment: job.refuse(segment, advice), options.top)

    def batch(itemsets: Itemsets) -> pa.RecordBatch:
        numbers = {
            "size": np.diff(itemsets.offsets).astype(np.int64),
            "support_count": itemsets.counts.astype(np.int64),
            "support": itemsets.counts / job.totals_of(itemsets.segments),
        }
        return layout.batch(itemsets.segments, {"items": ItemLists(itemsets.offsets, itemsets.codes), **numbers})

    return job.finish(layout.schema, recorded.expand(batch) or [batch(NO_ITEMSETS)])


def count_itemsets(job: Job, options: ItemsetOptions) -> dict[int, int]:
    plan = Plan(job, max_size=options.max_size)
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
