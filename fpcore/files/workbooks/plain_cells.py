"""The quick way through an .xlsx sheet, for columns of plain text, numbers and dates.

It makes no Python object for a cell, and its memory follows the filled cells. It gives None for anything else, such as
a duration, a formula or rich text, and the workbook library then reads the sheet.
"""

import re
import zipfile
from dataclasses import dataclass
from enum import IntEnum
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_doubles, as_flags, null_unless, take_or_null, text_array
from fpcore.files.fields import as_one_value
from fpcore.files.workbooks._cells import scan_cells
from fpcore.files.workbooks.package import chunks_of, member_of


class CellContent(IntEnum):
    OTHER = 0
    NUMBER = 1
    #: The cell's value is a place in the workbook's table of texts.
    SHARED_TEXT = 2
    #: The cell holds its text itself, as openpyxl writes it.
    OWN_TEXT = 3
    #: A number with a decimal point. Like a cell's own text, it is kept as it is written.
    FRACTION = 4


CELL = np.dtype([("value", np.int64), ("row", np.intc), ("column", np.intc), ("style", np.intc), ("kind", np.uint8)])

_PLAIN_TEXT = r'^<t(?: xml:space="preserve")?>(?P<text>[^<]*)</t></si>'
#: `&amp;` comes last, so that what it leaves is not read again.
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
#: These built-in formats show a number, and not a date or a time.
_NUMBER_FORMATS = {*range(14), *range(37, 45), 48, 49}
_NUMBER_FORMAT_CODE = re.compile(r'(?:"[^"]*"|\[Red\]|General|[^"A-Za-z])*')
_DATE_FORMATS = set(range(14, 23))
_DATE_FORMAT_CODE = re.compile(r"(?i)(?:\[\$-\w+\])?[ymd](?:[ymdhs\-/.,: \\]|AM/PM)*(?:;@)?")
#: Excel counts days from here. That holds from March 1900, since it takes that year for a leap year, until 9999.
_DAY_ZERO, _FIRST_DAY, _LAST_DAY = np.datetime64("1899-12-30", "s"), 61, 2_958_465
_DAY_SECONDS = 24 * 60 * 60
#: A time within this many seconds of a whole second shows no milliseconds.
_ROUNDING_SECONDS = 0.0004
#: Between these sizes, Arrow prints a fraction as Python does, with no exponent.
_LEAST_FRACTION, _GREATEST_FRACTION = 1e-4, 1e9


@dataclass(frozen=True)
class SharedParts:
    """What all the sheets of a workbook refer to."""

    #: Each text that cells can name, or NULL where it is not plain.
    texts: pa.Array
    #: The styles under which a number is surely no date, and those under which it surely is one.
    number_styles: list[int]
    date_styles: list[int]


@dataclass(frozen=True)
class PlainCells:
    #: The value of a text or a fraction is its place in `texts`, or -1.
    cells: np.ndarray
    texts: pa.Array
    shared: SharedParts

    @property
    def n_rows(self) -> int:
        return int(self.cells["row"].max()) + 1

    def first_rows(self, first: int, n_rows: int) -> list[list[str | None]]:
        """Return some rows, each as wide as the sheet, with None for a cell that is not plain."""
        rows = self.cells["row"]
        cells = self.cells[(first <= rows) & (rows < first + n_rows)]
        width = int(self.cells["column"].max()) + 1
        grid: list[list[str | None]] = [[""] * width for _ in range(min(n_rows, self.n_rows - first))]
        for row, column, text in zip(cells["row"], cells["column"], self._texts(cells).to_pylist(), strict=True):
            grid[row - first][column] = None if text is None else text.decode(errors="replace")
        return grid

    def column(self, place: int, first: int) -> pa.Array | None:
        """Return a column's fields from row `first` on, if all are plain."""
        cells = self.cells.take(np.flatnonzero((self.cells["column"] == place) & (self.cells["row"] >= first)))
        texts = self._texts(cells)
        if texts.null_count:
            return None
        sources = np.full(max(0, self.n_rows - first), len(texts))
        sources[cells["row"] - first] = np.arange(len(texts))
        return pa.concat_arrays([texts, text_array([""]).cast(pa.binary())]).take(as_arrow(sources))

    def _texts(self, cells: np.ndarray) -> pa.Array:
        values, kinds = np.ascontiguousarray(cells["value"]), cells["kind"]
        codes = np.where((kinds == CellContent.SHARED_TEXT) | (kinds == CellContent.OWN_TEXT), values, -1)
        texts = [self.texts]
        for styles, show in ((self.shared.number_styles, _shown_numbers), (self.shared.date_styles, _shown_dates)):
            has_style = np.isin(cells["style"], styles)
            for kind in (CellContent.NUMBER, CellContent.FRACTION):
                if len(places := np.flatnonzero(has_style & (kinds == kind))):
                    numbers = as_arrow(values[places])
                    if kind == CellContent.FRACTION:
                        numbers = self.texts.take(numbers).cast(pa.float64())
                    codes[places] = sum(map(len, texts)) + np.arange(len(places))
                    texts.append(show(numbers).cast(pa.binary()))
        return take_or_null(pa.concat_arrays(texts), codes)


