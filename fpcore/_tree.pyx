"""Builds FP-trees, and counts an item's partners along its header list.

A tree is not built by inserting one path at a time, which would chase a pointer for each item. The paths are
sorted instead, so that those with a common prefix are neighbours. Each path then needs a new node for every item
past the prefix that it shares with the path before it.
"""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from fpcore.columnar._arrays cimport sort_distinct
from fpcore.runtime._buffer cimport release, reserve, reserve_cleared, reserve_zeroed
from fpcore.runtime._cpu cimport at_least, choose_level, load, lowest_bit, prefetch

CPU_LEVEL = choose_level()

cdef enum:
    AHEAD = 8               # A loop prefetches the path that it will read this many turns later.
    PATH_ENDED = 0          # The sort key of a path with no item at some depth. An item's key is its code plus one.
    NODES_PER_LINE = 8      # How many nodes a cache line holds.
    N_LENGTHS = 64          # `sort_by_length` tells so many lengths apart,
    BLOCK_PATHS = 65_536    # and sorts so many paths at a time.
    MANY_PATHS = 100_000    # Above this, scratch memory is worth freeing as soon as it has been used.
    SWEEP_WIDTH = 64        # `at_least` tests this many counters at once.
    COUNTERS_PER_CELL = 48  # Sweeping this many counters costs about as much as reading one path cell again.

cdef struct Group:  # A run of paths that agree on their first items.
    int64_t first, last  # The run is insertions[first:last].
    int32_t depth        # How many items they are known to agree on.


cdef int sort_paths(
    Builder* builder, const int32_t* paths, int64_t n_paths, int64_t n_items, bint ordered, const int64_t* stop
) except -1 nogil:
    """Bring the builder's insertions with a common prefix together, and fill in `builder.shared`.

    This is a radix sort from the first item on. Siblings come in the order of their codes only if `ordered`.
    """
    cdef Group group
    cdef int64_t n_keys, n_groups = 1 if n_paths > 1 else 0
    reserve_cleared(&builder.shared, n_paths, sizeof(int32_t))
    reserve(&builder.moved, n_paths, sizeof(Insertion))
    reserve(&builder.keys, n_paths, sizeof(int32_t))
    reserve_zeroed(&builder.key_counts, n_items + 1, sizeof(int32_t))
    reserve(&builder.distinct_keys, n_items + 2, sizeof(int32_t))
    (<Group*>reserve(&builder.groups, 1, sizeof(Group)))[0] = Group(first=0, last=n_paths, depth=0)
    while n_groups and not load(stop):
        n_groups -= 1
        group = (<Group*>builder.groups.data)[n_groups]
        n_keys = count_keys(builder, paths, group)
        if ordered:
            sort_distinct(<int32_t*>builder.distinct_keys.data, n_keys, n_items + 1, &builder.sorting)
        move_by_key(builder, group, n_keys)
        reserve(&builder.groups, n_groups + n_keys, sizeof(Group))
        n_groups += split_group(builder, paths, group, n_keys, ordered, <Group*>builder.groups.data + n_groups)
    return 0


cdef inline int64_t count_keys(Builder* builder, const int32_t* paths, Group group) noexcept nogil:
    """Find each path's key at the group's depth, and count the paths by key. Returns the number of distinct keys."""
    cdef const Insertion* insertions = <Insertion*>builder.insertions.data
    cdef int32_t* keys = <int32_t*>builder.keys.data
    cdef int32_t* key_counts = <int32_t*>builder.key_counts.data
    cdef int32_t* distinct_keys = <int32_t*>builder.distinct_keys.data
    cdef int64_t i, n_keys = 0
    cdef int32_t key
    # Which way a test would go here is unpredictable, so the loop masks and counts in place of branching.
    for i in range(group.first, group.last):
        if i + 2 * AHEAD < group.last:
            prefetch(paths + insertions[i + 2 * AHEAD].path + group.depth)
        key = paths[insertions[i].path + group.depth] + 1
        key &= -<int32_t>(group.depth < insertions[i].length)  # This leaves PATH_ENDED if the path is too short.
        keys[i] = key
        distinct_keys[n_keys] = key
        n_keys += key_counts[key] == 0
        key_counts[key] += 1
    return n_keys


