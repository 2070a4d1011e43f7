"""The two ways through delimited text: whole blocks that are plain, and row by row for the others.

Only the row parser refuses anything, so which blocks took the quick way never shows in a result or a message.
"""

import importlib.util
import io
import re
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np

from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.shape import NumberedRow
from fpcore.encoding.layouts.table import Batch, Batches
from fpcore.errors import InputError
from fpcore.files.fields import WAS_QUOTED
from fpcore.files.source import FileSource
from fpcore.files.text import blocks as text_blocks
from fpcore.files.text.blocks import HEAD_BYTES, blocks_of, line_too_long, parse_ahead


def _own_csv_module() -> Any:
    """Python's parser refuses long fields, which Arrow's takes. A copy of it has a limit that no other code shares."""
    spec: Any = importlib.util.find_spec("_csv")
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    module.field_size_limit(text_blocks.MAX_LINE_BYTES)
    return module


csv = _own_csv_module()


@dataclass(frozen=True)
class TextSyntax:
    """How one text file is split into rows and fields."""

    source: FileSource
    sep: str
    #: How many lines come before the first row.
    skip_lines: int
    #: The texts that are missing values only without quotes.
    bare_nulls: Sequence[str] = ()
    #: Whether to refuse a quoted field that is valid CSV but seems to have swallowed whole rows.
    check_layout: bool = False

    def with_quoted_nulls_marked(self, block: bytearray) -> bytearray:
        """Put a mark in each quoted field that would be NULL without its quotes."""
        edges = re.escape(self.sep.encode()) + rb"\r\n"
        for value in self.bare_nulls:
            if (opened := f'"{value}'.encode()) in block:
                whole_field = rb"(?<![^%b])( *%b)(?=\" *[%b])" % (edges, re.escape(opened), edges)
                block = bytearray(re.sub(whole_field, rb"\1" + WAS_QUOTED.encode(), block))
        return block


@dataclass(frozen=True)
class ParsedBlock:
    #: Its rows, with their lines numbered from 0.
    batch: Batch
    n_lines: int


class RowParser:
    """Parses a block, and as many of the later ones as it takes to end a row where a block ends."""

    def __init__(self, syntax: TextSyntax, blocks: Iterable[bytearray], first_line: int) -> None:
        self._syntax, self._blocks = syntax, blocks
        #: The number of the line on which the next row starts.
        self.line = first_line
        #: The lines that the row in hand has taken so far.
        self._taken: list[str] = []

    def __iter__(self) -> Iterator[NumberedRow]:
        sep, taken = self._syntax.sep, self._taken
        try:
            for fields in csv.reader(self._lines(), delimiter=sep, skipinitialspace=True):
                if len(taken) > 1:
                    self._check_quotes(fields)
                elif sep == " " and '"' not in taken[0]:
                    fields = taken[0].split()
                yield self.line, fields
                self.line += len(taken)
                taken.clear()
        except csv.Error as error:
            name = self._syntax.source.name
            raise InputError(f"Line {self.line} of {name} does not parse: {error}. Check its quotes.") from error

    def _lines(self) -> Iterator[str]:
        for block in map(self._syntax.with_quoted_nulls_marked, self._blocks):
            # Bytes that are not UTF-8 are refused later, and only if they are in a column that is read.
            for line in io.StringIO(block.decode(errors="surrogateescape"), newline=""):
                self._taken.append(line)
                yield line
            if not self._taken:
                return
            if sum(map(len, self._taken)) > text_blocks.MAX_LINE_BYTES:
                raise line_too_long(self._syntax.source.name)
        raise csv.Error("a quote is never closed")

    def _check_quotes(self, fields: list[str]) -> None:
        """Refuse a row of several lines if a stray quote made it so, and some later quote happened to close that."""
        sep, lines = self._syntax.sep, self._taken
        last_line = self.line + len(lines) - 1
        tight = [re.sub(rf'" +(?=[{re.escape(sep)}\r\n])', '"', line) for line in lines]
        try:
            next(csv.reader(tight, delimiter=sep, skipinitialspace=True, strict=True))
        except csv.Error:
            raise csv.Error(f"a quote opens there, and what closes it on line {last_line} ends no field") from None
        are_rows = len(fields) > 1 and all(line.count(sep) + 1 == len(fields) and '""' not in line for line in lines)
        if self._syntax.check_layout and are_rows and (len(lines) > 2 or re.search(r'\d"', lines[-1])):
            raise InputError(
                f"Line {self.line} of {self._syntax.source.name} opens a quote that takes in the rows down to line "
                f"{last_line}. Check its quotes. {OVERRIDE}"
            )


def first_rows(syntax: TextSyntax) -> Generator[NumberedRow, None, None]:
    """Yield the rows from the start, for a look at the first few."""
    line = syntax.skip_lines + 1
    with closing(blocks_of(syntax.source, syntax.skip_lines, HEAD_BYTES)) as blocks:
        for block in blocks:
            parser = RowParser(syntax, chain([block], blocks), line)
            yield from parser
            line = parser.line


def read_delimited(
    syntax: TextSyntax,
    parse_block: Callable[[bytearray], ParsedBlock | None],
    parse_rows: Callable[[Iterable[NumberedRow]], Iterable[Batch]],
    trusts_blocks: Callable[[], bool] = lambda: True,
) -> Batches:
    """Read each block with `parse_block`, on any thread. Where that returns None, `parse_rows` gets its rows."""
    line = syntax.skip_lines + 1
    blocks = parse_ahead(parse_block, blocks_of(syntax.source, syntax.skip_lines), syntax.source)
    with syntax.source.reading(), closing(blocks):
        for block, parsed in blocks:
            if parsed is not None and trusts_blocks():
                yield replace(parsed.batch, numbers=_moved(parsed.batch.numbers, line))
                line += parsed.n_lines
            else:
                parser = RowParser(syntax, chain([block], (later for later, _ in blocks)), line)
                yield from parse_rows(parser)
                line = parser.line


def _moved(numbers: range | np.ndarray, by: int) -> range | np.ndarray:
    return range(numbers.start + by, numbers.stop + by) if isinstance(numbers, range) else numbers + by
