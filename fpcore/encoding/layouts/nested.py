"""Dotted paths into records and lists of records, such as `line_items.sku`. A table gets a column for each path."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import group_of_each, is_list, list_sizes, plain, starts_of, take_or_null
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Batches, Table
from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.columns import DecodedValues, find_column

#: Text in a condition, a name in quotes, or a bare name with dots that calls no function.
_NAME_IN_SQL = re.compile(r"""'[^']*'|"(?P<quoted>[^"]*)"|\b(?P<bare>[^\W\d]\w*(?:\.\w+)+)\b(?!\s*\(|\.)""")


class Path(NamedTuple):
    #: The place of the column where it starts.
    root: int
    fields: tuple[str, ...]


class _Leaves(NamedTuple):
    """The values at the end of a path."""

    values: pa.Array
    #: The sizes of the lists on the way, outermost first, by their paths.
    lists: dict[Path, NDArray[np.int64]]


def dotted_names(options: TableOptions) -> list[str]:
    in_where = (match["quoted"] or match["bare"] or "" for match in _NAME_IN_SQL.finditer(options.where or ""))
    return [name for name in dict.fromkeys([*options.named_columns, *in_where]) if "." in name]


def find_paths(options: TableOptions, header: Sequence[str]) -> dict[str, Path]:
    """The path of each dotted name that is no column's own."""
    paths = {}
    for name in dotted_names(options):
        parts = name.split(".")
        for length in range(len(parts), 0, -1):
            if (root := find_column(".".join(parts[:length]), header)) is not None:
                paths[name] = Path(root, tuple(parts[length:]))
                break
    return {name: path for name, path in paths.items() if path.fields}


def with_paths(table: Table, options: TableOptions) -> Table:
    paths = {} if table.is_text else find_paths(options, table.names)
    return NestedTable(table, paths, options) if paths else table


def refuse_records(name: str, type: pa.DataType) -> None:
    while is_list(type):
        type = type.value_type
    if pa.types.is_struct(type) and type.num_fields:
        raise InputError(
            f"Column {name!r} holds records, with the fields {', '.join(repr(field.name) for field in type)}. "
            f"Name one after a dot, as in {f'{name}.{type.field(0).name}'!r}."
        )


class NestedTable(Table):
    """It has a row for each record of the lists that the item is in. An empty list keeps one, so its basket counts."""

    def __init__(self, table: Table, paths: dict[str, Path], options: TableOptions) -> None:
        super().__init__(table.source, [*table.labels, *paths])
        self._table = table
        self._paths = [*(Path(place, ()) for place in range(len(table.names))), *paths.values()]
        self._item = find_column(options.roles.item, self.names)
        self._factors = [find_column(name, self.names) for name in options.roles.factors]

    @property
    def places(self) -> Sequence[int]:
        roots = {path.root for path in self._paths if path.fields}
        return [place for place in self._table.places if place not in roots]

    def batches(self, places: Sequence[int]) -> Batches:
        with closing(self._table.batches(list(dict.fromkeys(self._paths[place].root for place in places)))) as batches:
            for batch in batches:
                yield self._flattened(batch, {place: self._leaves(batch, place) for place in places})

    def decoder(self, place: int) -> Decoder:
        return self._table.decoder(self._paths[place].root)

    def normalize(self, decoded: DecodedValues) -> DecodedValues:
        return self._table.normalize(decoded)

    def values(self, batch: Batch, place: int) -> pa.Array:
        return super().values(batch, place) if self._paths[place].fields else self._table.values(batch, place)

    def _leaves(self, batch: Batch, place: int) -> _Leaves:
        root, fields = self._paths[place]
        values, lists = batch.column(root), {}
        for depth, field in enumerate(fields):
            if is_list(values.type):
                lists[Path(root, fields[:depth])], values = list_sizes(values), values.flatten()
            if pa.types.is_null(values.type):
                break
            known = [each.name for each in values.type] if pa.types.is_struct(values.type) else []
            if (found := find_column(field, known)) is None:
                cause = suggest(field, known) if known else f"What comes before {field!r} holds no records."
                raise InputError(f"There is no column {self.names[place]!r} in {self.source}. {cause}")
            values = pc.struct_field(values, [found])
        return _Leaves(self._table.with_nulls(plain(values)) if fields else values, lists)

    def _flattened(self, batch: Batch, columns: dict[int, _Leaves]) -> Batch:
        lists = {} if self._item is None else columns[self._item].lists
        for place, column in columns.items():
            if list(column.lists) != list(lists)[: len(column.lists)]:
                raise ArgumentError(f"{self.names[place]!r} is in a list of records that item= does not lead into.")
            if place in self._factors and len(column.lists) < len(lists):
                raise ArgumentError(
                    f"{self.names[place]!r} is outside the items' list, so it would count once for each item. "
                    "Name a field of the items' own records."
                )
        self.has_records = self.has_records or bool(lists)
        # For each depth of list, this has the place of each row's record, or -1 if it has none.
        rows = [np.arange(len(batch), dtype=np.int32)]
        for sizes in lists.values():
            own_sizes, starts = np.append(sizes, 0)[rows[-1]], starts_of(sizes)[rows[-1]]
            repeats = np.maximum(own_sizes, 1)
            parents = group_of_each(repeats)
            children = (starts - starts_of(repeats)[:-1])[parents] + np.arange(len(parents))
            rows = [*(each[parents] for each in rows), np.where(own_sizes[parents] > 0, children, -1).astype(np.int32)]
        cells = {place: take_or_null(plain(each.values), rows[len(each.lists)]) for place, each in columns.items()}
        return replace(batch, cells=cells, numbers=batch.row_numbers()[rows[0]])
