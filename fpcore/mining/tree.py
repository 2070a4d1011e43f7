"""The FP-tree itself, as rows."""

import numpy as np

from fpcore._tree import Forest
from fpcore.columnar.arrays import as_arrow
from fpcore.mining._tree_links import Linker
from fpcore.mining.job import Job
from fpcore.mining.kinds import TREE
from fpcore.mining.layout import Layout, Values
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

COLUMNS = (
    Column("node", Role.DETAIL),
    Column("item", Role.ITEM, label="label", nullable=True),
    Column("count", Role.MEASURE),
    *(Column(link, Role.DETAIL) for link in ("child", "next", "parent")),
)


def outline_tree(job: Job) -> MinedTable:
    """Each segment's nodes, depth first from its own root, node 0."""
    ranked = job.ranked
    linker = Linker(Forest(ranked.paths, ranked.starts, ranked.segment_baskets, job.frequent_limits, 0))
    (too_large,) = parallel.run(lambda most: linker.link(most, job.stop), [job.max_results], 1, job.stop_if_long)
    if too_large is not None:
        job.refuse(too_large, "draw part of the baskets")
    nodes = linker.listed_nodes()
    # A root's rank is 0, which needs an item to look up even if the baskets have none.
    codes = np.append(ranked.rank_items, np.int32(0))[nodes["rank"]]
    fields = {"node": "number", "count": "count", "child": "child", "next": "sibling", "parent": "parent"}
    values: dict[str, Values] = {column: nodes[field].copy() for column, field in fields.items()}
    values["item"] = as_arrow(codes, present=nodes["number"] > 0)
    layout = Layout(job.catalog, TREE, COLUMNS, key=("node",), is_ranked=True)
    return job.finish(layout.schema, [layout.batch(nodes["segment"].copy(), values)])
