"""A table to write to: the steps that each dialect supplies, and the rows that go in."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, empty_batch, inverse
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.db.base.connection import Link
from fpcore.db.base.sql import TableName, quote, run
from fpcore.errors import TargetError
from fpcore.model.columns import SqlType

BATCH_ROWS = 1 << 15
#: Rows are put in key order this many at a time, which bounds the copy that it takes.
SORT_ROWS = 1 << 19


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    key: tuple[str, ...] = ()
    sql_types: Mapping[str, SqlType] = field(default_factory=dict)
    nullable: frozenset[str] = frozenset()
    #: Columns with one value for all rows, each as an array of that one. They come first.
    constants: Mapping[str, pa.Array] = field(default_factory=dict)
    #: Where among the table's columns a row number, `id`, goes.
    id_place: int | None = None

    @property
    def schema(self) -> pa.Schema:
        return self._complete(empty_batch(self.table.schema), 0).schema

    def _complete(self, batch: pa.RecordBatch, first: int) -> pa.RecordBatch:
        if self.id_place is not None:
            batch = batch.add_column(
                self.id_place, "id", as_arrow(np.arange(1, len(batch) + 1, dtype=np.int64) + first)
            )
        for place, (name, value) in enumerate(self.constants.items()):
            batch = batch.add_column(place, name, value.take(as_arrow(np.zeros(len(batch), np.int32))))
        return batch

    def batches(self, *, in_key_order: bool = False) -> Iterator[pa.RecordBatch]:
        """Key order makes an index quick to fill."""
        sort_by = [name for name in self.key if name in self.table.column_names and self.id_place is None]
        first = 0
        for start in range(0, len(self.table), SORT_ROWS):
            window = self.table.slice(start, SORT_ROWS)
            batches: Iterator[pa.RecordBatch]
            if in_key_order and sort_by:
                window = window.combine_chunks()
                order = order_by(*(_ranks(window[name].combine_chunks()) for name in sort_by))
                parts = (window.take(as_arrow(order[at : at + BATCH_ROWS])) for at in range(0, len(order), BATCH_ROWS))
                batches = (batch for part in parts for batch in part.to_batches())
            else:
                batches = iter(window.to_batches(BATCH_ROWS))
            for batch in batches:
                yield self._complete(batch, first)
                first += len(batch)

    def distinct(self, name: str) -> tuple[ColumnCodes, pa.Array]:
        """The distinct values of a column, or of its lists, and the codes that find them."""
        codes = ColumnCodes(name)
        if name in self.constants:
            chunks = [self.constants[name]]
        else:
            chunks = (
                self.table[name].chunks
                if name in self.table.column_names
                else [as_arrow(np.arange(1, len(self.table) + 1))]
            )
        for chunk in chunks:
            codes.encode(chunk.flatten() if isinstance(chunk, pa.ListArray) else chunk)
        return codes, codes.distinct()


def _ranks(column: pa.Array) -> np.ndarray:
    codes = ColumnCodes("key")
    encoded = codes.encode(column)
    return inverse(sort_order(codes.distinct())).take(encoded)


@dataclass(frozen=True)
class Column:
    """A column of an existing table."""

    type: Any
    has_default: bool
    #: It is one of several columns in a unique key.
    in_longer_key: bool


class Target(ABC):
    """Every method runs inside the write's transaction."""

    def __init__(self, link: Link, name: TableName, rows: Rows) -> None:
        self.link, self.name, self.rows = link, name, rows
        self.schema = rows.schema
        self.columns: dict[str, Column] = {}

    def run(self, sql: str, *values: Any) -> Any:
        return run(self.link.connection, sql, *values)

    def refuse(self, cause: str) -> TargetError:
        return TargetError(f"Nothing was written to {self.name}: {cause}")

    def fold(self, name: str) -> str:
        """A column's name as it is in `columns`."""
        return name

    @abstractmethod
    def find(self, *, exclusive: bool) -> bool:
        """Whether the table exists; if so, fill `columns`. Keep out creators, and writers if `exclusive`."""

    @abstractmethod
    def create(self) -> None:
        """Create the table and fill `columns`."""

    @abstractmethod
    def check_delete(self) -> bool:
        """Refuse if a DELETE would miss rows or reach other tables. Return whether triggers might keep rows."""

    @abstractmethod
    def check_values(self) -> None:
        """Refuse if a column would change a value."""

    @abstractmethod
    def equals(self, name: str, value: pa.Array) -> tuple[str, Any]:
        """A condition for `run` that the column has this one value, and its parameter."""

    @abstractmethod
    def insert(self, *, created: bool) -> int:
        """Write the rows, and return how many the table took."""

    def definitions(self, types: Sequence[str]) -> str:
        return ", ".join(
            f"{quote(name)} {type}{'' if name in self.rows.nullable else ' NOT NULL'}"
            for name, type in zip(self.schema.names, types, strict=True)
        )

    def check_columns(self) -> None:
        ours = {self.fold(name) for name in self.schema.names}
        missing = [name for name in self.schema.names if self.fold(name) not in self.columns]
        # An extra column within a longer key slices a history, which a plain replace would wipe.
        extra = [
            name
            for name, column in self.columns.items()
            if name not in ours and (not column.has_default or column.in_longer_key)
        ]
        if missing or extra:
            faults = [
                f"{what} {', '.join(names)}" for what, names in (("lacks", missing), ("also has", extra)) if names
            ]
            raise self.refuse(
                f"its columns are not this result's: it {' and '.join(faults)}. Choose another table, or alter it. "
                "An extra column needs a default, or a value in partition=."
            )

    def changed_value(self, name: str, type: str, value: Any) -> TargetError:
        return self.refuse(
            f"column {name}, of type {type}, would not keep {value!r} as it is. Change the column's type."
        )


def column_list(names: Sequence[str]) -> str:
    return ", ".join(map(quote, names))
