"""Writes a mined table to a file, in the format that the file's name asks for."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from fpcore.errors import ArgumentError, require, warn
from fpcore.files.output.lines import FormulaGuard, delimited, json_lines
from fpcore.model.mined import MinedTable
from fpcore.runtime.arguments import check_title
from fpcore.runtime.atomic import FilePath, check_writable, empty_result_error, has_content, path_text, replacing

SEPARATORS = {".csv": ",", ".tsv": "\t"}
TEXT_ENDINGS = (*SEPARATORS, ".jsonl", ".ndjson")
CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
TITLED_ENDINGS = (".html", ".xlsx")
#: A line of headings is shorter than this, so a text file that is longer has rows.
HEADING_BYTES = 1 << 16


@dataclass(frozen=True)
class FileFormat:
    ending: str
    #: Arrow's name for the compression of a text format.
    codec: str | None = None


FORMATS = {
    **{ending: FileFormat(ending) for ending in (*TEXT_ENDINGS, ".parquet", ".xlsx", ".html")},
    **{ending + packed: FileFormat(ending, codec) for ending in TEXT_ENDINGS for packed, codec in CODECS.items()},
}


def check_output(
    path: FilePath,
    source_files: Iterable[FilePath] = (),
    *,
    result: MinedTable | None = None,
    allow_empty: bool = False,
    title: str | None = None,
) -> FileFormat:
    """Refuse what `write_file` would refuse, and change nothing.

    The command calls this before it reads any baskets, and again with the `result` before it stores anything.
    """
    file_format = _format_of(path)
    check_title(title)
    if title is not None and file_format.ending not in TITLED_ENDINGS:
        raise ArgumentError(f"A {file_format.ending} file has no title. Leave title= out, or write .html or .xlsx.")
    if file_format.ending == ".xlsx":
        require("xlsxwriter", "excel")
    check_writable(path, source_files if result is None else (*source_files, *result.inputs.files))
    if result is not None and not result.has_findings and not allow_empty and _has_rows(path, file_format):
        raise empty_result_error(path, result.run.baskets)
    return file_format


def write_file(
    mined: MinedTable, path: FilePath, *, title: str | None = None, allow_empty: bool = False, exact_text: bool = False
) -> None:
    """Write the file whole or not at all. `exact_text` keeps even CSV cells that a spreadsheet would run."""
    file_format = check_output(path, result=mined, allow_empty=allow_empty, title=title)
    guard = FormulaGuard()
    with replacing(path) as file:
        if file_format.ending == ".parquet":
            _write_parquet(mined, file)
        elif file_format.ending == ".xlsx":
            from fpcore.files.output.workbook import write_workbook

            write_workbook(mined, file, title)
        elif file_format.ending == ".html":
            from fpcore.model.lists import as_rows
            from fpcore.views.explorer.page import explorer_page

            file.write(explorer_page(as_rows(mined) if mined.schema.holds_lists else mined, title).encode())
        else:
            _write_text(mined.rows, file, file_format, None if exact_text else guard)
    if guard.count:
        warn(
            f"In {os.fspath(path)}, a ' was put before text that a spreadsheet would run as a formula "
            f"(cells changed: {guard.count:,}). To keep the text as it is, pass exact_text=True or use another format."
        )


def _format_of(path: FilePath) -> FileFormat:
    name = path_text(path)
    for ending, file_format in FORMATS.items():
        if name.lower().endswith(ending):
            return file_format
    raise ArgumentError(f"The name {name!r} must end in .csv, .tsv, .parquet, .jsonl, .xlsx or .html.")


def _write_text(table: pa.Table, file: BinaryIO, file_format: FileFormat, guard: FormulaGuard | None) -> None:
    separator = SEPARATORS.get(file_format.ending)
    blocks = delimited(table, separator, guard) if separator else json_lines(table)
    with pa.output_stream(file, compression=file_format.codec) as stream:
        stream.writelines(blocks)


def _write_parquet(mined: MinedTable, file: BinaryIO) -> None:
    from pyarrow import parquet

    from fpcore.model.stored import as_stored

    parquet.write_table(as_stored(mined), file, use_compliant_nested_type=False)


def _has_rows(path: FilePath, file_format: FileFormat) -> bool:
    """Tell whether there is a file at the path that holds more than an empty result."""
    if not has_content(path):
        return False
    existing = Path(path).expanduser()
    try:
        if file_format.ending == ".parquet":
            from pyarrow import parquet

            return parquet.read_metadata(existing).num_rows > 0
        if file_format.ending == ".xlsx":
            from fpcore.files.output.workbook import workbook_has_rows

            return workbook_has_rows(existing)
        if file_format.ending == ".html":
            from fpcore.views.explorer.page import page_has_rows

            return page_has_rows(existing)
        with pa.input_stream(existing, compression=file_format.codec) as stream:
            start = stream.read(HEADING_BYTES)
    except Exception:  # Whatever made the file unreadable, it is not known to be empty.
        return True
    if file_format.ending in SEPARATORS:
        _, line_end, rows = start.partition(b"\n")
        return bool(rows) or not line_end
    return bool(start)
