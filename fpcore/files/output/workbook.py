"""Writes a mined table as an Excel workbook that is fit to send: a sheet of rows, and one on how they came about."""

import math
import zipfile
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, is_number, is_text, list_offsets
from fpcore.columnar.printable import printable
from fpcore.columnar.text import as_text
from fpcore.errors import TargetError, require
from fpcore.files.output.lines import BATCH_ROWS, joined_lists
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Unit
from fpcore.views.glossary import STEP_JOINT, names_first, provenance, term_for

SHEET_ROWS = 1_048_576
ROWS_SHEET = "xl/worksheets/sheet1.xml"
CELL_CHARACTERS = 32_767
#: Excel keeps 15 digits, so it would round an identifier as large as this.
INEXACT_INTEGER = 10**15
#: The first sheet of an empty result is shorter than this.
EMPTY_SHEET_BYTES = 1 << 20

NUMBER_FORMATS = {
    Unit.COUNT: "#,##0",
    Unit.SHARE: "0.00%",
    Unit.RATIO: "#,##0.00",
    Unit.PROBABILITY: "[<0.001]0.0E+00;0.000",
    Unit.AMOUNT: "#,##0.00",
    Unit.SCORE: "#,##0.0000",
}
HEADING_STYLE = {"bold": True, "font_color": "white", "bg_color": "#1F3A5F"}
TITLE_STYLE = {"bold": True, "font_size": 14, "num_format": "@"}
# Widths are in characters. Capitals are wider than Excel's unit, and a heading needs room for its filter's button.
CAPITAL_WIDTH, BUTTON_WIDTH, NUMBER_WIDTH, MOST_WIDTH = 1.2, 5, 11, 100
#: Numbers and their headings end this far from the right, which keeps the headings clear of the filter's buttons.
NUMBER_ALIGNMENT = {"align": "right", "indent": 2}
TEXT_ALIGNMENT = {"align": "left", "indent": 1}
ABOUT_NAME_WIDTH, ABOUT_TEXT_WIDTH = 28, 100
LINE_POINTS = 15


def write_workbook(mined: MinedTable, file: BinaryIO, title: str | None = None) -> None:
    first_row = 1 if title is None else 2
    if len(mined) > (room := SHEET_ROWS - first_row):
        raise TargetError(f"A sheet holds {room:,} rows, not {len(mined):,}. Use .parquet or .csv, or keep fewer.")
    table = _readable_table(mined)
    _check_lengths(table)
    # XlsxWriter leaves its archive open if a write fails, so the archive is made in memory, where none can.
    with require("xlsxwriter", "excel").Workbook(packed := BytesIO(), {"in_memory": True, "use_zip64": True}) as book:
        sheet = _add_rows_sheet(book, mined, table, first_row)
        if title is not None:
            book.set_properties({"title": printable(title)})
            _write_cell(sheet, 0, 0, printable(title), book.add_format(TITLE_STYLE))
        _add_about_sheet(book, mined)
    file.write(packed.getvalue())


def workbook_has_rows(path: Path) -> bool:
    """Tell whether the first sheet goes on below its headings."""
    with zipfile.ZipFile(path) as workbook, workbook.open(ROWS_SHEET) as sheet:
        start = sheet.read(EMPTY_SHEET_BYTES)
    frozen_rows = 2 if b'<pane ySplit="2"' in start else 1  # A title is frozen with the headings.
    return start.count(b"<row ") != frozen_rows or b"</sheetData>" not in start


def _readable_table(mined: MinedTable) -> pa.Table:
    """Put the names first, and leave only columns of numbers and of plain text."""
    items_of_label = {column.label: column.name for column in mined.schema.columns if column.label}
    columns = {}
    for name in names_first(mined.schema):
        values = mined.rows[name].combine_chunks()
        if name in items_of_label:
            values = _names(values, mined.rows[items_of_label[name]].combine_chunks())
        if isinstance(values, pa.ListArray):
            values = joined_lists(values, ", ", STEP_JOINT)
        elif pa.types.is_decimal(values.type) and mined.schema[name].role is Role.MEASURE:
            values = values.cast(pa.float64())
        elif not is_number(values.type) or pa.types.is_decimal(values.type):
            values = as_text(values)
        columns[name] = values
    return pa.table(columns)


def _names(labels: pa.Array, items: pa.Array) -> pa.Array:
    """Return the labels, with the item itself wherever it has none."""
    if isinstance(labels, pa.ListArray):
        return pa.ListArray.from_arrays(as_arrow(list_offsets(labels)), _names(labels.flatten(), items.flatten()))
    return pc.coalesce(as_text(labels), as_text(items)) if labels.null_count else labels