cdef inline void move_by_key(Builder* builder, Group group, int64_t n_keys) noexcept nogil:
    """Make the paths of each key neighbours. Afterwards `key_counts` holds where each key's paths end."""
    cdef Insertion* insertions = <Insertion*>builder.insertions.data
    cdef Insertion* moved = <Insertion*>builder.moved.data
    cdef const int32_t* keys = <int32_t*>builder.keys.data
    cdef const int32_t* distinct_keys = <int32_t*>builder.distinct_keys.data
    cdef int32_t* next_place = <int32_t*>builder.key_counts.data
    cdef int64_t i, n_paths, first = group.first
    if n_keys == 1:
        next_place[distinct_keys[0]] = <int32_t>group.last
        return
    for i in range(n_keys):
        n_paths = next_place[distinct_keys[i]]
        next_place[distinct_keys[i]] = <int32_t>first
        first += n_paths
    for i in range(group.first, group.last):
        moved[next_place[keys[i]]] = insertions[i]
        next_place[keys[i]] += 1
    memcpy(insertions + group.first, moved + group.first, (group.last - group.first) * sizeof(Insertion))


cdef inline int64_t split_group(
    Builder* builder, const int32_t* paths, Group group, int64_t n_keys, bint ordered, Group* unsorted
) noexcept nogil:
    """Note what is now known of the shared prefixes. Returns how many smaller groups it put in `unsorted`."""
    cdef const Insertion* insertions = <Insertion*>builder.insertions.data
    cdef const int32_t* distinct_keys = <int32_t*>builder.distinct_keys.data
    cdef int32_t* key_ends = <int32_t*>builder.key_counts.data
    cdef int32_t* shared = <int32_t*>builder.shared.data
    cdef int64_t i, k, last, first = group.first, n_unsorted = 0
    cdef int32_t key
    for k in range(n_keys):
        key = distinct_keys[k]
        last = key_ends[key]
        key_ends[key] = 0
        if k > 0:
            shared[first] = group.depth
        if key == PATH_ENDED:
            for i in range(first + 1, last):
                shared[i] = group.depth
        elif last - first == 2 and not ordered:
            shared[first + 1] = common_prefix(paths, insertions[first], insertions[first + 1], group.depth + 1)
        elif last - first > 1:
            unsorted[n_unsorted] = Group(first=first, last=last, depth=group.depth + 1)
            n_unsorted += 1
        first = last
    return n_unsorted


cdef inline int32_t common_prefix(const int32_t* paths, Insertion one, Insertion other, int32_t depth) noexcept nogil:
    """How many leading items two paths share, given that they share the first `depth`."""
    cdef int32_t length = min(one.length, other.length)
    while depth < length and paths[one.path + depth] == paths[other.path + depth]:
        depth += 1
    return depth


cdef int sort_by_length(Builder* builder, int64_t n_paths) except -1 nogil:
    """Bring insertions of one length together, so that the processor can predict where each loop over a path ends.

    That pays only if the tree is not merged, and its paths are read to their ends. They are sorted a block at a time,
    since paths that lie far apart would miss the cache when read in turn.
    """
    cdef const Insertion* insertions = <Insertion*>builder.insertions.data
    cdef int32_t* keys = <int32_t*>reserve(&builder.keys, n_paths, sizeof(int32_t))
    cdef int32_t* key_counts = <int32_t*>reserve_zeroed(&builder.key_counts, N_LENGTHS, sizeof(int32_t))
    cdef int32_t* distinct_keys = <int32_t*>reserve(&builder.distinct_keys, N_LENGTHS, sizeof(int32_t))
    cdef Group block = Group(first=0, last=0, depth=0)
    cdef int64_t i
    reserve(&builder.moved, n_paths, sizeof(Insertion))
    for i in range(N_LENGTHS):
        distinct_keys[i] = <int32_t>i
    while block.last < n_paths:
        block.first, block.last = block.last, min(block.last + BLOCK_PATHS, n_paths)
        for i in range(block.first, block.last):
            keys[i] = min(insertions[i].length, N_LENGTHS - 1)
            key_counts[keys[i]] += 1
        move_by_key(builder, block, N_LENGTHS)
        memset(key_counts, 0, N_LENGTHS * sizeof(int32_t))
    return 0


