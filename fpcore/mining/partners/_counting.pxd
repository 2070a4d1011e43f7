"""Counts one item's partners along its header list in the FP-tree.

Unlike `_tree.count_partners`, this also adds up the baskets' weights, and does not sort the partners.
"""

from libc.stdint cimport int32_t, int64_t, uint32_t
from libc.string cimport memcpy, memset

from fpcore._tree cimport Node, Tree, header_start, prefetch_later_path
from fpcore.mining.partners._scorers cimport PartnerRow
from fpcore.runtime._cpu cimport drain_counters

cdef enum:
    COUNTERS_PER_CELL = 12  # Sweeping this many counters costs as much as noting that one cell's counter was touched.


cdef struct RowCounter:
    const Tree* trees
    int64_t n_trees
    # If baskets have weights, this is a copy of the paths that has each basket's weight, complemented, in the cell
    # before it. No paths in the tree may then be merged. Otherwise it is NULL.
    const int32_t* weighted_paths
    double cells_per_node  # About how many cells of its path are read for each node.
    int32_t* counts        # A counter for each rank. They are all zero between rows.
    int32_t* weights       # The same for the weights.


cdef inline int64_t add_paths(
    RowCounter* counter, const Tree* tree, PartnerRow* row, uint32_t limit, bint lists_touched
) noexcept nogil:
    """Add the paths through the item's nodes, below `limit`, to the counters. Return the row's new size."""
    cdef bint is_weighted = counter.weighted_paths != NULL
    cdef const uint32_t* paths = <const uint32_t*>(counter.weighted_paths if is_weighted else tree.paths)
    cdef const Node* node = header_start(tree, row.item)
    cdef const Node* end = header_start(tree, row.item + 1)
    cdef int32_t* counts = counter.counts
    cdef int32_t* weights = counter.weights
    cdef int32_t* touched = row.partners
    cdef const uint32_t* cell
    cdef int64_t n_touched = row.size
    cdef int32_t count, weight
    cdef uint32_t partner
    while node < end:
        prefetch_later_path(tree, node, paths)
        cell, count = paths + node.path, node.count
        weight = ~paths[node.path - 1]
        node += 1
        if is_weighted and weight == 0:
            continue
        while (partner := cell[0]) < limit:
            if lists_touched:
                touched[n_touched] = partner
                n_touched += counts[partner] == 0
            counts[partner] += count
            if is_weighted:
                weights[partner] += weight
            cell += 1
    return n_touched


cdef inline void count_row(
    RowCounter* counter, PartnerRow* row, int64_t first, int64_t limit, int32_t min_count
) noexcept nogil:
    """Fill the row with the ranks in [first, limit) that share at least `min_count` baskets with its item."""
    cdef int64_t part, n_nodes = 0
    for part in range(counter.n_trees):
        n_nodes += header_start(counter.trees + part, row.item + 1) - header_start(counter.trees + part, row.item)
    row.size = 0
    if COUNTERS_PER_CELL * counter.cells_per_node * n_nodes < limit - first:
        for part in range(counter.n_trees):
            row.size = add_paths(counter, counter.trees + part, row, <uint32_t>limit, lists_touched=True)
        collect_touched(counter, row, min_count)
    else:
        for part in range(counter.n_trees):
            add_paths(counter, counter.trees + part, row, <uint32_t>limit, lists_touched=False)
        collect_all(counter, row, first, limit, min_count)


cdef inline void copy_row(
    RowCounter* counter, PartnerRow* row, const int32_t* counts, int64_t first, int32_t min_count
) noexcept nogil:
    """Fill the row from `counts`, which has the item's count with each rank from `first` up to its own."""
    memcpy(counter.counts + first, counts, (row.item - first) * sizeof(int32_t))
    collect_all(counter, row, first, row.item, min_count)


cdef inline void collect_touched(RowCounter* counter, PartnerRow* row, int32_t min_count) noexcept nogil:
    """Keep those of the listed partners that reach `min_count`, and zero the counters of all."""
    cdef int64_t i, kept = 0
    cdef int32_t partner, count
    counter.counts[row.item] = 0  # An item is no partner of itself.
    for i in range(row.size):
        partner = row.partners[i]
        count, counter.counts[partner] = counter.counts[partner], 0
        row.partners[kept], row.counts[kept] = partner, count
        if counter.weighted_paths:
            row.weights[kept], counter.weights[partner] = counter.weights[partner], 0
        kept += count >= min_count
    row.size = kept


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
