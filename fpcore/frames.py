"""Baskets from a data frame."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore import parallel
from fpcore.arrays import as_arrow, is_list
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
        stream = _stream(frame)
        return read_batches(stream.schema, stream, roles, SOURCE)


def _stream(frame: Any) -> pa.RecordBatchReader:
    if hasattr(frame, "collect_schema") and hasattr(frame, "collect"):  # a Polars LazyFrame
        frame = frame.collect()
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
        try:
            columns[name] = pa.array(series)
            if series.dtype == object and pa.types.is_binary(columns[name].type):
                raise pa.ArrowTypeError  # it may have taken some text for bytes
        except (pa.ArrowException, OverflowError):
            columns[name], decoders[name] = _mixed_objects(series, roles, name)
    table = pa.table(columns)
    return read_batches(table.schema, table.to_batches(), roles, SOURCE, decoders)


def _mixed_objects(series: Any, roles: Roles, name: str) -> tuple[pa.Array, Decoder]:
    """Python objects of several types, as codes and what decodes them."""
    numbers: dict[Any, int] = {}
    try:
        codes = np.fromiter((numbers.setdefault(value, len(numbers)) for value in series), np.int64, len(series))
    except TypeError as error:
        raise InputError(
            f"The lists in column {name!r} must hold items of one type. from_lists says which differ."
        ) from error
    values = column_array(roles, name, list(numbers))
    return as_arrow(codes), lambda raw: Decoded(values.take(raw))
