"""Small operations on NumPy and Arrow arrays, and conversions between them that make no copy.

They avoid `pyarrow.array` and `to_numpy`. Those import pandas if it is installed, which takes longer than a small job.
"""

from collections.abc import Callable, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import DTypeLike, NDArray

#: Places in some array of distinct values. -1 stands for a missing value.
Codes = NDArray[np.int32]

#: Text up to this size gets 32-bit offsets, which leaves room for it to grow when it is quoted or joined.
_MOST_SMALL_STRING_BYTES = 2**30


def as_arrow(numbers: NDArray, type: pa.DataType | None = None, present: NDArray[np.bool_] | None = None) -> pa.Array:
    """An Arrow array of fixed-width values, with NULL where `present` is false."""
    validity = None if present is None or present.all() else _bitmap(present)
    buffers = [validity, pa.py_buffer(np.ascontiguousarray(numbers))]
    return pa.Array.from_buffers(type or pa.from_numpy_dtype(numbers.dtype), len(numbers), buffers)


def as_numpy(array: pa.Array, dtype: DTypeLike) -> NDArray:
    """The values of a fixed-width array. What stands under a NULL is arbitrary."""
    return np.frombuffer(array.buffers()[1] or b"", dtype, array.offset + len(array))[array.offset :]


def as_doubles(numbers: pa.Array) -> NDArray[np.float64]:
    """Numbers of any type as the nearest doubles. What stands under a NULL is arbitrary."""
    return as_numpy(numbers.cast(pa.float64(), safe=False), np.float64)


def as_mask(flags: pa.Array) -> NDArray[np.bool_]:
    """An Arrow boolean array, which must have no NULL, as a NumPy one."""
    first_byte, first_bit = divmod(flags.offset, 8)
    bits = np.frombuffer(flags.buffers()[1] or b"", np.uint8)[first_byte:]
    return np.unpackbits(bits, count=first_bit + len(flags), bitorder="little")[first_bit:].view(np.bool_)


def as_flags(marks: NDArray[np.bool_]) -> pa.Array:
    """A NumPy boolean array as an Arrow one."""
    return pa.Array.from_buffers(pa.bool_(), len(marks), [None, _bitmap(marks)])


def _bitmap(marks: NDArray[np.bool_]) -> pa.Buffer:
    return pa.py_buffer(np.packbits(marks, bitorder="little"))


def strings_from(offsets: NDArray[np.int64], data: NDArray[np.uint8] | bytes | bytearray) -> pa.Array:
    """A binary array whose string i is `data[offsets[i]:offsets[i + 1]]`."""
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(data)])


