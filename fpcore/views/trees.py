"""Draws an FP-tree as text: an outline for a terminal, or a graph in Graphviz's DOT language."""

from collections.abc import Iterator
from typing import NamedTuple

from fpcore.model.mined import MinedTable
from fpcore.model.schema import Schema
from fpcore.views.names import Row, item_names, segment_name

#: Each segment's nodes are numbered from its root.
ROOT = 0
BATCH_ROWS = 4096


class _Ancestor(NamedTuple):
    node: int
    #: What the lines of its descendants show in its column.
    indent: str


def node_name(schema: Schema, node: Row) -> str:
    if node["node"] == ROOT:
        return segment_name(schema, node) or "root"
    (name,) = item_names(schema, node, "item")
    return f"{name}: {node['count']}"


def tree_drawing(tree: MinedTable) -> Iterator[str]:
    """Yield a line for each node, indented under its parent."""
    ancestors: list[_Ancestor] = []
    for node in _nodes(tree):
        if node["node"] == ROOT:
            ancestors, branch, indent = [], "", ""
        else:
            while ancestors and ancestors[-1].node != node["parent"]:
                ancestors.pop()
            has_next_sibling = node["next"] != ROOT
            branch, indent = ("├─ ", "│  ") if has_next_sibling else ("└─ ", "   ")
        yield "".join(ancestor.indent for ancestor in ancestors) + branch + node_name(tree.schema, node)
        ancestors.append(_Ancestor(node["node"], indent))


def tree_dot(tree: MinedTable) -> Iterator[str]:
    """Yield the lines of a DOT graph. Its nodes are named by row, since each segment's numbers start again."""
    yield "digraph fptree {"
    root_row = 0
    for row, node in enumerate(_nodes(tree)):
        label = node_name(tree.schema, node).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        yield f'  n{row} [label="{label}"];'
        if node["node"] == ROOT:
            root_row = row
        else:
            yield f"  n{root_row + node['parent']} -> n{row};"
    yield "}"


def _nodes(tree: MinedTable) -> Iterator[Row]:
    for batch in tree.rows.to_batches(BATCH_ROWS):
        yield from batch.to_pylist()
