"""A whole frame as an Arrow table, for writing it to a database."""

from typing import Any

import pyarrow as pa

from fpcore.errors import ArgumentError, InputError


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
