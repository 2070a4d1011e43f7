"""Reads a large view or query in a few passes, each of which packs the rows whose items hash to it.

A source that has no pages of its own can otherwise be cut into chunks only by numbering and sorting its rows. Where it
is a plain scan, a few more scans cost the server less than that sort.
"""

from dataclasses import replace

from sqlalchemy import select, text

from fpcore.db.base.plan import Packings, ReadPlan, chunks_needed, one_chunk_plan
from fpcore.db.base.source import Source, column_label
from fpcore.db.postgres.ranges import QueryPlan

#: The estimate of the rows can be low, and some items are common, so a pass has room for this many times its share.
_HEADROOM = 2
#: Numbering and sorting a row takes about as long as this much of a scan, in the planner's units of cost.
_SORT_COST_PER_ROW = 0.08
_ALL_BUT_SIGN = 2**31 - 1


def passes_plan(source: Source, packings: Packings, query_plan: QueryPlan) -> ReadPlan | None:
    """Return the plan, or None if one statement suits the source better. All the passes must see one snapshot."""
    n_rows = query_plan.estimated_rows
    n_passes = chunks_needed(_HEADROOM * n_rows)
    if chunks_needed(n_rows) <= 1 or (n_passes - 1) * query_plan.cost > _SORT_COST_PER_ROW * n_rows:
        return None
    # A computed item might differ from pass to pass, or fail on a row that the source's own filter would drop.
    if not query_plan.is_plain_scan or query_plan.has_computed_columns:
        return None
    item = column_label(source.names.index(source.roles.item))
    hashed = f'coalesce(hashtext(CAST({item} AS text) COLLATE "C") & {_ALL_BUT_SIGN}, 0)'
    rows = select(source.query.subquery("given")).where(text(f"mod({hashed}, {n_passes}) = :fpcore_pass"))
    return replace(one_chunk_plan(rows, packings), ranges=[{"fpcore_pass": number} for number in range(n_passes)])
