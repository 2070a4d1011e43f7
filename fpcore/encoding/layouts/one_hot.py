"""The one-hot layout: a row for each basket and a column for each item. Its memory follows the marked cells."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, as_mask, as_numpy, is_list
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.printable import shortened
from fpcore.columnar.values import ordered_array
from fpcore.encoding.canonical import Decoder
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Batch, Positions, Sample, ScatteredCells, Table
from fpcore.encoding.layouts.wide import ItemCells, WideLayout
from fpcore.errors import InputError
from fpcore.model.columns import DecodedValues

#: Columns are joined into one array of about this many cells, since a call for each would outlast the work.
CELLS_AT_ONCE = 1 << 20
#: A column of this many different numbers is taken for a key, whatever it is called.
SURELY_DISTINCT = 20
COLUMNS_SHOWN = 12

#: Gives the rows and the columns' places of some positions in an array of joined columns.
Locator = Callable[[Positions], tuple[Positions, Positions]]

_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "x", "wahr", "vrai", "verdadero"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "?", "", "na", "n/a", "-", "falsch", "faux", "falso"], 0.0),
}
_INDEX_NAME = re.compile(r"(?i)|unnamed: \d+|__index_level_\d+__")
KEY_NAME = re.compile(
    r"(order|basket|invoice|transaction|trans|receipt|ticket|cart|bill|session|customer|member|user|row|index)s?"
    r"[ _-]?(id|no|nr|num|number|key)?|t?id|.*[ _-]id|(?-i:.*[a-z]I[Dd])",
    re.IGNORECASE,
)


def quantity_in(cell: Any) -> float | None:
    """Return how many of an item a cell stands for, or None if it is neither a flag nor a quantity."""
    if isinstance(cell, str) and (word := cell.strip().casefold()) in _WORDS:
        return _WORDS[word]
    if not isinstance(cell, str | int | float | Decimal):
        return 0.0 if cell is None else None
    try:
        number = float(cell)
    except ValueError:
        return None
    return 0.0 if math.isnan(number) else number if number >= 0 else None


def are_flags(cells: Iterable[Any]) -> bool:
    return all(quantity_in(cell) in (0, 1) for cell in set(cells))


def is_key(name: str, cells: Sequence[Any]) -> bool:
    """Tell from a column's name and first cells whether it only numbers or names the rows."""
    if len(set(cells)) < len(cells):
        return False
    if _INDEX_NAME.fullmatch(name):
        return True
    if are_flags(cells):
        return False
    quantities = [quantity for cell in cells if (quantity := quantity_in(cell)) is not None]
    counts_up = len(quantities) > 3 and all(later == earlier + 1 for earlier, later in pairwise(quantities))
    are_names = len(cells) > 2 and all(isinstance(cell, str) and re.search(r"[^\d.,-]", cell) for cell in cells)
    return (
        bool(KEY_NAME.fullmatch(name)) or (are_names and not quantities) or counts_up or len(cells) >= SURELY_DISTINCT
    )


def key_candidates(places: Sequence[int]) -> list[int]:
    """Return the places where a key or an index may stand: the first two columns, and the last."""
    return list(dict.fromkeys([*places[:2], *places[-1:]]))


