"""Turns Python values, as users and drivers hand them over, into Arrow arrays."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, time
from typing import Any, TypeAlias
from uuid import UUID

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, plain, text_array
from fpcore.errors import ArgumentError, InputError

#: Values that a user named. A column stays in Arrow, so that a long one costs no Python object for each value.
Named: TypeAlias = list[Any] | pa.Array

_EXAMPLES_SHOWN = 4


def is_missing(value: Any) -> bool:
    """Whether the value is None, NaN, NaT or pandas' NA. The last has no truth value, and raises TypeError."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def without_numpy(value: Any) -> Any:
    """A parameter as Python's own value. A driver may send a NumPy value as its bytes, which match nothing."""
    if isinstance(value, np.generic | np.ndarray):
        # In nanoseconds, a time would become an integer.
        return (value.astype("M8[us]") if value.dtype == "M8[ns]" else value).tolist()
    if type(value) in (list, tuple):
        return type(value)(map(without_numpy, value))
    return value


def ordered_array(what: str, values: Sequence[Any]) -> pa.Array:
    """An array of values that must have one type and an order, such as items. Missing ones become NULL."""
    types = set(map(type, values))
    if types == {int}:
        with suppress(OverflowError):
            return as_arrow(np.fromiter(values, np.int64, len(values)))
    try:
        if types <= {str}:
            return text_array(values)
        return _infer_array(what, [None if is_missing(value) else value for value in values])
    except (OverflowError, UnicodeError) as error:
        raise InputError(f"{what} must be 64-bit numbers or valid text: {error}.") from error


def _infer_array(what: str, values: list[Any]) -> pa.Array:
    """Let Arrow choose the type, unless it would change a value to make it fit."""
    examples = list({_kind_of(value): value for value in values if value is not None}.values())
    if any(isinstance(example, time) and example.tzinfo for example in examples):
        raise InputError(f"{what} such as {examples[0]!r} would lose their time zone. Convert them all to text.")
    try:
        # Arrow would take text for bytes, and a naive time for UTC. Python refuses to compare such values.
        examples.sort()
        if examples and isinstance(examples[0], UUID):
            return pa.array([None if value is None else value.bytes for value in values], pa.uuid())
        array = pa.array(values, None if examples else pa.string())
        if pa.types.is_timestamp(array.type) and any(getattr(value, "nanosecond", 0) for value in values):
            array = pa.array(values, pa.timestamp("ns", array.type.tz))
    except (TypeError, pa.ArrowException) as error:
        found = " and ".join(map(repr, examples[:_EXAMPLES_SHOWN]))
        fault = "cannot be ordered together" if len(examples) > 1 else "are of a type that a table cannot hold"
        raise InputError(f"{what} such as {found} {fault}. Convert them all to numbers or to text.") from error
    if pa.types.is_nested(array.type):
        raise InputError(f"{what} must be single values such as numbers or text, not {examples[0]!r}.")
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _kind_of(value: Any) -> tuple[type, bool]:
    """Values of one kind can share an Arrow type. Naive and aware times are two kinds."""
    return type(value), isinstance(value, datetime | time) and value.tzinfo is not None


def places_by_kind(values: Sequence[Any]) -> list[list[int]]:
    """The places of the values, in groups that each fit one Arrow type."""
    if set(map(type, values)) in ({int}, {str}):
        return [list(range(len(values)))]
    groups: dict[tuple[type, bool], list[int]] = {}
    for place, value in enumerate(values):
        groups.setdefault(_kind_of(value), []).append(place)
    return list(groups.values())


def key_array(what: str, values: Sequence[Any]) -> pa.Array:
    """An array of basket keys. It is a union if they mix types. Missing ones become NULL."""
    groups = places_by_kind(values)
    if len([places for places in groups if values[places[0]] is not None]) <= 1:
        return ordered_array(what, values)
    kinds, offsets = np.empty(len(values), np.int8), np.empty(len(values), np.int32)
    for kind, places in enumerate(groups):
        kinds[places], offsets[places] = kind, np.arange(len(places))
    children = [ordered_array(what, [values[place] for place in places]) for places in groups]
    return pa.UnionArray.from_dense(as_arrow(kinds), as_arrow(offsets), children)


def is_frame(value: Any) -> bool:
    """Whether the value is a table of pandas, Polars, PyArrow or DuckDB."""
    return hasattr(type(value), "columns") or isinstance(value, pa.RecordBatchReader)


