"""Reads plain rows, on any dialect. It is the slow way, with a Python object for each value."""

from collections.abc import Iterator, Sequence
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
from fpcore.encoding.canonical import Decoder, column_array
from fpcore.encoding.encoder import Encoder
from fpcore.model.columns import DecodedValues
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime import progress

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

    def values(self) -> pa.Array:
        """Return the value of each code."""
        values = prefer_integers([value for value, _, _ in self._codes.distinct()])
        return column_array(self._source.roles, self._name, values)

    def decode(self, codes: pa.Array) -> DecodedValues:
        groups = as_arrow(ObjectCodes(self._name).encode(group for _, group, _ in self._codes.distinct()))
        places = codes.cast(pa.int64())
        return DecodedValues(self.values().take(places), same=groups.take(places))


def read_rows(link: Link, source: Source) -> EncodedBaskets:
    """Run the source's query once, since a warehouse bills each run."""
    item, encoder = source.roles.item, Encoder(source.roles, str(source))
    columns = {name: _ValueColumn(source, name) for name in source.names}
    # Only the last row settles whether the item cells are lists, so the rows wait until then, as codes.
    batches = list(_batches(link, source, columns))
    decoders: dict[str, Decoder] = {name: column.decode for name, column in columns.items()}
    cells = columns[item].values()
    if source.splits_cells or spell_lists(source, cells):
        decoders[item] = partial(decode_cell_items, source)
        lists = split_cells(source, cells if is_text(cells.type) else None) if batches else cells
        for batch in batches:
            batch[item] = lists.take(batch[item])
    while batches:
        encoder.add(batches.pop(0))
    return encoder.finish(decoders)


def _batches(link: Link, source: Source, columns: dict[str, _ValueColumn]) -> Iterator[dict[str, pa.Array]]:
    show_progress, streamed, n_rows = progress.reporter(), {"yield_per": BATCH_ROWS}, 0
    with (
        transaction(link),
        link.connection.execute(_with_groups(source), source.params, execution_options=streamed) as result,
    ):
        for rows in result.partitions():
            raise_held_interrupt()
            fields = list(zip(*rows, strict=True))
            named = zip(columns.items(), fields[: len(columns)], fields[len(columns) :], strict=True)
            yield {name: column.encode(values, groups) for (name, column), values, groups in named}
            n_rows += len(rows)
            show_progress(f"Reading: {n_rows:,} rows")


def _with_groups(source: Source) -> Query:
    """Return the query for each column's values, and then for each column's groups."""
    roles, rows = source.roles, source.query.subquery("s")
    # Only the database knows which values its collations call equal, so it numbers those that will be compared.
    compared = {*roles.key, roles.customer, roles.label, roles.category, None if source.splits_cells else roles.item}
    groups = (
        func.dense_rank().over(order_by=values) if name in compared else values
        for name, values in zip(source.names, rows.c, strict=True)
    )
    return select(*rows.c, *(group.label(f"g{place}") for place, group in enumerate(groups)))


def _hashable(value: Any) -> Any:
    return bytes(value) if isinstance(value, memoryview | bytearray) else value
