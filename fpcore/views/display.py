"""Shows a result's best rows as a table, in a terminal or a notebook. Names come first, and left before right."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from rich.cells import cell_len, chop_cells

from fpcore.columnar.arrays import is_number
from fpcore.columnar.html_tables import html_table
from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role
from fpcore.model.top import best_first
from fpcore.views.glossary import Row, flat_list, item_names, names_first, with_joints

PREVIEW_ROWS = 10
NAME_CHARACTERS = 120
GAP = "  "
#: Windows writes redirected output in a code page that has no real arrow, so printing one would fail there.
ARROW = " -> "
WIDEST_CHARACTER = 2
#: A column of names is wrapped to this width before any column is left out, bar the codes and the spare measures.
COMFORTABLE_WIDTH = 20
#: A column of names is never wrapped to less than this, even if the table is then too wide.
LEAST_WIDTH = 10


@dataclass
class _TextColumn:
    name: str
    cells: list[str]
    is_number: bool
    width: int

    @property
    def heading(self) -> str:
        return printable(self.name)


def as_table(result: MinedTable, n: int = PREVIEW_ROWS, width: int | None = None) -> str:
    """Align the best `n` rows under their headings, above a caption.

    To fit a `width`, long names are wrapped and the least telling columns are left out, which the caption says.
    """
    shown = best_first(result, n)
    columns = _text_columns(shown)
    left_out = _fit(columns, width, shown) if width else []
    lines = _lines(columns, [column.heading for column in columns])
    for cells in zip(*(column.cells for column in columns), strict=True):
        lines += _lines(columns, list(cells))
    no_room = f"; no room for {', '.join(left_out)}" if left_out else ""
    caption = f"({_caption(result, len(shown))}{no_room})"
    return "\n".join([*lines, *(_wrapped(caption, width) if width else [caption])])


def as_html(result: MinedTable, n: int = PREVIEW_ROWS) -> str:
    shown = best_first(result, n)
    columns = _text_columns(shown)
    return html_table(
        _caption(result, len(shown)),
        zip(*(column.cells for column in columns), strict=True),
        [column.name for column in columns],
        [column.is_number for column in columns],
    )


def _caption(result: MinedTable, shown: int) -> str:
    caption = f"{len(result):,} {result.schema.kind.row_noun} from {result.run.baskets:,} baskets"
    if shown < len(result):
        caption = f"The {'first' if result.schema.is_ranked else 'best'} {shown:,} of {caption}"
    for reason, rows in result.run.rows_dropped.items():
        caption += f"; {rows:,} {'row' if rows == 1 else 'rows'} dropped: {printable(reason)}"
    return caption


def _text_columns(shown: MinedTable) -> list[_TextColumn]:
    schema, rows = shown.schema, shown.rows.to_pylist()
    side_of_label = {column.label: column.name for column in schema.columns if column.label}

    def cell(row: Row, name: str) -> str:
        if name in side_of_label:
            names = [shortened(each, NAME_CHARACTERS) for each in item_names(schema, row, side_of_label[name])]
            return "".join(with_joints(names, row[name], ", ", ARROW))
        if schema[name].role is Role.SCORES:
            return ", ".join(map(_measure_text, row[name]))
        return _measure_text(row[name]) if schema[name].role is Role.MEASURE else _value_text(row[name])

    columns = []
    for name in names_first(schema):
        cells = [cell(row, name) for row in rows]
        width = max(map(cell_len, [printable(name), *cells]))
        columns.append(_TextColumn(name, cells, is_number(shown.rows.schema.field(name).type), width))
    return columns


def _measure_text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1 else f"{value:.2f}"
    return _value_text(value)


def _value_text(value: Any) -> str:
    if isinstance(value, list):
        return "".join(with_joints(list(map(_value_text, flat_list(value))), value, ", ", ARROW))
    return "" if value is None else shortened(printable(python_text(value)), NAME_CHARACTERS)


def _fit(columns: list[_TextColumn], width: int, shown: MinedTable) -> list[str]:
    """Narrow and remove columns until the table fits. Return the names of those that were removed."""
    schema, left_out = shown.schema, []

    def excess() -> int:
        return sum(column.width for column in columns) + len(GAP) * (len(columns) - 1) - width

    def leave_out(names: list[str]) -> None:
        for name in names:
            if excess() > 0:
                columns[:] = [column for column in columns if column.name != name]
                left_out.append(name)

    def narrow(least: int) -> None:
        texts = [column for column in columns if not column.is_number]
        while excess() > 0 and (wide := [each for each in texts if each.width > max(least, cell_len(each.heading))]):
            max(wide, key=lambda column: column.width).width -= 1

    essential = (schema.kind.main_measure, schema.ranked_by)
    measures = [name for name in schema.names(Role.MEASURE) if name not in essential]
    # A reader misses these measures least, so a narrow table loses them first.
    spare = [name for name in (schema.kind.counting.right, schema.kind.counting.left, "support") if name in measures]
    if excess() > sum(column.width + len(GAP) for column in columns if column.name in spare):
        codes = [column.name for column in schema.columns if column.label]  # Those of both sides go together.
        columns[:] = [column for column in columns if column.name not in codes]
        left_out += codes
    leave_out(spare)
    narrow(COMFORTABLE_WIDTH)
    leave_out([name for name in reversed(measures) if name not in left_out])
    narrow(LEAST_WIDTH)
    return left_out


def _lines(columns: list[_TextColumn], cells: list[str]) -> list[str]:
    """Lay out one row, on as many lines as its most wrapped cell needs."""

    def padded(text: str, column: _TextColumn) -> str:
        padding = " " * (column.width - cell_len(text))
        return padding + text if column.is_number else text + padding

    wrapped = [_wrapped(cell, column.width) for cell, column in zip(cells, columns, strict=True)]
    return [GAP.join(map(padded, line, columns)).rstrip() for line in zip_longest(*wrapped, fillvalue="")]


def _wrapped(text: str, width: int) -> list[str]:
    """Break a text between words. Unlike `textwrap`, this counts a wide character as two cells."""
    if cell_len(text) <= width:
        return [text]
    indent = " "  # It shows that a line goes on from the one above.
    words = [piece for word in text.split() for piece in chop_cells(word, max(width - len(indent), WIDEST_CHARACTER))]
    lines = words[:1]
    for word in words[1:]:
        if cell_len(f"{lines[-1]} {word}") <= width:
            lines[-1] += f" {word}"
        else:
            lines.append(indent + word)
    return lines
