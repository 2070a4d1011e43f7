"""A text file with one basket a line. Each batch has one column, of lists."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_mask
from fpcore.encoding.layouts.cells import split_lists
from fpcore.encoding.layouts.table import Batch, Batches
from fpcore.files.baskets import basket_batch, basket_batches
from fpcore.files.fields import NumberedRow
from fpcore.files.source import FileSource
from fpcore.files.text.blocks import blocks_of, lines_of, parse_ahead
from fpcore.files.text.delimited import SPACES
from fpcore.files.text.head import SPMF_COMMENT
from fpcore.files.text.rows import ParsedBlock, TextSyntax, read_delimited


@dataclass(frozen=True)
class BasketLines:
    """Lines whose items lie between separators."""

    syntax: TextSyntax
    skip_columns: int
    #: Whether lines that start with `@`, `#` or `%` are SPMF's comments.
    has_comments: bool

    def batches(self) -> Batches:
        return read_delimited(self.syntax, self._parse_block, self._parse_rows)

    def without_comments(self, rows: Iterable[NumberedRow]) -> Iterable[NumberedRow]:
        if not self.has_comments:
            return rows
        return ((number, fields) for number, fields in rows if not SPMF_COMMENT.match("".join(fields)))

    def _parse_rows(self, rows: Iterable[NumberedRow]) -> Iterator[Batch]:
        syntax = self.syntax
        return basket_batches(self.without_comments(rows), self.skip_columns, syntax.source.name, syntax.check_layout)

    def _parse_block(self, block: bytearray) -> ParsedBlock | None:
        """Where there is no quote, a line's fields are simply what lies between its separators."""
        if b'"' in block or (self.has_comments and any(mark in block for mark in b"@#%")):
            return None
        sep, lines = self.syntax.sep, lines_of(block)
        filled = pc.match_substring_regex(lines, rf"[^{SPACES}\x{{{ord(sep):x}}}]")
        baskets = lines.filter(filled)
        if sep == " ":
            lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(baskets))
        else:
            lists = pc.split_pattern(pc.ascii_rtrim(baskets, sep + " "), sep)
        if self.skip_columns:
            lists = pc.list_slice(lists, self.skip_columns)
        batch = basket_batch(
            lists.cast(pa.list_(pa.binary())), np.flatnonzero(as_mask(filled)), self.syntax.source.name
        )
        return ParsedBlock(batch, len(lines))


def list_lines(source: FileSource, skip_lines: int) -> Batches:
    """Read lines that are each a JSON array or a Python list."""

    def parse(block: bytearray) -> tuple[pa.Array, np.ndarray, int]:
        lines = lines_of(block)
        filled = pc.match_substring_regex(lines, r"\S")
        return split_lists(lines.filter(filled), source.name), np.flatnonzero(as_mask(filled)), len(lines)

    line = skip_lines + 1
    with source.reading(), closing(parse_ahead(parse, blocks_of(source, skip_lines), source)) as blocks:
        for _, (lists, numbers, n_lines) in blocks:
            yield basket_batch(lists, line + numbers, source.name)
            line += n_lines
