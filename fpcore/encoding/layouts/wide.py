"""Layouts in which a row has its items in many columns: `item1`, `item2`, ..., or a table of attributes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    as_flags,
    as_mask,
    as_numpy,
    string_buffers,
    text_array,
    value_of_each,
    without_views,
)
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.text import as_text, join
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Positions, Sample, Table
from fpcore.errors import InputError
from fpcore.model.catalog import ROW_NUMBER, AttributeColumns
from fpcore.model.columns import DecodedValues
from fpcore.model.encoded import EncodedBaskets

#: Some cells that hold an item: their rows in the batch, and their raw items.
ItemCells = tuple[Positions, pa.Array]
#: About this many of the item columns' cells are looked at first, for a value that two of them share.
_SAMPLE_CELLS = 2000


class WideLayout(ABC):
    """Turns each cell that holds an item into an order line."""

    description: str

    def __init__(self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int]):
        self._table, self._roles, self._item_places = table, options.roles, item_places
        self._basket_places = {name: places[name] for name in options.roles.per_basket}

    @abstractmethod
    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        """Find the batch's items, some columns at a time."""

    @abstractmethod
    def item_decoder(self) -> Decoder:
        """Return what turns the raw items into their values."""

    def attribute_columns(self, baskets: EncodedBaskets) -> AttributeColumns | None:
        """Return the columns of the finished baskets, if each of their items belongs to one."""
        return None

    def add(self, encoder: Encoder, batch: Batch) -> None:
        columns = {name: without_views(batch.column(place)) for name, place in self._basket_places.items()}
        if not self._roles.basket:
            columns[ROW_NUMBER] = batch.row_keys()
        is_empty = np.ones(len(batch), np.bool_)
        for rows, items in self.item_cells(batch):
            encoder.add({**_repeated(columns, rows), self._roles.item: items})
            is_empty[rows] = False
        # A row with no item still needs a line, so that it counts as a basket.
        empty = np.flatnonzero(is_empty)
        encoder.add({**_repeated(columns, empty), self._roles.item: pa.nulls(len(empty))})


def _repeated(columns: Mapping[str, pa.Array], rows: Positions) -> dict[str, pa.Array]:
    """Take these rows as dictionary arrays, of which the encoder numbers each row's value only once."""
    indices = as_arrow(rows)
    return {
        name: cells.take(indices)
        if pa.types.is_dictionary(cells.type)
        else pa.DictionaryArray.from_arrays(indices, cells, safe=False)
        for name, cells in columns.items()
    }


class _FilledCells(NamedTuple):
    """Cells that hold more than spaces, column after column. Each has a row in its batch and a place in the header."""

    rows: Positions
    places: Positions
    cells: pa.Array


def _alike(table: Table, places: Sequence[int]) -> list[Sequence[int]]:
    """Group the columns whose cells can be joined into one array, since a call for each may outlast the work."""
    return [places] if table.is_text else [[place] for place in places]


def _filled_cells(table: Table, batch: Batch, places: Sequence[int]) -> _FilledCells:
    """Text stays raw, so that only its distinct values are decoded."""
    if table.is_text:
        cells = pa.concat_arrays([batch.column(place) for place in places])
        offsets, _ = string_buffers(pc.ascii_ltrim(cells.view(pa.string()), " "))
        is_filled = offsets[1:] > offsets[:-1]
    else:
        cells = pa.concat_arrays([table.values(batch, place) for place in places])
        is_filled = as_mask(cells.is_valid())
    columns, rows = is_filled.reshape(len(places), len(batch)).nonzero()
    return _FilledCells(rows, np.take(places, columns), cells.filter(as_flags(is_filled)))


def _columns_of_items(baskets: EncodedBaskets, items: pa.Array, columns: Codes) -> tuple[AttributeColumns, Codes]:
    """Give each item the column beside it. Also return the codes of the items that are in more than one."""
    codes = baskets.catalog.find_items(items)
    item_columns, clashes = value_of_each(len(baskets.catalog.items), codes, columns)
    return AttributeColumns.of(baskets.ranked, baskets.catalog.items, item_columns), codes[clashes]


