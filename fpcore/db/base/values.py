"""What several dialects need to know about Arrow values."""

import pyarrow as pa

from fpcore.columnar.arrays import is_text, null_unless
from fpcore.columnar.text import as_json, as_text, join

MOST_DECIMAL128_DIGITS = 38


def is_binary(type: pa.DataType) -> bool:
    return pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type)


def element_type(type: pa.DataType) -> pa.DataType:
    """The type of the values in a list, or in a list of lists, or else the type itself."""
    return element_type(type.value_type) if pa.types.is_list(type) else type


def list_depth(type: pa.DataType) -> int:
    """0 for single values, 1 for lists of them, and 2 for lists of lists."""
    return 1 + list_depth(type.value_type) if pa.types.is_list(type) else 0


def decimal_type(precision: int, scale: int) -> pa.DataType:
    return (pa.decimal128 if precision <= MOST_DECIMAL128_DIGITS else pa.decimal256)(precision, scale)


def from_hexadecimal(texts: pa.Array) -> pa.Array:
    """The bytes that each text spells. It makes an object for each, so it is only for distinct values."""
    return pa.array([None if text is None else bytes.fromhex(text) for text in texts.to_pylist()], pa.binary())


def widened(type: pa.DataType) -> pa.DataType:
    """decimal128 in place of a narrower decimal, which few of Arrow's functions take. Other types stay."""
    is_narrow = pa.types.is_decimal(type) and type.byte_width < pa.decimal128(1).byte_width
    return pa.decimal128(type.precision, type.scale) if is_narrow else type


def null_where_null(values: pa.Array, model: pa.Array) -> pa.Array:
    """The values, with NULL wherever `model` has it."""
    return null_unless(model.is_valid(), values) if model.null_count else values


def sql_texts(values: pa.Array) -> pa.Array:
    """Each value as text that a database can parse."""
    if values.type == pa.timestamp("us", "UTC"):  # PyArrow would import pandas to look the zone up.
        return join(as_text(values.cast(pa.timestamp("us"))), "+00:00")
    return values if is_text(values.type) else as_text(values)


def json_lists(lists: pa.ListArray) -> pa.Array:
    """Each list as a JSON array, for a database that has no array type. A NULL list stays NULL."""
    return null_where_null(as_json(lists), lists)
