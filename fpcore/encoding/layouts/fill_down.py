"""Shop exports give an order's own cells on its first line only. This fills them in on the other lines."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, as_mask, plain
from fpcore.encoding.layouts.table import Batch, Table


def fill_down(table: Table, batches: Iterable[Batch], places: Sequence[int]) -> Iterator[Batch]:
    """Give each blank cell of these columns the value above it in the same file."""
    above: dict[tuple[int, int], pa.Array] = {}  # Two files can share a name, but not a key offset.
    for batch in batches:
        cells = dict(batch.cells)
        for place in places if len(batch) else ():
            present = as_mask(table.values(batch, place).is_valid())
            cells[place] = filled = _filled(plain(batch.column(place)), present, above.get((batch.key_offset, place)))
            above[batch.key_offset, place] = filled.take(as_arrow(np.array([len(batch) - 1])))
        yield replace(batch, cells=cells)


def _filled(cells: pa.Array, present: np.ndarray, above: pa.Array | None) -> pa.Array:
    """`above` is the last cell of the batch before, if there is one."""
    if present.all():
        return cells
    first = pa.nulls(1, cells.type) if above is None else above.cast(cells.type)
    sources = np.maximum.accumulate(np.where(present, np.arange(1, len(cells) + 1), 0))
    return pa.concat_arrays([first, cells]).take(as_arrow(sources))
