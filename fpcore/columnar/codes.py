"""Numbers the distinct values of a column, or of several, batch by batch. NULL's code is -1."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import count
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar._codebook import Codebook
from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    as_mask,
    as_numpy,
    storage,
    string_buffers,
    strings_from,
    without_views,
)
from fpcore.errors import InputError

_STRING_TYPES = (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())
#: Values of these widths in bytes are numbered as integers, whatever their type. Others are numbered as strings.
_INTEGER_WIDTHS = (1, 2, 4, 8)


class ColumnCodes:
    """Numbers one column's values in order of first sight. Values are the same if their bytes are."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._codebook = Codebook()
        self._type = pa.null()

    def __len__(self) -> int:
        return self._codebook.size

    def encode(self, column: pa.Array) -> Codes:
        if pa.types.is_dictionary(column.type):
            return self._encode_dictionary(column)
        column = without_views(column)
        if column.type != pa.null():
            self._check_type(column.type)
        if column.null_count == len(column):
            return np.full(len(column), -1, np.int32)
        if not column.null_count:
            return self._encode_present(storage(column))
        codes = np.full(len(column), -1, np.int32)
        codes[as_mask(column.is_valid())] = self._encode_present(storage(column).drop_null())
        return codes

    def _check_type(self, type: pa.DataType) -> None:
        """Note the column's type, which every batch must share."""
        if pa.types.is_nested(getattr(type, "storage_type", type)):
            raise InputError(f"Column {self._name!r} holds {type}, not single values such as numbers or text.")
        if self._type not in (type, pa.null()):
            raise InputError(f"Column {self._name!r} changes type from {self._type} to {type}.")
        self._type = type

    def _encode_dictionary(self, column: pa.DictionaryArray) -> Codes:
        # Only the entries that some row uses get codes, or the others would become baskets or segments. NULL rows
        # are pointed at one more entry, which keeps the code -1.
        null_entry = len(column.dictionary)
        indices = as_numpy(column.indices, str(column.indices.type))
        if column.indices.null_count:
            indices = np.where(as_mask(column.indices.is_valid()), indices.astype(np.int64), null_entry)
        used = np.zeros(null_entry + 1, np.bool_)
        used[indices] = True
        places = np.flatnonzero(used[:null_entry])
        codes = np.full(null_entry + 1, -1, np.int32)
        codes[places] = self.encode(without_views(column.dictionary).take(as_arrow(places)))
        return codes.take(indices)

    def _encode_present(self, column: pa.Array) -> Codes:
        if column.type in _STRING_TYPES:
            return self._codebook.encode_strings(*string_buffers(column))
        if column.type == pa.bool_():
            column = column.cast(pa.int8())
        width = column.type.byte_width
        if width in _INTEGER_WIDTHS:
            return self._codebook.encode_integers(as_numpy(column, f"i{width}").astype(np.int64, copy=False))
        offsets = np.arange(len(column) + 1, dtype=np.int64) * width
        return self._codebook.encode_strings(offsets, as_numpy(column, f"V{width}").view(np.uint8))

    def distinct(self) -> pa.Array:
        """The values, by code. A column with no type counts as text."""
        if self._type == pa.null():
            return pa.nulls(0, pa.string())
        if isinstance(self._type, pa.BaseExtensionType):
            return self._type.wrap_array(self._distinct_as(self._type.storage_type))
        return self._distinct_as(self._type)

    def _distinct_as(self, type: pa.DataType) -> pa.Array:
        if type in _STRING_TYPES:
            return strings_from(*self._codebook.strings()).cast(type)
        if type == pa.bool_():
            return as_arrow(self._codebook.integers()).cast(type)
        if type.byte_width in _INTEGER_WIDTHS:
            return as_arrow(self._codebook.integers().astype(f"i{type.byte_width}", copy=False), type)
        _, data = self._codebook.strings()
        return as_arrow(data.view(f"V{type.byte_width}"), type)


class TupleCodes:
    """Numbers rows of several columns' codes in order of first sight. Here -1 is a code like any other.

    The first two columns are numbered as pairs, those numbers are paired with the third column, and so on. A pair of
    32-bit codes side by side is one 64-bit integer to the codebook.
    """

    def __init__(self, width: int) -> None:
        self._codebooks = [Codebook() for _ in range(width - 1)]

    def encode(self, columns: Sequence[Codes]) -> Codes:
        codes = columns[0]
        for codebook, column in zip(self._codebooks, columns[1:], strict=True):
            codes = codebook.encode_integers(np.column_stack((codes, column)).view(np.int64).ravel())
        return codes

    def distinct(self) -> list[Codes]:
        """Each column's code in each tuple. There must be two columns or more."""
        columns: list[Codes] = []
        earlier = None
        for codebook in reversed(self._codebooks):
            pairs = codebook.integers().view(np.int32).reshape(-1, 2)
            pairs = pairs if earlier is None else pairs[earlier]
            earlier = pairs[:, 0]
            columns.insert(0, pairs[:, 1].copy())
        assert earlier is not None
        return [earlier.copy(), *columns]


class TupleCounts:
    """Counts how often each row of several columns' codes occurs, batch by batch."""

    def __init__(self, width: int) -> None:
        self.codes = TupleCodes(width)
        self._n_tuples = 0
        self._counts = np.zeros(0, np.int64)

    def add(self, columns: Sequence[Codes], repeats: NDArray[np.int64] | int = 1) -> None:
        tuples = self.codes.encode(columns)
        self._n_tuples = max(self._n_tuples, int(tuples.max(initial=-1)) + 1)
        if self._n_tuples > len(self._counts):
            self._counts = np.pad(self._counts, (0, 2 * self._n_tuples - len(self._counts)))
        np.add.at(self._counts, tuples, np.asarray(repeats, np.int64))

    @property
    def counts(self) -> NDArray[np.int64]:
        """The count of each tuple, by its code."""
        return self._counts[: self._n_tuples]


def row_codes(rows: pa.Table) -> Codes:
    """Number a table's distinct rows in order of first sight. In a table of one column, NULL's code is -1."""
    columns = []
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        columns.append(np.concatenate([np.zeros(0, np.int32), *map(ColumnCodes(name).encode, column.chunks)]))
    return TupleCodes(len(columns)).encode(columns)


def recode(codes: Codes, new_codes: Codes | None) -> Codes:
    """Look each code up in `new_codes`, where None changes nothing. -1 stays -1."""
    return codes if new_codes is None else np.append(new_codes, np.int32(-1)).take(codes)


class ObjectCodes:
    """Numbers the objects of a source that hands over no Arrow arrays. They are the same if Python calls them equal.

    None and NaN get codes like any other object. They become NULL when `distinct()` is made into an array.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._codes: defaultdict[Any, int] = defaultdict(count().__next__)

    def __len__(self) -> int:
        return len(self._codes)

    def encode(self, objects: Iterable[Any]) -> Codes:
        try:
            return np.fromiter(map(self._codes.__getitem__, objects), np.int32)
        except TypeError as error:
            raise InputError(
                f"Column {self._name!r} must hold single values such as numbers or text: {error}."
            ) from error

    def distinct(self) -> list[Any]:
        """The first object that was seen with each code."""
        return list(self._codes)
