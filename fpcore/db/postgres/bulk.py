"""Sends rows to Postgres as one binary COPY."""

from collections.abc import Iterable, Iterator, Sequence
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_mask, list_offsets, string_buffers
from fpcore.db.postgres._copy import Field, copy_rows
from fpcore.db.postgres.wire import Wire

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