class OneHot(WideLayout):
    """A raw item is its column's place."""

    def __init__(
        self, table: Table, options: TableOptions, places: Mapping[str, int], item_places: Sequence[int], sample: Sample
    ) -> None:
        #: Quantities count only where the user has said that the table is one-hot.
        self._takes_quantities = options.layout == "one_hot"
        keys = [] if options.item_columns else self._find_keys(table, item_places, sample)
        super().__init__(table, options, places, [place for place in item_places if place not in keys])
        ignored = " and ".join(repr(table.names[place]) for place in keys)
        self.description = "a column for each item" + (f", apart from the key {ignored}" if keys else "")

    def _find_keys(self, table: Table, places: Sequence[int], sample: Sample) -> list[int]:
        keys = []
        for place in key_candidates(places) if sample.has_rows() else ():
            name, first = table.names[place], sample.values(place)
            if first.type == pa.bool_() or pa.types.is_nested(first.type):
                continue
            cells = first.to_pylist()
            if is_key(name, cells):
                keys.append(place)
            elif self._takes_quantities and KEY_NAME.fullmatch(name) and not are_flags(cells):
                raise InputError(
                    f"Column {name!r} of {table.source} seems to hold keys, and some repeat. Name it with "
                    f"basket={name!r}, or name the columns of items with item=."
                )
        return keys if len(places) - len(keys) > 1 else [at for at in keys if _INDEX_NAME.fullmatch(table.names[at])]

    def item_cells(self, batch: Batch) -> Iterator[ItemCells]:
        alike: defaultdict[tuple[pa.DataType, Decoder], list[int]] = defaultdict(list)
        for place in sorted(batch.cells.keys() & self._item_places) if len(batch) else ():
            if is_list(batch.cells[place].type):
                name = self._table.names[place]
                raise InputError(
                    f"Column {name!r} holds lists, so the table is not one-hot. To read them, pass item={name!r}."
                )
            alike[batch.cells[place].type, self._table.decoder(place)].append(place)
        if batch.scattered is not None and len(batch.scattered.rows):
            yield self._marked_in_scattered(batch, batch.scattered)
        for places in alike.values():
            step = max(1, CELLS_AT_ONCE // len(batch))
            for first in range(0, len(places), step):
                yield self._marked_in_dense(batch, places[first : first + step])

    def _marked_in_scattered(self, batch: Batch, scattered: ScatteredCells) -> ItemCells:
        rows, places = scattered.rows.astype(np.intp), scattered.places.astype(np.intp)
        marked = self._find_marks(batch, scattered.cells, int(places[0]), lambda at: (rows[at], places[at]))
        return rows[marked], as_arrow(places[marked])

    def _marked_in_dense(self, batch: Batch, places: list[int]) -> ItemCells:
        def locate(positions: Positions) -> tuple[Positions, Positions]:
            columns, rows = np.divmod(positions, len(batch))
            return rows, np.array(places)[columns]

        cells = pa.concat_arrays([batch.column(place) for place in places])
        rows, items = locate(self._find_marks(batch, cells, places[0], locate))
        return rows, as_arrow(items)

    def _find_marks(self, batch: Batch, cells: pa.Array, place: int, locate: Locator) -> Positions:
        """Return the positions of the cells that mark an item. They are all of the kind of the column at `place`."""
        if cells.type == pa.bool_() and not cells.null_count:
            return as_mask(cells).nonzero()[0]
        candidates = _not_plainly_zero(cells)
        codebook = ColumnCodes(self._table.names[place])
        codes = codebook.encode(cells if candidates is None else cells.take(as_arrow(candidates)))

        def with_codes(wanted: list[bool]) -> Positions:
            found = np.array([*wanted, False])[codes].nonzero()[0]  # The code of NULL is -1.
            return found if candidates is None else candidates[found]

        values = self._table.decoder(place)(codebook.distinct()).values.to_pylist() if len(codebook) else []
        quantities = [quantity_in(value) for value in values]
        for value, quantity in zip(values, quantities, strict=True):
            if quantity is None or (quantity not in (0, 1) and not self._takes_quantities):
                rows, places = locate(with_codes([other is value for other in values]))
                raise self._refusal(batch, int(rows[0]), int(places[0]), value)
        return with_codes([bool(quantity) for quantity in quantities])

    def _refusal(self, batch: Batch, row: int, place: int, value: Any) -> InputError:
        fault = f"Column {self._table.names[place]!r} holds {shortened(str(value))!r} in {batch.locate(row)}"
        if self._takes_quantities:
            return InputError(
                f"{fault}, which is neither a flag nor a quantity of 0 or more. If the column is no item, name it "
                "with basket= or by=, or name the columns of items with item=."
            )
        quantities = " For a quantity of each item, pass layout='one_hot'." if quantity_in(value) else ""
        return InputError(
            f"{fault}, so the table is not one-hot. For order lines, name the columns with basket= and item=."
            f"{quantities} For a table of attributes, pass layout='attributes'. {self._list_columns()}"
        )

    def _list_columns(self) -> str:
        names = self._table.names
        return (
            f"The columns are {', '.join(map(repr, names[:COLUMNS_SHOWN]))}{', ...' if names[COLUMNS_SHOWN:] else '.'}"
        )

    def item_decoder(self) -> Decoder:
        table = self._table
        labels = ordered_array("Column names", [table.labels[place] for place in self._item_places])
        label_of = np.zeros(len(table.names), np.intp)
        label_of[self._item_places] = np.arange(len(labels))

        def decode(raw: pa.Array) -> DecodedValues:
            values = labels.take(as_arrow(label_of[as_numpy(raw.cast(pa.int64()), np.int64)]))
            return table.normalize(DecodedValues(values, same=values))

        return decode


def _not_plainly_zero(cells: pa.Array) -> Positions | None:
    """Return the positions of the cells that may mark an item, or None if that takes a look at each cell's value."""
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return (as_numpy(cells, cells.type.to_pandas_dtype()) != 0).nonzero()[0]
    return None
