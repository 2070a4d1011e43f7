"""Weka's ARFF format, which SciPy parses."""

import csv
import html
import io
import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
from scipy.io import arff

from fpcore.columnar.arrays import as_arrow, take_or_null, text_array
from fpcore.encoding.layouts.table import Batch, Batches, Table
from fpcore.errors import InputError
from fpcore.files.source import FileSource

_MISSING = "?"
_QUOTED = re.compile(r"""(?<![^\s,{])(?P<quote>['"])(?P<text>(?:\\.|[^\\\n])*?)(?P=quote)""")
_DATA = re.compile(r"(?im)^(?=\s*@data\b)")


def _for_scipy(text: str) -> str:
    """Write what SciPy would misread as character references.

    It keeps values in ASCII, knows no backslash, and takes the rows' quotes from the first row alone.
    """

    def escaped(match: re.Match[str]) -> str:
        return re.sub(r"""\\?([,'"])|\\([\\%])""", lambda each: f"&#{ord(each[1] or each[2])};", match["text"])

    header, *rows = _DATA.split(text.replace("&", "&amp;").encode("ascii", "xmlcharrefreplace").decode(), maxsplit=1)
    return _QUOTED.sub(lambda match: match["quote"] + escaped(match) + match["quote"], header) + _QUOTED.sub(
        escaped, "".join(rows)
    )


class ArffTable(Table):
    def __init__(self, source: FileSource) -> None:
        with source.reading(), source.open() as stream:
            text = stream.read().decode(source.encoding).removeprefix("\ufeff")
        field_limit = csv.field_size_limit()
        try:
            self._rows, header = arff.loadarff(io.StringIO(_for_scipy(text), newline=None))
        except (arff.ArffError, IndexError, NotImplementedError, StopIteration, ValueError) as error:
            raise InputError(
                f"Could not read {source.name} as ARFF: {str(error)[:200]!r}. Each row needs a declared value for "
                "each attribute. If it has sparse rows or string attributes, save it from Weka as CSV."
            ) from error
        finally:
            csv.field_size_limit(field_limit)  # SciPy lifts it for the whole process.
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
