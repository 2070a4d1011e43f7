"""`Baskets.itemsets`: records the frequent itemsets, and lays them out."""

import numpy as np
import pyarrow as pa

from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets, Recording
from fpcore.mining.job import Job
from fpcore.mining.kinds import ITEMSETS
from fpcore.mining.layout import ItemLists, Layout, measure_columns
from fpcore.mining.options import ItemsetOptions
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
