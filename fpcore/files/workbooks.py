"""A spreadsheet's cells, as the text that a CSV export would hold."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from fpcore.errors import InputError, require, suggest
from fpcore.files.source import FileSource, NumberedRow


def _text(cell: Any) -> str:
    return str(int(cell)) if isinstance(cell, float) and cell.is_integer() else str(cell)


def _cells(book: Any, name: str) -> list[list[Any]]:
    """A cell that is merged down, as an order number often is, counts in each of its rows."""
    sheet = book.get_sheet_by_name(name, load_merged_cells=True)
    rows = sheet.to_python(skip_empty_area=False)
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[column : column + 1] = rows[top][column : column + 1]
    return rows


def sheet_rows(source: FileSource, sheet: str | None, fits: Callable[[list[list[str]]], bool]) -> Iterator[NumberedRow]:
    """The rows of the named sheet, or else of the only one whose first rows fit."""
    calamine = require("python_calamine", "excel")
    try:
        with source.path.open("rb") as file:
            book = calamine.CalamineWorkbook.from_filelike(file)
        if sheet is not None and sheet not in book.sheet_names:
            raise InputError(f"There is no sheet {sheet!r} in {source.name}. {suggest(sheet, book.sheet_names)}")
        sheets = {
            name: _cells(book, name)[source.skip_rows :]
            for name in ([sheet] if sheet is not None else book.sheet_names)
        }
    except calamine.CalamineError as error:
        raise InputError(f"Could not read {source.name}: {error}") from error
    fitting = [name for name, rows in sheets.items() if fits([list(map(_text, row)) for row in islice(rows, 100)])]
    if len(fitting) > 1:
        raise InputError(
            f"{source.name} has data on several sheets: {', '.join(map(repr, fitting))}. Choose one with sheet=."
        )
    rows = sheets[fitting[0]] if fitting else max(sheets.values(), key=len)
    return ((number, list(map(_text, row))) for number, row in enumerate(rows, source.skip_rows + 1))
