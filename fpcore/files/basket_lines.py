"""One basket a line. A basket's key is its line number."""

import re
from array import array
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_mask, list_offsets, strings_from
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.lists import encode_baskets
from fpcore.errors import InputError
from fpcore.files.blocks import NeedsRowParser, blocks_of, parse_each
from fpcore.files.fields import trimmed
from fpcore.files.layout import check_layout, choose_separator
from fpcore.files.source import FileSource, NumberedRow
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets

SAMPLE_ROWS = 2000

#: What `str.strip` takes off, as part of a class in a regular expression.
_SPACES = r"\t-\r\x1c-\x1f\x85\p{Z}"


def read_basket_text(source: FileSource, sep: str | None, skip_columns: int, check: bool) -> EncodedBaskets:
    head = source.head()[:SAMPLE_ROWS]
    hinted = bool(head) and head[0].strip("\r\n")[:-1] == "sep="  # as Excel reads and some exports write
    sep = sep or (head[0][4] if hinted else choose_separator(head, source.name, source.has_suffix(".dat")))
    has_quotes = any('"' in line for line in head)
    with closing(source.rows(sep) if sep != " " or has_quotes else _words(source)) as numbered:
        rows = _checked(islice(numbered, hinted, None), source, skip_columns, check)
        if not has_quotes:
            with suppress(NeedsRowParser):
                return _read_blocks(source, sep, source.skip_rows + hinted, skip_columns)
        return _read_rows(rows, source, skip_columns, check)


def read_basket_rows(rows: Iterable[NumberedRow], source: FileSource, skip_columns: int, check: bool) -> EncodedBaskets:
    return _read_rows(_checked(iter(rows), source, skip_columns, check), source, skip_columns, check)


def _words(source: FileSource) -> Generator[NumberedRow, None, None]:
    with source.lines() as lines:
        yield from enumerate(map(str.split, lines), source.skip_rows + 1)


def _checked(rows: Iterator[NumberedRow], source: FileSource, skip_columns: int, check: bool) -> Iterator[NumberedRow]:
    sample = list(islice(rows, SAMPLE_ROWS * check))
    check_layout([fields[skip_columns:] for _, fields in sample], source.name, source.skip_rows, skip_columns)
    return chain(sample, rows)


def _read_rows(rows: Iterable[NumberedRow], source: FileSource, skip_columns: int, check: bool) -> EncodedBaskets:
    numbers = array("q")

    def baskets() -> Iterator[list[str]]:
        for number, fields in rows:
            if text := "".join(fields).strip():
                if check and "\n" in text:
                    raise InputError(
                        f"An item on line {number} of {source.name} runs over several lines. Check its quotes. "
                        "If the file is right as it is, pass check_layout=False."
                    )
                numbers.append(number)
                yield fields[skip_columns:] if skip_columns else fields

    return encode_baskets(baskets(), source.name, trimmed, numbers)


def _read_blocks(source: FileSource, sep: str, skip_lines: int, skip_columns: int) -> EncodedBaskets:
    """For a file with no quotes, where a line's fields are simply what lies between its separators."""
    encoder = Encoder(Roles((), "item"), source.name)

    def numbered() -> Generator[tuple[int, bytearray], None, None]:
        first = skip_lines + 1
        with closing(blocks_of(source, skip_lines)) as blocks:
            for block in blocks:
                yield first, block
                first += block.count(b"\n")

    def parse(numbered_block: tuple[int, bytearray]) -> None:
        first, block = numbered_block
        lines = _lines(block)
        filled = pc.match_substring_regex(lines, rf"[^{_SPACES}\x{{{ord(sep):x}}}]")
        lines = lines.filter(filled)
        fields = (
            pc.utf8_split_whitespace(pc.utf8_trim_whitespace(lines)) if sep == " " else pc.split_pattern(lines, sep)
        )
        offsets, items = list_offsets(fields), fields.flatten()
        sizes = np.diff(offsets)
        if skip_columns and len(sizes):
            if int(sizes.min()) <= skip_columns:
                raise NeedsRowParser
            sizes -= skip_columns
            items = items.take(as_arrow(np.delete(np.arange(len(items)), offsets[:-1, None] + np.arange(skip_columns))))
        numbers = first + np.flatnonzero(as_mask(filled))
        encoder.add({ROW_NUMBER: as_arrow(np.repeat(numbers, sizes)), "item": items})

    parse_each(parse, numbered(), source)
    return encoder.finish({"item": trimmed})


def _lines(block: bytearray) -> pa.Array:
    if b'"' in block or (b"\r" in block and re.search(b"\r[^\n]", block)):
        raise NeedsRowParser
    try:
        text = strings_from(np.array([0, len(block)], np.int64), block).cast(pa.large_string())
    except pa.ArrowInvalid as error:
        raise UnicodeError from error
    return pc.split_pattern(text, "\n").flatten()