class ItemColumns(WideLayout):
    """Each of several columns holds an item, or is blank."""

    description = "an item in each of several columns"

    def __init__(
        self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int], sample: Sample
    ) -> None:
        super().__init__(table, options, places, item_places)
        #: Each batch's distinct raw items with their columns' places, until two columns are seen to share one.
        self._distinct: list[tuple[pa.Array, Codes]] | None = []
        # The columns' types may differ, since pandas makes floats of integers with a gap and of a blank column.
        firsts = [sample.values(place) for place in item_places if not table.is_text]
        schemas = [pa.schema({"item": first.type}) for first in firsts if first.null_count < len(first)]
        try:
            self._type = pa.unify_schemas(schemas, promote_options="permissive").types[0] if schemas else None
        except pa.ArrowException as error:
            raise InputError(f"The item columns of {self._table.source} must have one type: {error}.") from error

    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        groups = (_filled_cells(self._table, batch, places) for places in _alike(self._table, self._item_places))
        found = [group for group in groups if len(group.rows)]
        if not found:
            return []
        self._type = self._type or found[0].cells.type
        try:
            cells = pa.concat_arrays([group.cells.cast(self._type) for group in found])
        except pa.ArrowException as error:
            raise InputError(f"The item columns of {self._table.source} must have one type: {error}.") from error
        self._note_columns(cells, np.concatenate([group.places for group in found]))
        return [(np.concatenate([group.rows for group in found]), cells)]

    def _note_columns(self, cells: pa.Array, places: Positions) -> None:
        """Columns that share values nearly always show it in a sample, which spares a look at all the cells."""
        for step in (1 + len(cells) // _SAMPLE_CELLS, 1):
            if self._distinct is None:
                return
            codebook = ColumnCodes(self._roles.item)
            codes = codebook.encode(cells[::step])
            item_places = np.empty(len(codebook), np.int32)
            item_places[codes] = places[::step]
            if (item_places[codes] == places[::step]).all():
                self._distinct.append((codebook.distinct(), item_places))
            else:
                self._distinct = None

    def attribute_columns(self, baskets: EncodedBaskets) -> AttributeColumns | None:
        if not self._distinct:
            return None
        raw, places = zip(*self._distinct, strict=True)
        items = self.item_decoder()(pa.concat_arrays(raw)).values
        attributes, shared = _columns_of_items(baskets, items, np.concatenate(places))
        return None if len(shared) else attributes

    def item_decoder(self) -> Decoder:
        if self._table.is_text:
            return self._table.decoder(self._item_places[0])
        return lambda values: self._table.normalize(decode_plain(values))


class Attributes(WideLayout):
    """Each cell is the item `column=value`. A raw item is the value's code times the width, plus the column's place."""

    description = "a table of attributes"

    def __init__(self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int]):
        super().__init__(table, options, places, item_places)
        self._codebooks = [(group, ColumnCodes(table.names[group[0]])) for group in _alike(table, item_places)]
        self._width = len(table.names)
        #: Each raw item's value and column, once they are decoded.
        self._decoded: tuple[pa.Array, Codes] | None = None
        if len({table.names[place] for place in item_places}) < len(item_places):
            raise InputError(f"Some columns of {table.source} have the same name, so their values would be merged.")

    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        for group, codebook in self._codebooks:
            rows, places, cells = _filled_cells(self._table, batch, group)
            yield rows, as_arrow(codebook.encode(cells).astype(np.int64) * self._width + places)

    def item_decoder(self) -> Decoder:
        return self._decode

    def attribute_columns(self, baskets: EncodedBaskets) -> AttributeColumns | None:
        if self._decoded is None:
            return None
        attributes, shared = _columns_of_items(baskets, *self._decoded)
        if len(shared):
            raise InputError(
                f"Two columns of {self._table.source} both give the item {attributes.items[int(shared[0])].as_py()!r}, "
                "so their values would be merged. Rename one of them."
            )
        return attributes

    def _decode(self, raw: pa.Array) -> DecodedValues:
        table = self._table
        distinct = [codebook.distinct() for _, codebook in self._codebooks]
        decode = table.decoder(self._item_places[0])
        values = pa.concat_arrays([decode(each).values if table.is_text else as_text(each) for each in distinct])
        first_value = np.zeros(self._width, np.int64)
        for (group, _), first in zip(self._codebooks, accumulate(map(len, distinct), initial=0), strict=False):
            first_value[group] = first
        codes, places = np.divmod(as_numpy(raw.cast(pa.int64()), np.int64), self._width)
        names = text_array(table.names).take(as_arrow(places))
        items = join(names, "=", values.take(as_arrow(first_value[places] + codes)))
        if table.flag_places:
            items = pc.if_else(as_flags(np.isin(places, list(table.flag_places))), names, items)
        decoded = table.normalize(DecodedValues(items, same=items))
        self._decoded = decoded.values, places.astype(np.int32)
        return decoded
