"""Layouts in which a row has its items in many columns: `item1`, `item2`, ..., or a table of attributes."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_mask, as_numpy, text_array, without_views
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.text import as_text, join
from fpcore.encoding.canonical import Decoder, decode_plain
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Positions, Sample, Table
from fpcore.errors import InputError
from fpcore.model.catalog import ROW_NUMBER
from fpcore.model.columns import DecodedValues

#: Some cells that hold an item: their rows in the batch, and their raw items.
ItemCells = tuple[Positions, pa.Array]


class WideLayout(ABC):
    """Turns each cell that holds an item into an order line."""

    description: str

    def __init__(self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int]):
        self._table, self._roles, self._item_places = table, options.roles, item_places
        self._basket_places = {name: places[name] for name in options.basket_columns}

    @abstractmethod
    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        """Find the batch's items, some columns at a time."""

    @abstractmethod
    def item_decoder(self) -> Decoder:
        """Return what turns the raw items into their values."""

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


def _filled_cells(table: Table, batch: Batch, place: int) -> ItemCells:
    """Return the cells that hold more than spaces. Text stays raw, so that only its distinct values are decoded."""
    cells = batch.column(place) if table.is_text else table.values(batch, place)
    filled = pc.greater(pc.binary_length(cells), pc.count_substring(cells, " ")) if table.is_text else cells.is_valid()
    return np.flatnonzero(as_mask(filled)), cells.filter(filled)


class ItemColumns(WideLayout):
    """Each of several columns holds an item, or is blank."""

    description = "an item in each of several columns"

    def __init__(
        self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int], sample: Sample
    ) -> None:
        super().__init__(table, options, places, item_places)
        # The columns' types may differ, since pandas makes floats of integers with a gap and of a blank column.
        firsts = [sample.values(place) for place in item_places if not table.is_text]
        schemas = [pa.schema({"item": first.type}) for first in firsts if first.null_count < len(first)]
        try:
            self._type = pa.unify_schemas(schemas, promote_options="permissive").types[0] if schemas else None
        except pa.ArrowException as error:
            raise InputError(f"The item columns of {self._table.source} must have one type: {error}.") from error

    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        found = [_filled_cells(self._table, batch, place) for place in self._item_places]
        rows, columns = [rows for rows, _ in found], [cells for _, cells in found if len(cells)]
        if not columns:
            return []
        self._type = self._type or columns[0].type
        try:
            items = pa.concat_arrays([cells.cast(self._type) for cells in columns])
        except pa.ArrowException as error:
            raise InputError(f"The item columns of {self._table.source} must have one type: {error}.") from error
        return [(np.concatenate(rows), items)]

    def item_decoder(self) -> Decoder:
        if self._table.is_text:
            return self._table.decoder(self._item_places[0])
        return lambda values: self._table.normalize(decode_plain(values))


class Attributes(WideLayout):
    """Each cell is the item `column=value`. A raw item is the value's code times the width, plus the column's place."""

    description = "a table of attributes"

    def __init__(self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int]):
        super().__init__(table, options, places, item_places)
        self._codes = {place: ColumnCodes(table.names[place]) for place in item_places}
        self._width = len(table.names)
        if len({table.names[place] for place in item_places}) < len(item_places):
            raise InputError(f"Some columns of {table.source} have the same name, so their values would be merged.")

    def item_cells(self, batch: Batch) -> Iterable[ItemCells]:
        for place, codes in self._codes.items():
            rows, cells = _filled_cells(self._table, batch, place)
            yield rows, as_arrow(codes.encode(cells).astype(np.int64) * self._width + place)

    def item_decoder(self) -> Decoder:
        return self._decode

    def _decode(self, raw: pa.Array) -> DecodedValues:
        table = self._table
        distinct = [codes.distinct() for codes in self._codes.values()]
        if table.is_text:
            values = table.decoder(self._item_places[0])(
                pa.concat_arrays([each.cast(pa.binary()) for each in distinct])
            ).values
        else:
            values = pa.concat_arrays([as_text(each) for each in distinct])
        first_value = np.zeros(self._width, np.int64)
        first_value[list(self._codes)] = np.cumsum([0, *map(len, distinct)])[:-1]
        codes, places = np.divmod(as_numpy(raw.cast(pa.int64()), np.int64), self._width)
        names = text_array(table.names).take(as_arrow(places))
        items = join(names, "=", values.take(as_arrow(first_value[places] + codes)))
        return table.normalize(DecodedValues(items, same=items))
