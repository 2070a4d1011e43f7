"""Lays out a result whose columns were all worked out at once."""

from collections.abc import Mapping

import pyarrow as pa

from fpcore.columnar.arrays import Codes
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.layout import ItemLists, Layout, Values
from fpcore.runtime import parallel


def in_batches(job: Job, layout: Layout, segments: Codes, columns: Mapping[str, Values]) -> list[pa.RecordBatch]:
    """The result's batches, from each row's segment and the miner's own columns. There is always at least one."""

    def batch(first: int) -> pa.RecordBatch:
        last = min(first + BATCH_ROWS, len(segments))
        return layout.batch(segments[first:last], {name: _rows(each, first, last) for name, each in columns.items()})

    return parallel.run(batch, range(0, max(len(segments), 1), BATCH_ROWS), job.threads_for(len(segments)))


def _rows(column: Values, first: int, last: int) -> Values:
    if not isinstance(column, ItemLists):
        return column[first:last]
    offsets = column.offsets[first : last + 1]
    return ItemLists(offsets - offsets[0], column.codes[offsets[0] : offsets[-1]])