def frame_columns(frame: Any) -> list[tuple[str, Named]]:
    """The name and the values of each column of a small frame, such as a list of products."""
    if hasattr(type(frame), "iloc"):
        return [(str(name), _column_values(column)) for name, column in frame.items()]
    if hasattr(type(frame), "collect_schema"):  # Polars
        return [(column.name, _column_values(column)) for column in frame.lazy().collect()]
    if not hasattr(frame, "__arrow_c_stream__"):
        raise ArgumentError(f"A {type(frame).__name__} cannot be read here. Give a pandas, Polars or PyArrow frame.")
    table = pa.RecordBatchReader.from_stream(frame).read_all()
    return [(name, plain(column)) for name, column in zip(table.column_names, table.columns, strict=True)]


def as_named(argument: str, given: Any) -> Named:
    """The values that a user gave as a collection, a column or a frame of one column. One value is a list of it."""
    if isinstance(given, Mapping):
        raise ArgumentError(f"{argument}= takes a list, not a mapping. Pass its .keys() or its .values().")
    if is_frame(given):
        columns = frame_columns(given)
        if len(columns) != 1:
            names = ", ".join(repr(name) for name, _ in columns)
            raise ArgumentError(
                f"{argument}= takes a list or one column, not a frame of {len(columns)} columns ({names}). "
                "Pass the column that you mean."
            )
        return columns[0][1]
    if isinstance(given, str | bytes) or not isinstance(given, Iterable):
        return [given]
    return _column_values(given)


def _column_values(column: Iterable[Any]) -> Named:
    if isinstance(column, pa.Array | pa.ChunkedArray):
        return plain(column)
    dtype = str(getattr(column, "dtype", "")).lower()
    if isinstance(column, np.ndarray):
        column = np.atleast_1d(column)
        is_numbers = column.ndim == 1 and column.dtype.kind in "iu" and column.dtype.isnative
        return as_arrow(column) if is_numbers else list(column)
    # Arrow would guess a type for Python objects, show a pandas period as its ordinal, and refuse Polars' Int128.
    if (
        hasattr(column, "__arrow_c_stream__")
        and dtype.startswith(("int", "uint", "float", "str"))
        and "128" not in dtype
    ):
        return plain(pa.chunked_array(column))
    return list(column)


def as_list(given: Any, argument: str = "items") -> list[Any]:
    """Like `as_named`, but always as Python values."""
    named = as_named(argument, given)
    return named if isinstance(named, list) else named.to_pylist()


def as_array(what: str, values: Named) -> pa.Array:
    return ordered_array(what, values) if isinstance(values, list) else values


def mapping_columns(usage: str, given: Any, key: str, most: int = 2) -> list[Named]:
    """The keys and the values of a mapping, or the two to `most` columns of a frame. One named `key` comes first."""
    if isinstance(given, Mapping):
        return [list(given), list(given.values())]
    if is_frame(given):
        columns = frame_columns(given)
        if not 2 <= len(columns) <= most:
            raise ArgumentError(f"{usage}, not a frame of {len(columns)} columns. Select those columns.")
        return [values for _, values in sorted(columns, key=lambda column: column[0] != key)]
    if hasattr(given, "iloc"):  # A pandas Series maps its index to its values.
        return [_column_values(given.index), _column_values(given)]
    raise ArgumentError(f"{usage}, not a {type(given).__name__}.")


@dataclass(frozen=True)
class NamedPairs:
    """Pairs of items that a user named."""

    #: The first item of each pair, and then the second of each.
    items: Named

    def __str__(self) -> str:
        """All that a run's record tells of them."""
        return "1 pair" if len(self.items) == 2 else f"{len(self.items) // 2} pairs"


def as_pairs(argument: str, given: Any) -> NamedPairs:
    """The pairs that a user gave as tuples, or as a frame of two columns."""
    usage = f"{argument}= takes pairs of (item, partner), as a list of tuples or a frame of two columns"
    if is_frame(given):
        lefts, rights = mapping_columns(usage, given, key="left_item")
        if isinstance(lefts, pa.Array) and isinstance(rights, pa.Array) and lefts.type == rights.type:
            items = pa.concat_arrays([lefts, rights])
            if not items.is_null(nan_is_null=True).true_count:
                return NamedPairs(items)
        given = zip(as_list(lefts), as_list(rights), strict=True)
    if isinstance(given, Mapping | str | bytes) or not isinstance(given, Iterable):
        raise ArgumentError(f"{usage}, not a {type(given).__name__}.")
    # A set has no order of its own that would be the same in the next run.
    pairs = sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)
    for pair in pairs:
        if isinstance(pair, str | bytes) or not isinstance(pair, Sequence | np.ndarray) or len(pair) != 2:
            raise ArgumentError(f"{usage}. {pair!r} is not such a pair.")
        if any(isinstance(item, list | tuple | set | np.ndarray) or is_missing(item) for item in pair):
            raise ArgumentError(f"Each pair in {argument}= must have one item on each side, unlike {pair!r}.")
    return NamedPairs([left for left, _ in pairs] + [right for _, right in pairs])
