"""`Baskets.itemsets`: records the frequent itemsets, and lays them out."""

import numpy as np
import pyarrow as pa

from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets, Recording
from fpcore.mining.itemsets.widespread import Listed, find_widespread
from fpcore.mining.job import Job
from fpcore.mining.kinds import ITEMSETS
from fpcore.mining.layout import Layout, Values, measure_columns
from fpcore.mining.options import ItemsetKind, ItemsetOptions
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets
from fpcore.mining.sets.values import check_values, set_values
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

COLUMNS = (Column("items", Role.ITEM, label="labels"), *measure_columns(["size", "support_count", "support"]))


def mine_itemsets(job: Job, options: ItemsetOptions) -> MinedTable:
    measures = dict.fromkeys(options.added_measures)
    check_values(job.baskets, measures)
    layout = Layout(job.catalog, ITEMSETS, [*COLUMNS, *measure_columns(measures, job.baskets.amounts)])
    buyers = Buyers.if_asked(job, measures)

    def lay_out(itemsets: Itemsets) -> pa.RecordBatch:
        numbers: dict[str, Values] = {
            "size": np.diff(itemsets.offsets).astype(np.int64),
            "support_count": itemsets.counts.astype(np.int64),
            "support": itemsets.counts / job.totals_of(itemsets.segments),
        }
        if measures:
            sets = RankSets.of_items(job.ranked, itemsets.segments, itemsets.items)
            if buyers:
                numbers["customers"] = buyers.customers(sets, itemsets.counts)
            if "value" in measures:
                numbers["value"] = set_values(job, sets)
        return layout.batch(itemsets.segments, {"items": itemsets.items, **numbers})

    return job.finish(layout.schema, _find(job, options, buyers).map_batches(lay_out) or [lay_out(NO_ITEMSETS)])


def _find(job: Job, options: ItemsetOptions, buyers: Buyers | None) -> Recording | Listed:
    codes = job.catalog.item_codes("containing", options.containing) if options.containing else None

    def planner(searched: Job, kind: ItemsetKind) -> Plan:
        return Plan.of(searched, kind) if codes is None else Plan.of_supersets(searched, kind, codes)

    found: Recording | Listed
    if buyers and options.min_customers is not None:
        found = find_widespread(buyers, planner, options.kind, options.min_size, options.max_size, options.top)
    else:
        plan, room = planner(job, options.kind).with_sizes(options.min_size, options.max_size), job.max_results
        found = Recording.of(plan, room) if options.top is None else Recording.of_top(plan, room, options.top)
    if found.n_rows > job.max_results:
        other_kinds = ", use kind='closed' or kind='maximal'" if options.kind == "all" else ""
        job.refuse(found.fullest_segment(), f"set max_size= or top={other_kinds}")
    return found
