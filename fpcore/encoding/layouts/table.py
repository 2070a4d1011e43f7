"""What the layouts need from a source: named columns, read in batches."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Hashable, Iterable, Iterator, Mapping, Sequence, Set
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, empty_batch, plain, without_views
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.layouts.options import TableOptions
from fpcore.errors import InputError
from fpcore.model.columns import DecodedValues, find_columns, folded_name

#: How many of the first rows are looked at to judge a layout.
SAMPLE_ROWS = 2000

Positions = NDArray[np.intp]


@dataclass(frozen=True)
class ScatteredCells:
    """Those cells of some columns of flags that are not plainly zero."""

    rows: NDArray[np.integer]
    places: NDArray[np.integer]
    cells: pa.Array


@dataclass(frozen=True)
class Batch:
    """Some rows of a table."""

    #: The raw cells, by their column's place in the header.
    cells: Mapping[int, pa.Array]
    #: Each row's line number in a text file or a sheet, and otherwise its position from 0.
    numbers: range | NDArray[np.int64]
    #: Where the rows come from, in words that follow a row's number: "line {} of orders.csv".
    origin: str
    #: What is added to `numbers` so that the rows of several files have different keys.
    key_offset: int = 0
    #: It stands for the columns that `cells` lacks. Only `Table.flag_batches` gives it.
    scattered: ScatteredCells | None = None

    def __len__(self) -> int:
        return len(self.numbers)

    def column(self, place: int) -> pa.Array:
        """Return a column's raw cells in a form that Arrow's compute functions take."""
        cells = self.cells[place]
        if pa.types.is_run_end_encoded(cells.type):
            cells = pc.run_end_decode(cells)
        if isinstance(cells.type, pa.OpaqueType):  # ADBC wraps the text of a Postgres `numeric` in one.
            cells = cells.storage
        if pa.types.is_decimal(cells.type) and cells.type.bit_width < 128:
            cells = cells.cast(pa.decimal128(cells.type.precision, cells.type.scale))
        return cells

    def row_keys(self) -> pa.Array:
        """Return each row's basket key, for a source that has one basket a row."""
        return as_arrow(self.row_numbers() + self.key_offset)

    def locate(self, row: int) -> str:
        return self.origin.replace("{}", f"{self.numbers[row]}", 1)

    def part(self, first: int, last: int) -> Self:
        cells = {place: self.column(place)[first:last] for place in self.cells}
        return replace(self, cells=cells, numbers=self.numbers[first:last])

    def take(self, rows: Positions, places: Sequence[int] | None = None) -> Self:
        """Return only these rows, and only the columns at `places` if those are given."""
        indices = as_arrow(rows)
        cells = {place: without_views(self.column(place)).take(indices) for place in places or self.cells}
        return replace(self, cells=cells, numbers=self.row_numbers()[rows])

    def row_numbers(self) -> NDArray[np.int64]:
        numbers = self.numbers
        return np.arange(numbers.start, numbers.stop, dtype=np.int64) if isinstance(numbers, range) else numbers


Batches = Generator[Batch, None, None]


def numbered_batches(
    stream: Iterable[pa.RecordBatch], schema: pa.Schema, places: Sequence[int], source: str
) -> Batches:
    """Number the rows of Arrow batches from 0. The batches have `schema`, whose columns are those at `places`."""

    def batch(rows: pa.RecordBatch, first: int) -> Batch:
        cells = dict(zip(places, rows.columns, strict=True))
        return Batch(cells, range(first, first + len(rows)), "row {} of " + source)

    first = 0
    for rows in stream:
        yield batch(rows, first)
        first += len(rows)
    if not first:  # An empty batch still gives the result its types.
        yield batch(empty_batch(schema), first)


