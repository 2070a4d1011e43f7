"""Holds rows as basket and item codes until all have come, and then groups them by basket and ranks their items.

Grouping is a counting sort: one pass counts each basket's rows, and a second puts each row in its place. The rows'
packed form is described in _grouping.pyx.
"""

import logging
import mmap
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.encoding._grouping import count_cells, count_rows, pack_rows, place_rows, recode_rows, sample_baskets
from fpcore.model.catalog import Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, lay_out
from fpcore.runtime import parallel

#: Each thread reads every row to find those of its own baskets, so more threads would gain little.
MOST_THREADS = 4
#: Grouping a row is about this many times as quick as mining one, so a thread pays only for more of them.
_TIMES_QUICKER_THAN_MINING = 8
#: About this many rows are sampled to share the baskets out evenly.
_SAMPLE_ROWS = 2000
#: Fewer rows than this are grouped too quickly for Ctrl-C to matter.
_LONG_JOB_ROWS = 10**7
#: Fewer cells than this would waste too much of their last page.
_FEWEST_MAPPED_CELLS = 8192

#: The baskets from a first one up to, and not including, a last one.
BasketRange = tuple[int, int]

log = logging.getLogger(__name__)

#: The reason under which rows with a blank in their key are reported.
NO_BASKET = "missing basket or segment"


@dataclass(frozen=True)
class GroupedRows:
    """Item codes, basket by basket, laid out as in `RankedBaskets`. A basket may still repeat an item."""

    paths: Codes
    starts: NDArray[np.uint32]
    #: How many rows were left out for want of a basket or a segment.
    no_basket: int
    #: How many rows were left out for want of an item.
    no_item: int


class CodedRows:
    def __init__(self) -> None:
        self._batches: list[Codes] = []
        self._batch_rows: list[int] = []

    def add(self, baskets: Codes, items: Codes) -> None:
        """Keep some rows, where -1 is a missing basket or item. Any thread may call this."""
        if len(items):
            cells = _new_cells(count_cells(baskets))
            pack_rows(baskets, items, cells)
            self._batches.append(cells)
            self._batch_rows.append(len(items))

    def group(self, n_baskets: int, new_baskets: Codes | None, new_items: Codes | None) -> GroupedRows:
        """Recode the rows by any table that is given, and group them. That uses them up."""
        n_rows = sum(self._batch_rows)
        threads = min(parallel.threads_for(n_rows // _TIMES_QUICKER_THAN_MINING), MOST_THREADS)
        if new_baskets is not None or new_items is not None:
            parallel.run(lambda cells: recode_rows(cells, new_baskets, new_items), self._batches, threads)
        ranges = self._share_out(n_baskets, threads)

        sizes = np.zeros(n_baskets, np.uint32)
        rows_with_basket = self._scan(ranges, lambda cells, baskets: count_rows(cells, *baskets, sizes))
        paths, starts = lay_out(sizes)
        ends = np.add(sizes, starts[:-1], out=sizes)
        rows_placed = self._scan(ranges, lambda cells, baskets: place_rows(cells, *baskets, ends, paths))
        self._batches.clear()
        return GroupedRows(paths, starts, no_basket=n_rows - rows_with_basket, no_item=rows_with_basket - rows_placed)

    def _share_out(self, n_baskets: int, threads: int) -> list[BasketRange]:
        """A range of baskets for each thread, with about as many rows in each.

        Ranges of equal length would not do. Codes go by first sight, so in shuffled rows the large baskets have the
        low codes.
        """
        if threads == 1:
            return [(0, n_baskets)]
        step = 1 + sum(self._batch_rows) // _SAMPLE_ROWS
        sample = np.sort(np.concatenate([[0], *(sample_baskets(cells, step) for cells in self._batches)]))
        cuts = sample[np.arange(1, threads) * len(sample) // threads].tolist()
        return list(pairwise([0, *cuts, n_baskets]))

    def _scan(self, ranges: list[BasketRange], kernel: Callable[[Codes, BasketRange], int]) -> int:
        """Run a kernel over every batch, with a thread for each range. Return the sum of what it returns."""
        stop = parallel.stop_flag()

        def scan_range(baskets: BasketRange) -> int:
            return sum(kernel(cells, baskets) for cells in self._batches if not stop[0])

        is_long = sum(self._batch_rows) > _LONG_JOB_ROWS
        return sum(parallel.run(scan_range, ranges, len(ranges), stop if is_long else None))


def _new_cells(n_cells: int) -> Codes:
    """Room for some cells, in pages of their own.

    On the heap they would lie among the reader's short-lived buffers, and keep the gaps from going back to the system.
    That would add up to a third to a job's peak memory.
    """
    dtype = np.dtype(np.int32)
    if n_cells < _FEWEST_MAPPED_CELLS:
        return np.empty(n_cells, dtype)
    try:
        return np.frombuffer(mmap.mmap(-1, n_cells * dtype.itemsize, access=mmap.ACCESS_COPY), dtype)
    except OSError as error:
        raise MemoryError("No memory is left for more rows.") from error


def finish_encoding(
    rows: GroupedRows,
    segment_baskets: NDArray[np.int64],
    catalog_codes: Codes | None,
    catalog: Catalog,
    *,
    started: float,
    read_seconds: float,
) -> EncodedBaskets:
    """Rank the rows in place. `catalog_codes` is as for `RankedBaskets.of`.

    Of the time since `started`, what was not spent on reading is reported as encoding.
    """
    ranked = RankedBaskets.of(rows.paths, rows.starts, segment_baskets, len(catalog.items), catalog_codes)
    by_reason = {
        NO_BASKET: rows.no_basket,
        "missing item": rows.no_item,
        "repeated item": len(rows.paths) - len(ranked.paths),
    }
    dropped = {reason: int(n_rows) for reason, n_rows in by_reason.items() if n_rows}
    seconds = {"read": read_seconds, "encode": time.perf_counter() - started - read_seconds}
    baskets = EncodedBaskets(ranked, replace(catalog, dropped=dropped, seconds=seconds))
    log.info("Read %d rows in %d baskets from %s; dropped %s", catalog.rows_read, len(baskets), catalog.source, dropped)
    return baskets
