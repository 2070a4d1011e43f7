"""The quick way through an .xlsx sheet, for columns of plain text and whole numbers, as keys and items tend to be.

It makes no Python object for a cell, and its memory follows the filled cells. It gives None for anything else, such as
a date, a formula or rich text, and the workbook library then reads the sheet.
"""

import re
import zipfile
from dataclasses import dataclass
from enum import IntEnum
from xml.etree import ElementTree

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, null_unless, take_or_null, text_array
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


CELL = np.dtype([("value", np.int64), ("row", np.intc), ("column", np.intc), ("style", np.intc), ("kind", np.uint8)])

_PLAIN_TEXT = r'^<t(?: xml:space="preserve")?>(?P<text>[^<]*)</t></si>'
#: `&amp;` comes last, so that what it leaves is not read again.
_ENTITIES = {"&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'", "&amp;": "&"}
#: These built-in formats show a number, and not a date or a time.
_NUMBER_FORMATS = {*range(14), *range(37, 45), 48, 49}
_NUMBER_FORMAT_CODE = re.compile(r'(?:"[^"]*"|\[Red\]|General|[^"A-Za-z])*')


@dataclass(frozen=True)
class SharedParts:
    """What all the sheets of a workbook refer to."""

    #: Each text that cells can name, or NULL where it is not plain.
    texts: pa.Array
    #: The styles under which a number is not a date.
    number_styles: list[int]


@dataclass(frozen=True)
class PlainCells:
    #: A text cell's value is its place in `texts`, or -1.
    cells: np.ndarray
    texts: pa.Array
    number_styles: list[int]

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
        values, texts = np.ascontiguousarray(cells["value"]), self.texts
        is_text = (cells["kind"] == CellContent.SHARED_TEXT) | (cells["kind"] == CellContent.OWN_TEXT)
        is_number = (cells["kind"] == CellContent.NUMBER) & np.isin(cells["style"], self.number_styles)
        numbers = as_arrow(values[is_number]).cast(pa.string()).cast(pa.binary())
        codes = np.where(is_text, values, -1)
        codes[is_number] = len(texts) + np.arange(len(numbers))
        return take_or_null(pa.concat_arrays([texts, numbers]), codes)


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
    values, is_own = cells["value"], cells["kind"] == CellContent.OWN_TEXT
    values[(cells["kind"] == CellContent.SHARED_TEXT) & (values >= len(shared.texts))] = -1
    values[is_own] = len(shared.texts) + np.arange(np.count_nonzero(is_own))
    return PlainCells(cells, pa.concat_arrays([shared.texts, own_texts]), shared.number_styles)


def read_shared_parts(archive: zipfile.ZipFile) -> SharedParts:
    members = archive.namelist()
    texts = archive.read("xl/sharedStrings.xml") if "xl/sharedStrings.xml" in members else b""
    styles = archive.read("xl/styles.xml") if "xl/styles.xml" in members else b"<none/>"
    return SharedParts(_shared_texts(texts), _number_styles(ElementTree.fromstring(styles)))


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


def _number_styles(styles: ElementTree.Element) -> list[int]:
    codes = {each.get("numFmtId"): each.get("formatCode", "") for each in styles.iterfind("{*}numFmts/{*}numFmt")}

    def shows_a_number(format_id: str) -> bool:
        return (
            bool(_NUMBER_FORMAT_CODE.fullmatch(codes[format_id]))
            if format_id in codes
            else int(format_id) in _NUMBER_FORMATS
        )

    formats = [each.get("numFmtId", "0") for each in styles.iterfind("{*}cellXfs/{*}xf")] or ["0"]
    return [style for style, format_id in enumerate(formats) if shows_a_number(format_id)]