def text_array(texts: Sequence[str]) -> pa.Array:
    encoded = list(map(str.encode, texts))
    offsets = starts_of(np.fromiter(map(len, encoded), np.int64, len(encoded)))
    type, offset_type = (
        (pa.string(), np.int32) if offsets[-1] < _MOST_SMALL_STRING_BYTES else (pa.large_string(), np.int64)
    )
    buffers = [None, pa.py_buffer(offsets.astype(offset_type)), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(type, len(encoded), buffers)


def text_scalar(text: str) -> pa.Scalar:
    return text_array([text])[0]


def as_text_type(strings: pa.Array) -> pa.Array:
    """Strings of UTF-8 in Arrow's usual string type, unless it needs the large one."""
    return strings.cast(pa.string() if strings.nbytes < _MOST_SMALL_STRING_BYTES else pa.large_string())


def list_offsets(lists: pa.ListArray) -> Codes:
    """Where each list starts in `lists.flatten()`, then where the last ends."""
    offsets = as_numpy(lists.offsets, np.int32)
    return offsets - offsets[0]


def leaves(column: pa.Array) -> pa.Array:
    """The single values of a column, end to end, however deep the lists that they are in."""
    return leaves(column.flatten()) if is_list(column.type) else column


def list_sizes(lists: pa.Array) -> NDArray[np.int64]:
    """The length of each list, of any list type. A NULL one has none."""
    sizes = pc.list_value_length(lists).cast(pa.int64())
    return np.where(as_mask(sizes.is_valid()), as_numpy(sizes, np.int64), 0)


def string_buffers(strings: pa.Array) -> tuple[NDArray, NDArray[np.uint8]]:
    """The offsets and bytes of a string or binary array."""
    large = pa.types.is_large_binary(strings.type) or pa.types.is_large_string(strings.type)
    _, offsets, data = strings.buffers()
    offsets = np.frombuffer(offsets, np.int64 if large else np.int32, strings.offset + len(strings) + 1)
    return offsets[strings.offset :], np.frombuffer(data or b"", np.uint8)


def storage(array: pa.Array) -> pa.Array:
    """The array under an extension type such as uuid, which most compute functions refuse."""
    return array.storage if isinstance(array, pa.ExtensionArray) else array


def without_views(array: pa.Array) -> pa.Array:
    """Polars' string views as ordinary strings, which every compute function takes."""
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    return array.cast(pa.large_binary()) if pa.types.is_binary_view(array.type) else array


def plain(column: pa.Array | pa.ChunkedArray) -> pa.Array:
    """A column as one array, with no dictionary and no string views."""
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_dictionary(array.type):
        return without_views(array.dictionary).take(array.indices)
    return without_views(array)


def null_unless(keep: pa.Array, values: pa.Array) -> pa.Array:
    """The values, with NULL wherever `keep` is false or NULL."""
    return pc.if_else(keep, values, pa.nulls(len(values), values.type))


def take_or_null(values: pa.Array, codes: Codes) -> pa.Array:
    """The value of each code, or NULL for -1."""
    return values.take(as_arrow(codes, present=codes >= 0))


def over_union(union: pa.UnionArray, compute: Callable[[pa.Array], NDArray]) -> NDArray:
    """What `compute` gives for each value of a dense union. It is called once for each of the union's types."""
    children = [compute(union.field(kind)) for kind in range(union.type.num_fields)]
    starts = starts_of(np.array([len(child) for child in children]))
    return np.concatenate(children)[starts[as_numpy(union.type_codes, np.int8)] + as_numpy(union.offsets, np.int32)]


def is_number(type: pa.DataType) -> bool:
    return pa.types.is_integer(type) or pa.types.is_floating(type) or pa.types.is_decimal(type)


def is_text(type: pa.DataType) -> bool:
    return pa.types.is_string(type) or pa.types.is_large_string(type) or pa.types.is_string_view(type)


def is_list(type: pa.DataType) -> bool:
    return isinstance(
        type, pa.ListType | pa.LargeListType | pa.FixedSizeListType | pa.ListViewType | pa.LargeListViewType
    )


def empty_batch(schema: pa.Schema) -> pa.RecordBatch:
    return pa.RecordBatch.from_arrays([pa.nulls(0, column.type) for column in schema], schema=schema)


def starts_of(sizes: NDArray) -> NDArray[np.int64]:
    """Where runs of these sizes start, then where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def group_of_each(sizes: NDArray) -> Codes:
    """The group of each row, where groups of these sizes lie end to end."""
    return np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)


def group_sums(numbers: NDArray, starts: NDArray) -> NDArray[np.int64]:
    """The sum of each group's whole numbers, given where the groups start and then where the last ends."""
    return np.diff(starts_of(numbers)[starts])


def inverse(order: NDArray) -> Codes:
    """The place of each position in a permutation."""
    places = np.empty(len(order), np.int32)
    places[order] = np.arange(len(order), dtype=np.int32)
    return places


def first_of_each(groups: NDArray, most: int) -> NDArray[np.bool_]:
    """Marks the first `most` rows of each group, where a group's rows are together."""
    keep = np.ones(len(groups), np.bool_)
    if most < len(groups):
        keep[most:] = groups[most:] != groups[:-most]
    return keep


def new_rows(*columns: NDArray) -> NDArray[np.bool_]:
    """Marks each row that differs from the one before it in any of the columns, and the first."""
    return np.logical_or.reduce([first_of_each(column, 1) for column in columns])


def places_in_groups(groups: NDArray) -> NDArray[np.int64]:
    """Each row's place in its group, from 0, where a group's rows are together."""
    rows = np.arange(len(groups), dtype=np.int64)
    return rows - np.maximum.accumulate(np.where(first_of_each(groups, 1), rows, 0))


def marks_of(codes: Codes, n_codes: int) -> NDArray[np.bool_]:
    """Marks which of the codes below `n_codes` are among these. -1 marks none."""
    marks = np.zeros(n_codes, np.bool_)
    marks[codes[codes >= 0]] = True
    return marks


def value_of_each(n_owners: int, owners: Codes, values: Codes) -> tuple[Codes, NDArray[np.int64]]:
    """Each owner's value or -1, and the rows that give an owner another value. A row that holds a -1 says nothing."""
    rows = np.flatnonzero((owners >= 0) & (values >= 0))
    chosen = np.full(n_owners, -1, np.int32)
    chosen[owners[rows]] = values[rows]
    return chosen, rows[chosen[owners[rows]] != values[rows]]


def renumbered(kept: NDArray[np.bool_]) -> Codes:
    """Each marked position's place among the marked ones, and -1 for the others."""
    return np.where(kept, np.cumsum(kept, dtype=np.int32) - 1, np.int32(-1))