class Table(ABC):
    """A text file, a sheet, a Parquet file or a frame."""

    #: Whether all cells are raw text, which one decoder reads. A raw cell may or may not keep its leading spaces, since
    #: parsers differ in that, so nothing may depend on them.
    is_text = False
    #: The texts that stand for a missing value, or None if the source takes no `null_values=`.
    null_values: Sequence[str] | None = None
    #: Whether each of the source's own rows held a list of records, which are now rows with one number.
    has_records = False
    #: The columns that the source declares to mark one item each, in a table of attributes.
    flag_places: Set[int] = frozenset()

    def __init__(self, source: str, labels: Sequence[Hashable]) -> None:
        self.source = source
        #: The header as the source has it. A pandas frame's labels need not be text.
        self.labels = list(labels)
        self.names = [str(label) for label in labels]

    @property
    def places(self) -> Sequence[int]:
        """The places of all the columns that may be read."""
        return range(len(self.names))

    @abstractmethod
    def batches(self, places: Sequence[int]) -> Batches:
        """Read the columns at these places, in the order of the rows. A table is read only once."""

    def flag_batches(self, places: Sequence[int], flags: Sequence[int]) -> Batches:
        """Like `batches`, with more columns that hold flags. A source may give those as scattered cells."""
        return self.batches([*places, *flags])

    def decoder(self, place: int) -> Decoder:
        """Return what turns a column's raw cells into their values. It is valid once reading has begun."""
        return decode_plain

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        """Apply the source's rules of spelling to items that were cut out of its cells."""
        return decoded

    def with_nulls(self, cells: pa.Array) -> pa.Array:
        """Return typed cells with NULL for each that the source's format takes for missing."""
        return cells

    def values(self, batch: Batch, place: int) -> pa.Array:
        """Return the value of each of a column's cells, with NULL for a missing one."""
        cells = plain(batch.column(place))
        return cells if pa.types.is_nested(cells.type) else self.decoder(place)(cells).values


class Sample:
    """The first rows of some batches, which are kept so that reading can still begin with them."""

    def __init__(self, table: Table, batches: Iterator[Batch]) -> None:
        self._table = table
        self._first: list[Batch] = []
        n_rows = 0
        while n_rows < SAMPLE_ROWS and (batch := next(batches, None)) is not None:
            self._first.append(batch)
            n_rows += len(batch)
        self._rest = batches

    def has_rows(self) -> bool:
        return any(map(len, self._first))

    def values(self, place: int) -> pa.Array:
        """Return a column's first values."""
        heads = (replace(batch, cells={place: batch.column(place)[:SAMPLE_ROWS]}) for batch in self._first)
        parts = [self._table.values(head, place) for head in heads]
        parts = [part for part in parts if part.type == parts[-1].type]
        return pa.concat_arrays(parts)[:SAMPLE_ROWS] if parts else pa.nulls(0, pa.string())

    def all_batches(self) -> Iterator[Batch]:
        """Return the sampled batches and then the rest."""
        return chain(self._first, self._rest)


class JoinedTable(Table):
    """Tables of one format, whose columns are matched by name. A column that is read must be in each of them."""

    def __init__(self, tables: Sequence[Table], source: str, options: TableOptions) -> None:
        first = tables[0]
        known = {folded_name(name) for name in first.names}
        others = {folded_name(table.names[place]): table.names[place] for table in tables[1:] for place in table.places}
        super().__init__(source, first.names + [name for folded, name in others.items() if folded not in known])
        self._tables, self._options = tables, options
        self.is_text, self.null_values, self.flag_places = first.is_text, first.null_values, first.flag_places

    @property
    def places(self) -> Sequence[int]:
        first = self._tables[0]
        return [*first.places, *range(len(first.names), len(self.names))]

    def batches(self, places: Sequence[int]) -> Batches:
        located = [self._places_in(table, places) for table in self._tables]
        for table, own_places in zip(self._tables, located, strict=True):
            if self._options.needs_every_column and sorted(own_places) != list(table.places):
                raise InputError(
                    f"The columns of {table.source} do not match the other files' one to one, since some names are "
                    "the same or differ only in letter case. Rename them."
                )

        def batches_of(table: Table, own_places: list[int]) -> Batches:
            with closing(table.batches(own_places)) as batches:
                for batch in batches:
                    cells = {place: batch.cells[own] for place, own in zip(places, own_places, strict=True)}
                    yield replace(batch, cells=cells)

        return in_turn(map(batches_of, self._tables, located))

    def decoder(self, place: int) -> Decoder:
        return self._tables[0].decoder(place)

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return self._tables[0].normalize(decoded)

    def with_nulls(self, cells: pa.Array) -> pa.Array:
        return self._tables[0].with_nulls(cells)

    def _places_in(self, table: Table, places: Sequence[int]) -> list[int]:
        if all(table.names[place : place + 1] == [self.names[place]] for place in places):
            return list(places)
        found = find_columns([self.names[place] for place in places], table.names, table.source)
        return [found[self.names[place]] for place in places]


def in_turn(files: Iterable[Batches]) -> Batches:
    """Yield the batches of one file after another. A later file's row keys carry on from the last of the one before."""
    key_offset = next_offset = 0
    for file in files:
        with closing(file) as batches:
            for batch in batches:
                yield replace(batch, key_offset=key_offset)
                if len(batch):
                    next_offset = key_offset + int(batch.numbers[-1]) + 1
        key_offset = next_offset
