"""Holds coded rows compactly, and groups them by basket.

Rows are packed as a stream of 32-bit cells. A negative cell is a header, which names the basket of the cells after it.
Any other cell is one row's item. So rows that come basket by basket take little more than one cell each.
"""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AHEAD = 16    # Memory is fetched this many rows before it is needed.
    BLOCK = 2048  # Cells are unpacked this many at a time.
    MISSING = -1  # The code of a missing basket or item.


# A pass over the rows whose basket is in [first, first + n_baskets), a block at a time.
cdef struct Scan:
    const int32_t* cell     # the next cell to unpack
    const int32_t* end
    int32_t first
    uint32_t n_baskets
    int32_t basket          # the basket that the last header named
    int32_t baskets[BLOCK]  # the block's rows that are in the range
    int32_t items[BLOCK]


cdef inline int32_t header_of(int32_t basket) noexcept nogil:
    """Headers start at -1, for the missing basket, and go down."""
    return -2 - basket


cdef inline int32_t basket_in(int32_t header) noexcept nogil:
    return <int32_t>(-2 - <int64_t>header)


cdef inline int32_t cell_of(int32_t item) noexcept nogil:
    """Item cells start at 0, for the missing item, and go up."""
    return item + 1


cdef inline int32_t item_in(int32_t cell) noexcept nogil:
    return <int32_t>(<int64_t>cell - 1)


def count_cells(const int32_t[::1] baskets):
    """How many cells `pack_rows` needs for one or more rows."""
    cdef int64_t i, n_headers = 1
    with nogil:
        for i in range(1, baskets.shape[0]):
            n_headers += baskets[i] != baskets[i - 1]
    return n_headers + baskets.shape[0]


def pack_rows(const int32_t[::1] baskets, const int32_t[::1] items, int32_t[::1] cells):
    """Fill the cells with one or more rows."""
    cdef int64_t i, n_cells = 1
    cdef int32_t previous = baskets[0]
    with nogil:
        cells[0] = header_of(previous)
        for i in range(baskets.shape[0]):
            # The header is always written, and the item overwrites it if it is not needed. That spares a branch.
            cells[n_cells] = header_of(baskets[i])
            n_cells += baskets[i] != previous
            cells[n_cells] = cell_of(items[i])
            n_cells += 1
            previous = baskets[i]


def recode_rows(int32_t[::1] cells, const int32_t[::1] new_baskets, const int32_t[::1] new_items):
    """Look each code up in its table, unless that is None."""
    cdef int64_t i
    cdef bint has_baskets = new_baskets is not None, has_items = new_items is not None
    with nogil:
        for i in range(cells.shape[0]):
            if has_baskets and cells[i] < header_of(MISSING):
                cells[i] = header_of(new_baskets[basket_in(cells[i])])
            elif has_items and cells[i] > cell_of(MISSING):
                cells[i] = cell_of(new_items[item_in(cells[i])])


def sample_baskets(const int32_t[::1] cells, int64_t step):
    """The basket of about every `step`th cell. A missing one is given as basket 0."""
    cdef int32_t[::1] sample = np.empty(cells.shape[0] // step, np.int32)
    cdef int64_t i, header = 0, at
    with nogil:
        for i in range(sample.shape[0]):
            # Look back for a header, but no further than the last sample, whose header otherwise still holds.
            for at in range((i + 1) * step - 1, i * step - 1, -1):
                if cells[at] < 0:
                    header = at
                    break
            sample[i] = max(basket_in(cells[header]), 0)
    return np.asarray(sample)


cdef inline void start_scan(Scan* scan, const int32_t[::1] cells, int32_t first, int32_t last) noexcept nogil:
    scan.cell, scan.end = &cells[0], &cells[0] + cells.shape[0]
    scan.first, scan.n_baskets, scan.basket = first, last - first, MISSING


cdef inline int64_t next_rows(Scan* scan) noexcept nogil:
    """Unpack the next block of cells, and return how many of its rows are in the range.

    Headers and ranges come at random, so the loop has no branch that could be mispredicted.
    """
    cdef int64_t i, n_rows = 0, n_cells = min(scan.end - scan.cell, <int64_t>BLOCK)
    cdef const int32_t* cells = scan.cell
    cdef int32_t cell, if_header, basket = scan.basket, first = scan.first
    cdef uint32_t n_baskets = scan.n_baskets
    for i in range(n_cells):
        cell = cells[i]
        if_header = -<int32_t>(cell < 0)  # all ones for a header, and otherwise zero
        basket ^= (basket ^ basket_in(cell)) & if_header
        scan.baskets[n_rows], scan.items[n_rows] = basket, item_in(cell)
        n_rows += (cell >= 0) & (<uint32_t>(basket - first) < n_baskets)
    scan.cell, scan.basket = cells + n_cells, basket
    return n_rows


def count_rows(const int32_t[::1] cells, int32_t first, int32_t last, uint32_t[::1] sizes):
    """Add each item of baskets [first, last) to its basket's size. Return their rows, with an item or not."""
    cdef Scan scan
    cdef int64_t i, n, n_rows = 0
    with nogil:
        start_scan(&scan, cells, first, last)
        while scan.cell < scan.end:
            n = next_rows(&scan)
            n_rows += n
            for i in range(n):
                prefetch(&sizes[scan.baskets[min(i + 2 * AHEAD, n - 1)]])
                sizes[scan.baskets[i]] += scan.items[i] != MISSING
    return n_rows


def place_rows(const int32_t[::1] cells, int32_t first, int32_t last, uint32_t[::1] ends, int32_t[::1] paths):
    """Put each item of baskets [first, last) just before its basket's end, and move that end down. Return how many."""
    cdef Scan scan
    cdef int64_t i, n, n_placed = 0
    with nogil:
        start_scan(&scan, cells, first, last)
        while scan.cell < scan.end:
            n = next_rows(&scan)
            for i in range(n):
                prefetch(&ends[scan.baskets[min(i + 2 * AHEAD, n - 1)]])
                prefetch(&paths[ends[scan.baskets[min(i + AHEAD, n - 1)]] - 1])
                if scan.items[i] != MISSING:
                    ends[scan.baskets[i]] -= 1
                    paths[ends[scan.baskets[i]]] = scan.items[i]
                    n_placed += 1
    return n_placed
