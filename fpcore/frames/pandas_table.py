"""A pandas frame, whose columns become Arrow arrays without any value changing."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, starts_of
from fpcore.columnar.objects import ObjectCodes
from fpcore.columnar.values import is_missing, key_array, ordered_array
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Batches, SparseCells, Table
from fpcore.model.columns import DecodedValues, find_column

#: Of other objects, Arrow would take text for bytes, cut times to dates, or call a naive time UTC.
_SAFE_OBJECTS = ("string", "integer", "floating", "boolean", "empty")
_COLLECTIONS = (list, tuple, set, frozenset, np.ndarray)


class PandasTable(Table):
    """A level of the index counts as a column if an argument names it. Otherwise the index is ignored."""

    def __init__(self, frame: Any, options: TableOptions, source: str) -> None:
        levels = [name for name in frame.index.names if isinstance(name, str) and name not in frame.columns]
        levels = [name for name in levels if name in options.named_columns or name in (options.where or "")]
        self._frame = frame.reset_index(levels) if levels else frame
        super().__init__(source, self._frame.columns)
        self._n_levels = len(levels)
        roles = options.roles
        ordered = [name for name in options.named_columns if not roles.may_mix_types(name)]
        self._ordered = {find_column(name, self.names) for name in (*ordered, *options.item_columns)}
        self._is_one_hot = options.layout == "one_hot" or not (options.layout or options.item_columns)
        self._decoders: dict[int, Decoder] = {}

    @property
    def places(self) -> Sequence[int]:
        return range(self._n_levels, len(self.names))

    def batches(self, places: Sequence[int]) -> Batches:
        frame, origin = self._frame, "row {} of " + self.source
        # Walking over all the columns is several times as quick for each as looking them up.
        is_most = 4 * len(places) > len(self.names)
        series = [column for _, column in frame.items()] if is_most else {at: frame.iloc[:, at] for at in places}
        cells: dict[int, Any] = {place: self._cells(place, series[place]) for place in places}
        chunked = [place for place in places if isinstance(cells[place], pa.ChunkedArray)]
        if not chunked or not len(frame):
            cells |= {place: cells[place].combine_chunks() for place in chunked}
            yield Batch(cells, range(len(frame)), origin)
            return
        whole, first = Batch(cells, range(len(frame)), origin), 0
        for rows in pa.table([whole.column(place) for place in places], list(map(str, places))).to_batches():
            yield Batch(dict(zip(places, rows.columns, strict=True)), range(first, first + len(rows)), origin)
            first += len(rows)

    def decoder(self, place: int) -> Decoder:
        return self._decoders.get(place, decode_plain)

    def _cells(self, place: int, series: Any) -> pa.Array | pa.ChunkedArray | SparseCells:
        import pandas

        dtype = series.dtype
        if isinstance(dtype, pandas.SparseDtype):
            return self._sparse_cells(place, series)
        if dtype == np.bool_:  # Arrow's own conversion packs the bits one by one.
            bits = pa.py_buffer(np.packbits(series.values, bitorder="little"))
            return pa.Array.from_buffers(pa.bool_(), len(series), [None, bits])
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

    def _sparse_cells(self, place: int, series: Any) -> pa.Array | pa.ChunkedArray | SparseCells:
        sparse = series.array
        is_zero_elsewhere = is_missing(sparse.fill_value) or not sparse.fill_value
        if (
            self._is_one_hot
            and is_zero_elsewhere
            and sparse.sp_values.dtype.kind in "biuf"
            and place not in self._ordered
        ):
            values = sparse.sp_values
            values = values.view(np.uint8) if values.dtype == np.bool_ else values
            return SparseCells(len(series), sparse.sp_index.indices.astype(np.intp), values)
        return self._cells(place, series.sparse.to_dense())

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
