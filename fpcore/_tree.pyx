"""Builds FP-trees by partitioning paths, and counts partners along their header lists."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fpcore.runtime._buffer cimport release, reserve, reserve_cleared, reserve_zeroed
from fpcore.runtime._cpu cimport at_least, choose_level, load, lowest_bit, prefetch
from fpcore.columnar._sort cimport sort_distinct

CPU_LEVEL = choose_level()

cdef enum:
    AHEAD = 8  # how many rows or nodes ahead to fetch paths

cdef struct Group:  # rows that agree on their first `depth` items
    int64_t first, last
    int32_t depth


cdef inline int32_t common_prefix(const int32_t* paths, Row one, Row other, int32_t depth) noexcept nogil:
    cdef int32_t length = min(one.length, other.length)
    while depth < length and paths[one.path + depth] == paths[other.path + depth]:
        depth += 1
    return depth


cdef int partition_rows(
    Builder* builder, const int32_t* paths, int64_t n_rows, int64_t n_items, bint ordered, const int64_t* stop
) except -1 nogil:
    """Bring rows with a common prefix together and fill `shared`. If `ordered`, siblings come by rank."""
    cdef Row* rows = <Row*>builder.rows.data
    cdef Row* moved = <Row*>reserve(&builder.moved, n_rows, sizeof(Row))
    cdef int32_t* shared = <int32_t*>reserve_cleared(&builder.shared, n_rows, sizeof(int32_t))
    cdef int32_t* keys = <int32_t*>reserve(&builder.keys, n_rows, sizeof(int32_t))
    cdef int32_t* counts = <int32_t*>reserve_zeroed(&builder.key_counts, n_items + 1, sizeof(int32_t))
    cdef int32_t* distinct = <int32_t*>reserve(&builder.distinct_keys, n_items + 2, sizeof(int32_t))
    cdef Group* groups = <Group*>reserve(&builder.groups, 1, sizeof(Group))
    cdef Group group
    cdef int64_t i, k, n_distinct, first, last, n_groups = n_rows > 1
    cdef int32_t key, depth
    groups[0] = Group(0, n_rows, 0)
    while n_groups and not load(stop):
        n_groups -= 1
        group = groups[n_groups]
        depth = group.depth
        n_distinct = 0
        for i in range(group.first, group.last):
            if i + 2 * AHEAD < group.last:
                prefetch(paths + rows[i + 2 * AHEAD].path + depth)
            key = paths[rows[i].path + depth] + 1
            key &= -<int32_t>(depth < rows[i].length)  # zero for a row that has ended
            keys[i] = key
            distinct[n_distinct] = key
            n_distinct += counts[key] == 0
            counts[key] += 1
        if ordered:
            sort_distinct(distinct, n_distinct, n_items + 1, &builder.sorting)

        groups = <Group*>reserve(&builder.groups, n_groups + n_distinct, sizeof(Group))
        first = group.first
        for k in range(n_distinct):
            key = distinct[k]
            counts[key], first = <int32_t>first, first + counts[key]
        if n_distinct > 1:
            for i in range(group.first, group.last):
                moved[counts[keys[i]]] = rows[i]
                counts[keys[i]] += 1
            memcpy(rows + group.first, moved + group.first, (group.last - group.first) * sizeof(Row))

        first = group.first
        for k in range(n_distinct):
            key = distinct[k]
            last = counts[key] if n_distinct > 1 else group.last
            counts[key] = 0
            if k:
                shared[first] = depth
            if key == 0:
                for i in range(first + 1, last):
                    shared[i] = depth
            elif last - first == 2 and not ordered:
                shared[first + 1] = common_prefix(paths, rows[first], rows[first + 1], depth + 1)
            elif last - first > 1:
                groups[n_groups] = Group(first, last, depth + 1)
                n_groups += 1
            first = last
    return 0


cdef int make_nodes(
    Tree* tree, Builder* builder, int64_t n_rows, int64_t n_items, const int64_t* stop
) except -1 nogil:
    """Give each partitioned row a node for every item past the prefix that it shares."""
    cdef const Row* rows = <Row*>builder.rows.data
    cdef int32_t* shared = <int32_t*>builder.shared.data
    cdef uint32_t* headers = <uint32_t*>reserve_cleared(&tree.headers, n_items + 1, sizeof(uint32_t))
    cdef const int32_t* path
    cdef int32_t* pending
    cdef Node* nodes
    cdef int64_t i
    cdef int32_t depth, count, longest = 0
    for i in range(n_rows):
        if load(stop):
            return 0
        if i + AHEAD < n_rows:
            prefetch(tree.paths + rows[i + AHEAD].path)
        longest = max(longest, rows[i].length)
        path = tree.paths + rows[i].path
        for depth in range(shared[i], rows[i].length):
            headers[path[depth]] += 1
    for i in range(n_items):
        headers[i + 1] += headers[i]

    # Backwards, so that a node's count is complete when its first row is reached.
    # pending[d] is the weight of later rows that leave this row's path after d items.
    nodes = <Node*>reserve(&tree.nodes, headers[n_items], sizeof(Node))
    pending = <int32_t*>reserve_cleared(&builder.pending, longest + 1, sizeof(int32_t))
    for i in range(n_rows - 1, -1, -1):
        if load(stop):
            return 0
        if i >= AHEAD:
            prefetch(tree.paths + rows[i - AHEAD].path)
        path = tree.paths + rows[i].path
        count = -tree.paths[rows[i].path - 1]
        for depth in range(rows[i].length - 1, shared[i] - 1, -1):
            count += pending[depth + 1]
            pending[depth + 1] = 0
            headers[path[depth]] -= 1
            nodes[headers[path[depth]]] = Node(rows[i].path, count)
        pending[shared[i]] += count
    return 0


cdef int build_tree(
    Tree* tree, Builder* builder, int64_t n_rows, int64_t n_items, bint whole_rows, const int64_t* stop
) except -1 nogil:
    """Build the tree of `builder.rows`. It is unusable if `stop` was raised meanwhile.

    With `whole_rows` no node is shared, so what follows a node's item on its path is meaningful too.
    """
    if whole_rows:
        reserve_cleared(&builder.shared, n_rows, sizeof(int32_t))
    else:
        partition_rows(builder, tree.paths, n_rows, n_items, False, stop)
    if n_rows > 100_000:  # the nodes come next, which is when memory peaks
        release(&builder.moved)
        release(&builder.keys)
    return make_nodes(tree, builder, n_rows, n_items, stop)


cdef int64_t count_partners(
    Counter* counter, const Tree* trees, int64_t n_trees, int64_t item,
    uint32_t first, uint32_t limit, int32_t min_count,
) except -1 nogil:
    """Find the codes in [first, limit) that share `min_count` baskets with `item`, in ascending order."""
    cdef int32_t* counts = <int32_t*>reserve_zeroed(&counter.counts, limit + 64, sizeof(int32_t))
    cdef Partner* partners = <Partner*>reserve(&counter.partners, limit - first, sizeof(Partner))
    cdef int32_t* found = <int32_t*>reserve(&counter.found, limit - first + 1, sizeof(int32_t))
    cdef const Node* node
    cdef const Node* end
    cdef const uint32_t* paths
    cdef const uint32_t* cell
    cdef int64_t t, i, block = first, n = 0, n_found = 0, visited = 0
    cdef uint64_t passing
    cdef int32_t weight
    for t in range(n_trees):
        paths = <const uint32_t*>trees[t].paths
        node, end = header_start(trees + t, item), header_start(trees + t, item + 1)
        while node < end:
            if end - node > AHEAD:
                prefetch(paths + node[AHEAD].path)
                prefetch(paths + node[AHEAD].path + 12)
            cell, weight = paths + node.path, node.count
            while cell[0] < limit:
                counts[cell[0]] += weight
                cell += 1
            visited += cell - (paths + node.path)
            node += 1
    counter.visited = visited

    if limit - first <= 48 * visited:
        while block < limit:
            passing = at_least(counts + block, min_count)
            while passing:
                i = block + lowest_bit(passing)
                partners[n] = Partner(<int32_t>i, counts[i])
                n += 1
                passing &= passing - 1
            block += 64
        memset(counts + first, 0, (limit - first) * sizeof(int32_t))
        return n

    # Few counters were touched, so walk the paths again. A negative count marks one already found.
    for t in range(n_trees):
        paths = <const uint32_t*>trees[t].paths
        node, end = header_start(trees + t, item), header_start(trees + t, item + 1)
        while node < end:
            cell = paths + node.path
            while cell[0] < limit:
                weight = counts[cell[0]]
                found[n_found] = cell[0]
                n_found += weight >= min_count
                counts[cell[0]] = -weight if weight >= min_count else min(weight, 0)
                cell += 1
            node += 1
    sort_distinct(found, n_found, limit, &counter.sorting)
    for i in range(n_found):
        partners[i] = Partner(found[i], -counts[found[i]])
        counts[found[i]] = 0
    return n_found


cdef void release_tree(Tree* tree) noexcept nogil:
    release(&tree.nodes)
    release(&tree.headers)


cdef void release_builder(Builder* builder) noexcept nogil:
    release(&builder.rows)
    release(&builder.shared)
    release(&builder.moved)
    release(&builder.keys)
    release(&builder.key_counts)
    release(&builder.distinct_keys)
    release(&builder.groups)
    release(&builder.pending)
    release(&builder.sorting)


cdef void release_counter(Counter* counter) noexcept nogil:
    release(&counter.counts)
    release(&counter.partners)
    release(&counter.found)
    release(&counter.sorting)


@cython.final
cdef class Forest:
    """The FP-tree of some `RankedBaskets` baskets, in parts that threads build side by side.

    An item's header list is its lists in all the parts. Only the ranks below `limits[segment]` go in.
    """

    def __cinit__(self, ranked, limits, int64_t n_trees):
        cdef int64_t t
        self.paths = ranked.paths
        self.starts = ranked.starts
        self.segment_baskets = ranked.segment_baskets
        self.limits = limits
        self.n_items = max(limits, default=0)
        reserve_cleared(&self.trees, n_trees, sizeof(Tree))
        self.n_trees = n_trees
        for t in range(n_trees):
            (<Tree*>self.trees.data)[t].paths = &self.paths[0]

    def __dealloc__(self):
        cdef int64_t t
        for t in range(self.n_trees):
            release_tree(<Tree*>self.trees.data + t)
        release(&self.trees)

    cdef int64_t gather(self, Builder* builder, int64_t first, int64_t last) except -1 nogil:
        """Make a row of the frequent prefix of each of these baskets that has one."""
        cdef Row* rows = <Row*>reserve(&builder.rows, last - first, sizeof(Row))
        cdef int64_t basket, at, segment = 0, n_rows = 0
        cdef int32_t length, limit
        for basket in range(first, last):
            while basket >= self.segment_baskets[segment + 1]:
                segment += 1
            length, limit = 0, <int32_t>self.limits[segment]
            for at in range(self.starts[basket], self.starts[basket + 1] - 1):
                length += self.paths[at] < limit
            rows[n_rows] = Row(self.starts[basket], length)
            n_rows += length > 0
        return n_rows

    def build(self, int64_t part, int64_t first, int64_t last, bint whole_rows, const int64_t[::1] stop):
        """Build one part, from baskets [first, last)."""
        cdef Builder builder
        cdef int64_t n_rows
        memset(&builder, 0, sizeof(builder))
        try:
            with nogil:
                n_rows = self.gather(&builder, first, last)
                build_tree(<Tree*>self.trees.data + part, &builder, n_rows, self.n_items, whole_rows, &stop[0])
        finally:
            release_builder(&builder)

    def graft(self, const uint32_t[::1] paths, const uint32_t[::1] headers):
        """In place of building the only part: list i gets a node for each of paths[headers[i]:headers[i + 1]]."""
        cdef Tree* tree = <Tree*>self.trees.data
        cdef Node* nodes = <Node*>reserve(&tree.nodes, paths.shape[0], sizeof(Node))
        cdef int64_t i, n_headers = headers.shape[0]
        memcpy(reserve(&tree.headers, n_headers, sizeof(uint32_t)), &headers[0], n_headers * sizeof(uint32_t))
        for i in range(paths.shape[0]):
            nodes[i] = Node(paths[i], 1)

    def outline(self, int64_t segment, int64_t most_nodes):
        """The segment's tree with its links, depth first; None if it has over `most_nodes`.

        The rows of the answer are item, count, first child, next sibling and parent. Node 0 is the root.
        """
        cdef Builder builder
        cdef const Row* rows
        cdef const int32_t* shared
        cdef int64_t* trail  # the node at each depth of the previous row
        cdef int64_t[:, ::1] links
        cdef int64_t i, n_rows, depth, node = 0, n_nodes = 1, never = 0
        memset(&builder, 0, sizeof(builder))
        try:
            with nogil:
                n_rows = self.gather(&builder, self.segment_baskets[segment], self.segment_baskets[segment + 1])
                partition_rows(&builder, &self.paths[0], n_rows, self.limits[segment], True, &never)
                rows, shared = <Row*>builder.rows.data, <int32_t*>builder.shared.data
                for i in range(n_rows):
                    n_nodes += rows[i].length - shared[i]
            if n_nodes > most_nodes:
                return None
            links = np.zeros((5, n_nodes), np.int64)
            with nogil:
                trail = <int64_t*>reserve_cleared(&builder.pending, n_nodes, sizeof(int64_t))
                for i in range(n_rows):
                    for depth in range(shared[i], rows[i].length):
                        node += 1
                        links[0, node] = self.paths[rows[i].path + depth]
                        links[4, node] = trail[depth]
                        if links[2, trail[depth]]:
                            links[3, trail[depth + 1]] = node
                        else:
                            links[2, trail[depth]] = node
                        trail[depth + 1] = node
                    links[1, trail[rows[i].length]] += 1
                for node in range(n_nodes - 1, 0, -1):
                    if links[4, node]:
                        links[1, links[4, node]] += links[1, node]
            return np.asarray(links)
        finally:
            release_builder(&builder)
