"""One basket a line, from text files or sheets. A basket's key is its line number."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_mask, starts_of
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.cells import split_lists
from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.shape import NumberedRow
from fpcore.encoding.layouts.table import Batch, Batches, in_turn
from fpcore.errors import InputError
from fpcore.files.fields import raw_fields
from fpcore.files.header import BATCH_FIELDS
from fpcore.files.source import FileSource
from fpcore.files.text.blocks import blocks_of, lines_of, parse_ahead
from fpcore.files.text.delimited import SPACES
from fpcore.files.text.head import SPMF_COMMENT
from fpcore.files.text.rows import ParsedBlock, TextSyntax, read_delimited
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets

#: The place of a batch's only column.
_LISTS = 0


def basket_batch(lists: pa.Array, numbers: NDArray[np.int64], source: str) -> Batch:
    return Batch({_LISTS: lists}, numbers, "line {} of " + source)


def basket_batches(rows: Iterable[NumberedRow], skip_columns: int, source: str, check_layout: bool) -> Batches:
    """Gather rows into batches. A blank row is no basket, and the empty fields that pad a row are no items."""
    numbers: list[int] = []
    baskets: list[list[str]] = []
    n_fields = 0
    for number, fields in rows:
        if not (text := "".join(fields).strip()):
            continue
        if check_layout and "\n" in text:
            raise InputError(
                f"An item on line {number} of {source} runs over several lines. Check its quotes. {OVERRIDE}"
            )
        while not fields[-1].strip(" "):
            fields.pop()
        numbers.append(number)
        baskets.append(fields[skip_columns:] if skip_columns else fields)
        if (n_fields := n_fields + len(fields)) >= BATCH_FIELDS:
            yield _batch_of(baskets, numbers, source)
            numbers, baskets, n_fields = [], [], 0
    yield _batch_of(baskets, numbers, source)


def _batch_of(baskets: Sequence[list[str]], numbers: Sequence[int], source: str) -> Batch:
    offsets = starts_of(np.fromiter(map(len, baskets), np.int64, len(baskets))).astype(np.int32)
    lists = pa.ListArray.from_arrays(as_arrow(offsets), raw_fields(list(chain.from_iterable(baskets))))
    return basket_batch(lists, np.array(numbers, np.int64), source)


def encode_basket_lines(files: Iterable[Batches], source: str, decode: Decoder) -> EncodedBaskets:
    encoder = Encoder(Roles((), "item"), source)
    with closing(in_turn(files)) as batches:
        for batch in batches:
            encoder.add({ROW_NUMBER: batch.row_keys(), "item": batch.column(_LISTS)})
    return encoder.finish({"item": decode})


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
