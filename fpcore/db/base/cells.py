"""Reads an item column whose cells are text that holds several items."""

from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from fpcore.db.base.packing import Packing
from fpcore.db.base.retries import CellsAreLists, Setbacks
from fpcore.db.base.source import Source
from fpcore.encoding.layouts.cells import decode_elements, decode_pieces, holds_lists, split_at, split_lists
from fpcore.errors import ArgumentError, InputError
from fpcore.model.columns import DecodedValues


def splits_cells(source: Source, setbacks: Setbacks) -> bool:
    """Tell whether the item cells are known to hold several items. With no basket column, they must."""
    return setbacks.cells_are_lists or source.item_sep is not None or not source.roles.basket


def notice_lists(source: Source, texts: pa.Array | None) -> None:
    """Start the read again if all the distinct items spell lists, unless an argument says that each is one item."""
    if texts is not None and not source.roles.per_item and holds_lists(texts):
        raise CellsAreLists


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
