"""Writes a mined table as an Excel workbook."""

import math
import tempfile
import traceback
import zipfile
from collections.abc import Iterator
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import pyarrow as pa

from fpcore.columnar.text import as_text
from fpcore.errors import TargetError, require
from fpcore.model.mined import MinedTable

SHEET_ROWS, CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 32_767, 15


def write_workbook(mined: MinedTable, file: BinaryIO) -> None:
    xlsxwriter = require("xlsxwriter", "excel")
    table = mined.rows
    if len(table) >= SHEET_ROWS:
        raise TargetError(f"A sheet holds {SHEET_ROWS - 1:,} rows, not {len(table):,}. Use .parquet or .csv, or top().")
    # The archive is built in memory, because XlsxWriter leaves one that it could not write open.
    archive = BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        book = xlsxwriter.Workbook(archive, {"constant_memory": True, "tmpdir": folder})
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.num_columns - 1, 16)
        for row, cells in enumerate(_sheet_rows(table)):
            for column, cell in enumerate(cells):
                _write_cell(sheet, row, column, cell)
        try:
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            (cause,) = error.args
            traceback.clear_frames(cause.__traceback__)  # This closes the unfinished archive while its buffer is open.
            raise cause from None
    file.write(archive.getbuffer())


def workbook_has_rows(path: Path) -> bool:
    """Tell whether the first sheet goes on below its headings."""
    with zipfile.ZipFile(path) as archive, archive.open("xl/worksheets/sheet1.xml") as sheet:
        start = sheet.read(1 << 20)
    return start.count(b"<row ") != 1 or b"</sheetData>" not in start


def _write_cell(sheet: Any, row: int, column: int, cell: Any) -> None:
    # Excel would round a long identifier, and has no infinity. write_string never makes a formula.
    if (isinstance(cell, int) and abs(cell) < 10**EXACT_DIGITS) or (isinstance(cell, float) and math.isfinite(cell)):
        sheet.write_number(row, column, cell)
    elif cell is not None:
        if len(text := str(cell)) > CELL_CHARACTERS:
            raise TargetError(
                f"Row {row} has a value longer than a cell's {CELL_CHARACTERS:,} characters. Use .parquet."
            )
        if text.startswith("<r>") and text.endswith("</r>"):  # XlsxWriter would take it for its own markup
            sheet.write_rich_string(row, column, text[0], text[1], text[2:])
        else:
            sheet.write_string(row, column, text)


def _sheet_rows(table: pa.Table) -> Iterator[tuple]:
    yield tuple(table.column_names)
    for batch in table.to_batches(4096):
        columns = (
            each if pa.types.is_integer(each.type) or pa.types.is_floating(each.type) else as_text(each)
            for each in batch.columns
        )
        yield from zip(*(column.to_pylist() for column in columns), strict=True)
