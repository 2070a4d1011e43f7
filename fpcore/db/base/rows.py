"""The rows that go into a table, and the batches in which they are sent."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import Codes, as_arrow, empty_batch, inverse
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.db.base.interrupts import raise_held_interrupt
from fpcore.db.base.values import element_type, json_lists, list_depth
from fpcore.model.columns import SqlType

#: The name of the column that numbers the rows of a result that has no key.
ROW_ID = "id"

BATCH_ROWS = 1 << 15
#: Rows are put in key order a window at a time. These two limits bound the copies, however long the texts are.
WINDOW_ROWS = 1 << 19
WINDOW_BYTES = 1 << 26


@dataclass(frozen=True)
class Rows:
    table: pa.Table
    #: The columns of the primary key, constants and `id` included.
    key: tuple[str, ...] = ()
    #: The types that the columns had in the source database, where known.
    sql_types: Mapping[str, SqlType] = field(default_factory=dict)
    nullable: frozenset[str] = frozenset()
    #: The text columns that hold JSON.
    json_columns: frozenset[str] = frozenset()
    #: Columns with one value for all rows, each as an array of that one value. They come first.
    constants: Mapping[str, pa.Array] = field(default_factory=dict)
    #: Where among the table's columns the row number goes, if there is to be one.
    id_place: int | None = None

    def __len__(self) -> int:
        return self.table.num_rows

    @cached_property
    def schema(self) -> pa.Schema:
        """Every column that is written, in order."""
        return self._completed(empty_batch(self.table.schema), 0).schema

    def batches(self, *, in_key_order: bool = False) -> Iterator[pa.RecordBatch]:
        """The rows with every column. Key order makes an index quick to fill."""
        sort_by = [name for name in self.key if name in self.table.column_names]
        sorts = in_key_order and self.id_place is None and bool(sort_by)
        rows_before = 0
        for window in self._windows():
            for batch in _sorted_batches(window, sort_by) if sorts else window.to_batches(BATCH_ROWS):
                raise_held_interrupt()
                yield self._completed(batch, rows_before)
                rows_before += len(batch)

    def chunks(self, name: str) -> list[pa.Array]:
        """All the values of a column, or of its lists."""
        if name in self.constants:
            return [self.constants[name]]
        if name not in self.table.column_names:
            return [_row_ids(0, len(self))]
        column = self.table[name]
        return (pc.list_flatten(column, recursive=True) if pa.types.is_list(column.type) else column).chunks

    def with_nested_lists_as_json(self) -> "Rows":
        """The same rows, in which each list of lists is JSON text."""
        table, nested = self.table, [column.name for column in self.table.schema if list_depth(column.type) > 1]
        for name in nested:
            texts = pa.chunked_array([json_lists(chunk) for chunk in table[name].chunks], pa.string())
            table = table.set_column(table.column_names.index(name), name, texts)
        sql_types = {name: type for name, type in self.sql_types.items() if name not in nested}
        return replace(self, table=table, sql_types=sql_types, json_columns=self.json_columns.union(nested))

    def codes(self, name: str) -> ColumnCodes:
        """A numbering of the distinct values of a column, or of its lists."""
        codes = ColumnCodes(name)
        codes.encode(pa.nulls(0, element_type(self.schema.field(name).type)))  # Even with no rows, it has the type.
        for chunk in self.chunks(name):
            codes.encode(chunk)
        return codes

    def _windows(self) -> Iterator[pa.Table]:
        start = 0
        while start < len(self):
            window = self.table.slice(start, WINDOW_ROWS)
            while len(window) > 1 and window.nbytes > WINDOW_BYTES:
                window = window.slice(0, len(window) // 2)
            yield window
            start += len(window)

    def _completed(self, batch: pa.RecordBatch, rows_before: int) -> pa.RecordBatch:
        if self.id_place is not None:
            batch = batch.add_column(self.id_place, ROW_ID, _row_ids(rows_before, len(batch)))
        for place, (name, value) in enumerate(self.constants.items()):
            batch = batch.add_column(place, name, value.take(as_arrow(np.zeros(len(batch), np.int32))))
        return batch


def _row_ids(rows_before: int, n: int) -> pa.Array:
    return as_arrow(np.arange(rows_before + 1, rows_before + n + 1, dtype=np.int64))


def _sorted_batches(window: pa.Table, names: list[str]) -> Iterator[pa.RecordBatch]:
    window = window.combine_chunks()
    order = order_by(*(_ranks(window[name].combine_chunks()) for name in names))
    for start in range(0, len(order), BATCH_ROWS):
        yield from window.take(as_arrow(order[start : start + BATCH_ROWS])).to_batches()


def _ranks(column: pa.Array) -> Codes:
    """Each value's place among the column's distinct values."""
    codes = ColumnCodes("key")
    encoded = codes.encode(column)
    return inverse(sort_order(codes.distinct())).take(encoded)
