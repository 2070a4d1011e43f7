"""Results for people to read: aligned tables, HTML, and drawings of the tree."""

import html
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from rich.cells import cell_len

from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text
from fpcore.model.mined import MinedTable
from fpcore.model.top import best_first

PREVIEW_ROWS = 10
CELL_CHARACTERS = 120


def item_names(row: dict[str, Any], column: str) -> list[str]:
    """The items in a row's column, each by its label where it has one."""
    items, labels = row[column], row.get(column.replace("item", "label"))
    if not isinstance(items, list):
        items, labels = [items], [labels]
    names = (item if label is None else label for item, label in zip(items, labels or [None] * len(items), strict=True))
    return [printable(python_text(name).strip()) for name in names]


def _cell(name: str, value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(_cell(name, each) for each in value)
    if isinstance(value, float) and "item" not in name:
        return f"{value:.4g}" if abs(value) < 1 else f"{value:.2f}"
    return "" if value is None else shortened(printable(python_text(value)), CELL_CHARACTERS)


def _cells(result: MinedTable, n: int) -> list[list[str]]:
    return [[_cell(name, value) for name, value in row.items()] for row in best_first(result, n).rows.to_pylist()]


def _caption(result: MinedTable, shown: int) -> str:
    count = f"{len(result):,} {result.schema.kind.row_noun} from {result.run.baskets:,} baskets"
    for reason, rows in result.run.rows_dropped.items():
        count += f"; {rows:,} {'row' if rows == 1 else 'rows'} dropped: {printable(reason)}"
    return (
        count if shown == len(result) else f"The {'first' if result.schema.is_ranked else 'best'} {shown:,} of {count}"
    )


def as_table(result: MinedTable, n: int = PREVIEW_ROWS, width: int | None = None) -> str:
    """An aligned table. To fit a `width`, the least telling columns are left out, and the caption says so."""
    cells = _cells(result, n)
    columns = {
        name: [printable(name), *(row[place] for row in cells)] for place, name in enumerate(result.rows.column_names)
    }
    widths = {name: max(map(cell_len, texts)) for name, texts in columns.items()}
    spare = ["right_count", "left_count", "support"]
    spare += [name for name in columns if "item" in name and name.replace("item", "label") in columns.keys() - {name}]
    hidden = []
    for name in spare:
        if width and name in columns and sum(widths[each] + 2 for each in columns) - 2 > width:
            hidden.append(name)
            del columns[name]
    schema = result.rows.schema
    for name, texts in columns.items():
        is_number = pa.types.is_integer(schema.field(name).type) or pa.types.is_floating(schema.field(name).type)
        pads = [" " * (widths[name] - cell_len(text)) for text in texts]
        columns[name] = [pad + text if is_number else text + pad for text, pad in zip(texts, pads, strict=True)]
    caption = _caption(result, len(cells)) + (f"; no room for {', '.join(hidden)}" if hidden else "")
    return "\n".join([*("  ".join(row).rstrip() for row in zip(*columns.values(), strict=True)), f"({caption})"])


def as_html(result: MinedTable) -> str:
    cells = _cells(result, PREVIEW_ROWS)

    def row(tag: str, texts: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>"

    body = "".join(row("td", texts) for texts in cells)
    caption = html.escape(_caption(result, len(cells)))
    head = f"<caption>{caption}</caption><thead>{row('th', result.rows.column_names)}</thead>"
    return f"<table>{head}<tbody>{body}</tbody></table>"


def segment_name(result: MinedTable, row: dict[str, Any]) -> str:
    return ", ".join(printable(f"{name}={python_text(row[name])}") for name in result.schema.by)


def node_name(result: MinedTable, row: dict[str, Any]) -> str:
    return f"{item_names(row, 'item')[0]}: {row['count']}" if row["node"] else segment_name(result, row) or "root"


def _nodes(tree: MinedTable) -> Iterator[dict[str, Any]]:
    for batch in tree.rows.to_batches(4096):
        yield from batch.to_pylist()


def tree_drawing(tree: MinedTable) -> Iterator[str]:
    trail: list[tuple[int, str]] = []  # each ancestor, and what its descendants draw under it
    for row in _nodes(tree):
        while trail and (not row["node"] or trail[-1][0] != row["parent"]):
            trail.pop()
        branch, below = ("", "") if not row["node"] else ("├─ ", "│  ") if row["next"] else ("└─ ", "   ")
        yield "".join(part for _, part in trail) + branch + node_name(tree, row)
        trail.append((row["node"], below))


def tree_dot(tree: MinedTable) -> Iterator[str]:
    yield "digraph fptree {"
    root = 0
    for place, row in enumerate(_nodes(tree)):
        name = node_name(tree, row).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
        yield f'  n{place} [label="{name}"];'
        if row["node"]:
            yield f"  n{root + row['parent']} -> n{place};"
        else:
            root = place
    yield "}"
