"""Reads plain rows, on any dialect. It is the slow way, with a Python object for each value."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa
from sqlalchemy import func, select

from fpcore.columnar.arrays import as_arrow, is_text
from fpcore.columnar.codes import ObjectCodes
from fpcore.db.base.connection import Link, transaction
from fpcore.db.base.interrupts import raise_held_interrupt
from fpcore.db.base.packing import decode_cell_items, prefer_integers, spell_lists, split_cells
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query
from fpcore.encoding.canonical import column_array
from fpcore.encoding.encoder import Encoder
from fpcore.model.columns import DecodedValues
from fpcore.model.encoded import EncodedBaskets

BATCH_ROWS = 20_000


class _ValueColumn:
    """Numbers a column's values, each together with its group: the values that the database calls equal share one."""

    def __init__(self, source: Source, name: str) -> None:
        self._source, self._name = source, name
        self._codes = ObjectCodes(name)

    def encode(self, values: Sequence[Any], groups: Sequence[Any]) -> pa.Array:
        # The type keeps 1 apart from 1.0, so that which of them is shown does not depend on which came first.
        keys = zip(map(_hashable, values), map(_hashable, groups), map(type, values), strict=True)
        return as_arrow(self._codes.encode(keys))

    def decode(self, codes: pa.Array) -> DecodedValues:
        distinct = self._codes.distinct()
        keys = [distinct[code] for code in codes.to_pylist()]
        values = column_array(self._source.roles, self._name, prefer_integers([value for value, _, _ in keys]))
        return DecodedValues(values, same=as_arrow(ObjectCodes(self._name).encode(group for _, group, _ in keys)))


class _CellColumn:
    """Splits an item column whose cells hold several items."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.decode = partial(decode_cell_items, source)

    def encode(self, values: Sequence[Any], groups: Sequence[Any]) -> pa.Array:
        cells = column_array(self._source.roles, self._source.roles.item, values)
        return split_cells(self._source, cells if is_text(cells.type) else None)


def read_rows(link: Link, source: Source) -> EncodedBaskets:
    columns: dict[str, _ValueColumn | _CellColumn] = {name: _ValueColumn(source, name) for name in source.names}
    if source.splits_cells:
        columns[source.roles.item] = _CellColumn(source)
    encoder = Encoder(source.roles, str(source))
    with transaction(link):
        query = _with_groups(link, source, columns)
        streamed = {"yield_per": BATCH_ROWS}
        with link.connection.execute(query, source.params, execution_options=streamed) as result:
            for rows in result.partitions():
                raise_held_interrupt()
                fields = list(zip(*rows, strict=True))
                values, groups = fields[: len(columns)], fields[len(columns) :]
                named = zip(columns.items(), values, groups, strict=True)
                encoder.add({name: column.encode(value, group) for (name, column), value, group in named})
    if spell_lists(source, columns[source.roles.item].decode(encoder.raw_items()).values):
        return read_rows(link, replace(source, cells_are_lists=True))
    return encoder.finish({name: column.decode for name, column in columns.items()})


def _with_groups(link: Link, source: Source, columns: dict[str, _ValueColumn | _CellColumn]) -> Query:
    """Return the query for each column's values, and then for each column's groups."""
    rows = source.query.subquery("s")
    sample = source.execute(link.connection, select(rows).limit(1)).first() or [None] * len(columns)
    groups = []
    for column, values, example in zip(columns.values(), rows.c, sample, strict=True):
        # Only the database knows which texts its collations call equal, so it numbers them. A SQLite column that
        # starts with a number may still hold text.
        may_be_text = isinstance(example, str | None) or link.dialect == "sqlite"
        is_ranked = may_be_text and isinstance(column, _ValueColumn)
        groups.append(func.dense_rank().over(order_by=values) if is_ranked else values)
    return select(*rows.c, *(group.label(f"g{place}") for place, group in enumerate(groups)))


def _hashable(value: Any) -> Any:
    return bytes(value) if isinstance(value, memoryview | bytearray) else value
