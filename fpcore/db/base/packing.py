"""A packing is how one column travels: the database joins many rows into a few values, and we split them again."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fpcore.db.base.source import Source
from fpcore.encoding.layouts.cells import decode_elements, decode_pieces, holds_lists, split_at, split_lists
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import DecodedValues, SqlType


class Packing(ABC):
    """One column's SQL for packing, and the code that undoes it. Several threads may unpack at once."""

    #: How many SQL expressions `aggregates` gives.
    n_aggregates = 1

    @abstractmethod
    def aggregates(self, column: str) -> list[str]:
        """Return the SQL aggregates that together hold the values of `column`."""

    @abstractmethod
    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        """Turn the aggregates' values into a raw value for each row, in whatever form is cheapest to number."""

    @abstractmethod
    def decode(self, raw: pa.Array) -> DecodedValues:
        """Say what the distinct raw values mean. The read's transaction is still open."""

    def sql_type(self) -> SqlType | None:
        """Return the type that a result table should give these values. It is asked for after the last row."""
        return None

    def cell_texts(self, raw: pa.Array) -> pa.Array | None:
        """Return the raw values as text, or None if they are not of a type that could spell a list."""
        return None


def prefer_integers(values: list[Any]) -> list[Any]:
    """Show 1.0 as 1 where a column holds both, as one of SQLite's may."""
    integers = {value for value in values if isinstance(value, int)}
    return [int(value) if isinstance(value, float) and value in integers else value for value in values]


def spell_lists(source: Source, items: pa.Array | None) -> bool:
    """Tell whether the distinct items all spell lists, so that the source must be read again with its cells split."""
    return not (items is None or source.splits_cells or source.roles.per_item) and holds_lists(items)


def split_cells(source: Source, texts: pa.Array | None) -> pa.Array:
    """Return a list of raw items for each cell. `texts` is None if the cells are not text."""
    item = source.roles.item
    if source.item_sep is not None:
        if texts is None:
            raise InputError(f"item_sep= splits text, but column {item!r} holds other values.")
        return split_at(texts, item, source.item_sep)
    if texts is None:
        raise ArgumentError(f"basket= is needed, since {item!r} holds neither arrays nor lists.")
    try:
        return split_lists(texts, item)
    except InputError as error:
        if source.roles.basket:
            raise
        raise ArgumentError(f"basket= is needed, or item_sep=, since not every cell of {item!r} is a list.") from error


def decode_cell_items(source: Source, raw: pa.Array) -> DecodedValues:
    """Say what the distinct raw items of `split_cells` mean."""
    decode = decode_elements if source.item_sep is None else decode_pieces
    return decode(raw.cast(pa.large_string()))


class CellPacking(Packing):
    """The cells travel whole, as their column's type has them travel, and are split here."""

    def __init__(self, source: Source, cells: Packing) -> None:
        self._source, self._cells = source, cells
        self.n_aggregates = cells.n_aggregates

    def aggregates(self, column: str) -> list[str]:
        return self._cells.aggregates(column)

    def unpack(self, packed: Sequence[Any]) -> pa.Array:
        raw = self._cells.unpack(packed)
        if raw.null_count == len(raw):
            return split_cells(self._source, pa.nulls(len(raw), pa.string()))
        return split_cells(self._source, self._cells.cell_texts(raw))

    def decode(self, raw: pa.Array) -> DecodedValues:
        return decode_cell_items(self._source, raw)