cdef int build_tree(
    Tree* tree, Builder* builder, int64_t n_paths, int64_t n_items, bint merge_paths, const int64_t* stop
) except -1 nogil:
    """Build the tree of `builder.insertions`. The tree is unusable if `stop` was raised meanwhile.

    Without `merge_paths` no two paths share a node. A node then stands for one path, so the items that follow its
    own on that path can be counted too.
    """
    cdef int32_t longest
    if merge_paths:
        sort_paths(builder, tree.paths, n_paths, n_items, ordered=False, stop=stop)
    else:
        reserve_cleared(&builder.shared, n_paths, sizeof(int32_t))
    if n_paths > MANY_PATHS:  # The nodes come next, which is when memory peaks.
        release(&builder.moved)
        release(&builder.keys)
    longest = size_header_lists(tree, builder, n_paths, n_items, stop)
    if not load(stop):
        fill_header_lists(tree, builder, n_paths, n_items, longest, stop)
    return 0


cdef int32_t size_header_lists(
    Tree* tree, const Builder* builder, int64_t n_paths, int64_t n_items, const int64_t* stop
) except -1 nogil:
    """Set `tree.headers` to where each item's list will end. Returns the length of the longest path."""
    cdef const Insertion* insertions = <Insertion*>builder.insertions.data
    cdef const int32_t* shared = <int32_t*>builder.shared.data
    cdef uint32_t* headers = <uint32_t*>reserve_cleared(&tree.headers, n_items + 1, sizeof(uint32_t))
    cdef const int32_t* path
    cdef int64_t i
    cdef int32_t depth, longest = 0
    for i in range(n_paths):
        if load(stop):
            return 0
        if i + AHEAD < n_paths:
            prefetch(tree.paths + insertions[i + AHEAD].path)
        longest = max(longest, insertions[i].length)
        path = tree.paths + insertions[i].path
        for depth in range(shared[i], insertions[i].length):
            headers[path[depth]] += 1
    for i in range(n_items):
        headers[i + 1] += headers[i]
    return longest


cdef int fill_header_lists(
    Tree* tree, Builder* builder, int64_t n_paths, int64_t n_items, int32_t longest, const int64_t* stop
) except -1 nogil:
    """Make the nodes, filling each list from its end, which leaves `tree.headers` at the lists' starts.

    The paths are taken backwards, so a node's count is complete when the first path through it is reached.
    """
    cdef const Insertion* insertions = <Insertion*>builder.insertions.data
    cdef const int32_t* shared = <int32_t*>builder.shared.data
    cdef uint32_t* headers = <uint32_t*>tree.headers.data
    cdef Node* nodes = <Node*>reserve(&tree.nodes, headers[n_items], sizeof(Node))
    # pending[d] is the weight of the later paths that leave the current one after d items.
    cdef int32_t* pending = <int32_t*>reserve_cleared(&builder.pending, longest + 1, sizeof(int32_t))
    cdef const int32_t* path
    cdef int64_t i
    cdef Node* node
    cdef int32_t depth, count
    tree.n_nodes = headers[n_items]
    for i in range(n_paths - 1, -1, -1):
        if load(stop):
            return 0
        if i >= AHEAD:
            prefetch(tree.paths + insertions[i - AHEAD].path)
        path = tree.paths + insertions[i].path
        count = -tree.paths[insertions[i].path - 1]
        for depth in range(insertions[i].length - 1, shared[i] - 1, -1):
            count += pending[depth + 1]
            pending[depth + 1] = 0
            headers[path[depth]] -= 1
            node = nodes + headers[path[depth]]
            node[0] = Node(path=insertions[i].path, count=count)
            prefetch(node - NODES_PER_LINE)
        pending[shared[i]] += count
    return 0


