"""A table in a text file, such as CSV."""

import codecs
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fpcore.columnar.arrays import as_arrow, as_mask, strings_from
from fpcore.encoding.layouts.one_hot import quantity_in
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.shape import HEADER_WITHIN, NumberedRow
from fpcore.encoding.layouts.table import Batches, ScatteredCells
from fpcore.files._scan import scan_flags, survey_quotes
from fpcore.files.header import Body, FieldTable, Header, find_header, refuse_header
from fpcore.files.options import FileOptions
from fpcore.files.text.blocks import lines_of
from fpcore.files.text.head import TABLE_SEPARATORS, Head
from fpcore.files.text.rows import ParsedBlock, TextSyntax, csv, read_delimited

#: A one-hot table's word for no is among the commonest in this many bytes.
WORD_WITHIN = 400
#: What `str.strip` takes off, as part of a character class in Arrow's regular expressions.
SPACES = r"\t-\r\x1c-\x1f\x85\p{Z}"


class DelimitedTable(FieldTable):
    def __init__(self, syntax: TextSyntax, header: Header, file: FileOptions, options: TableOptions) -> None:
        super().__init__(syntax.source.name, header, file, options)
        self._syntax = syntax

    def batches(self, places: Sequence[int]) -> Batches:
        body = Body(self, places)
        parser = _BlockParser(body, self._syntax, len(self.names), places)
        return read_delimited(self._syntax, parser.parse, body.batches, lambda: not body.has_moved)

    def flag_batches(self, places: Sequence[int], flags: Sequence[int]) -> Batches:
        body = Body(self, [*places, *flags])
        sparse = _FlagParser(body, self._syntax.sep, len(self.names), places, flags)
        dense = cache(lambda: _BlockParser(body, self._syntax, len(self.names), [*places, *flags]))
        return read_delimited(
            self._syntax,
            lambda block: sparse.parse(block) or dense().parse(block),
            body.batches,
            lambda: not body.has_moved,
        )


def open_table(head: Head, file: FileOptions, options: TableOptions) -> DelimitedTable:
    """Find the header. Where columns are named, the separator is the one under which a line has them all."""
    is_named = file.header and len(options.named_columns) > 0
    separators = head.given_sep or (TABLE_SEPARATORS if is_named else head.table_separator)
    tried: list[NumberedRow] = []
    for sep in separators:
        rows = _loose_rows(head, sep)
        if header := find_header(rows, file, options):
            lines_above = max(header.lines_above, head.skip_lines)
            syntax = TextSyntax(head.source, sep, lines_above, file.bare_nulls, options.check_layout)
            return DelimitedTable(syntax, header, file, options)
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

    def __init__(self, body: Body, syntax: TextSyntax, width: int, places: Sequence[int]) -> None:
        self._body, self._syntax = body, syntax
        self._names = list(map(str, range(width)))
        wanted = list(map(str, places))
        self._parse_options = arrow_csv.ParseOptions(delimiter=syntax.sep, ignore_empty_lines=False)
        self._convert_options = arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.binary()), include_columns=wanted
        )
        self._bare_nulls = "".join(f"{value}\0" for value in syntax.bare_nulls).encode()
        blank_field = f'(?:"[{SPACES}]*")?[{SPACES}]*'
        self._blank_line = rf"^{blank_field}(?:\x{{{ord(syntax.sep):x}}}{blank_field})*$"

    def parse(self, block: bytearray) -> ParsedBlock | None:
        sep = self._syntax.sep
        are_quotes_plain, has_quoted_null = survey_quotes(block, ord(sep), self._bare_nulls)
        # Arrow would not merge spaces, and would drop a byte order mark that is not the file's own.
        if not are_quotes_plain or sep == " " or block.startswith(codecs.BOM_UTF8):
            return None
        text = self._syntax.with_quoted_nulls_marked(block) if has_quoted_null else block
        options = arrow_csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=self._names)
        try:
            table = arrow_csv.read_csv(pa.py_buffer(text), options, self._parse_options, self._convert_options)
        except pa.ArrowInvalid:
            return None
        (rows,) = table.combine_chunks().to_batches()
        columns = rows.columns
        suspects = self._body.suspects(columns)
        if suspects.header:
            return None
        batch = self._body.batch(columns, range(len(rows)))
        if suspects.blank:
            try:
                is_blank = pc.match_substring_regex(lines_of(block), self._blank_line)
            except UnicodeError:
                return None
            batch = batch.take(np.flatnonzero(~as_mask(is_blank))) if is_blank.true_count else batch
        return ParsedBlock(batch, len(rows))


class _FlagParser:
    """Parses a block of a one-hot table without making anything of the many fields that say no."""

    def __init__(self, body: Body, sep: str, width: int, places: Sequence[int], flags: Sequence[int]) -> None:
        self._body, self._sep, self._places = body, sep, places
        self._is_kept, self._is_flag = np.zeros(width, np.bool_), np.zeros(width, np.bool_)
        self._is_kept[list(places)] = self._is_flag[list(flags)] = True

    def parse(self, block: bytearray) -> ParsedBlock | None:
        if b'"' in block or self._sep == " ":
            return None
        found = scan_flags(block, ord(self._sep), self._is_kept.view(np.uint8), self._word_for_no(block))
        if found is None:
            return None
        n_lines, rows, places, offsets, text = found
        fields = strings_from(offsets.astype(np.int64), text).cast(pa.binary())
        columns = [fields.take(as_arrow(np.flatnonzero(places == place))) for place in self._places]
        if self._body.suspects(columns).header:
            return None
        flags = np.flatnonzero(self._is_flag[places])
        scattered = ScatteredCells(rows[flags], places[flags], fields.take(as_arrow(flags)))
        return ParsedBlock(replace(self._body.batch(columns, range(n_lines)), scattered=scattered), n_lines)

    def _word_for_no(self, block: bytearray) -> bytes:
        words = Counter(bytes(block[:WORD_WITHIN]).split(self._sep.encode())).most_common(2)
        return next((word for word, _ in words if quantity_in(word.decode(errors="replace")) == 0), b"0")
