"""What the integers in `RankedBaskets` stand for, and where they came from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, storage
from fpcore.columnar.values import as_list, places_in
from fpcore.errors import ArgumentError
from fpcore.model.columns import SqlType

#: The basket key of a source that has one basket a row: the row's number, from 0.
ROW_NUMBER = "(row)"


def dropped_rows(no_basket: int, no_item: int, repeated: int) -> dict[str, int]:
    """The rows that reading dropped, by reason."""
    rows = {"missing basket or segment": no_basket, "missing item": no_item, "repeated item": repeated}
    return {reason: int(n) for reason, n in rows.items() if n}


@dataclass(frozen=True)
class KeyColumn:
    """One column of the basket key."""

    values: pa.Array
    #: Each basket's place in `values`.
    places: Codes


@dataclass(frozen=True)
class Catalog:
    #: The items in value order. An item's code is its place here.
    items: pa.Array
    keys: Mapping[str, KeyColumn]
    source: str
    rows_read: int
    item_column: str = "item"
    labels: pa.Array | None = None
    #: Each `by` column's value for each segment. Segments are in value order.
    segments: Mapping[str, pa.Array] = field(default_factory=dict)
    #: By column name, where the source is a database.
    sql_types: Mapping[str, SqlType] = field(default_factory=dict)
    #: Rows dropped, by reason.
    dropped: Mapping[str, int] = field(default_factory=dict)
    #: The files that were read, so that no result overwrites one of them.
    source_files: tuple[Path, ...] = ()
    seconds: Mapping[str, float] = field(default_factory=dict)

    def item_codes(self, argument: str, wanted: Any) -> Codes:
        """The code of each item that a user named, or -1 if it is in no basket."""
        return self._places(argument, self.item_column, as_list(wanted), self.items)

    def mark_items(self, argument: str, wanted: Any) -> NDArray[np.bool_]:
        """Marks the named items' codes, or all of them for None."""
        marks = np.full(len(self.items) + 1, wanted is None)
        if wanted is not None:
            marks[self.item_codes(argument, wanted)] = True
        return marks[:-1]

    def mark_baskets(self, argument: str, wanted: Any) -> NDArray[np.bool_]:
        """Marks the baskets that have these keys, in any segment. A composite key is a tuple."""
        keys = as_list(wanted)
        width = len(self.keys)
        if width > 1 and not all(isinstance(key, tuple | list) and len(key) == width for key in keys):
            raise ArgumentError(f"{argument}= must be a list of ({', '.join(self.keys)}) tuples.")
        named = np.zeros(len(keys), np.int64)
        held = np.zeros(1, np.int64)
        for i, (name, column) in enumerate(self.keys.items()):
            places = self._places(argument, name, [key[i] for key in keys] if width > 1 else keys, column.values)
            both = np.concatenate([(named << 32) + places, (held << 32) + column.places])
            numbered = np.unique(both, return_inverse=True)[1]
            named, held = numbered[: len(keys)], numbered[len(keys) :]
        return np.isin(held, named)

    def _places(self, argument: str, column: str, wanted: list[Any], values: pa.Array) -> Codes:
        sql_type = self.sql_types.get(column)
        return places_in(argument, wanted, values, sql_type.fold if sql_type else None)

    def basket_key(self, basket: int) -> Any:
        parts = tuple(column.values[int(column.places[basket])].as_py() for column in self.keys.values())
        return parts[0] if len(parts) == 1 else parts

    def segment_key(self, segment: int) -> dict[str, Any]:
        return {name: values[segment].as_py() for name, values in self.segments.items()}

    def largest_baskets(self, sizes: NDArray, n: int, first: int = 0) -> list[tuple[Any, int]]:
        """The keys and sizes of the `n` largest baskets, of those numbered from `first` that have `sizes`."""
        if not len(sizes):
            return []
        baskets = np.flatnonzero(sizes >= np.partition(sizes, -min(n, len(sizes)))[-min(n, len(sizes))])
        # Ties go by key, since the baskets' own order follows the rows'.
        columns = [column.values.take(as_arrow(column.places[first + baskets])) for column in self.keys.values()]
        columns = [storage(column) for column in columns if not pa.types.is_union(column.type)]
        ties = pa.table([as_arrow(-sizes[baskets].astype(np.int64)), *columns], list(map(str, range(len(columns) + 1))))
        order = pc.sort_indices(ties, [(name, "ascending") for name in ties.column_names])[:n].to_pylist()
        return [(self.basket_key(first + basket), int(sizes[basket])) for basket in baskets[order]]
