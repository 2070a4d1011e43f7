"""What the writers of several dialects need to know about Arrow values."""

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import is_text
from fpcore.columnar.text import as_json, as_text, join


def is_binary(type: pa.DataType) -> bool:
    return pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type)


def element_type(type: pa.DataType) -> pa.DataType:
    """The type of a list's elements, or else the type itself."""
    return type.value_type if pa.types.is_list(type) else type


def null_where_null(values: pa.Array, model: pa.Array) -> pa.Array:
    """The values, with NULL wherever `model` has it."""
    return pc.if_else(model.is_valid(), values, pa.nulls(len(values), values.type)) if model.null_count else values


def sql_texts(values: pa.Array) -> pa.Array:
    """Each value as text that a database can parse."""
    if values.type == pa.timestamp("us", "UTC"):  # PyArrow would import pandas to look the zone up.
        return join(as_text(values.cast(pa.timestamp("us"))), "+00:00")
    return values if is_text(values.type) else as_text(values)


def json_lists(lists: pa.ListArray) -> pa.Array:
    """Each list as a JSON array, for a database that has no array type. A NULL list stays NULL."""
    return null_where_null(as_json(lists), lists)
