"""Lays out a miner's integer findings as the rows of a result."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow
from fpcore.mining.job import Job
from fpcore.model.amounts import Amounts
from fpcore.model.catalog import Catalog
from fpcore.model.columns import SqlType
from fpcore.model.measures import OF_VALUES
from fpcore.model.schema import ITEM_ROLES, Column, Kind, Role, Schema, check_names

#: A segment column cannot have these names, because `recommend` and labels give them to columns of their own.
RESERVED_NAMES = ("item", "left_label", "right_label")
#: A table's column for decimal values has no fixed scale, since a later run's values may have more places.
_ANY_DECIMAL = SqlType("postgresql", "numeric")
#: A batch of texts as long as this could pass the 2 GB that Arrow's usual string type can hold.
_LONG_TEXT_BYTES = 2048
PAIR_COLUMNS = (
    Column("left_item", Role.ITEM, label="left_label"),
    Column("right_item", Role.ITEM, label="right_label"),
)


class ItemLists(NamedTuple):
    """A list of item codes for each row: row i has `codes[offsets[i]:offsets[i + 1]]`."""

    offsets: Codes
    codes: Codes


class StepLists(NamedTuple):
    """A sequence for each row: row i has the lists of `codes` from `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Codes
    codes: ItemLists


#: A column's values in some rows. For an item column these are item codes.
Values: TypeAlias = NDArray | ItemLists | StepLists | pa.Array


def measure_columns(names: Iterable[str], amounts: Amounts | None = None) -> list[Column]:
    """The columns of some measures. Give `amounts` if values may be among them."""
    is_decimal = amounts is not None and pa.types.is_decimal(amounts.type)
    return [Column(name, Role.MEASURE, _ANY_DECIMAL if is_decimal and name in OF_VALUES else None) for name in names]


def segment_columns(catalog: Catalog) -> list[Column]:
    return [Column(name, Role.SEGMENT, catalog.sql_types.get(name)) for name in catalog.segments]


class Layout:
    """One result's columns: the segments first, then the miner's own, then the labels of its item columns.

    The miner gives each of its item columns the name that its labels would have. They get that column only if the
    baskets have labels.
    """

    def __init__(
        self,
        catalog: Catalog,
        kind: Kind,
        columns: Sequence[Column],
        *,
        key: tuple[str, ...] = (),
        is_ranked: bool = False,
        is_directed: bool = True,
    ) -> None:
        self._catalog = catalog
        self._items = _with_room(catalog.items)
        self._labels = None if catalog.labels is None else _with_room(catalog.labels)
        self._segments = {name: _with_room(values) for name, values in catalog.segments.items()}
        self._own = [self._complete(column) for column in columns]
        labels = [Column(column.label, Role.LABEL, nullable=True) for column in self._own if column.label]
        segments = segment_columns(catalog)
        check_names(segments, [*self._own, *labels], RESERVED_NAMES)
        self.schema = Schema(kind, (*segments, *self._own, *labels), key, is_ranked, is_directed)

    def _complete(self, column: Column) -> Column:
        if column.role not in ITEM_ROLES:
            return column
        catalog = self._catalog
        label = None if catalog.labels is None else column.label
        return replace(column, sql_type=catalog.sql_types.get(catalog.item_column), label=label)

    def batch(self, segments: NDArray, values: Mapping[str, Values]) -> pa.RecordBatch:
        """Some rows of the result, from each row's segment number and the values of the miner's own columns."""
        arrays = {name: decode(segment_values, segments) for name, segment_values in self._segments.items()}
        for column in self._own:
            given = values[column.name]
            if column.role in ITEM_ROLES:
                arrays[column.name] = decode(self._items, given)
            else:
                arrays[column.name] = as_arrow(given) if isinstance(given, np.ndarray) else given
            if column.label:
                arrays[column.label] = decode(self._labels, given)
        names = [column.name for column in self.schema.columns]
        return pa.RecordBatch.from_arrays([arrays[name] for name in names], names=names)


def _with_room(values: pa.Array) -> pa.Array:
    """The values, in a type in which a batch can repeat them without overflowing."""
    larger = {pa.string(): pa.large_string(), pa.binary(): pa.large_binary()}
    if values.type not in list(larger) or (pc.max(pc.binary_length(values)).as_py() or 0) < _LONG_TEXT_BYTES:
        return values
    return values.cast(larger[values.type])


def decode(values: pa.Array, codes: Values) -> pa.Array:
    """Look codes, or lists of codes, up in `values`. A NULL code in an Arrow array stays NULL."""
    if isinstance(codes, ItemLists | StepLists):
        return pa.ListArray.from_arrays(as_arrow(codes.offsets), decode(values, codes.codes))
    if isinstance(codes, pa.Array):
        return values.take(codes)
    return pc.take(values, as_arrow(codes), boundscheck=False)


def in_batches(job: Job, layout: Layout, segments: Codes, columns: Mapping[str, Values]) -> list[pa.RecordBatch]:
    """The result's batches, from each row's segment and the miner's own columns. There is always at least one."""

    def batch(rows: slice) -> pa.RecordBatch:
        return layout.batch(segments[rows], {name: _rows(each, rows) for name, each in columns.items()})

    return job.batches(len(segments), batch)


def _rows(column: Values, rows: slice) -> Any:
    if not isinstance(column, ItemLists | StepLists):
        return column[rows]
    offsets = column.offsets[rows.start : rows.stop + 1]
    return type(column)(offsets - offsets[0], _rows(column.codes, slice(offsets[0], offsets[-1])))
