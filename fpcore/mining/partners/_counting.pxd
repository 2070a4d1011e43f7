"""Counts one item's partners along its header list in the FP-tree.

Unlike `_tree.count_partners`, this also adds up the baskets' weights, and does not sort the partners.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from fpcore._tree cimport Node, Tree, header_start, prefetch_later_path
from fpcore.mining.partners._scorers cimport PartnerRow
from fpcore.runtime._cpu cimport drain_counters

cdef enum:
    COUNTERS_PER_CELL = 8  # Sweeping this many counters costs as much as going back to one cell's counter.


cdef struct RowCounter:
    const Tree* trees
    int64_t n_trees
    # If baskets have weights, this is a copy of the paths that has each basket's weight, complemented, in the cell
    # before it. No paths in the tree may then be merged. Otherwise it is NULL.
    const int32_t* weighted_paths
    int32_t* counts        # A counter for each rank. They are all zero between rows.
    int32_t* weights       # The same for the weights.
    # A copy of the cells that were read for the row, for as long as that is quicker than sweeping all the counters.
    # It has room for twice as many cells as there are ranks, since the last path is copied whole.
    int32_t* cells
    int32_t* cell_counts   # For each of those cells, its counter's value. They too are all zero between rows.
    int64_t n_cells


cdef inline void add_paths(
    RowCounter* counter, const Tree* tree, int32_t item, uint32_t limit, int64_t most_cells
) noexcept nogil:
    """Add the paths through the item's nodes, below `limit`, to the counters. Stop copying past `most_cells`."""
    cdef bint is_weighted = counter.weighted_paths != NULL
    cdef const uint32_t* paths = <const uint32_t*>(counter.weighted_paths if is_weighted else tree.paths)
    cdef const Node* node = header_start(tree, item)
    cdef const Node* end = header_start(tree, item + 1)
    cdef int32_t* counts = counter.counts
    cdef int32_t* weights = counter.weights
    cdef int32_t* cells = counter.cells
    cdef const uint32_t* cell
    cdef int64_t n_cells = counter.n_cells
    cdef int32_t count, weight
    cdef uint32_t partner
    cdef bint copies
    while node < end:
        prefetch_later_path(tree, node, paths)
        cell, count, copies = paths + node.path, node.count, n_cells <= most_cells
        weight = ~paths[node.path - 1]
        node += 1
        if is_weighted and weight == 0:
            continue
        while (partner := cell[0]) < limit:
            if copies:
                cells[n_cells] = partner
                n_cells += 1
            counts[partner] += count
            if is_weighted:
                weights[partner] += weight
            cell += 1
    counter.n_cells = n_cells


cdef inline void count_row(
    RowCounter* counter, PartnerRow* row, int64_t first, int64_t limit, int32_t min_count
) noexcept nogil:
    """Fill the row with the ranks in [first, limit) that share at least `min_count` baskets with its item."""
    cdef int64_t part, most_cells = (limit - first) // COUNTERS_PER_CELL
    counter.n_cells = 0
    for part in range(counter.n_trees):
        add_paths(counter, counter.trees + part, row.item, <uint32_t>limit, most_cells)
    if counter.n_cells <= most_cells:
        collect_cells(counter, row, min_count)
    else:
        collect_all(counter, row, first, limit, min_count)


cdef inline void copy_row(
    RowCounter* counter, PartnerRow* row, const int32_t* counts, int64_t first, int32_t min_count
) noexcept nogil:
    """Fill the row from `counts`, which has the item's count with each rank from `first` up to its own."""
    memcpy(counter.counts + first, counts, (row.item - first) * sizeof(int32_t))
    collect_all(counter, row, first, row.item, min_count)


cdef inline void collect_cells(RowCounter* counter, PartnerRow* row, int32_t min_count) noexcept nogil:
    """Find the partners that reach `min_count` among the copied cells, and zero the counters.

    Only a partner's first cell finds its counter set. Picking those cells out is a pass of its own, since a loop that
    must read a counter to know where to write next cannot overlap its turns.
    """
    cdef const int32_t* cells = counter.cells
    cdef int32_t* counts = counter.counts
    cdef int64_t i
    counts[row.item] = 0  # An item is no partner of itself.
    for i in range(counter.n_cells):
        counter.cell_counts[i], counts[cells[i]] = counts[cells[i]], 0
    row.size = drain_counters(counter.cell_counts, 0, counter.n_cells, min_count, row.partners, row.counts)
    for i in range(row.size):
        row.partners[i] = cells[row.partners[i]]
    if counter.weighted_paths:
        for i in range(row.size):
            row.weights[i] = counter.weights[row.partners[i]]
        for i in range(counter.n_cells):
            counter.weights[cells[i]] = 0


cdef inline void collect_all(
    RowCounter* counter, PartnerRow* row, int64_t first, int64_t limit, int32_t min_count
) noexcept nogil:
    """Sweep the counters in [first, limit) for those that reach `min_count`, and zero them."""
    cdef int64_t i
    counter.counts[row.item] = 0
    row.size = drain_counters(counter.counts, first, limit, min_count, row.partners, row.counts)
    if counter.weighted_paths:
        for i in range(row.size):
            row.weights[i] = counter.weights[row.partners[i]]
        memset(counter.weights + first, 0, (limit - first) * sizeof(int32_t))
