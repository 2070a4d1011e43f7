"""Baskets from a data frame."""

import sys
from typing import Any

from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.read import read_table
from fpcore.encoding.layouts.table import Table
from fpcore.frames.pandas_table import PandasTable
from fpcore.frames.streams import PolarsTable, StreamTable
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.progress import status

SOURCE = "a frame"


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