cdef int64_t count_partners(
    Counter* counter, const Tree* trees, int64_t n_trees, int64_t item,
    uint32_t first, uint32_t limit, int32_t min_count,
) except -1 nogil:
    """Find the codes in [first, limit) that share `min_count` baskets with `item`, and return how many there are.

    They are left in `counter.partners`, in ascending order.
    """
    reserve_zeroed(&counter.counts, limit + SWEEP_WIDTH, sizeof(int32_t))
    reserve(&counter.partners, limit - first, sizeof(Partner))
    counter.visited = add_up_paths(<int32_t*>counter.counts.data, trees, n_trees, item, limit)
    if limit - first <= COUNTERS_PER_CELL * counter.visited:
        return collect_by_sweeping(counter, first, limit, min_count)
    reserve(&counter.found, limit - first + 1, sizeof(int32_t))
    return collect_by_walking(counter, trees, n_trees, item, limit, min_count)


cdef inline int64_t add_up_paths(
    int32_t* counts, const Tree* trees, int64_t n_trees, int64_t item, uint32_t limit
) noexcept nogil:
    """Add each of the item's nodes' counts to the codes below `limit` on its path. Returns the cells read."""
    cdef const Node* node
    cdef const Node* end
    cdef const uint32_t* paths
    cdef const uint32_t* cell
    cdef int64_t part, visited = 0
    cdef int32_t weight
    for part in range(n_trees):
        paths = <const uint32_t*>trees[part].paths
        node, end = header_start(trees + part, item), header_start(trees + part, item + 1)
        while node < end:
            prefetch_later_path(trees + part, node, paths)
            cell, weight = paths + node.path, node.count
            while cell[0] < limit:
                counts[cell[0]] += weight
                cell += 1
            visited += cell - (paths + node.path)
            node += 1
    return visited


cdef inline int64_t collect_by_sweeping(
    Counter* counter, uint32_t first, uint32_t limit, int32_t min_count
) noexcept nogil:
    """Find the partners by testing every counter, and zero the counters."""
    cdef int32_t* counts = <int32_t*>counter.counts.data
    cdef Partner* partners = <Partner*>counter.partners.data
    cdef int64_t code, block = first, n_partners = 0
    cdef uint64_t passing
    while block < limit:
        passing = at_least(counts + block, min_count)
        while passing:
            code = block + lowest_bit(passing)
            partners[n_partners] = Partner(item=<int32_t>code, count=counts[code])
            n_partners += 1
            passing &= passing - 1
        block += SWEEP_WIDTH
    memset(counts + first, 0, (limit - first) * sizeof(int32_t))
    return n_partners


cdef inline int64_t collect_by_walking(
    Counter* counter, const Tree* trees, int64_t n_trees, int64_t item, uint32_t limit, int32_t min_count
) except -1 nogil:
    """Find the partners by reading the paths again, and zero the counters. It pays when few counters were touched."""
    cdef int32_t* counts = <int32_t*>counter.counts.data
    cdef int32_t* found = <int32_t*>counter.found.data
    cdef Partner* partners = <Partner*>counter.partners.data
    cdef const Node* node
    cdef const Node* end
    cdef const uint32_t* cell
    cdef int64_t part, i, n_partners = 0
    cdef int32_t count
    for part in range(n_trees):
        node, end = header_start(trees + part, item), header_start(trees + part, item + 1)
        while node < end:
            cell = <const uint32_t*>trees[part].paths + node.path
            while cell[0] < limit:
                # A partner's counter is negated when it is first met, so that it is listed only once.
                count = counts[cell[0]]
                found[n_partners] = cell[0]
                n_partners += count >= min_count
                counts[cell[0]] = -count if count >= min_count else min(count, 0)
                cell += 1
            node += 1
    sort_distinct(found, n_partners, limit, &counter.sorting)
    for i in range(n_partners):
        partners[i] = Partner(item=found[i], count=-counts[found[i]])
        counts[found[i]] = 0
    return n_partners


