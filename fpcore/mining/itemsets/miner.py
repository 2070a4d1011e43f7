"""Frequent itemsets, listed or only counted."""

from collections import Counter
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from fpcore.mining.itemsets import ITEMSETS
from fpcore.mining.itemsets._collectors import SizeCounter
from fpcore.mining.itemsets.options import ItemsetOptions
from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets, Recording
from fpcore.mining.job import Job
from fpcore.mining.layout import ItemLists, Layout, measure_columns
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

COLUMNS = (Column("items", Role.ITEM, label="labels"), *measure_columns(["size", "support_count", "support"]))


def mine_itemsets(job: Job, options: ItemsetOptions) -> MinedTable:
    layout = Layout(job.catalog, ITEMSETS, COLUMNS)

    def lay_out(itemsets: Itemsets) -> pa.RecordBatch:
        numbers = {
            "size": np.diff(itemsets.offsets).astype(np.int64),
            "support_count": itemsets.counts.astype(np.int64),
            "support": itemsets.counts / job.totals_of(itemsets.segments),
        }
        return layout.batch(itemsets.segments, {"items": ItemLists(itemsets.offsets, itemsets.codes), **numbers})

    return job.finish(layout.schema, _record(job, options).map_batches(lay_out) or [lay_out(NO_ITEMSETS)])


def _record(job: Job, options: ItemsetOptions) -> Recording:
    if options.containing:
        plan = Plan.of_supersets(job, options.kind, job.catalog.item_codes("containing", options.containing))
    else:
        plan = Plan.of(job, options.kind)
    plan = plan.with_sizes(options.min_size, options.max_size)
    if options.top is None:
        recording = Recording.of(plan, job.max_results)
    else:
        recording = Recording.of_top(plan, job.max_results, options.top)
    if recording.n_rows > job.max_results:
        other_kinds = ", use kind='closed' or kind='maximal'" if options.kind == "all" else ""
        job.refuse(recording.fullest_segment(), f"set max_size= or top={other_kinds}")
    return recording


def count_itemsets(job: Job, options: ItemsetOptions) -> dict[int, int]:
    """How many frequent itemsets there are of each size."""
    plan = Plan.of(job).with_sizes(max_size=options.max_size)

    def new_counter() -> SizeCounter:
        return SizeCounter(job.ranked.longest, plan.min_size, plan.max_size, plan.min_counts)

    by_size: Counter[int] = Counter()
    for (shift, power), coefficient in _size_polynomial(plan.run(new_counter, job.threads, job.stop)).items():
        # This multiplies the term out by the binomial theorem, in Python's integers, which cannot overflow.
        for taken in range(min(power, plan.max_size - shift) + 1):
            by_size[shift + taken] += coefficient
            coefficient = coefficient * (power - taken) // (taken + 1)
    return {size: by_size[size] for size in sorted(by_size) if by_size[size]}


def _size_polynomial(counters: Iterable[SizeCounter]) -> dict[tuple[int, int], int]:
    """A polynomial in which x^k counts the itemsets of size k, as the coefficient of each term x^shift (1+x)^power.

    A family with r required items and n perfect extensions adds x^r (1+x)^n. That is written here as
    x^(r-1) ((1+x)^(n+1) - (1+x)^n), because the many families of one huge basket then cancel down to two terms.
    """
    terms: Counter[tuple[int, int]] = Counter()
    for counter in counters:
        for n_required, families in enumerate(counter.families()):
            for n_perfect in np.flatnonzero(families).tolist():
                terms[n_required - 1, n_perfect + 1] += int(families[n_perfect])
                terms[n_required - 1, n_perfect] -= int(families[n_perfect])
    return {term: coefficient for term, coefficient in terms.items() if coefficient}
