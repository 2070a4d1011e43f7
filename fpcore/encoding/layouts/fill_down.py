"""Shop exports give an order's own cells on its first line only. This fills them in on the other lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_mask, plain
from fpcore.columnar.codes import ColumnCodes
from fpcore.encoding.grouping import NO_BASKET
from fpcore.encoding.layouts.table import Batch, Table
from fpcore.errors import warn
from fpcore.model.catalog import Catalog


def fill_down(
    table: Table, batches: Iterable[Batch], places: Sequence[int], key_places: Sequence[int]
) -> Iterator[Batch]:
    """Give each blank cell of these columns the value above it in the same order of the same file.

    An order starts at each line that has a new value in a column of its key. A cell that is blank there stays so.
    """
    above: dict[tuple[int, int], pa.Array] = {}  # Two files can share a name, but not a key offset.
    keys = [_KeyChanges(table, place) for place in key_places if len(places) > 1]
    for batch in batches:
        cells = dict(batch.cells)
        if len(batch):
            values = {place: table.values(batch, place) for place in places}
            starts = np.logical_or.reduce([key.marks(batch, values[key.place]) for key in keys], initial=False)
            for place in places:
                is_own = as_mask(values[place].is_valid()) | starts
                cells[place] = filled = _filled(
                    plain(batch.column(place)), is_own, above.get((batch.key_offset, place))
                )
                above[batch.key_offset, place] = filled.take(as_arrow(np.array([len(batch) - 1])))
        yield replace(batch, cells=cells)


def warn_if_mostly_unfilled(catalog: Catalog) -> None:
    """A report may give a date or a shop once, above many orders. That looks just like a cell that most orders lack."""
    if 2 * (n_dropped := catalog.dropped.get(NO_BASKET, 0)) > catalog.rows_read:
        warn(
            f"{n_dropped:,} rows of {catalog.source} were dropped for a blank basket or segment cell, since fill_down= "
            "does not fill one order from another. If a cell is meant for several orders, put it on each."
        )


class _KeyChanges:
    """Follows one column of the key. Some exports repeat it on each line of an order, and others leave it blank."""

    def __init__(self, table: Table, place: int) -> None:
        self.place = place
        self._is_text = table.is_text
        self._codes = ColumnCodes(table.names[place])
        self._last_code = -1

    def marks(self, batch: Batch, values: pa.Array) -> NDArray[np.bool_]:
        """Mark the lines whose value differs from the last one that the column had."""
        present = as_mask(values.is_valid())
        # Raw text may have spaces around it, and the values of a frame's key may be of several types.
        codes = self._codes.encode(values if self._is_text else batch.column(self.place))[present]
        changes = np.zeros(len(batch), np.bool_)
        if len(codes):
            changes[present] = np.diff(codes, prepend=self._last_code) != 0
            self._last_code = int(codes[-1])
        return changes


def _filled(cells: pa.Array, is_own: NDArray[np.bool_], above: pa.Array | None) -> pa.Array:
    """`is_own` marks the cells that stay as they are. `above` is the last cell of the batch before, if there is one."""
    if is_own.all():
        return cells
    first = pa.nulls(1, cells.type) if above is None else above.cast(cells.type)
    sources = np.maximum.accumulate(np.where(is_own, np.arange(1, len(cells) + 1), 0))
    return pa.concat_arrays([first, cells]).take(as_arrow(sources))
