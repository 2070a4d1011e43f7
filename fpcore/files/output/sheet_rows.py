"""Turns a table of numbers and text into the rows of a worksheet's XML, a column at a time."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_doubles, as_mask, is_text
from fpcore.columnar.text import each_distinct, join
from fpcore.errors import TargetError
from fpcore.files.output.lines import Parts, fill_null, render_lines

CELL_CHARACTERS = 32_767
#: Excel keeps 15 digits, so it would round an identifier as large as this.
INEXACT_INTEGER = 1e15
#: The headings are in row 1.
FIRST_ROW = 2
#: No cell's tags and number take more bytes than this.
CELL_MARKUP_BYTES = 120
#: An escape is this many times as long as the character that it stands for.
ESCAPE_BYTES = len("_x0001_")

#: XML cannot hold these characters. A workbook spells them as `_x0001_`, so text of that form needs an escape too.
UNSPELLABLE = "[\x01-\x08\x0b-\x1f\ufffe\uffff]|\\x00"
NEEDS_ESCAPES = f"[&<>]|_x|{UNSPELLABLE}"


class SheetColumn(NamedTuple):
    letters: str
    #: The number of the cells' format in the workbook's list of styles.
    style: str


def rows_xml(table: pa.Table, columns: list[SheetColumn]) -> Iterator[bytes]:
    """Yield the rows. Text goes into cells of the inline string type, which can never be a formula."""
    _check_lengths(table)

    def parts(batch: pa.RecordBatch) -> Parts:
        *values, numbers = batch.columns
        rows = numbers.cast(pa.string())
        cells = (_cells(each, column, rows) for each, column in zip(values, columns, strict=True))
        return ['<row r="', rows, '">', *cells, "</row>"]

    return render_lines(table.append_column("row", as_arrow(np.arange(len(table)) + FIRST_ROW)), parts)


def most_xml_bytes(table: pa.Table) -> int:
    """Return a size that the rows' XML cannot pass."""
    text_bytes = sum(column.nbytes for column in table.columns if is_text(column.type))
    return ESCAPE_BYTES * text_bytes + CELL_MARKUP_BYTES * table.num_rows * table.num_columns


def _check_lengths(table: pa.Table) -> None:
    for name, column in zip(table.column_names, table.columns, strict=True):
        if is_text(column.type) and (pc.max(pc.utf8_length(column)).as_py() or 0) > CELL_CHARACTERS:
            raise TargetError(
                f"Column {name!r} has a value longer than a cell's {CELL_CHARACTERS:,} characters. "
                "Use .parquet, .csv or .html."
            )


def _cells(values: pa.Array, column: SheetColumn, rows: pa.Array) -> pa.Array:
    """Return each value's cell. A NULL has none."""
    opening: Parts = [f'<c r="{column.letters}', rows, f'" s="{column.style}"']

    def text_cells(texts: pa.Array) -> pa.Array:
        return join(*opening, ' t="inlineStr"><is><t xml:space="preserve">', texts, "</t></is></c>")

    texts = values.cast(pa.string())
    if is_text(values.type):
        needs_escapes = pc.any(pc.match_substring_regex(texts, NEEDS_ESCAPES)).as_py()
        return fill_null(text_cells(each_distinct(texts, _escaped) if needs_escapes else texts), "")
    cells = join(*opening, "><v>", texts, "</v></c>")
    if not (fits := _fits_a_number_cell(values)).all():
        cells = pc.if_else(as_arrow(fits.view(np.uint8)).cast(pa.bool_()), cells, text_cells(texts))
    return fill_null(cells, "")


def _fits_a_number_cell(values: pa.Array) -> np.ndarray:
    """Mark the numbers that Excel can hold. It has no infinity, and rounds long integers."""
    limit = INEXACT_INTEGER if pa.types.is_integer(values.type) else np.inf
    sizes = np.abs(as_doubles(values))
    return (sizes < limit) | as_mask(values.is_null())


def _escaped(text: str) -> str:
    spelled = re.sub(f"{UNSPELLABLE}|_(?=x[0-9A-Fa-f]{{4}})", lambda found: f"_x{ord(found[0]):04X}_", text)
    return html.escape(spelled, quote=False)
