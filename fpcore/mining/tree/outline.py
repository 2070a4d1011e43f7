"""The FP-tree itself, as rows."""

import numpy as np

from fpcore._tree import Forest
from fpcore.columnar.arrays import as_arrow
from fpcore.mining.job import Job
from fpcore.mining.layout import Layout
from fpcore.mining.tree import TREE
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

COLUMNS = (
    Column("node", Role.DETAIL),
    Column("item", Role.ITEM, label="label", nullable=True),
    Column("count", Role.MEASURE),
    *(Column(link, Role.DETAIL) for link in ("child", "next", "parent")),
)


def outline_tree(job: Job) -> MinedTable:
    """Each segment's nodes, depth first from its own root, node 0."""
    ranked, catalog = job.ranked, job.catalog
    forest = Forest(ranked, job.frequent_limits, 0)
    outlines = [np.empty((5, 0), np.int64)]
    room = job.max_results
    for segment in range(len(ranked.totals)):
        outline = forest.outline(segment, room)
        if outline is None:
            job.refuse(segment, "draw part of the baskets")
        room -= outline.shape[1]
        outlines.append(outline)
    sizes = [outline.shape[1] for outline in outlines]
    node = np.concatenate([np.arange(size, dtype=np.int64) for size in sizes])
    rank, count, child, sibling, parent = np.concatenate(outlines, axis=1)
    codes = as_arrow(np.append(ranked.rank_items, np.int32(0))[rank], present=node > 0)
    layout = Layout(catalog, TREE, COLUMNS, key=("node",), is_ranked=True)
    values = {"node": node, "item": codes, "count": count, "child": child, "next": sibling, "parent": parent}
    return job.finish(layout.schema, [layout.batch(np.repeat(np.arange(len(sizes) - 1), sizes[1:]), values)])
