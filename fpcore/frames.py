"""Reads baskets from pandas, Polars, PyArrow and DuckDB frames, or takes a whole frame as a table to write."""

import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, is_list, plain, starts_of
from fpcore.columnar.codes import ObjectCodes
from fpcore.columnar.values import is_missing, key_array, ordered_array
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.layouts.nested import find_paths
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.read import read_table
from fpcore.encoding.layouts.table import Batch, Batches, ScatteredCells, Table, numbered_batches
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import DecodedValues, find_column
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.progress import status

SOURCE = "a frame"

#: Of other objects, Arrow would take text for bytes, cut times to dates, or call a naive time UTC.
_SAFE_OBJECTS = ("string", "integer", "floating", "boolean", "empty")
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


def read_frame(frame: Any, options: TableOptions, progress: bool = False) -> EncodedBaskets:
    with status("Reading a frame", progress):
        return read_table(_table_of(frame, options), options)


def _table_of(frame: Any, options: TableOptions) -> Table:
    # A library that is not imported cannot have made the frame, and importing it would take longer than most jobs.
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(frame, pandas.DataFrame):
        return PandasTable(frame, options, SOURCE)
    if polars and isinstance(frame, polars.DataFrame | polars.LazyFrame):
        return PolarsTable(frame, SOURCE)
    return StreamTable(frame, SOURCE)


class StreamTable(Table):
    """Anything that exports an Arrow stream."""

    def __init__(self, frame: Any, source: str) -> None:
        if not hasattr(frame, "__arrow_c_stream__"):
            raise ArgumentError(
                f"from_frame takes a pandas, Polars, PyArrow or DuckDB frame, not a {type(frame).__name__}. "
                "Use from_lists for lists, or read_file for a path. Of an ADBC cursor, pass its fetch_record_batch()."
            )
        #: A DuckDB relation is a query that has not run yet, and can still be narrowed to the needed columns.
        self._relation: Any = frame if type(frame).__name__ == "DuckDBPyRelation" else None
        self._stream = _stream_of(frame) if self._relation is None else None
        super().__init__(source, frame.columns if self._stream is None else self._stream.schema.names)

    def batches(self, places: Sequence[int]) -> Batches:
        if self._stream is None:
            rows = _stream_of(self._relation.project(", ".join(f"#{place + 1}" for place in places)))
            schema = rows.schema
        else:
            rows = (batch.select(places) for batch in self._stream)
            schema = pa.schema(map(self._stream.schema.field, places))
        try:
            yield from numbered_batches(rows, schema, places, self.source)
        except (OSError, pa.ArrowInvalid) as error:  # A query that fails midway reaches us as Arrow's error.
            raise InputError(f"The frame's rows broke off: {str(error).strip()}") from error


class PolarsTable(Table):
    """A Polars frame. Of a lazy one, only the needed columns are computed."""

    def __init__(self, frame: Any, source: str) -> None:
        self._frame, self._schema = frame, frame.collect_schema()
        super().__init__(source, self._schema.names())

    def batches(self, places: Sequence[int]) -> Batches:
        import polars

        types = self._schema.dtypes()
        for place in places:
            if types[place] == polars.Object:  # Arrow would get the objects' addresses.
                raise InputError(f"Column {self.names[place]!r} holds Python objects. Make it text or numbers.")
        if isinstance(self._frame, polars.LazyFrame):
            frame = self._frame.select(polars.nth(list(places))).collect()
        else:
            frame = self._frame[:, list(places)]
        if huge := [name for name, type in frame.schema.items() if str(type) in ("Int128", "UInt128")]:
            frame = frame.cast(dict.fromkeys(huge, polars.Decimal(38, 0)))  # Arrow has no such integers.
        stream = _stream_of(frame)
        return numbered_batches(stream, stream.schema, places, self.source)


def _stream_of(frame: Any) -> pa.RecordBatchReader:
    try:
        return pa.RecordBatchReader.from_stream(frame)
    except pa.ArrowInvalid as error:
        raise ArgumentError(
            f"from_frame takes a whole frame, not one column: {error}. Use from_lists for that."
        ) from error


