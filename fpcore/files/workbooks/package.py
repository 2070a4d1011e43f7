"""The parts of an .xlsx file, which is a zip of XML documents, and a look over a sheet before it is loaded."""

import posixpath
import zipfile
from collections.abc import Iterator
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.errors import LimitExceeded
from fpcore.files.fields import as_one_value

_CHUNK_BYTES = 1 << 20

#: The limit on a sheet's range, from A1 to its last filled row and column.
MAX_CELLS = 50_000_000
#: A range of more cells than this is refused too if hardly any are filled, which means that one has strayed.
MAX_NEARLY_EMPTY_CELLS = 5_000_000
NEARLY_EMPTY = 1 / 1000
#: Rows whose numbers have this many digits, in columns of one letter, stay within `MAX_CELLS`.
_MOST_ROW_DIGITS = 6
#: A row with a filled cell takes about this much XML, or more.
_LEAST_ROW_BYTES = 40

#: A cell that is formatted but empty ends in `/>`, and takes no memory.
_FILLED_CELL = r"""^(?:\w+:)?c\s[^>]*?\br=["'](?P<column>[A-Za-z]+)(?P<row>\d{1,18})["'](?:[^>]*[^/])?>"""


def member_of(archive: zipfile.ZipFile, sheet: str) -> str:
    """Return the name of the archive's member that holds a sheet."""
    sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
    attributes = next(each.attrib for each in sheets if each.get("name") == sheet)
    relation = next(value for key, value in attributes.items() if key.endswith("}id"))
    relations = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    target = next(each.attrib["Target"] for each in relations if each.get("Id") == relation)
    paths = {posixpath.normpath(posixpath.join(folder, target)).lstrip("/").lower() for folder in ("xl", "")}
    return next(name for name in archive.namelist() if name.replace("\\", "/").lower() in paths)


def chunks_of(archive: zipfile.ZipFile, member: str, start: bytes) -> Iterator[bytes]:
    """Yield a member's XML in pieces that are cut just before `start`, wherever that occurs in them."""
    rest = b""
    with archive.open(member) as xml:
        while more := xml.read(_CHUNK_BYTES):
            chunk = rest + more
            cut = chunk.rfind(start)
            chunk, rest = (chunk[:cut], chunk[cut:]) if cut > 0 else (chunk, b"")
            yield chunk
    yield rest


def survey_sheet(archive: zipfile.ZipFile, sheet: str, source: str) -> bool:
    """Refuse too large a range, since loading takes memory for each of its cells. Return whether some may be merged."""
    member = member_of(archive, sheet)
    # With one letter for a column, and no more rows than the sheet's bytes could fill, no range can be too large.
    digits = min(_MOST_ROW_DIGITS, len(str(archive.getinfo(member).file_size // _LEAST_ROW_BYTES)))
    far_cell = rf"""r=["'](?:[A-Za-z]{{2,}}\d+["']|[A-Za-z]\d{{{digits + 1}}})"""
    has_far_cell = has_merges = False
    for chunk in chunks_of(archive, member, b"row "):
        has_merges = has_merges or b"mergeCell" in chunk
        has_far_cell = has_far_cell or pc.match_substring_regex(as_one_value(chunk), far_cell).true_count > 0
    if has_far_cell:
        _check_range(archive, member, f"Sheet {sheet!r} of {source}")
    return has_merges


def _check_range(archive: zipfile.ZipFile, member: str, sheet: str) -> None:
    n_filled, last_row, last_column = 0, 0, "A"
    for chunk in chunks_of(archive, member, b"row "):
        cells = pc.extract_regex(
            pc.split_pattern(as_one_value(chunk.replace(b'"></c>', b'"/>')), "<").flatten(), _FILLED_CELL
        ).drop_null()
        if not len(cells):
            continue
        n_filled += len(cells)
        last_row = max(last_row, pc.max(cells.field("row").cast(pa.string()).cast(pa.int64())).as_py())
        columns = cells.field("column").cast(pa.string()).unique().to_pylist()
        last_column = max(last_column, *columns, key=_column_number)
    n_cells = last_row * _column_number(last_column)
    if n_cells > MAX_CELLS or (n_cells > MAX_NEARLY_EMPTY_CELLS and n_filled < NEARLY_EMPTY * n_cells):
        raise LimitExceeded(
            f"{sheet} reaches to {last_column}{last_row}, so it spans {n_cells:,} cells, and fills {n_filled:,}. "
            f"fpcore's limit is {MAX_CELLS:,}, or {MAX_NEARLY_EMPTY_CELLS:,} if nearly all are empty. "
            "Delete any stray cell, choose another sheet with sheet=, or save the sheet as CSV."
        )


def _column_number(letters: str) -> int:
    number = 0
    for letter in letters.upper():
        number = 26 * number + ord(letter) - ord("A") + 1
    return number
