"""Order lines under a header, from text or a spreadsheet."""

import csv
import secrets
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce
from itertools import chain, islice, starmap
from typing import NoReturn, Self

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

from fpcore.columnar.arrays import text_scalar
from fpcore.encoding.encoder import Encoder
from fpcore.errors import InputError
from fpcore.files.blocks import NeedsRowParser, blocks_of, parse_each
from fpcore.files.fields import trimmed
from fpcore.files.source import FileSource, NumberedRow
from fpcore.model.columns import DecodedValues, Roles, find_column, find_columns
from fpcore.model.encoded import EncodedBaskets

SEPARATORS = ",;\t|"
HEADER_WITHIN = 100
BATCH_ROWS = 20_000


@dataclass(frozen=True)
class Header:
    #: Its place among the rows, from 0.
    row: int
    names: list[str]
    places: dict[str, int]

    @classmethod
    def find(cls, rows: Iterable[Sequence[str]], roles: Roles, skip_columns: int) -> Self | None:
        """The first row that names every column. Whatever stands above it is a title."""
        for row, fields in enumerate(islice(rows, HEADER_WITHIN)):
            names = ["" if place < skip_columns else field.strip() for place, field in enumerate(fields)]
            if all(find_column(name, names) is not None for name in roles.names):
                return cls(row, names, find_columns(roles.names, names, ""))
        return None


def refuse_header(rows: Iterable[Sequence[str]], roles: Roles, source: str) -> NoReturn:
    """Say which column is missing from the likeliest header."""
    candidates = [names for fields in rows if (names := [field.strip() for field in fields if field.strip()])]
    if not candidates:
        raise InputError(f"{source} is empty, with not even a header.")
    wanted = {name.casefold() for name in roles.names}
    likeliest = max(
        candidates, key=lambda names: (len(wanted & {name.casefold() for name in names}), min(len(names), 2))
    )
    find_columns(roles.names, likeliest, source)
    raise InputError(f"skip_columns= skips one of the columns to read in {source}.")


def read_text_table(source: FileSource, roles: Roles, sep: str | None, skip_columns: int) -> EncodedBaskets:
    lines = source.head(1 << 16)[:HEADER_WITHIN]
    splits = {
        each: [next(csv.reader([line[:100_000]], delimiter=each, skipinitialspace=True), []) for line in lines]
        for each in sep or SEPARATORS
    }
    for each, rows in splits.items():
        if header := Header.find(rows, roles, skip_columns):
            with suppress(NeedsRowParser):
                return _read_blocks(source, roles, header, each)
            below = (row for row in source.rows(each) if row[0] > source.skip_rows + header.row + 1)
            return read_columns(_columns_of(below, header, source.name), roles, header, source.name)
    refuse_header(chain.from_iterable(zip(*splits.values(), strict=True)), roles, source.name)


def _columns_of(rows: Iterable[NumberedRow], header: Header, source: str) -> Iterator[dict[str, pa.Array]]:
    """The forgiving way, for rows below the header: they may be padded or cut short."""
    width, needed = len(header.names), max(header.places.values()) + 1

    def tidy() -> Iterator[list[str]]:
        for number, fields in rows:
            if len(fields) >= needed and not "".join(fields[width:]).strip():
                yield fields
            elif "".join(fields).strip():
                raise InputError(
                    f"Line {number} of {source} has {len(fields)} fields, but its header has {width}. "
                    "Put quotes around a field that holds the separator, and remove any notes below the table."
                )

    lines = tidy()
    while batch := list(islice(lines, BATCH_ROWS)):
        yield {name: pa.array([row[at] for row in batch], pa.large_string()) for name, at in header.places.items()}


def read_columns(batches: Iterable[dict[str, pa.Array]], roles: Roles, header: Header, source: str) -> EncodedBaskets:
    """Batches of the fields below the header. Where exports were joined, the header comes again."""

    def repeats_header(name: str, fields: pa.Array) -> pa.Array:
        bare = pc.utf8_ltrim(pc.utf8_trim_whitespace(fields), "\ufeff")
        return pc.equal(bare, text_scalar(header.names[header.places[name]]))

    encoder = Encoder(roles, source)
    for columns in batches:
        if repeats_header(roles.item, columns[roles.item]).true_count:
            kept = pc.invert(reduce(pc.and_, starmap(repeats_header, columns.items())))
            columns = {name: fields.filter(kept) for name, fields in columns.items()}
        encoder.add(columns)
    return encoder.finish(dict.fromkeys(roles.names, trimmed))


def _read_blocks(source: FileSource, roles: Roles, header: Header, sep: str) -> EncodedBaskets:
    """With PyArrow's parser, which is strict."""
    # This row ends each block. If it does not come back, the block ended inside quotes.
    end_mark = secrets.token_hex(8)
    end_row = f"\n{sep.join([end_mark] * len(header.names))}\n".encode()
    wanted = [str(place) for place in dict.fromkeys(header.places.values())]
    options = {
        "parse_options": arrow_csv.ParseOptions(
            delimiter=sep, invalid_row_handler=lambda row: "error" if row.text.replace(sep, "").strip() else "skip"
        ),
        "convert_options": arrow_csv.ConvertOptions(
            column_types=dict.fromkeys(wanted, pa.binary()), include_columns=wanted
        ),
    }
    names = list(map(str, range(len(header.names))))
    encoder = Encoder(roles, source.name)

    def parse(block: bytearray) -> None:
        block += end_row
        read_options = arrow_csv.ReadOptions(use_threads=False, block_size=len(block) + 1, column_names=names)
        try:
            table = arrow_csv.read_csv(pa.py_buffer(block), read_options, **options)
        except pa.ArrowInvalid as error:
            raise NeedsRowParser from error
        if not len(table) or table[wanted[0]][-1].as_py() != end_mark.encode():
            raise NeedsRowParser
        for batch in table[:-1].to_batches():
            encoder.add({name: batch[str(place)] for name, place in header.places.items()})

    def decode(raw: pa.Array) -> DecodedValues:
        decoded = trimmed(raw)
        quoted_after_a_space = decoded.same is not None and pc.any(pc.match_substring_regex(raw, r'^ +"')).as_py()
        if (
            quoted_after_a_space
            or pc.any(pc.equal(decoded.values, text_scalar(header.names[header.places[roles.item]]))).as_py()
        ):
            raise NeedsRowParser
        return decoded

    parse_each(parse, blocks_of(source, source.skip_rows + header.row + 1), source)
    return encoder.finish(dict.fromkeys(roles.names, decode))
