"""A table in a text file, such as CSV."""

import csv
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fpcore.columnar.arrays import as_mask
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batches
from fpcore.files.fields import NumberedRow
from fpcore.files.header import HEADER_WITHIN, Body, FieldTable, Header, find_header, refuse_header
from fpcore.files.options import FileOptions
from fpcore.files.text.blocks import as_one_value, count_lines, lines_of
from fpcore.files.text.head import TABLE_SEPARATORS, Head
from fpcore.files.text.rows import Dialect, ParsedBlock, read_delimited

#: What `str.strip` takes off, as part of a character class in Arrow's regular expressions.
SPACES = r"\t-\r\x1c-\x1f\x85\p{Z}"


class DelimitedTable(FieldTable):
    def __init__(self, dialect: Dialect, header: Header, file: FileOptions, options: TableOptions) -> None:
        super().__init__(dialect.source.name, header, file, options)
        self._dialect = dialect

    def batches(self, places: Sequence[int]) -> Batches:
        body = Body(self, places, self._dialect.sep)
        parser = _BlockParser(body, self._dialect.sep, len(self.names), places)
        return read_delimited(self._dialect, parser.parse, body.batches, lambda: not body.has_moved)


def open_table(head: Head, file: FileOptions, options: TableOptions) -> DelimitedTable:
    """Find the header. Where columns are named, the separator is the one under which a line has them all."""
    is_named = file.header and len(options.named_columns) > 0
    separators = head.given_sep or (TABLE_SEPARATORS if is_named else head.table_separator())
    tried: list[NumberedRow] = []
    for sep in separators:
        rows = _loose_rows(head, sep)
        if header := find_header(rows, file, options):
            lines_above = max(header.lines_above, head.skip_lines)
            dialect = Dialect(head.source, sep, lines_above, file.null_values, options.check_layout)
            return DelimitedTable(dialect, header, file, options)
        tried += rows
    refuse_header(sorted(tried, key=lambda row: row[0]), file, options, head.source.name)


def _loose_rows(head: Head, sep: str) -> list[NumberedRow]:
    """Split the first lines without refusing any, since the separator may be the wrong one."""
    reader = csv.reader(head.lines[:HEADER_WITHIN], delimiter=sep, skipinitialspace=True)
    rows, line = [], head.skip_lines + 1
    with suppress(csv.Error):
        for fields in reader:
            rows.append((line, fields))
            line = head.skip_lines + reader.line_num + 1
    return rows


class _BlockParser:
    """Parses a block with Arrow, if each of its lines is one row of the header's width."""

    def __init__(self, body: Body, sep: str, width: int, places: Sequence[int]) -> None:
        self._body, self._sep = body, sep
        self._names = list(map(str, range(width)))
        wanted = list(map(str, places))
        self._parse_options = arrow_csv.ParseOptions(delimiter=sep, ignore_empty_lines=False)
        self._convert_options = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.binary()), include_columns=wanted
        )
        self._last_row = (sep.join("x" * width) + "\n").encode()

    def parse(self, block: bytearray) -> ParsedBlock | None:
        has_quotes = b'"' in block
        if self._sep == " " or (has_quotes and self._has_space_before_quoted_field(block)):
            return None
        # A quote that is still open at the block's end swallows this last row, and then a row is missing.
        text = block + self._last_row if has_quotes else block
        options = arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=self._names)
        try:
            table = arrow_csv.read_csv(pa.py_buffer(text), options, self._parse_options, self._convert_options)
        except pa.ArrowInvalid:
            return None
        n_lines = count_lines(block) if has_quotes else len(table)
        if block.startswith(b"\xef\xbb\xbf") or (has_quotes and len(table) != n_lines + 1):
            return None  # Arrow drops a byte order mark, and may have joined lines.
        (rows,) = table.combine_chunks().slice(0, n_lines).to_batches()
        columns = rows.columns
        may_hold_header, may_hold_blank = self._body.suspects(columns)
        if may_hold_header:
            return None
        batch = self._body.batch(columns, range(n_lines))
        if may_hold_blank:
            try:
                filled = pc.match_substring_regex(lines_of(block), rf'[^{SPACES}"\x{{{ord(self._sep):x}}}]')
            except UnicodeError:
                return None
            batch = batch.take(np.flatnonzero(as_mask(filled))) if filled.false_count else batch
        return ParsedBlock(batch, n_lines)

    def _has_space_before_quoted_field(self, block: bytearray) -> bool:
        """Arrow would keep such quotes as text. The bytes are sifted first, since the pattern alone is slow."""
        data = np.frombuffer(block, np.uint8)
        quotes = np.flatnonzero((data[1:] == ord('"')) & (data[:-1] == ord(" "))) + 1
        # The block ends with a line end, which is what an index of -1 finds.
        if not np.isin(data[quotes - 2], list(f" \r\n{self._sep}".encode())).any():
            return False
        pattern = rf'(^|[\r\n\x{{{ord(self._sep):x}}}]) +"'
        return pc.match_substring_regex(as_one_value(block), pattern).true_count > 0
