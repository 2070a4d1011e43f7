"""Frames that hand over Arrow batches themselves: those of PyArrow, DuckDB and Polars."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fpcore.encoding.layouts.table import Batches, Table, numbered_batches
from fpcore.errors import ArgumentError, InputError


class StreamTable(Table):
    """Anything that exports an Arrow stream."""

    def __init__(self, frame: Any, source: str) -> None:
        if not hasattr(frame, "__arrow_c_stream__"):
            raise ArgumentError(
                f"from_frame takes a pandas, Polars, PyArrow or DuckDB frame, not a {type(frame).__name__}. "
                "Use from_lists for lists, or read_file for a path."
            )
        #: A DuckDB relation is a query that has not run yet, and can still be narrowed to the needed columns.
        self._relation: Any = frame if type(frame).__name__ == "DuckDBPyRelation" else None
        self._stream = _stream_of(frame) if self._relation is None else None
        super().__init__(source, frame.columns if self._stream is None else self._stream.schema.names)

    def batches(self, places: Sequence[int]) -> Batches:
        if self._stream is not None:
            schema = pa.schema(map(self._stream.schema.field, places))
            return numbered_batches((rows.select(places) for rows in self._stream), schema, places, self.source)
        stream = _stream_of(self._relation.project(", ".join(f"#{place + 1}" for place in places)))
        return numbered_batches(stream, stream.schema, places, self.source)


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
