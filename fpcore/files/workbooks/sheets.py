"""A workbook's sheets, whose cells are read as the text that a CSV export would hold."""

import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batches
from fpcore.errors import InputError, require, suggest
from fpcore.files.failures import reading_with_library
from fpcore.files.fields import NumberedRow, raw_fields
from fpcore.files.header import HEADER_WITHIN, Body, FieldTable, Header, find_header, refuse_header
from fpcore.files.options import FileOptions
from fpcore.files.source import FileSource
from fpcore.files.workbooks.survey import survey_sheet

#: A double holds every whole number below this.
_EXACT_BELOW = 2**53


@dataclass(frozen=True)
class Sheet:
    #: What messages call the sheet.
    source: str
    #: Every row from the first, each as wide as the widest.
    cells: list[list[Any]]

    def rows(self, skip_rows: int, most: int | None = None) -> Iterator[NumberedRow]:
        rows = enumerate(islice(self.cells, skip_rows, None), skip_rows + 1)
        return ((number, list(map(_text, row))) for number, row in islice(rows, most))


class SheetTable(FieldTable):
    def __init__(self, sheet: Sheet, header: Header, file: FileOptions, options: TableOptions) -> None:
        super().__init__(sheet.source, header, file, options)
        self._sheet = sheet

    def batches(self, places: Sequence[int]) -> Batches:
        body, above = Body(self, places), self.header.lines_above
        rows = self._sheet.cells[above:]
        columns = [_text_column(list(map(itemgetter(place), rows))) for place in places]
        if any(body.suspects(columns)):
            yield from body.batches(self._sheet.rows(above))
        else:
            yield body.batch(columns, range(above + 1, above + 1 + len(rows)))


def open_table(sheet: Sheet, file: FileOptions, options: TableOptions) -> SheetTable:
    if (header := _header_of(sheet, file, options)) is None:
        refuse_header(sheet.rows(file.skip_rows, HEADER_WITHIN), file, options, sheet.source)
    return SheetTable(sheet, header, file, options)


def _header_of(sheet: Sheet, file: FileOptions, options: TableOptions) -> Header | None:
    # A cell's own line breaks do not make it more than one row.
    rows = [(n, [" ".join(text.splitlines()) for text in row]) for n, row in sheet.rows(file.skip_rows, HEADER_WITHIN)]
    return find_header(rows, file, options) if rows else None


def choose_sheets(source: FileSource, file: FileOptions, options: TableOptions) -> list[Sheet]:
    """Return the sheets that the user named, or else the only one that has the columns, or else the longest."""
    sheets = _load(source, file.sheets)
    if file.sheets:
        return list(sheets.values())
    fitting = [name for name, sheet in sheets.items() if _header_of(sheet, file, options)]
    if len(fitting) > 1:
        raise InputError(
            f"{source.name} has data on several sheets. To read them as one, pass sheet={fitting}, or else choose one, "
            f"as in sheet={fitting[0]!r}."
        )
    longest = max(sheets.values(), key=lambda sheet: len(sheet.cells), default=Sheet(source.name, []))
    return [sheets[fitting[0]] if fitting else longest]


def _load(source: FileSource, names: Sequence[str]) -> dict[str, Sheet]:
    calamine = require("python_calamine", "excel")
    sheets = {}
    with reading_with_library(source.name), source.path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        known = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        for name in names or known:
            if name not in known:
                raise InputError(f"There is no sheet {name!r} in {source.name}. {suggest(name, known)}")
            described = f"sheet {name!r} of {source.name}" if len(names) > 1 else source.name
            sheets[name] = Sheet(described, _cells(book, name, _may_have_merges(source, name)))
    return sheets


def _may_have_merges(source: FileSource, sheet: str) -> bool:
    """Asking the library for merged cells parses a sheet a second time, so it is asked only where there may be some."""
    if not zipfile.is_zipfile(source.path):
        return True
    with zipfile.ZipFile(source.path) as archive:
        # The library cannot give the merged cells of an OpenDocument file.
        return "xl/workbook.xml" in archive.namelist() and survey_sheet(archive, sheet, source.name)


def _cells(book: Any, name: str, with_merges: bool) -> list[list[Any]]:
    """A cell that is merged down, as an order number often is, counts in each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=with_merges)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges if with_merges else ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def _text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell).replace("\0", "\ufffd")


def _text_column(cells: list[Any]) -> pa.Array:
    """Convert a column of text, or of whole numbers, with no call for each cell."""
    kinds = set(map(type, cells))
    if kinds == {str} and len(texts := raw_fields(cells)) == len(cells):
        return texts
    if kinds == {float}:
        numbers = np.array(cells)
        if (np.abs(numbers) < _EXACT_BELOW).all() and (numbers == np.floor(numbers)).all():
            return as_arrow(numbers.astype(np.int64)).cast(pa.string()).cast(pa.binary())
    return raw_fields(list(map(_text, cells)))
