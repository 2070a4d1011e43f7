"""A picture of an FP-tree, as an outline with one node a row."""

import numpy as np
from matplotlib.axes import Axes

from fpcore.columnar.printable import shortened
from fpcore.errors import ArgumentError
from fpcore.model.mined import MinedTable
from fpcore.model.top import top_rows
from fpcore.views.pictures import canvas
from fpcore.views.pictures.canvas import Caption
from fpcore.views.trees import ROOT, nodes_of

USUAL_NODES = 35
NAME_CHARACTERS = 60
#: The names need this many levels' room to the right of the deepest node.
NAME_LEVELS = 12
SMALLEST_DOT, LARGEST_DOT = 12, 120


def tree(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    links = result.schema.kind.links
    if links is None or not np.array_equal(result.rows[links.node], np.arange(len(result))):  # A parent may be missing.
        raise ArgumentError("Draw the whole tree, not its top rows or a slice: n= says how many nodes to show.")
    root = next(nodes_of(result))
    # No node is commoner than its parent, so the commonest nodes make a tree.
    commonest = top_rows(result.with_rows(result.rows[1:]), n or USUAL_NODES)
    nodes = [root, *sorted(nodes_of(commonest), key=lambda node: node.number)]
    places = {ROOT: (0, 0)}
    for line, node in enumerate(nodes[1:], start=1):
        parent_depth, parent_line = places[node.parent]
        places[node.number] = parent_depth + 1, line
        elbow = [parent_depth, parent_depth, parent_depth + 1], [parent_line, line, line]
        axes.plot(*elbow, color=canvas.PALE, linewidth=1.2, zorder=1)
    for node in nodes:
        canvas.write_beside(axes, shortened(node.name, NAME_CHARACTERS), places[node.number], 9)
    depths = [depth for depth, _ in places.values()]
    most = max(1, *(node.baskets for node in nodes))
    sizes = [SMALLEST_DOT + (LARGEST_DOT - SMALLEST_DOT) * node.baskets / most for node in nodes]
    axes.scatter(depths, range(len(nodes)), s=sizes, color=canvas.BLUE)
    axes.set(xlim=(-0.5, max(depths) + NAME_LEVELS), ylim=(len(nodes) - 0.5, -0.7))
    axes.axis("off")
    canvas.set_size(axes, 6 + 0.35 * max(depths), canvas.ROW_INCHES * len(nodes) + 1.2)
    cut = f": the {len(nodes):,} commonest of {len(result):,} nodes" if len(nodes) < len(result) else ""
    return Caption(f"FP-tree{cut}", "Each number is how many baskets start with the path to that node.")
