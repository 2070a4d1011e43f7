"""Baskets from a one-hot frame: a basket a row, an item a column."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, without_views
from fpcore.columnar.values import is_missing, ordered_array
from fpcore.encoding.encoder import Encoder
from fpcore.errors import InputError
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import DecodedValues, Names, Roles, find_columns
from fpcore.model.encoded import EncodedBaskets

_ITEM = "(column)"


def read_one_hot(frame: Any, by: Names, source: str) -> EncodedBaskets:
    """`frame` is a pandas frame or an Arrow table."""
    roles = Roles.of(None, _ITEM, by)
    encoder = Encoder(roles, source)
    is_arrow = isinstance(frame, pa.Table)
    columns = list(zip(frame.column_names, frame.columns, strict=True) if is_arrow else frame.items())
    segments = find_columns(roles.by, [str(name) for name, _ in columns], source)
    flags = [column for place, column in enumerate(columns) if place not in segments.values()]
    holders = [(_arrow_rows if is_arrow else _pandas_rows)(name, column) for name, column in flags]

    # A row with no item still needs a line, so that it counts as a basket.
    rows = np.concatenate([np.empty(0, np.int64), *holders])
    empty = np.flatnonzero(np.bincount(rows, minlength=len(frame)) == 0)
    lines = as_arrow(np.concatenate([rows, empty]))
    items = np.repeat(np.arange(len(flags) + 1), [*map(len, holders), len(empty)])
    batch = {ROW_NUMBER: lines, _ITEM: as_arrow(items, present=items < len(flags))}
    for name, place in segments.items():
        column = columns[place][1] if is_arrow else pa.table({name: columns[place][1]})[name]
        batch[name] = without_views(column.combine_chunks()).take(lines)
    encoder.add(batch)
    names = ordered_array("Column names", [name for name, _ in flags])
    return encoder.finish({_ITEM: lambda raw: DecodedValues(values := names.take(raw), same=values)})


def _true_rows(name: Any, values: NDArray) -> NDArray[np.intp]:
    if values.dtype == np.bool_:
        return values.nonzero()[0]
    if values.dtype.kind in "iuf":
        rows = (values != 0).nonzero()[0]
        if (ones := values[rows] == 1).all() or np.isnan(values[rows[~ones]]).all():
            return rows[ones]
    raise InputError(
        f"Column {name!r} holds more than 0, 1, True and False, so the frame is not one-hot. For order lines, name the "
        "columns with basket= and item=. For quantities, pass `frame > 0`, without any key column."
    )


def _arrow_rows(name: Any, column: Any) -> NDArray[np.intp]:
    numbers = column.cast(pa.int8()) if column.type in (pa.bool_(), pa.null()) else column
    return _true_rows(name, numbers.to_numpy(zero_copy_only=False))


def _pandas_rows(name: Any, series: Any) -> NDArray[np.intp]:
    values = series.values
    if isinstance(values, np.ndarray) and values.dtype != object:
        return _true_rows(name, values)
    if hasattr(values, "sp_index") and (is_missing(values.fill_value) or not values.fill_value):
        return values.sp_index.indices[_true_rows(name, values.sp_values)]
    objects = np.asarray(values, object)
    try:
        return _arrow_rows(name, pa.array(objects, from_pandas=True))
    except pa.ArrowException:
        return _true_rows(name, objects)
