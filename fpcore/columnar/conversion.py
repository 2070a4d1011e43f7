"""Converts values to another type wherever that changes none of them: 7 is "7", and never "007"."""

from contextlib import suppress
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, inverse, is_number, is_text, null_unless, plain, text_array, text_scalar
from fpcore.columnar.text import plain_text
from fpcore.columnar.values import Named, ordered_array, places_by_kind
from fpcore.errors import InputError

#: Numbers as they print. Text with a leading zero or a plus sign is a code, which the number would not give back.
_INTEGER = r"^(0|-?[1-9]\d{0,19})$"
_NUMBER = r"^-?((0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?|inf)$"
#: It holds every signed and unsigned 64-bit integer.
_WIDE_INTEGER = pa.decimal128(38, 0)


def convert(values: Named, type: pa.DataType) -> pa.Array:
    """The values as `type`, with NULL for each one that the type cannot hold unchanged."""
    if isinstance(values, list):
        return _convert_objects(values, type)
    values = plain(values)
    if values.type == type:
        return values
    if values.null_count == len(values) or pa.types.is_nested(values.type):
        return pa.nulls(len(values), type)
    if is_text(type):
        return plain_text(values).cast(type)
    if is_text(values.type):
        return _parse(values, type)
    if type == pa.uuid() and _family(values.type) == "binary":  # Polars holds a UUID as its bytes.
        return type.wrap_array(_cast_what_fits(values, type.storage_type))
    if is_number(values.type) and is_number(type):
        return _convert_numbers(values, type)
    if _family(values.type) != _family(type):
        return pa.nulls(len(values), type)
    converted = _cast_what_fits(values, type)
    return null_unless(pc.equal(_cast_what_fits(converted, values.type), values), converted)


def _convert_objects(values: list[Any], type: pa.DataType) -> pa.Array:
    groups = places_by_kind(values)
    if not groups:
        return pa.nulls(0, type)
    parts = [_convert_one_kind([values[place] for place in places], type) for places in groups]
    return pa.concat_arrays(parts).take(as_arrow(inverse(np.concatenate(groups))))


def _convert_one_kind(values: list[Any], type: pa.DataType) -> pa.Array:
    """Convert objects of one Python type. One that Arrow cannot hold is NULL, since no column can have it."""
    with suppress(InputError):
        return convert(ordered_array("Values", values), type)
    if isinstance(values[0], int):  # An integer past 64 signed bits may still fit another type.
        return convert(text_array(list(map(str, values))), type)
    if isinstance(values[0], str) and len(values) > 1:  # Only some of the texts may be invalid.
        half = len(values) // 2
        return pa.concat_arrays([_convert_one_kind(values[:half], type), _convert_one_kind(values[half:], type)])
    return pa.nulls(len(values), type)


def _parse(texts: pa.Array, type: pa.DataType) -> pa.Array:
    if pa.types.is_integer(type):
        integers = null_unless(pc.match_substring_regex(texts, _INTEGER), texts).cast(_WIDE_INTEGER)
        return _narrow(integers, type)
    if is_number(type):
        return _cast_what_fits(null_unless(pc.match_substring_regex(texts, _NUMBER), texts), type)
    if type == pa.uuid():
        return pa.array([_uuid_bytes(text) for text in texts.to_pylist()], type)
    return _cast_what_fits(texts, type)


def _uuid_bytes(text: str | None) -> bytes | None:
    with suppress(TypeError, ValueError):
        return UUID(text).bytes
    return None


def _convert_numbers(numbers: pa.Array, type: pa.DataType) -> pa.Array:
    if pa.types.is_integer(numbers.type) and pa.types.is_integer(type):
        with suppress(pa.ArrowInvalid):
            return numbers.cast(type)
        return _narrow(numbers.cast(_WIDE_INTEGER), type)
    if pa.types.is_floating(numbers.type) and pa.types.is_integer(type):
        return _cast_what_fits(null_unless(pc.equal(numbers, pc.floor(numbers)), numbers), type)
    if pa.types.is_integer(numbers.type) and pa.types.is_floating(type):
        return _cast_what_fits(numbers, type)
    # A fraction means what it prints as: the float 0.1 is the decimal 0.1, though their exact values differ.
    return _parse(plain_text(numbers), type)


def _narrow(integers: pa.Array, type: pa.DataType) -> pa.Array:
    """Wide integers as an integer type, with NULL for those out of its range."""
    limits = np.iinfo(str(type))
    least, most = (text_scalar(str(limit)).cast(_WIDE_INTEGER) for limit in (limits.min, limits.max))
    return null_unless(pc.and_(pc.greater_equal(integers, least), pc.less_equal(integers, most)), integers).cast(type)


def _family(type: pa.DataType) -> str:
    """Arrow casts between families too, such as from a number to a date, but the value then means something else."""
    if pa.types.is_timestamp(type) and type.tz:
        return "instant"
    if pa.types.is_timestamp(type) or pa.types.is_date(type):
        return "calendar"
    return "binary" if "binary" in str(type) else str(type).partition("[")[0].rstrip("0123456789")


def _cast_what_fits(values: pa.Array, type: pa.DataType) -> pa.Array:
    """Arrow's safe cast fails as a whole, so halve the values until those that do not fit are alone."""
    try:
        return values.cast(type)
    except pa.ArrowNotImplementedError:
        return pa.nulls(len(values), type)
    except pa.ArrowInvalid:
        if len(values) == 1:
            return pa.nulls(1, type)
    half = len(values) // 2
    return pa.concat_arrays([_cast_what_fits(values[:half], type), _cast_what_fits(values[half:], type)])