def _check_lengths(table: pa.Table) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_text(column.type) and (pc.max(pc.utf8_length(column)).as_py() or 0) > CELL_CHARACTERS:
            raise TargetError(
                f"Column {name!r} has a value longer than a cell's {CELL_CHARACTERS:,} characters. "
                "Use .parquet, .csv or .html."
            )


def _add_rows_sheet(book: Any, mined: MinedTable, table: pa.Table, first_row: int) -> Any:
    heading_row = first_row - 1
    sheet = book.add_worksheet(mined.schema.kind.row_noun.capitalize())
    styles = []
    for place, name in enumerate(table.column_names):
        alignment = NUMBER_ALIGNMENT if is_number(table[name].type) else TEXT_ALIGNMENT
        style = book.add_format({"num_format": _number_format(mined, table, name), **alignment})
        styles.append(style)
        sheet.set_column(place, place, _fitted_width(table, name), style)
        _write_cell(sheet, heading_row, place, name, book.add_format(HEADING_STYLE | alignment))
    batches = table.to_batches(BATCH_ROWS)
    rows = (row for batch in batches for row in zip(*batch.to_pydict().values(), strict=True))
    for row, values in enumerate(rows, start=first_row):
        for place, value in enumerate(values):
            if value is not None:
                _write_cell(sheet, row, place, value, styles[place])
    sheet.freeze_panes(first_row, 0)
    sheet.autofilter(heading_row, 0, heading_row + len(table), table.num_columns - 1)
    sheet.ignore_errors({"number_stored_as_text": f"A1:XFD{SHEET_ROWS}"})  # A code such as 007 is text on purpose.
    sheet.repeat_rows(0, heading_row)
    _fit_to_paper(sheet)
    return sheet


def _number_format(mined: MinedTable, table: pa.Table, name: str) -> str:
    if not is_number(table[name].type):
        return "@"  # The cell then stays text even after someone edits it.
    if mined.schema[name].role is Role.MEASURE:
        return NUMBER_FORMATS[term_for(mined, name).unit]
    return "0" if pa.types.is_integer(table[name].type) else "General"


def _fitted_width(table: pa.Table, name: str) -> float:
    column = table[name]
    if is_number(column.type):
        largest = pc.max(pc.abs(column.cast(pa.float64(), safe=False))).as_py() or 0
        content: float = max(len(f"{largest:,.2f}") + BUTTON_WIDTH, NUMBER_WIDTH)
    else:
        content = CAPITAL_WIDTH * (pc.max(pc.utf8_length(column)).as_py() or 0) + 1
    return min(max(content, len(name) + BUTTON_WIDTH), MOST_WIDTH)


def _fit_to_paper(sheet: Any) -> None:
    sheet.set_landscape()
    sheet.fit_to_pages(width=1, height=0)  # A height of 0 is as many pages as it takes.


def _add_about_sheet(book: Any, mined: MinedTable) -> None:
    sheet = book.add_worksheet("About")
    heading_style = book.add_format(HEADING_STYLE)
    name_style = book.add_format({"bold": True, "valign": "top"})
    text_style = book.add_format({"text_wrap": True, "valign": "top"})
    meanings = [(name, term_for(mined, name).meaning) for name in mined.rows.column_names]
    sections = {
        "How this came about": provenance(mined),
        "What the columns mean": [(name, meaning) for name, meaning in meanings if meaning],
    }
    row = 0
    for title, entries in sections.items():
        sheet.write_row(row, 0, [title, None], heading_style)
        for name, text in entries:
            row += 1
            _write_cell(sheet, row, 0, name, name_style)
            _write_cell(sheet, row, 1, printable(text), text_style)
            sheet.set_row(row, LINE_POINTS * (1 + len(text) // ABOUT_TEXT_WIDTH))
        row += 2
    sheet.set_column("A:A", ABOUT_NAME_WIDTH)
    sheet.set_column("B:B", ABOUT_TEXT_WIDTH)
    sheet.hide_gridlines(option=2)  # This hides them on the screen as well as on paper.
    _fit_to_paper(sheet)


def _write_cell(sheet: Any, row: int, column: int, value: str | float, style: Any) -> None:
    """Write a cell that is never a formula, a link or markup. A number that Excel cannot hold is written as text."""
    if not isinstance(value, str) and abs(value) < (INEXACT_INTEGER if isinstance(value, int) else math.inf):
        sheet.write_number(row, column, value, style)
    elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, unless it comes in pieces.
        sheet.write_rich_string(row, column, "<", "r", text.removeprefix("<r"), style)
    else:
        sheet.write_string(row, column, text, style)
