"""A spreadsheet's cells, as the text that a CSV export would hold."""

import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import itemgetter
from typing import Any

import pyarrow as pa

from fpcore.errors import InputError, require, suggest
from fpcore.files.source import FileSource

Cells = list[list[Any]]


def _text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def as_texts(rows: Iterable[list[Any]]) -> Iterator[list[str]]:
    return (list(map(_text, row)) for row in rows)


def text_column(rows: Cells, place: int) -> pa.Array:
    cells = list(map(itemgetter(place), rows))
    with suppress(pa.ArrowTypeError):  # unless it holds more than text
        return pa.array(cells, pa.large_string())
    return pa.array(list(map(_text, cells)), pa.large_string())


def _may_have_merged_cells(source: FileSource) -> bool:
    """Asking for them parses each sheet a second time, which takes far longer than this search."""
    if not zipfile.is_zipfile(source.path):
        return True
    with zipfile.ZipFile(source.path) as archive:
        names = archive.namelist()
        return "xl/workbook.xml" not in names or any(b"mergeCell" in archive.read(name) for name in names)


def _cells(book: Any, name: str, merged: bool) -> Cells:
    """A cell that is merged down, as an order number often is, counts in each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=merged)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in (sheet.merged_cell_ranges or ()) if merged else ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def sheet_cells(source: FileSource, sheet: str | None, fits: Callable[[Iterator[list[str]]], bool]) -> Cells:
    """The rows of the named sheet, or else of the only one whose first rows fit."""
    calamine = require("python_calamine", "excel")
    try:
        with source.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {sheet!r} in {source.name}. {suggest(sheet, book.sheet_names)}")
        merged = _may_have_merged_cells(source)
        sheets = {
            name: _cells(book, name, merged)[source.skip_rows :]
            for name in ([sheet] if sheet is not None else book.sheet_names)
        }
    except calamine.CalamineError as error:
        raise InputError(f"Could not read {source.name}: {error}") from error
    fitting = [name for name, rows in sheets.items() if fits(as_texts(rows[:100]))]
    if len(fitting) > 1:
        raise InputError(
            f"{source.name} has data on several sheets: {', '.join(map(repr, fitting))}. Choose one with sheet=."
        )
    return sheets[fitting[0]] if fitting else max(sheets.values(), key=len)
