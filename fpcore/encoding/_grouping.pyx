"""Holds coded rows compactly, and groups them by basket.

Rows are a stream of cells. A negative cell, -2 - basket, names the basket of the cells after it. Any other
is a row, as 1 + its item. So rows that come basket by basket take little more than a cell each.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AHEAD = 16
    BLOCK = 2048

cdef struct Scan:  # a pass over the rows whose basket is in [first, first + n_baskets), a block at a time
    const int32_t* cell
    const int32_t* end
    int32_t first, basket
    uint32_t n_baskets
    int32_t baskets[BLOCK]
    int32_t items[BLOCK]


def pack_rows(const int32_t[::1] baskets, const int32_t[::1] items, int32_t[::1] cells):
    """Returns how many cells it filled, of the two a row that there must be. -1 is a missing basket or item."""
    cdef int64_t i, n_cells = 0
    cdef int32_t previous = -2
    with nogil:
        for i in range(baskets.shape[0]):
            cells[n_cells] = -2 - baskets[i]
            n_cells += baskets[i] != previous
            cells[n_cells] = 1 + items[i]
            n_cells += 1
            previous = baskets[i]
    return n_cells


def recode_rows(int32_t[::1] cells, const int32_t[::1] new_baskets, const int32_t[::1] new_items):
    """Look each code up in its table, unless that is None."""
    cdef int64_t i
    cdef bint has_baskets = new_baskets is not None, has_items = new_items is not None
    with nogil:
        for i in range(cells.shape[0]):
            if has_baskets and cells[i] < -1:
                cells[i] = -2 - new_baskets[-2 - cells[i]]
            elif has_items and cells[i] > 0:
                cells[i] = 1 + new_items[cells[i] - 1]


cdef inline void start_scan(Scan* scan, const int32_t[::1] cells, int32_t first, int32_t last) noexcept nogil:
    scan.cell, scan.end = &cells[0], &cells[0] + cells.shape[0]
    scan.first, scan.n_baskets, scan.basket = first, last - first, -1


cdef inline int64_t next_rows(Scan* scan) noexcept nogil:
    """Unpack the next block of cells. Returns how many of its rows are in the range."""
    cdef int64_t i, n_rows = 0, n_cells = min(scan.end - scan.cell, <int64_t>BLOCK)
    cdef const int32_t* cells = scan.cell
    cdef int32_t cell, basket = scan.basket, first = scan.first
    cdef uint32_t n_baskets = scan.n_baskets
    for i in range(n_cells):
        cell = cells[i]
        basket ^= (basket ^ (~cell - (cell < 0))) & -<int32_t>(cell < 0)  # with no branch
        scan.baskets[n_rows], scan.items[n_rows] = basket, cell
        n_rows += (cell >= 0) & (<uint32_t>(basket - first) < n_baskets)
    scan.cell, scan.basket = cells + n_cells, basket
    return n_rows


def count_rows(const int32_t[::1] cells, int32_t first, int32_t last, uint32_t[::1] sizes):
    """Add their items to the sizes of baskets [first, last). Returns those baskets' rows, with an item or not."""
    cdef Scan scan
    cdef int64_t i, n, n_rows = 0
    with nogil:
        start_scan(&scan, cells, first, last)
        while scan.cell < scan.end:
            n = next_rows(&scan)
            n_rows += n
            for i in range(n):
                prefetch(&sizes[scan.baskets[min(i + 2 * AHEAD, n - 1)]])
                sizes[scan.baskets[i]] += scan.items[i] > 0
    return n_rows


def place_rows(const int32_t[::1] cells, int32_t first, int32_t last, uint32_t[::1] ends, int32_t[::1] paths):
    """Put each item of baskets [first, last) just before its basket's end, and move that end down."""
    cdef Scan scan
    cdef int64_t i, n
    with nogil:
        start_scan(&scan, cells, first, last)
        while scan.cell < scan.end:
            n = next_rows(&scan)
            for i in range(n):
                prefetch(&ends[scan.baskets[min(i + 2 * AHEAD, n - 1)]])
                prefetch(&paths[ends[scan.baskets[min(i + AHEAD, n - 1)]] - 1])
                if scan.items[i]:
                    ends[scan.baskets[i]] -= 1
                    paths[ends[scan.baskets[i]]] = scan.items[i] - 1
