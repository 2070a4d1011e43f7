"""Python values, as users and drivers hand them over, to Arrow."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy, is_text, storage, text_array
from fpcore.errors import ArgumentError, InputError


def is_missing(value: Any) -> bool:
    """None, NaN, NaT or pandas' NA, which has no truth value."""
    try:
        return value is None or bool(value != value)
    except TypeError:
        return True


def ordered_array(what: str, values: Sequence[Any]) -> pa.Array:
    """Distinct values that must have one order and one type, such as items. Missing ones become NULL."""
    kinds = set(map(type, values))
    if kinds == {int}:
        with suppress(OverflowError):
            return as_arrow(np.fromiter(values, np.int64, len(values)))
    if not kinds <= {str}:
        values = [None if is_missing(value) else value for value in values]
    examples = list({type(value): value for value in values if value is not None}.values())
    try:
        if kinds <= {str}:
            return text_array(values)
        examples.sort()
        if examples and isinstance(examples[0], UUID):
            return pa.array([value and value.bytes for value in values], pa.uuid())
        array = pa.array(values, None if examples else pa.string())
        if pa.types.is_timestamp(array.type) and any(getattr(value, "nanosecond", 0) for value in values):
            array = pa.array(values, pa.timestamp("ns", array.type.tz))
    except (TypeError, pa.ArrowException) as error:
        found = " and ".join(repr(example) for example in examples[:4])
        fault = "cannot be ordered together" if len(examples) > 1 else "are of a type that a table cannot hold"
        raise InputError(f"{what} such as {found} {fault}. Convert them all to numbers or to text.") from error
    except (OverflowError, UnicodeError) as error:
        raise InputError(f"{what} must be 64-bit numbers or valid text: {error}.") from error
    if pa.types.is_nested(array.type):
        raise InputError(f"{what} must be single values such as numbers or text, not {examples[0]!r}.")
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def key_array(what: str, values: Sequence[Any]) -> pa.Array:
    """Distinct basket keys, which may mix types. Missing ones become NULL."""
    by_type: dict[type, list[int]] = {}
    for place, value in enumerate(values):
        by_type.setdefault(type(value), []).append(place)
    if len(by_type.keys() - {type(None)}) <= 1:
        return ordered_array(what, values)
    kinds, offsets = np.empty(len(values), np.int8), np.empty(len(values), np.int32)
    for kind, places in enumerate(by_type.values()):
        kinds[places], offsets[places] = kind, np.arange(len(places))
    children = [ordered_array(what, [values[place] for place in places]) for places in by_type.values()]
    return pa.UnionArray.from_dense(as_arrow(kinds), as_arrow(offsets), children)


def as_list(wanted: Any) -> list[Any]:
    """A user's collection of values as a list. One value on its own counts as a list of it."""
    if isinstance(wanted, pa.Array | pa.ChunkedArray):
        return wanted.to_pylist()
    return [wanted] if isinstance(wanted, str | bytes) or not isinstance(wanted, Iterable) else list(wanted)


def optional_list(argument: str, wanted: Any) -> list[Any] | None:
    """The collection that a user gave as `argument`, read once into a list. None stays None."""
    return None if wanted is None else as_list(wanted)


def places_in(argument: str, wanted: list[Any], values: pa.Array, fold: str | None = None) -> Codes:
    """The place in `values` of each wanted value, or -1. `"7"` finds 7, as the command needs, and 7 finds `"7"`."""
    if not wanted:
        return np.empty(0, np.int32)
    if pa.types.is_union(values.type):
        exact = {value: place for place, value in enumerate(values.to_pylist())}
        places = {str(value): place for value, place in exact.items()} | exact
        return np.array([places.get(value, -1) for value in wanted], np.int32)
    try:
        if values.type == pa.uuid():
            wanted = [UUID(value) if isinstance(value, str) else value for value in wanted]
        # Widening the stored numbers lets a wanted one that is out of their range simply go unfound.
        if pa.types.is_integer(values.type) and values.type != pa.uint64():
            values = values.cast(pa.int64())
        elif pa.types.is_decimal128(values.type):
            values = values.cast(pa.decimal256(76, values.type.scale + 18))
        values = storage(values)
        needles = storage(ordered_array("Values", wanted)).cast(values.type)
    except (InputError, ValueError, pa.ArrowException) as error:
        raise ArgumentError(f"{argument}= must hold values of type {values.type}: {error}") from error
    if fold and is_text(values.type):
        needles, values = pc.call_function(fold, [needles]), pc.call_function(fold, [values])
    found = pc.index_in(needles, values, skip_nulls=True)
    return np.where(as_mask(found.is_valid()), as_numpy(found, np.int32), np.int32(-1))