cdef void release_tree(Tree* tree) noexcept nogil:
    release(&tree.nodes)
    release(&tree.headers)


cdef void release_builder(Builder* builder) noexcept nogil:
    release(&builder.insertions)
    release(&builder.shared)
    release(&builder.groups)
    release(&builder.keys)
    release(&builder.key_counts)
    release(&builder.distinct_keys)
    release(&builder.moved)
    release(&builder.pending)
    release(&builder.sorting)


cdef void release_counter(Counter* counter) noexcept nogil:
    release(&counter.counts)
    release(&counter.partners)
    release(&counter.found)
    release(&counter.sorting)


@cython.final
cdef class Forest:
    """The FP-tree of some `RankedBaskets`, in `n_trees` parts that threads build side by side.

    An item's header list is its lists in all the parts. Only the ranks below `limits[segment]` get nodes.
    """

    def __cinit__(
        self, const int32_t[::1] paths, const uint32_t[::1] starts, const int64_t[::1] segment_baskets,
        const int64_t[::1] limits, int64_t n_trees,
    ):
        cdef int64_t part
        self.paths = paths
        self.starts = starts
        self.segment_baskets = segment_baskets
        self.limits = limits
        self.n_items = np.max(limits, initial=0)
        reserve_cleared(&self.trees, n_trees, sizeof(Tree))
        self.n_trees = n_trees
        for part in range(n_trees):
            (<Tree*>self.trees.data)[part].paths = &paths[0]

    def __dealloc__(self):
        cdef int64_t part
        for part in range(self.n_trees):
            release_tree(<Tree*>self.trees.data + part)
        release(&self.trees)

    cdef int64_t gather(self, Builder* builder, int64_t segment, int64_t first, int64_t last) except -1 nogil:
        """Make an insertion of the frequent items of each of baskets [first, last) that has any. Returns how many.

        None of those baskets may come before `segment`.
        """
        cdef Insertion* insertions = <Insertion*>reserve(&builder.insertions, last - first, sizeof(Insertion))
        cdef int64_t basket, cell, n_paths = 0
        cdef int32_t length, limit
        for basket in range(first, last):
            while basket >= self.segment_baskets[segment + 1]:
                segment += 1
            length, limit = 0, <int32_t>self.limits[segment]
            for cell in range(self.starts[basket], self.starts[basket + 1] - 1):
                length += self.paths[cell] < limit
            insertions[n_paths] = Insertion(path=self.starts[basket], length=length)
            n_paths += length > 0
        return n_paths

    def build(
        self, int64_t part, int64_t first, int64_t last, bint merge_paths, bint by_length, const int64_t[::1] stop
    ):
        """Build one part, from baskets [first, last). `build_tree` and `sort_by_length` explain the two choices."""
        cdef Builder builder
        cdef int64_t n_paths
        memset(&builder, 0, sizeof(builder))
        try:
            with nogil:
                n_paths = self.gather(&builder, 0, first, last)
                if by_length:
                    sort_by_length(&builder, n_paths)
                build_tree(<Tree*>self.trees.data + part, &builder, n_paths, self.n_items, merge_paths, &stop[0])
        finally:
            release_builder(&builder)

    def set_header_lists(self, const uint32_t[::1] path_starts, const uint32_t[::1] headers):
        """Fill the only part by hand. List i gets a node for each basket of path_starts[headers[i]:headers[i + 1]]."""
        cdef Tree* tree = <Tree*>self.trees.data
        cdef Node* nodes = <Node*>reserve(&tree.nodes, path_starts.shape[0], sizeof(Node))
        cdef int64_t i, n_headers = headers.shape[0]
        tree.n_nodes = path_starts.shape[0]
        memcpy(reserve(&tree.headers, n_headers, sizeof(uint32_t)), &headers[0], n_headers * sizeof(uint32_t))
        for i in range(path_starts.shape[0]):
            nodes[i] = Node(path=path_starts[i], count=1)
