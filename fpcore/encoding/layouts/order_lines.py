"""One column of items: order lines, or a list of items in each cell."""

from collections.abc import Mapping

import pyarrow as pa

from fpcore.columnar.arrays import is_list
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.encoder import Encoder
from fpcore.encoding.layouts.cells import CellSplitter, choose_splitter
from fpcore.encoding.layouts.nested import refuse_records
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Sample, Table
from fpcore.errors import ArgumentError
from fpcore.model.catalog import ROW_NUMBER
from fpcore.runtime import parallel

#: The encoder gets at most this many rows at once, so that its work stays in the processor's cache.
PART_ROWS = 1 << 17
#: A cell that must be split is about as much work as this many rows.
ITEMS_IN_A_CELL = 32


class OrderLines:
    def __init__(self, table: Table, options: TableOptions, places: Mapping[str, int], sample: Sample) -> None:
        self._table, self._roles, self._places = table, options.roles, places
        item = self._roles.item
        first_items = sample.values(places[item])
        refuse_records(item, first_items.type)
        self._splitter: CellSplitter | None = None
        if is_list(first_items.type):
            if options.item_sep is not None:
                raise ArgumentError(f"item_sep= splits text, but column {item!r} holds lists already.")
            self.description = "a list of items in each cell"
        elif splitter := choose_splitter(first_items, item, options.item_sep, options.check_layout):
            self._splitter, self.description = splitter, splitter.description
        elif table.has_records:
            self.description = "a list of records in each row"
        elif self._roles.basket or self._roles.has_events or not sample.has_rows() or first_items.type == pa.null():
            self.description = "order lines"
        else:
            raise ArgumentError(
                f"basket= is needed, since column {item!r} does not hold lists: name the column that says which rows "
                "belong together. If each cell holds a whole basket, say what separates its items with item_sep=."
            )
        self.has_one_item_a_row = self._splitter is None and not is_list(first_items.type)

    def add(self, encoder: Encoder, batch: Batch) -> None:
        if self._splitter is None:
            # Each thread can be at a different column, so more threads than columns would only wait.
            part_rows, threads = PART_ROWS, min(parallel.threads_for(len(batch)), len(self._places))
        else:
            part_rows, threads = PART_ROWS // ITEMS_IN_A_CELL, parallel.threads_for(len(batch) * ITEMS_IN_A_CELL)
        parts = [batch.part(first, first + part_rows) for first in range(0, len(batch) or 1, part_rows)]
        parallel.run(lambda part: encoder.add(self._columns(part)), parts, threads)

    def item_decoder(self) -> Decoder:
        if (splitter := self._splitter) is None:
            return self._table.decoder(self._places[self._roles.item])
        return lambda raw: self._table.normalize(splitter.decode(raw))

    def _columns(self, batch: Batch) -> dict[str, pa.Array]:
        columns = {name: batch.column(place) for name, place in self._places.items()}
        if self._splitter is not None:
            item = self._roles.item
            columns[item] = self._splitter.split(self._table.values(batch, self._places[item]))
        if not self._roles.basket:
            columns[ROW_NUMBER] = batch.row_keys()
        return columns
