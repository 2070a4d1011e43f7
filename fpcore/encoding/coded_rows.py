"""Rows as basket and item codes, held until all have come and then grouped. See _grouping.pyx."""

import mmap
from collections.abc import Callable
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.encoding._grouping import count_rows, pack_rows, place_rows, recode_rows
from fpcore.model.ranked import lay_out
from fpcore.runtime import parallel

#: Each thread reads every row to find its own baskets', so more would gain little.
MOST_THREADS = 4


class Grouped(NamedTuple):
    #: Item codes, laid out as in `RankedBaskets`.
    paths: Codes
    starts: NDArray[np.uint32]
    #: How many rows were dropped for each reason.
    no_basket: int
    no_item: int


class CodedRows:
    def __init__(self) -> None:
        self._batches: list[Codes] = []
        self._sizes: list[int] = []

    def add(self, baskets: Codes, items: Codes) -> None:
        """From any thread."""
        if len(items):
            cells = _set_aside(2 * len(items))
            self._batches.append(cells[: pack_rows(baskets, items, cells)])
            self._sizes.append(len(items))

    def group(self, n_baskets: int, new_baskets: Codes | None, new_items: Codes | None) -> Grouped:
        """Recode the rows by any table that is given, and group them. That uses them up."""
        batches, n_rows = self._batches, sum(self._sizes)
        threads = parallel.threads_for(n_rows // 8, min(parallel.usable_cpus(), MOST_THREADS))
        if new_baskets is not None or new_items is not None:
            parallel.run(lambda cells: recode_rows(cells, new_baskets, new_items), batches, threads)

        # Codes go by first sight, so in shuffled rows the large baskets have the low ones.
        sample = np.concatenate([[0], *(cells[:: 1 + n_rows // 2000 | 1] for cells in batches)])
        sample = np.sort(np.append(-2 - sample[sample < -1], 0))
        ranges = list(pairwise([*sample[np.arange(threads) * len(sample) // threads].tolist(), n_baskets]))

        def in_each_range(work: Callable[[Codes, int, int], int | None]) -> int:
            def scan(baskets: tuple[int, int]) -> int:
                return sum(work(cells, *baskets) or 0 for cells in batches if not stop[0])

            stop = parallel.stop_flag()
            return sum(parallel.run(scan, ranges, threads, stop if n_rows > 10**7 else None))

        sizes = np.zeros(n_baskets, np.uint32)
        in_baskets = in_each_range(lambda cells, first, last: count_rows(cells, first, last, sizes))
        paths, starts = lay_out(sizes)
        ends = np.add(sizes, starts[:-1], out=sizes)
        in_each_range(lambda cells, first, last: place_rows(cells, first, last, ends, paths))
        batches.clear()
        return Grouped(paths, starts, n_rows - in_baskets, in_baskets - (len(paths) - len(starts)))


def _set_aside(n_cells: int) -> Codes:
    """Pages of its own, which cost nothing until written. On the heap it would pin the gaps that each batch leaves."""
    if n_cells <= 8192:
        return np.empty(n_cells, np.int32)
    try:
        return np.frombuffer(mmap.mmap(-1, 4 * n_cells, access=mmap.ACCESS_COPY), np.int32)
    except OSError as error:
        raise MemoryError("No memory is left for more rows.") from error
