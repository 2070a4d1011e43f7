"""Draws an FP-tree as text: an outline for a terminal, or a graph in Graphviz's DOT language."""

from collections.abc import Iterator
from typing import NamedTuple

from fpcore.model.mined import MinedTable
from fpcore.views.glossary import item_names, key_name

#: Each segment's nodes are numbered from its root.
ROOT = 0
BATCH_ROWS = 4096


class _Ancestor(NamedTuple):
    node: int
    #: What the lines of its descendants show in its column.
    indent: str


class Node(NamedTuple):
    number: int
    parent: int
    #: The next child of the same parent, or `ROOT` if there is none.
    sibling: int
    baskets: int
    name: str


def nodes_of(tree: MinedTable) -> Iterator[Node]:
    schema, links = tree.schema, tree.schema.kind.links
    assert links is not None
    (side,) = schema.sides
    for batch in tree.rows.to_batches(BATCH_ROWS):
        for row in batch.to_pylist():
            baskets = row[schema.kind.main_measure]
            if row[links.node] == ROOT:
                name = key_name(row, schema.by) or "root"
            else:
                name = f"{item_names(schema, row, side)[0]}: {baskets}"
            yield Node(row[links.node], row[links.parent], row[links.sibling], baskets, name)


def tree_drawing(tree: MinedTable) -> Iterator[str]:
    """Yield a line for each node, indented under its parent."""
    ancestors: list[_Ancestor] = []
    for node in nodes_of(tree):
        if node.number == ROOT:
            ancestors, branch, indent = [], "", ""
        else:
            while ancestors and ancestors[-1].node != node.parent:
                ancestors.pop()
            has_next_sibling = node.sibling != ROOT
            branch, indent = ("├─ ", "│  ") if has_next_sibling else ("└─ ", "   ")
        yield "".join(ancestor.indent for ancestor in ancestors) + branch + node.name
        ancestors.append(_Ancestor(node.number, indent))


def tree_dot(tree: MinedTable) -> Iterator[str]:
    """Yield the lines of a DOT graph. Its nodes are named by row, since each segment's numbers start again."""
    yield "digraph fptree {"
    root_row = 0
    for row, node in enumerate(nodes_of(tree)):
        label = node.name.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        yield f'  n{row} [label="{label}"];'
        if node.number == ROOT:
            root_row = row
        else:
            yield f"  n{root_row + node.parent} -> n{row};"
    yield "}"