def _shown_numbers(numbers: pa.Array) -> pa.Array:
    """Return the numbers as the workbook library's would print, or NULL where that is not sure."""
    if pa.types.is_integer(numbers.type):
        return numbers.cast(pa.string())
    sizes = np.abs(as_doubles(numbers))
    return null_unless(as_flags((sizes >= _LEAST_FRACTION) & (sizes < _GREATEST_FRACTION)), numbers.cast(pa.string()))


def _shown_dates(numbers: pa.Array) -> pa.Array:
    """Return counts of days as the workbook library's dates and times would print, or NULL where that is not sure."""
    days = as_doubles(numbers)
    seconds = np.rint(days.clip(_FIRST_DAY, _LAST_DAY) * _DAY_SECONDS)
    is_date = days == np.floor(days)
    is_sure = (np.abs(seconds - days * _DAY_SECONDS) < _ROUNDING_SECONDS) & (is_date | (seconds % _DAY_SECONDS > 0))
    times = as_arrow(_DAY_ZERO.astype(np.int64) + seconds.astype(np.int64), pa.timestamp("s"), is_sure)
    dates = times.cast(pa.date32()).cast(pa.string())
    return dates if is_date.all() else pc.if_else(as_flags(is_date), dates, times.cast(pa.string()))


def read_plain_cells(archive: zipfile.ZipFile, sheet: str, shared: SharedParts) -> PlainCells | None:
    parts, is_whole = [], False
    for chunk in chunks_of(archive, member_of(archive, sheet), b"<row"):
        # Merged cells are listed after all the rows.
        is_whole = is_whole or b"</sheetData>" in chunk
        if (is_whole and b"mergeCell" in chunk) or _names_another_encoding(chunk):
            return None
        if (part := scan_cells(chunk, CELL)) is None:
            return None
        parts.append(part)
    cells, joined = np.concatenate([cells for cells, _ in parts]), b"".join(texts for _, texts in parts)
    if not is_whole or not len(cells):
        return None
    own_texts = _unescaped(pc.split_pattern(as_one_value(joined).cast(pa.binary()), "\0").flatten(), joined)
    values, is_own = cells["value"], np.isin(cells["kind"], [CellContent.OWN_TEXT, CellContent.FRACTION])
    values[(cells["kind"] == CellContent.SHARED_TEXT) & (values >= len(shared.texts))] = -1
    values[is_own] = len(shared.texts) + np.arange(np.count_nonzero(is_own))
    return PlainCells(cells, pa.concat_arrays([shared.texts, own_texts]), shared)


def read_shared_parts(archive: zipfile.ZipFile) -> SharedParts:
    members = archive.namelist()
    texts = archive.read("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in members else b""
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in members else b"<none/>"
    formats = ElementTree.fromstring(styles)
    counts_from_1904 = any(
        each.get("date1904") not in (None, "0", "false")
        for each in ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}workbookPr")
    )
    date_styles = [] if counts_from_1904 else _styles(formats, _DATE_FORMATS, _DATE_FORMAT_CODE)
    return SharedParts(_shared_texts(texts), _styles(formats, _NUMBER_FORMATS, _NUMBER_FORMAT_CODE), date_styles)


def _shared_texts(xml: bytes) -> pa.Array:
    entries = pc.split_pattern(as_one_value(xml).cast(pa.binary()), "<si>").flatten()[1:]
    if len(entries) != xml.count(b"<si") or _names_another_encoding(xml):
        return entries[:0]
    return _unescaped(pc.struct_field(pc.extract_regex(entries, _PLAIN_TEXT), "text"), xml)


def _names_another_encoding(xml: bytes) -> bool:
    return re.match(rb"<\?xml[^>]*encoding=.(?!(?i:utf-8))", xml) is not None


def _unescaped(texts: pa.Array, xml: bytes) -> pa.Array:
    """Return the texts that were cut out of `xml` as they are meant, or NULL where that takes more than the basics."""
    if b"_x" in xml or b"\r" in xml:
        texts = null_unless(pc.invert(pc.match_substring_regex(texts, r"\r|_x[0-9A-Fa-f]{4}_")), texts)
    if b"&#" in xml:
        texts = null_unless(pc.invert(pc.match_substring(texts, "&#")), texts)
    for entity, character in _ENTITIES.items() if b"&" in xml else ():
        texts = pc.replace_substring(texts, entity, character)
    return texts


def _styles(styles: ElementTree.Element, built_in: set[int], code: re.Pattern[str]) -> list[int]:
    """Return the styles whose format is one of the `built_in` ones, or is spelled as `code` says."""
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}

    def fits(format_id: str) -> bool:
        return bool(code.fullmatch(codes[format_id])) if format_id in codes else int(format_id) in built_in

    formats = [each.get("numFmtId", "0") for each in styles.iterfind("{*}cellXfs/{*}xf")] or ["0"]
    return [style for style, format_id in enumerate(formats) if fits(format_id)]
