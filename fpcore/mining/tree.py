"""The FP-tree itself, as rows."""

import numpy as np

from fpcore._tree import Forest
from fpcore.arrays import as_arrow
from fpcore.mining.job import Job
from fpcore.result import Result


def outline_tree(job: Job) -> Result:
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
    columns = {"node": as_arrow(node), "item": catalog.items.take(codes)}
    columns |= {
        name: as_arrow(links)
        for name, links in zip(("count", "child", "next", "parent"), (count, child, sibling, parent), strict=True)
    }
    if catalog.labels is not None:
        columns["label"] = catalog.labels.take(codes)
    return job.result([job.with_segments(np.repeat(np.arange(len(sizes) - 1), sizes[1:]), columns)], ("node",))
