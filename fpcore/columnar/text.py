"""Values as text and as JSON, a column at a time."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import (
    as_arrow,
    as_mask,
    as_numpy,
    is_text,
    list_offsets,
    null_unless,
    string_buffers,
    strings_from,
    take_or_null,
    text_array,
    text_scalar,
)
from fpcore.columnar.codes import ColumnCodes


def python_text(value: Any) -> str:
    """A value in the form that people and Postgres both read: ISO dates, plain decimals, bytes in hexadecimal."""
    if isinstance(value, bytes):
        return "\\x" + value.hex()
    if isinstance(value, bool):
        return str(value).lower()
    return format(value, "f") if hasattr(value, "as_tuple") else str(value)


def each_distinct(values: pa.Array, convert: Callable[[Any], str]) -> pa.Array:
    """The text that `convert` gives each value. It is called once for each distinct one, and NULL stays NULL."""
    column = ColumnCodes("values")
    codes = column.encode(values)
    texts = text_array([convert(value) for value in column.distinct().to_pylist()])
    return take_or_null(texts, codes)


def as_text(values: pa.Array) -> pa.Array:
    """Each value as a file or a database should get it. Lists become JSON arrays."""
    if isinstance(values, pa.ListArray):
        return as_json(values)
    if is_text(values.type) or pa.types.is_integer(values.type):
        return values.cast(pa.string())
    if pa.types.is_floating(values.type):
        texts, whole = values.cast(pa.string()), pc.equal(values, pc.floor(values))
        # Writing 2 as 2.0 lets whoever reads the text keep the column's type.
        if not whole.true_count:
            return texts
        return pc.replace_with_mask(texts, whole, pc.replace_substring_regex(texts.filter(whole), r"^-?\d+$", r"\0.0"))
    return each_distinct(values, python_text)


def plain_text(values: pa.Array) -> pa.Array:
    """Each value's shortest text, so that a value has one text whatever its type: 7, 7.0 and "7" all give "7"."""
    type = values.type
    if is_text(type):
        return values
    if type == pa.uuid():
        return _uuid_text(values)
    if pa.types.is_timestamp(type) and type.tz:  # Arrow cannot look a zone up on Windows.
        return join(plain_text(values.view(pa.timestamp(type.unit))), "Z")
    if pa.types.is_timestamp(type) or pa.types.is_time(type) or pa.types.is_decimal(type):
        # The zeros that end a fraction come from the type's precision, not from the value.
        return pc.replace_substring_regex(values.cast(pa.string()), r"(?:\.0+|(\.\d*[1-9])0+)$", r"\1")
    if pa.types.is_floating(type):
        return _float_text(values)
    if pa.types.is_integer(type) or pa.types.is_date(type):
        return values.cast(pa.large_string())
    return each_distinct(values, python_text)


def _float_text(floats: pa.Array) -> pa.Array:
    """Arrow gives a long whole number an exponent, but pandas holds barcodes as floats once one is missing."""
    numbers = as_numpy(floats, f"f{floats.type.byte_width}")
    # Past this size, a float stands for several whole numbers.
    is_whole = (np.abs(numbers) < 2.0 ** (np.finfo(numbers.dtype).nmant + 1)) & (numbers == np.floor(numbers))
    integers = as_arrow(np.where(is_whole, numbers, 0).astype(np.int64), present=is_whole & as_mask(floats.is_valid()))
    return pc.coalesce(integers.cast(pa.large_string()), floats.cast(pa.large_string()))


def _uuid_text(uuids: pa.Array) -> pa.Array:
    digits = as_numpy(uuids.storage, "V16").tobytes().hex().encode()
    texts = strings_from(np.arange(len(uuids) + 1, dtype=np.int64) * 32, digits).cast(pa.large_string())
    dashed = pc.replace_substring_regex(texts, "^(.{8})(.{4})(.{4})(.{4})", r"\1-\2-\3-\4-")
    return null_unless(uuids.is_valid(), dashed)


def as_json(values: pa.Array) -> pa.Array:
    """Each value as JSON text. What JSON has no type for becomes a string."""
    if isinstance(values, pa.ListArray):
        elements = pa.ListArray.from_arrays(as_arrow(list_offsets(values)), as_json(values.flatten()))
        return join("[", pc.binary_join(elements, text_scalar(",")), "]")
    texts = as_text(values)
    if pa.types.is_floating(values.type):
        texts = pc.replace_substring(texts, "inf", "Infinity") if pc.is_inf(values).true_count else texts
    elif not (pa.types.is_integer(values.type) or pa.types.is_boolean(values.type)):
        if _needs_escapes(texts):
            texts = each_distinct(texts, lambda text: json.dumps(text, ensure_ascii=False))
        else:
            texts = join('"', texts, '"')
    return texts.fill_null(text_scalar("null"))


def _needs_escapes(texts: pa.Array) -> bool:
    offsets, data = string_buffers(texts)
    used = data[offsets[0] : offsets[-1]]
    return bool(((used < ord(" ")) | (used == ord('"')) | (used == ord("\\"))).any())


def join(*parts: str | pa.Array) -> pa.Array:
    """Concatenate constants and columns, row by row."""
    return pc.binary_join_element_wise(*(text_scalar(part) if isinstance(part, str) else part for part in (*parts, "")))
