"""A workbook's sheets, whose cells are read as the text that a CSV export would hold."""

import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from operator import itemgetter
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.shape import HEADER_WITHIN, NumberedRow
from fpcore.encoding.layouts.table import Batches
from fpcore.errors import InputError, require, suggest
from fpcore.files.failures import reading_with_library
from fpcore.files.fields import raw_fields
from fpcore.files.header import Body, FieldTable, Header, find_header, refuse_header
from fpcore.files.options import FileOptions
from fpcore.files.source import FileSource
from fpcore.files.workbooks.package import survey_sheet
from fpcore.files.workbooks.plain_cells import PlainCells, read_plain_cells, read_shared_parts

#: A double holds every whole number below this.
_EXACT_BELOW = 2**53
#: This stands for a cell that the quick way does not read, while a header is looked for.
_UNREAD = "?"


@dataclass(frozen=True)
class Sheet:
    #: What messages call the sheet.
    source: str
    #: Returns every row from the first, each as wide as the widest. The library reads them on the first call.
    cells: Callable[[], list[list[Any]]]
    plain: PlainCells | None = None

    @property
    def n_rows(self) -> int:
        return self.plain.n_rows if self.plain else len(self.cells())

    def rows(self, skip_rows: int, most: int | None = None) -> Iterator[NumberedRow]:
        rows = enumerate(islice(self.cells(), skip_rows, None), skip_rows + 1)
        return ((number, list(map(_text, row))) for number, row in islice(rows, most))

    def columns(self, places: Sequence[int], skip_rows: int) -> list[pa.Array]:
        """All the columns come from one reader, since the two can disagree on which row is the last."""
        if self.plain:
            columns = [self.plain.column(place, skip_rows) for place in places]
            if all(column is not None for column in columns):
                return columns
        rows = self.cells()[skip_rows:]
        return [_text_column(list(map(itemgetter(place), rows))) for place in places]


class SheetTable(FieldTable):
    def __init__(self, sheet: Sheet, header: Header, file: FileOptions, options: TableOptions) -> None:
        super().__init__(sheet.source, header, file, options)
        self._sheet = sheet
        if options.roles.notation.decimal == ",":  # A cell that holds the number 1.125 must not be read as 1125.
            self._sheet = Sheet(sheet.source, cache(lambda: [list(map(_with_comma, row)) for row in sheet.cells()]))

    def batches(self, places: Sequence[int]) -> Batches:
        body, above = Body(self, places), self.header.lines_above
        columns = self._sheet.columns(places, above)
        if any(body.suspects(columns)):
            yield from body.batches(self._sheet.rows(above))
        else:
            yield body.batch(columns, range(above + 1, above + 1 + len(columns[0])))


def open_table(sheet: Sheet, file: FileOptions, options: TableOptions) -> SheetTable:
    if (header := _header_of(sheet, file, options)) is None:
        refuse_header(sheet.rows(file.skip_rows, HEADER_WITHIN), file, options, sheet.source)
    return SheetTable(sheet, header, file, options)


def _header_of(sheet: Sheet, file: FileOptions, options: TableOptions) -> Header | None:
    def find(rows: Iterable[NumberedRow]) -> Header | None:
        # A cell's own line breaks do not make it more than one row.
        flat = [(number, [" ".join(text.splitlines()) for text in row]) for number, row in rows]
        return find_header(flat, file, options) if flat else None

    if sheet.plain:
        rows = sheet.plain.first_rows(file.skip_rows, HEADER_WITHIN)
        header = find(
            enumerate(([_UNREAD if text is None else text for text in row] for row in rows), file.skip_rows + 1)
        )
        # A cell that was not read could be a name, unless it is below the header.
        if not any(None in row for row in (rows[: header.lines_above - file.skip_rows] if header else rows)):
            return header
    return find(sheet.rows(file.skip_rows, HEADER_WITHIN))


def choose_sheets(source: FileSource, file: FileOptions, options: TableOptions) -> list[Sheet]:
    """Return the sheets that the user named, or else the only one that has the columns, or else the longest."""
    sheets = _load(source, file.sheets, may_be_plain=options.has_one_item_column and file.header)
    if file.sheets:
        return list(sheets.values())
    fitting = [name for name, sheet in sheets.items() if _header_of(sheet, file, options)]
    if len(fitting) > 1:
        raise InputError(
            f"{source.name} has data on several sheets. To read them as one, pass sheet={fitting}, or else choose one, "
            f"as in sheet={fitting[0]!r}."
        )
    if fitting:
        return [sheets[fitting[0]]]
    return [max(sheets.values(), key=lambda sheet: sheet.n_rows, default=Sheet(source.name, list))]


def _load(source: FileSource, names: Sequence[str], may_be_plain: bool) -> dict[str, Sheet]:
    calamine = require("python_calamine", "excel")
    with reading_with_library(source.name), source.path.open("rb") as file:
        book = calamine.CalamineWorkbook.from_filelike(file)
        known = [sheet.name for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        for name in set(names) - set(known):
            raise InputError(f"There is no sheet {name!r} in {source.name}. {suggest(name, known)}")
        plain = _plain_sheets(source, names or known) if may_be_plain else {}

    def read(name: str) -> list[list[Any]]:
        with reading_with_library(source.name):
            return _cells(book, name, _may_have_merges(source, name))

    def described(name: str) -> str:
        return f"sheet {name!r} of {source.name}" if len(names) > 1 else source.name

    return {name: Sheet(described(name), cache(partial(read, name)), plain.get(name)) for name in names or known}


def _plain_sheets(source: FileSource, names: Sequence[str]) -> dict[str, PlainCells | None]:
    if not zipfile.is_zipfile(source.path):
        return {}
    with zipfile.ZipFile(source.path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return {}
        shared = read_shared_parts(archive)
        return {name: read_plain_cells(archive, name, shared) for name in names}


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


def _with_comma(cell: Any) -> Any:
    return _text(cell).replace(".", ",") if isinstance(cell, float) else cell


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
