"""Makes any Arrow table into one that can be written as a result is."""

import time
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import (
    as_arrow,
    is_list,
    is_text,
    list_sizes,
    starts_of,
    storage,
    without_views,
)
from fpcore.columnar.codes import row_codes
from fpcore.db.base.values import is_binary, widened
from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.mined import MinedTable, Run
from fpcore.model.report import FRAME_KIND
from fpcore.model.schema import Column, Kind, Role, Schema

FRAME = Kind(FRAME_KIND, row_noun="rows", main_measure="", plain_form="", is_steady=False)

_WRITABLE = (
    is_text,
    is_binary,
    pa.types.is_boolean,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_date,
    pa.types.is_time,
    pa.types.is_timestamp,
    pa.uuid().equals,
)


def frame_table(frame: pa.Table, key: str | Sequence[str]) -> MinedTable:
    """The frame's rows in the few types that the writers take, once it is sure that `key` tells them apart."""
    started = time.perf_counter()
    key_names = _key_names(key, frame.column_names)
    columns = [_plain_column(name, column) for name, column in zip(frame.column_names, frame.columns, strict=True)]
    rows = pa.Table.from_arrays(columns, names=frame.column_names)
    _check_key(rows, key_names)
    described = tuple(Column(name, Role.DETAIL, nullable=name not in key_names) for name in rows.column_names)
    run = Run(
        source="a frame",
        rows_read=len(rows),
        rows_dropped={},
        baskets=0,
        items=0,
        arguments={"key": list(key_names)},
        seconds={"read": time.perf_counter() - started},
    )
    return MinedTable(rows, Schema(FRAME, described, key=key_names, is_ranked=True), run)


def _key_names(key: str | Sequence[str], names: list[str]) -> tuple[str, ...]:
    if unusable := [name for name in names if not name or "\0" in name or names.count(name) > 1]:
        raise InputError(f"Each of the frame's columns needs a name of its own, which {unusable[0]!r} is not.")
    listed = list(key) if isinstance(key, list | tuple) else [key]
    if not listed or not all(isinstance(name, str) for name in listed):
        raise ArgumentError(f"key must name the column, or list the columns, that tell the rows apart, not {key!r}.")
    for name in map(str, listed):
        if name not in names:
            raise ArgumentError(f"The frame has no column {name!r} for key=. {suggest(name, names)}")
    return tuple(dict.fromkeys(map(str, listed)))


def _check_key(rows: pa.Table, key: tuple[str, ...]) -> None:
    for name in key:
        if pa.types.is_list(rows[name].type):
            raise ArgumentError(f"Column {name!r} holds lists, which cannot be part of a key.")
        if missing := rows[name].null_count:
            raise InputError(f"Column {name!r} is part of the key, and is missing in {missing:,} of the rows.")
    # Codes are given by first sight, so the first row whose code is not its own number repeats an earlier one.
    repeats = np.flatnonzero(row_codes(rows.select(key)) != np.arange(len(rows)))
    if len(repeats):
        example = rows.select(key).slice(repeats[0], 1).to_pylist()[0]
        raise InputError(f"More than one row has the key {example}. Drop the repeats, or add a column to key=.")


def _plain_column(name: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    chunks = column.chunks or [pa.nulls(0, column.type)]
    return pa.chunked_array([_plain(name, chunk, in_list=False) for chunk in chunks])


def _plain(name: str, values: pa.Array, *, in_list: bool) -> pa.Array:
    values = _decoded(values)
    type = values.type
    if is_list(type) and not in_list:
        return _plain_lists(name, values)
    if not any(is_writable(type) for is_writable in _WRITABLE):
        raise InputError(
            f"Column {name!r} holds {'lists of ' if in_list else ''}{type}, which fpcore cannot write. "
            "Convert it to numbers, text, dates or lists of those, or leave it out."
        )
    try:
        values = values.cast(_usual_type(type))
    except pa.ArrowInvalid as error:
        raise InputError(f"Column {name!r} has times finer than a microsecond, or out of range. Round them.") from error
    if pa.types.is_floating(type):
        # Only some databases can store NaN, and frames use it for a missing value.
        values = pc.if_else(pc.is_nan(values), pa.nulls(len(values), values.type), values)
    return values


def _decoded(values: pa.Array) -> pa.Array:
    """The values themselves, whatever space-saving form they came in."""
    if pa.types.is_dictionary(values.type):
        dictionary = _decoded(values.dictionary)
        # Repeating a few long texts can outgrow 32-bit offsets.
        return (dictionary.cast(pa.large_string()) if is_text(dictionary.type) else dictionary).take(values.indices)
    if pa.types.is_run_end_encoded(values.type):
        return _decoded(pc.run_end_decode(values))
    if getattr(values.type, "extension_name", None) == "arrow.json":
        return _decoded(storage(values))
    return values.cast(pa.string()) if pa.types.is_null(values.type) else without_views(values)


def _usual_type(type: pa.DataType) -> pa.DataType:
    if pa.types.is_float16(type):
        return pa.float32()
    if pa.types.is_timestamp(type):
        return pa.timestamp("us", type.tz and "UTC")
    if pa.types.is_time(type):
        return pa.time64("us")
    return pa.date32() if pa.types.is_date(type) else widened(type)


def _plain_lists(name: str, lists: pa.Array) -> pa.ListArray:
    """Ordinary lists, with no elements hidden under a NULL."""
    offsets = as_arrow(starts_of(list_sizes(lists))).cast(pa.int32())
    elements = _plain(name, lists.flatten(), in_list=True)
    return pa.ListArray.from_arrays(offsets, elements, mask=lists.is_null())
