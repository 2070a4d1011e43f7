"""Sends rows to Postgres as one binary COPY. The server checks no types there, so each value's form must be exact."""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from sqlalchemy import Connection

from fpcore.columnar.arrays import (
    as_mask,
    as_numpy,
    is_text,
    list_offsets,
    starts_of,
    storage,
    string_buffers,
    strings_from,
    take_or_null,
)
from fpcore.columnar.codes import ColumnCodes
from fpcore.db.base.sql import run
from fpcore.db.base.values import is_binary, null_where_null, sql_texts
from fpcore.db.postgres._copy import Field, copy_rows
from fpcore.db.postgres.types import EPOCH_DAYS, INTEGER_DTYPES, PostgresType
from fpcore.model.times import DAY

#: A function from values to their wire form, as a binary array.
Wire = Callable[[pa.Array], pa.Array]

#: The server converts values in batches, within both of these limits.
_CONVERT_VALUES = 50_000
_CONVERT_BYTES = 1 << 26

_NATURAL_TYPES = {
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
_FLOATS = {"float4": pa.float32(), "float8": pa.float64()}


class ValueWouldChange(Exception):
    def __init__(self, value: str) -> None:
        self.value = value


def natural_type(type: pa.DataType) -> str:
    """The Postgres type that holds an Arrow type's values unchanged."""
    if pa.types.is_timestamp(type):
        return "timestamp with time zone" if type.tz else "timestamp without time zone"
    if pa.types.is_decimal(type):
        return "numeric"
    if pa.types.is_date(type):
        return "date"
    if pa.types.is_time(type):
        return "time without time zone"
    return "bytea" if is_binary(type) else _NATURAL_TYPES.get(type, "text")


def casts_from_text(values: pa.DataType, column: PostgresType) -> list[str]:
    """The types through which a value's text becomes the column's. `12.0` is no integer's text, but is a number's."""
    has_point = pa.types.is_floating(values) or pa.types.is_decimal(values)
    return [natural_type(values), column.name] if has_point and column.base in INTEGER_DTYPES else [column.name]


def local_wire(values: pa.DataType, column: PostgresType, *, is_utf8: bool, is_source_type: bool) -> Wire | None:
    """A way to encode without the server's help, if the types show that no value can change."""
    if not is_text(values):
        return _fixed_width_wire(values, column)
    is_unbounded = column.base in ("text", "varchar", "citext") and not column.has_modifier
    came_from_it = is_source_type and column.base in ("varchar", "bpchar", "enum")
    return (lambda texts: texts) if is_utf8 and (is_unbounded or came_from_it) else None


def _fixed_width_wire(values: pa.DataType, column: PostgresType) -> Wire | None:
    base = column.base
    if base in INTEGER_DTYPES and pa.types.is_integer(values) and np.can_cast(str(values), INTEGER_DTYPES[base]):
        return _big_endian(lambda integers: as_numpy(integers, str(values)).astype(INTEGER_DTYPES[base], copy=False))
    if _FLOATS.get(base) == values:
        return _big_endian(lambda floats: as_numpy(floats, f"i{values.byte_width}"))
    if base == "bool" and values == pa.bool_():
        return _big_endian(lambda flags: as_numpy(flags.cast(pa.uint8()), np.uint8))
    if base == "date" and values == pa.date32():
        return _big_endian(lambda dates: as_numpy(dates, np.int32) - np.int32(EPOCH_DAYS))
    is_same_timestamp = pa.types.is_timestamp(values) and base == ("timestamptz" if values.tz else "timestamp")
    if is_same_timestamp and values.unit == "us" and not column.has_modifier:
        return _big_endian(lambda times: as_numpy(times, np.int64) - EPOCH_DAYS * DAY)
    if base == "uuid" and values == pa.uuid():
        return lambda uuids: _one_value_each(as_numpy(storage(uuids), "V16"), uuids)
    return None


def _big_endian(numbers_of: Callable[[pa.Array], NDArray]) -> Wire:
    return lambda values: _one_value_each(numbers_of(values).byteswap(), values)


def _one_value_each(wire: NDArray, values: pa.Array) -> pa.Array:
    offsets = np.arange(len(wire) + 1, dtype=np.int64) * wire.itemsize
    return null_where_null(strings_from(offsets, wire.view(np.uint8)), values)


def server_wire(connection: Connection, codes: ColumnCodes, column: PostgresType, *, is_source_type: bool) -> Wire:
    """Have the server encode each distinct value in the column's type. Raises if that changes a value."""
    values = codes.distinct()
    converted = "value"
    for type in casts_from_text(values.type, column):
        converted = f"CAST({converted} AS {type})"
    is_kept = (_fits if is_source_type else _is_kept)(converted, values.type, column)
    # A record's wire form has 12 bytes before its one field: the number of fields, the type and the length.
    sql = f"""
        SELECT substr(record_send(ROW({converted})), 13) AS wire, {is_kept} AS is_kept
        FROM json_array_elements_text(CAST(\0 AS json)) WITH ORDINALITY AS given(value, n) ORDER BY n"""
    step = max(min(_CONVERT_VALUES, len(values) * _CONVERT_BYTES // max(values.nbytes, 1)), 1)
    wires: list[bytes] = []
    for start in range(0, len(values), step):
        texts = sql_texts(values[start : start + step]).to_pylist()
        for text, found in zip(texts, run(connection, sql, json.dumps(texts, ensure_ascii=False)), strict=True):
            if not found.is_kept:
                raise ValueWouldChange(text)
            wires.append(bytes(found.wire))
    by_code = strings_from(starts_of(np.fromiter(map(len, wires), np.int64, len(wires))), b"".join(wires))
    return lambda batch: take_or_null(by_code, codes.encode(batch))


def _fits(converted: str, values: pa.DataType, column: PostgresType) -> str:
    """`_is_kept` for the source's own type, which may spell a value in its own way, but must not cut or round it."""
    if column.has_modifier and column.is_text:
        return f'rtrim(CAST({converted} AS text)) COLLATE "C" = rtrim(value)'
    return _is_kept(converted, values, column) if column.has_modifier and not is_text(values) else "true"


def _is_kept(converted: str, values: pa.DataType, column: PostgresType) -> str:
    """SQL that tests whether the converted value is still the one whose text is `value`."""
    natural = natural_type(values)
    if natural == "text":
        return f"format('%s', {converted}) COLLATE \"C\" = value"
    return "false" if column.is_text else f"CAST({converted} AS {natural}) = CAST(value AS {natural})"


#: The format's signature, then its flags and the length of its extensions, which are both zero.
_HEADER = b"PGCOPY\n\xff\r\n\0" + bytes(8)
_TRAILER = b"\xff\xff"


class CopyColumn(NamedTuple):
    wire: Wire
    #: The type of an array column's elements.
    element_oid: int


def copy_in(driver: Any, destination: str, batches: Iterable[pa.RecordBatch], columns: Sequence[CopyColumn]) -> int:
    """Copy the batches to a table and its list of columns, and return how many rows it took."""
    sql, blocks = f"COPY {destination} FROM STDIN (FORMAT binary)", _blocks(batches, columns)
    with driver.cursor() as cursor:
        if hasattr(cursor, "copy"):
            with cursor.copy(sql) as copy:
                for block in blocks:
                    copy.write(block)
        else:
            _copy_with_psycopg2(cursor, sql, blocks)
        return cursor.rowcount


def _blocks(batches: Iterable[pa.RecordBatch], columns: Sequence[CopyColumn]) -> Iterator[bytes | memoryview]:
    yield _HEADER
    for batch in batches:
        fields = [_field(values, column) for values, column in zip(batch.columns, columns, strict=True)]
        yield copy_rows(fields, len(batch)).data
    yield _TRAILER


def _field(values: pa.Array, column: CopyColumn) -> Field:
    is_list = isinstance(values, pa.ListArray)
    encoded = column.wire(values.flatten() if is_list else values)
    offsets, data = string_buffers(encoded)
    field = Field(offsets.astype(np.int64, copy=False), data, _presence(encoded))
    if is_list:
        field.group_into_arrays(list_offsets(values).astype(np.int64), _presence(values), column.element_oid)
    return field


def _presence(values: pa.Array) -> NDArray[np.uint8]:
    return as_mask(values.is_valid()).view(np.uint8) if values.null_count else np.ones(len(values), np.uint8)


def _copy_with_psycopg2(cursor: Any, sql: str, blocks: Iterator[bytes | memoryview]) -> None:
    """psycopg2 reports any exception from the data's reader as a failed query, so we raise the real one, Ctrl-C too."""
    raised: list[BaseException] = []

    def read(size: int = -1) -> bytes:
        try:
            return bytes(next(filter(None, blocks), b""))
        except BaseException as error:
            raised.append(error)
            raise

    try:
        cursor.copy_expert(sql, SimpleNamespace(read=read, readline=read))
    finally:
        if raised:
            raise raised[0]
