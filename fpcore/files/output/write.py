"""Writes a result table to a file, whole or not at all."""

import math
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from fpcore.columnar.text import as_text
from fpcore.errors import ArgumentError, TargetError, require
from fpcore.files.output.lines import delimited, json_lines
from fpcore.model.mined import MinedTable
from fpcore.runtime.atomic import replacing

SHEET_ROWS, CELL_CHARACTERS, EXACT_DIGITS = 1_048_576, 32_767, 15


def _write_lines(lines: Callable[[pa.Table], Iterator[bytes]]) -> Callable[[pa.Table, Path], None]:
    def write(table: pa.Table, path: Path) -> None:
        stream: BinaryIO
        with pa.output_stream(path, compression="detect") as stream:
            stream.writelines(lines(table))

    return write


def _write_parquet(table: pa.Table, path: Path) -> None:
    from pyarrow import parquet

    parquet.write_table(table, path, use_compliant_nested_type=False)


def _write_workbook(table: pa.Table, path: Path) -> None:
    xlsxwriter = require("xlsxwriter", "excel")
    if len(table) >= SHEET_ROWS:
        raise TargetError(f"A sheet holds {SHEET_ROWS - 1:,} rows, not {len(table):,}. Use .parquet or .csv, or top().")
    with xlsxwriter.Workbook(path, {"constant_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.freeze_panes(1, 0)
        sheet.set_column(0, table.num_columns - 1, 16)
        for row, cells in enumerate(_sheet_rows(table)):
            for column, cell in enumerate(cells):
                # Excel would round a long identifier, and has no infinity. write_string never makes a formula.
                if (isinstance(cell, int) and abs(cell) < 10**EXACT_DIGITS) or (
                    isinstance(cell, float) and math.isfinite(cell)
                ):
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


_TEXT_WRITERS = {
    ".csv": _write_lines(lambda table: delimited(table, ",")),
    ".tsv": _write_lines(lambda table: delimited(table, "\t")),
    ".jsonl": _write_lines(json_lines),
    ".ndjson": _write_lines(json_lines),
}
_WRITERS = {
    ".parquet": _write_parquet,
    ".xlsx": _write_workbook,
    **{suffix + packed: writer for suffix, writer in _TEXT_WRITERS.items() for packed in ("", ".gz", ".bz2", ".zst")},
}


def writer_for(path: str | os.PathLike[str]) -> Callable[[pa.Table, Path], None]:
    for suffix, writer in _WRITERS.items():
        if os.fspath(path).lower().endswith(suffix):
            return writer
    raise ArgumentError(f"The name {os.fspath(path)!r} must end in .csv, .tsv, .parquet, .jsonl or .xlsx.")


def write_file(mined: MinedTable, path: str | os.PathLike[str]) -> None:
    write = writer_for(path)
    with replacing(path) as scratch:
        write(mined.rows, scratch)
