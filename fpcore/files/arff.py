"""Weka's ARFF format, which SciPy parses."""

import html
import io
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy.io import arff

from fpcore.columnar.arrays import as_arrow, take_or_null, text_array
from fpcore.encoding.layouts.table import Batch, Batches, Table
from fpcore.errors import InputError
from fpcore.files.source import FileSource

_MISSING = "?"


class ArffTable(Table):
    def __init__(self, source: FileSource) -> None:
        with source.reading(), source.open() as stream:
            text = stream.read().decode(source.encoding).removeprefix("\ufeff")
        # SciPy keeps values in ASCII, so other letters pass through it as character references.
        escaped = text.replace("&", "&amp;").encode("ascii", "xmlcharrefreplace").decode()
        try:
            self._rows, header = arff.loadarff(io.StringIO(escaped, newline=None))
        except (arff.ArffError, IndexError, NotImplementedError, StopIteration, ValueError) as error:
            raise InputError(
                f"Could not read {source.name} as ARFF: {str(error)[:200]!r}. Each row needs a declared value for "
                "each attribute. If it has sparse rows or string attributes, save it from Weka as CSV."
            ) from error
        self._attributes = header.names()
        super().__init__(source.name, list(map(html.unescape, self._attributes)))
        declared = (set(header[name][1] or ()) - {_MISSING} for name in self._attributes)
        self.flag_places = {place for place, values in enumerate(declared) if values == {"t"}}

    def batches(self, places: Sequence[int]) -> Batches:
        cells = {place: self._column(self._attributes[place]) for place in places}
        yield Batch(cells, range(len(self._rows)), "row {} of " + self.source)

    def _column(self, name: str) -> pa.Array:
        cells = self._rows[name]
        if cells.dtype.kind == "f":
            return as_arrow(cells, present=~np.isnan(cells))
        if cells.dtype.kind == "M":
            return as_arrow(cells.astype("datetime64[us]").view(np.int64), pa.timestamp("us"), ~np.isnat(cells))
        if cells.dtype.kind != "S":
            raise InputError(f"The attribute {name!r} of {self.source} is relational, which fpcore does not read.")
        distinct, codes = np.unique(cells, return_inverse=True)
        texts = text_array([html.unescape(each.decode()) for each in distinct])
        return take_or_null(texts, np.where(cells == _MISSING.encode(), -1, codes).astype(np.int32))
