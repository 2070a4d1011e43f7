"""Finds the header of a table in a text file or a sheet, and picks the wanted fields from the rows below it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple, NoReturn

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, string_buffers
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.shape import NumberedRow, filled_fields, first_wide_row
from fpcore.encoding.layouts.table import Batch, Table
from fpcore.errors import InputError, LimitExceeded, suggest
from fpcore.files._scan import rows_with_edges
from fpcore.files.fields import FieldDecoder, raw_fields
from fpcore.files.options import FileOptions
from fpcore.model.columns import DecodedValues, find_column, folded_name

MAX_COLUMNS = 100_000
#: The row parser hands on about this many fields at once.
BATCH_FIELDS = 200_000

LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Header:
    #: Each column's name. A column that is skipped has none.
    names: list[str]
    #: How many of the file's lines come before the first row of data.
    lines_above: int
    #: Whether the names are the file's own, and not the numbers that `header=False` gives.
    is_written: bool


def find_header(rows: Sequence[NumberedRow], file: FileOptions, options: TableOptions) -> Header | None:
    """Return the first row that has all the named columns, or else the first wide one. What is above it is a title."""
    if not file.header:
        named = [int(name) for name in options.named_columns if name.isdecimal()]
        width = max([len(fields) for _, fields in rows] or named, default=1)
        return Header(_names(map(str, range(1, width + 1)), file), rows[0][0] - 1 if rows else 0, is_written=False)
    wanted = options.named_columns
    if not wanted or all(map(str.isdigit, wanted)):  # Numbers would be found in some row of data.
        rows = [row] if (row := first_wide_row(rows)) else []
    for number, fields in rows:
        names = _names(fields, file)
        if all(find_column(name, names) is not None for name in wanted):
            return Header(names, number + len(LINE_END.findall(",".join(fields))), is_written=True)
    return None


def refuse_header(rows: Iterable[NumberedRow], file: FileOptions, options: TableOptions, source: str) -> NoReturn:
    """Say which column is missing from the likeliest header."""
    candidates = [names for _, fields in rows if (names := filled_fields(fields))]
    if not candidates:
        raise InputError(f"{source} is empty, with not even a header.")
    wanted = {name.casefold() for name in options.named_columns}
    likeliest = max(candidates, key=lambda names: (len(wanted & set(map(str.casefold, names))), min(len(names), 2)))
    for name in options.named_columns:
        if find_column(name, likeliest) is None:
            raise InputError(
                f"There is no column {name!r} in {source}. {suggest(name, likeliest)} "
                "If the file has no header, pass header=False, and its columns are called '1', '2' and so on."
            )
    if file.skip_columns:
        raise InputError(f"skip_columns= skips one of the columns to read in {source}.")
    raise InputError(f"{source} does not start with its header. Pass skip_rows=, or header=False if it has none.")


def _names(fields: Iterable[str], file: FileOptions) -> list[str]:
    names = list(islice(map(str.strip, fields), MAX_COLUMNS + 1))
    if len(names) > MAX_COLUMNS:
        raise LimitExceeded(f"The table has more than {MAX_COLUMNS:,} columns, which is fpcore's limit.")
    return ["" if place < file.skip_columns else name for place, name in enumerate(names)]


def _folded(field: str) -> str:
    """Where exports were joined, a later header may have another letter case, and its own byte order mark."""
    return folded_name(field.strip().lstrip("\ufeff").strip('"'))


class FieldTable(Table):
    """A table whose cells are text fields."""

    is_text = True

    def __init__(self, source: str, header: Header, file: FileOptions, options: TableOptions) -> None:
        super().__init__(source, header.names)
        self.header = header
        #: Whether a row may end before its last wanted column, as one with fewer items than columns does.
        self.allows_short_rows = len(options.item_columns) > 1 and options.layout is None
        self.needs_every_column = options.needs_every_column
        self.skip_columns = file.skip_columns
        self.null_values = file.null_values
        self._decoder = FieldDecoder(file)

    @property
    def places(self) -> Sequence[int]:
        return [place for place, name in enumerate(self.names) if name]

    def decoder(self, place: int) -> Decoder:
        return self._decoder

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return self._decoder.normalize(decoded)


class Suspects(NamedTuple):
    """Whether some row may be a header, and whether some row may be blank."""

    header: bool
    blank: bool


class Body:
    """Picks some columns from the rows below a header. It skips blank rows, and follows a header that comes again."""

    def __init__(self, table: FieldTable, places: Sequence[int]) -> None:
        self._table, self._places = table, list(places)
        self._first_header = list(map(_folded, table.names))
        self._wanted = [self._first_header[place] for place in places]
        self._names = set(self._first_header) - {""}
        #: Names that are numbers or single letters would be found among the data.
        self._may_repeat = table.header.is_written and any(
            len(name) > 1 and not name.isdigit() for name in self._wanted
        )
        #: Where the wanted columns are under the latest header, and how wide that is.
        self._positions, self._width = list(places), len(table.names)
        self._first_bytes = _edge_bytes(self._names, 0, others=b"\xc2\xe1\xe2\xe3\xef")
        self._last_bytes = _edge_bytes(self._names, -1, others=bytes(range(0x80, 0xC0)))

    @property
    def has_moved(self) -> bool:
        """Whether a later header has put the columns elsewhere than the first."""
        return self._positions != self._places or self._width != len(self._first_header)

    def batch(self, columns: Sequence[pa.Array], numbers: range | np.ndarray) -> Batch:
        """Make a batch of the wanted columns, or of the first few of them."""
        return Batch(dict(zip(self._places, columns, strict=False)), numbers, "line {} of " + self._table.source)

    def batches(self, rows: Iterable[NumberedRow]) -> Iterator[Batch]:
        """Take the rows one by one, which forgives rows that are padded or cut short."""
        picked = self._picked(rows)
        while some := list(islice(picked, 1 + BATCH_FIELDS // len(self._places))):
            numbers, fields = zip(*some, strict=True)
            yield self.batch(list(map(raw_fields, zip(*fields, strict=True))), np.array(numbers, np.int64))

    def suspects(self, columns: Sequence[pa.Array]) -> Suspects:
        """Look at two of the columns for rows that are not data."""
        found = [self._odd_fields(column) for column in columns[:2]]
        return Suspects(
            header=self._may_repeat and any(fields & self._names for fields in found),
            blank=all("" in fields for fields in found),
        )

    def _odd_fields(self, column: pa.Array) -> set[str]:
        """Return, folded, the few distinct fields that start and end as a column's name or a blank does."""
        rows, has_empty = rows_with_edges(*string_buffers(column), self._first_bytes, self._last_bytes)
        fields = column.take(as_arrow(rows)).unique().to_pylist() if len(rows) else []
        return {_folded(field.decode(errors="replace")) for field in fields} | ({""} if has_empty else set())

    def _picked(self, rows: Iterable[NumberedRow]) -> Iterator[tuple[int, list[str]]]:
        telltale = max((word for name in self._wanted for word in name.split()), key=len, default="")
        for number, fields in rows:
            text = "".join(fields)
            if not text.strip():
                continue
            if self._may_repeat and telltale in text.casefold() and self._follow_header(number, fields):
                continue
            if len(fields) != self._width:
                fields = self._fitted(number, fields)
            yield number, [fields[position] for position in self._positions]

    def _fitted(self, number: int, fields: list[str]) -> list[str]:
        is_short = len(fields) <= max(self._positions) and not self._table.allows_short_rows
        if is_short or "".join(fields[self._width :]).strip():
            expected = "its header has" if self._table.header.is_written else "the first lines have"
            raise InputError(
                f"Line {number} of {self._table.source} has {len(fields)} fields, but {expected} {self._width}. "
                "Put quotes around a field that holds the separator, and remove any titles or notes among the rows."
            )
        return fields + [""] * (self._width - len(fields))

    def _follow_header(self, number: int, fields: list[str]) -> bool:
        """If the row is a header, find the columns under it and return True."""
        names = list(map(_folded, fields))
        shared = self._names.intersection(names)
        if 2 * len(shared) <= len(self._names) and not (len(shared) > 1 and shared.issuperset(self._wanted)):
            return False
        if self._table.needs_every_column and (new := set(names[self._table.skip_columns :]) - self._names - {""}):
            raise InputError(
                f"Line {number} of {self._table.source} is another header, with a column that the first does not "
                f"have: {fields[names.index(min(new))].strip()!r}. Give the joined exports the same names."
            )
        if all(names[place : place + 1] == [name] for place, name in zip(self._places, self._wanted, strict=True)):
            self._positions = self._places
        else:
            for place, name in zip(self._places, self._wanted, strict=True):
                if names.count(name) != 1:
                    raise InputError(
                        f"Line {number} of {self._table.source} is another header, which does not have one column "
                        f"called {self._table.names[place]!r}. Give the joined exports the same names."
                    )
            self._positions = list(map(names.index, self._wanted))
        self._width = len(fields)
        return True


def _edge_bytes(names: Iterable[str], edge: int, others: bytes) -> np.ndarray:
    """Mark the bytes that can be at one end of such a name, in any letter case, or of white space or a quote."""
    marks = np.zeros(256, np.uint8)
    marks[: ord(" ") + 1] = marks[ord('"')] = marks[list(others)] = 1
    letters = {name[edge] for name in names}
    marks[[spelling.encode(errors="replace")[edge] for each in letters for spelling in (each, each.upper())]] = 1
    return marks
