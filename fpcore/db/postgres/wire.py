"""Values in the binary form that COPY takes. The server checks no types there, so this must be exact."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_mask, as_numpy, is_text, list_offsets, storage, string_buffers, strings_from
from fpcore.db.postgres._copy import Field
from fpcore.db.postgres.types import PostgresType

#: From values to their wire form, as a binary array.
Wire = Callable[[pa.Array], pa.Array]

_NAMES = {
    pa.bool_(): "boolean",
    pa.int8(): "smallint",
    pa.uint8(): "smallint",
    pa.int16(): "smallint",
    pa.uint16(): "integer",
    pa.int32(): "integer",
    pa.uint32(): "bigint",
    pa.int64(): "bigint",
    pa.uint64(): "numeric",
    pa.float32(): "real",
    pa.float64(): "double precision",
    pa.uuid(): "uuid",
}
_NUMBERS = {"int2": pa.int16(), "int4": pa.int32(), "int8": pa.int64(), "float4": pa.float32(), "float8": pa.float64()}


def natural_type(type: pa.DataType) -> str:
    """The Postgres type that holds an Arrow type's values unchanged."""
    if pa.types.is_timestamp(type):
        return f"timestamp {'with' if type.tz else 'without'} time zone"
    families = {
        "numeric": pa.types.is_decimal(type),
        "date": pa.types.is_date(type),
        "time without time zone": pa.types.is_time(type),
        "bytea": pa.types.is_binary(type) or pa.types.is_large_binary(type) or pa.types.is_fixed_size_binary(type),
    }
    return _NAMES.get(type) or next((name for name, member in families.items() if member), "text")


def local_wire(values: pa.DataType, column: PostgresType, utf8: bool, same_type: bool) -> Wire | None:
    """How to encode without the server's help, where no value can change. `same_type` as the source had."""
    if _NUMBERS.get(column.base) == values:
        return lambda numbers: _fixed(numbers, as_numpy(numbers, f"i{values.byte_width}").byteswap())
    if column.base == "uuid" and values == pa.uuid():
        return lambda uuids: _fixed(uuids, as_numpy(storage(uuids), "V16"))
    unbounded = column.base in ("text", "varchar", "citext") and column.modifier < 0
    if is_text(values) and utf8 and (unbounded or (same_type and column.base in ("varchar", "bpchar", "enum"))):
        return lambda texts: texts
    return None


def _fixed(values: pa.Array, wire: np.ndarray) -> pa.Array:
    binary = strings_from(np.arange(len(wire) + 1, dtype=np.int64) * wire.itemsize, wire.view(np.uint8))
    return pc.if_else(values.is_valid(), binary, None) if values.null_count else binary


def field(column: pa.Array, wire: Wire, element_oid: int) -> Field:
    is_list = isinstance(column, pa.ListArray)
    values = wire(column.flatten() if is_list else column)
    present = as_mask(values.is_valid()) if values.null_count else np.ones(len(values), np.bool_)
    offsets, data = string_buffers(values.cast(pa.large_binary()).fill_null(b"") if values.null_count else values)
    lists = list_offsets(column).astype(np.int64) if is_list else None
    return Field(offsets.astype(np.int64, copy=False), data, present.view(np.uint8), lists, element_oid)