class PandasTable(Table):
    """A pandas frame, whose values Arrow must not change. A level of the index is a column if an argument names it."""

    def __init__(self, frame: Any, options: TableOptions, source: str) -> None:
        levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame.columns]
        levels = [name for name in levels if name in options.named_columns or name in (options.where or "")]
        self._frame = frame.reset_index(levels) if levels else frame
        super().__init__(source, self._frame.columns)
        self._n_levels = len(levels)
        roles = options.roles
        ordered = [name for name in options.named_columns if not roles.may_mix_types(name)]
        self._ordered = {find_column(name, self.names) for name in (*ordered, *options.item_columns)}
        self._records = {path.root for path in find_paths(options, self.names).values()}
        self._decoders: dict[int, Decoder] = {}

    @property
    def places(self) -> Sequence[int]:
        return range(self._n_levels, len(self.names))

    def batches(self, places: Sequence[int]) -> Batches:
        cells = {place: self._cells(place, series) for place, series in self._series(places).items()}
        table = pa.table(list(cells.values()), list(map(str, cells)))
        yield from numbered_batches(table.to_batches() if len(table) else (), table.schema, list(cells), self.source)

    def flag_batches(self, places: Sequence[int], flags: Sequence[int]) -> Batches:
        columns = self._series([*places, *flags])
        found = {place: cells for place in flags if (cells := _nonzero_cells(columns[place])) is not None}
        whole = {place: plain(self._cells(place, series)) for place, series in columns.items() if place not in found}
        scattered = None
        if found:
            rows, values = zip(*found.values(), strict=True)
            cells = as_arrow(np.concatenate(values, dtype=np.float64))
            scattered = ScatteredCells(np.concatenate(rows), np.repeat(list(found), list(map(len, rows))), cells)
        yield Batch(whole, range(len(self._frame)), "row {} of " + self.source, scattered=scattered)

    def _series(self, places: Sequence[int]) -> dict[int, Any]:
        # Walking over all the columns is several times as quick for each as looking them up.
        if 4 * len(places) < len(self.names):
            return {place: self._frame.iloc[:, place] for place in places}
        columns = [series for _, series in self._frame.items()]
        return {place: columns[place] for place in places}

    def decoder(self, place: int) -> Decoder:
        return self._decoders.get(place, decode_plain)

    def values(self, batch: Batch, place: int) -> pa.Array:
        cells = super().values(batch, place)
        if place in self._decoders and is_list(cells.type):
            return pa.LargeListArray.from_arrays(cells.offsets, self._decoders[place](cells.values).values)
        return cells

    def _cells(self, place: int, series: Any) -> pa.Array | pa.ChunkedArray:
        import pandas

        if place in self._records:
            try:
                return pa.array(series, from_pandas=True)
            except (pa.ArrowException, OverflowError) as error:
                raise InputError(f"Each field of {self.names[place]!r} must have one type: {error}.") from error
        if isinstance(series.dtype, pandas.SparseDtype):
            series = series.sparse.to_dense()
        dtype = series.dtype
        is_categorical = isinstance(dtype, pandas.CategoricalDtype)
        value_type = dtype.categories.dtype if is_categorical else dtype
        if isinstance(value_type, pandas.PeriodDtype | pandas.IntervalDtype):  # Arrow would show ordinals and structs.
            series = series.astype(object).map(str, na_action="ignore")
        elif is_categorical and value_type == np.object_:
            series = series if dtype.categories.inferred_type in _SAFE_OBJECTS else series.astype(object)
        if series.dtype != np.object_ or pandas.api.types.infer_dtype(series) in _SAFE_OBJECTS:
            with suppress(pa.ArrowException, OverflowError, UnicodeError):
                return pa.array(series)
        return self._object_codes(place, list(series))

    def _object_codes(self, place: int, cells: list[Any]) -> pa.Array:
        """Number a column's Python objects, or the elements of its collections, and keep what decodes the numbers."""
        name = self.names[place]
        holds_lists = any(isinstance(cell, _COLLECTIONS) for cell in cells)
        if holds_lists:
            cells = [cell if isinstance(cell, _COLLECTIONS) else [cell] for cell in cells]
        objects = ObjectCodes(name)
        codes = as_arrow(objects.encode(chain.from_iterable(cells) if holds_lists else cells))
        if holds_lists:
            codes = pa.LargeListArray.from_arrays(as_arrow(starts_of(np.fromiter(map(len, cells), np.int64))), codes)
        values = (ordered_array if place in self._ordered else key_array)(f"Values of {name!r}", objects.distinct())
        self._decoders[place] = lambda raw: DecodedValues(values.take(raw.cast(pa.int64())))
        return codes


def _nonzero_cells(series: Any) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the rows and the values of a column of numbers, dense or sparse, without its zeros. Others give None."""
    values = series.values
    if hasattr(values, "sp_index") and (is_missing(values.fill_value) or not values.fill_value):
        return (values.sp_index.indices, values.sp_values) if values.sp_values.dtype.kind in "biuf" else None
    if not isinstance(values, np.ndarray) or values.dtype.kind not in "biuf":
        return None
    rows = (values if values.dtype == np.bool_ else (values > 0) | (values < 0)).nonzero()[0]  # NaN is neither.
    return rows, values[rows]


def as_table(frame: Any) -> pa.Table:
    """A pandas index becomes columns if it is named. An unnamed one only numbers the rows, and is left out."""
    try:
        if hasattr(type(frame), "iloc") and hasattr(type(frame), "columns"):
            named = [name for name in frame.index.names if name is not None and name not in frame.columns]
            return pa.Table.from_pandas(frame.reset_index(named) if named else frame, preserve_index=False)
        if hasattr(type(frame), "collect_schema"):
            frame = frame.lazy().collect()
        if hasattr(frame, "__arrow_c_stream__"):
            return pa.RecordBatchReader.from_stream(frame).read_all()
    except (pa.ArrowException, ValueError, TypeError, OverflowError) as error:
        raise InputError(f"The frame cannot be written as a table: {error}") from error
    raise ArgumentError(f"write_sql takes a pandas, Polars, PyArrow or DuckDB frame, not a {type(frame).__name__}.")
