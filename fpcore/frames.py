"""Baskets from a data frame."""

import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore import parallel
from fpcore.arrays import as_arrow, is_list, starts_of
from fpcore.baskets import Baskets
from fpcore.columns import Decoded, Names, Roles, find_columns
from fpcore.distinct import Decoder
from fpcore.encoder import Encoder
from fpcore.errors import ArgumentError, InputError
from fpcore.one_hot import read_one_hot
from fpcore.progress import status
from fpcore.values import column_array

SOURCE = "a frame"
BATCH_ROWS = 1 << 17


def from_frame(
    frame: Any,
    *,
    basket: Names = None,
    item: str | None = None,
    by: Names = None,
    label: str | None = None,
    progress: bool = False,
) -> Baskets:
    """Read a pandas, Polars, PyArrow or DuckDB frame, or any other Arrow stream.

    With `basket` and `item` its rows are order lines. With only `item`, that column holds lists, one basket
    a row. With neither, it is one-hot: a basket a row, an item a column, and its index is ignored.
    """
    if item is None and (basket or label):
        raise ArgumentError("basket= and label= are for order lines, so item= is needed too.")
    is_pandas = "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)
    with status("Reading a frame", progress):
        if item is None:
            return read_one_hot(frame if is_pandas else _stream(frame).read_all(), by, SOURCE)
        roles = Roles.of(basket, item, by, label)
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


def read_batches(
    schema: pa.Schema,
    batches: Iterable[pa.RecordBatch],
    roles: Roles,
    source: str,
    decoders: dict[str, Decoder] | None = None,
) -> Baskets:
    fields = {name: schema.field(place) for name, place in find_columns(roles.names, schema.names, source).items()}
    if not roles.basket and not is_list(fields[roles.item].type):
        raise ArgumentError(f"basket= is needed, since column {roles.item!r} does not hold lists.")
    encoder = Encoder(roles, source)
    encoder.add({name: pa.nulls(0, field.type) for name, field in fields.items()})  # the types, should no row come
    for batch in batches:
        # Rows that are baskets are numbered as they come, so they must come in order.
        threads = parallel.threads_for(len(batch), min(parallel.usable_cpus(), len(fields))) if roles.basket else 1
        parts = [
            {name: batch[field.name][first : first + BATCH_ROWS] for name, field in fields.items()}
            for first in range(0, len(batch), BATCH_ROWS)
        ]
        parallel.run(encoder.add, parts, threads)
    return encoder.finish(decoders)


def _read_pandas(frame: Any, roles: Roles) -> Baskets:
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
    return codes, lambda raw: Decoded(values.take(raw.cast(pa.int64())))
