"""Baskets from a data frame."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, starts_of
from fpcore.encoding.batches import read_batches
from fpcore.encoding.canonical import Decoder, column_array
from fpcore.errors import ArgumentError, InputError
from fpcore.frames.one_hot import read_one_hot
from fpcore.model.columns import DecodedValues, Names, Roles, find_columns
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.progress import status

SOURCE = "a frame"


def read_frame(
    frame: Any,
    *,
    basket: Names = None,
    item: str | None = None,
    by: Names = None,
    label: str | None = None,
    time: str | None = None,
    time_format: str | None = None,
    category: str | None = None,
    progress: bool = False,
) -> EncodedBaskets:
    """Read a frame of order lines, of lists, or of one column for each item."""
    if item is None and (basket or label or time or category):
        raise ArgumentError("basket= and label= are for order lines, so item= is needed too.")
    is_pandas = "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)
    with status("Reading a frame", progress):
        if item is None:
            return read_one_hot(frame if is_pandas else _stream(frame).read_all(), by, SOURCE)
        roles = Roles.of(basket, item, by, label, time=time, time_format=time_format, category=category)
        if is_pandas:
            return _read_pandas(frame, roles)
        stream = _stream(frame, roles.names)
        return read_batches(stream.schema, stream, roles, SOURCE)


def _stream(frame: Any, wanted: Sequence[str] = ()) -> pa.RecordBatchReader:
    if hasattr(frame, "collect_schema"):  # Polars
        frame = frame.lazy().collect()
        for name, place in find_columns(wanted, frame.columns, SOURCE).items():
            if str(frame.dtypes[place]) == "Object":  # Arrow would get the objects' addresses
                raise InputError(f"Column {name!r} holds Python objects. Make it text or numbers.")
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ArgumentError(
            f"from_frame takes a pandas, Polars, PyArrow or DuckDB frame, not a {type(frame).__name__}. "
            "Use from_lists for lists, or read_file for a path."
        )
    try:
        return pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowInvalid as error:
        raise ArgumentError(
            f"from_frame takes a whole frame, not one column: {error}. Use from_lists for that."
        ) from error


def _read_pandas(frame: Any, roles: Roles) -> EncodedBaskets:
    levels = [name for name in frame.index.names if name in roles.names and name not in frame.columns]
    frame = frame.reset_index(levels) if levels else frame
    columns, decoders = {}, {}
    for name, place in find_columns(roles.names, list(map(str, frame.columns)), SOURCE).items():
        series = frame.iloc[:, place]
        series = series.sparse.to_dense() if hasattr(series, "sparse") else series
        if str(series.dtype).startswith("period"):  # Arrow would show its ordinal
            series = series.astype("string")
        # Of objects that differ in type, Arrow would take text for bytes and cut times to dates.
        kind = sys.modules["pandas"].api.types.infer_dtype(series) if series.dtype == object else "typed"
        if kind in ("typed", "string", "integer", "floating", "empty"):
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                columns[name] = pa.array(series)
        if name not in columns:
            columns[name], decoders[name] = _objects(series, roles, name)
    table = pa.table(columns)
    return read_batches(table.schema, table.to_batches(), roles, SOURCE, decoders)


def _objects(series: Iterable[Any], roles: Roles, name: str) -> tuple[pa.Array, Decoder]:
    """Python objects, or collections of them, as codes and what decodes those."""
    cells = list(series)
    collections = list | tuple | set | frozenset | np.ndarray
    holds_lists = name == roles.item and any(isinstance(cell, collections) for cell in cells)
    if holds_lists:
        cells = [cell if isinstance(cell, collections) else [cell] for cell in cells]
    numbers: dict[Any, int] = {}
    try:
        flat = chain.from_iterable(cells) if holds_lists else cells
        codes = as_arrow(np.fromiter((numbers.setdefault(value, len(numbers)) for value in flat), np.int64))
    except TypeError as error:
        raise InputError(f"Column {name!r} must hold single values such as numbers or text: {error}.") from error
    if holds_lists:
        codes = pa.LargeListArray.from_arrays(as_arrow(starts_of(np.fromiter(map(len, cells), np.int64))), codes)
    values = column_array(roles, name, list(numbers))
    return codes, lambda raw: DecodedValues(values.take(raw.cast(pa.int64())))
