"""Projects one frame of the search into the next."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport release, reserve, reserve_zeroed
from fpcore.runtime._cpu cimport (
    bit_at,
    choose_level,
    count_bits,
    highest_bit,
    lowest_bit,
    popcount,
    prefetch,
    select_words,
    squeeze,
)
from fpcore.mining.itemsets._holders cimport add_row, finish_columns, release_holders, start_columns
from fpcore._tree cimport (
    Insertion,
    Node,
    Partner,
    build_tree,
    count_partners,
    header_start,
    release_builder,
    release_counter,
    release_tree,
)
from fpcore.mining.itemsets._words cimport merge_words, release_words, reserve_words

choose_level()


cdef struct Walk:  # a pass over a projection's nodes, through every part of a forest
    const Projection* source
    int64_t next_tree
    const Node* node
    const Node* end
    const uint32_t* paths


cdef inline bint advance(Walk* walk) noexcept nogil:
    """Move to the next node, if there is one."""
    cdef const Tree* tree
    if walk.next_tree:
        walk.node += 1
    while walk.node == walk.end:
        if walk.next_tree == walk.source.parent.n_trees:
            return False
        tree = walk.source.parent.trees + walk.next_tree
        walk.next_tree += 1
        walk.node = header_start(tree, walk.source.header)
        walk.end = header_start(tree, walk.source.header + 1)
        walk.paths = <const uint32_t*>tree.paths
    if walk.end - walk.node > 8:
        prefetch(walk.paths + walk.node[8].path)
    return True


cdef inline int64_t count_nodes(const Projection* source) noexcept nogil:
    cdef const Tree* trees = source.parent.trees
    cdef int64_t t, n = 0
    for t in range(source.parent.n_trees):
        n += header_start(trees + t, source.header + 1) - header_start(trees + t, source.header)
    return n


cdef int make_root(
    Frame* root, Forest forest, int64_t segment, Columns* columns, bint weighted, Scratch* scratch
) except -1 nogil:
    """Give a segment's root frame its words and its columns, if it is to have them.

    Unless the columns must be `weighted`, with a row for each basket, equal words can share one.
    """
    cdef const uint32_t* paths = <const uint32_t*>&forest.paths[0]
    cdef const uint32_t* starts = &forest.starts[0] + forest.segment_baskets[segment]
    cdef const uint32_t* cell
    cdef int64_t i, n, n_baskets = forest.segment_baskets[segment + 1] - forest.segment_baskets[segment]
    cdef uint32_t first = <uint32_t>root.first, limit = <uint32_t>root.n_live
    cdef uint32_t path[65]
    cdef uint64_t word
    if root.has_words:
        reserve_words(&root.words, n_baskets)
        for i in range(n_baskets):
            cell, word = paths + starts[i], 0
            while cell[0] < limit:
                word |= bit_at(cell[0] - first)
                cell += 1
            root.words.bits[i], root.words.weights[i] = word, 1
        root.words.size = n_baskets
        merge_words(&root.words, &scratch.slots, True)
    if not root.has_columns:
        return 0

    if root.has_words and not weighted:
        start_columns(columns, root.members + first, limit - first, 64, root.words.size, n_baskets)
        for i in range(root.words.size):
            word, n = root.words.bits[i], 0
            while word:
                path[n] = lowest_bit(word)
                word &= word - 1
                n += 1
            path[n] = 64
            add_row(columns, path, 0, 64, NULL)
    else:
        start_columns(columns, root.members + first, limit - first, limit, n_baskets, n_baskets)
        for i in range(n_baskets):
            add_row(columns, paths + starts[i], first if root.has_words else 0, limit, NULL)
    return finish_columns(columns, &root.holders)


cdef int find_members(Frame* child, Projection* source, int32_t min_count, Scratch* scratch) except -1 nogil:
    """List the parent's members that are frequent in the projection. They keep the parent's codes for now."""
    cdef const Frame* parent = source.parent
    cdef const Partner* partners
    cdef Member* members
    cdef int32_t counts[64]
    cdef uint64_t wanted = 0
    cdef int64_t i, n_partners, n = 0, n_live = 0
    if parent.has_words:
        members = <Member*>reserve(&child.member_store, 64, sizeof(Member))
        reserve_words(&child.words, parent.words.size)
        child.words.size = select_words(
            parent.words.bits, parent.words.weights, parent.words.size,
            bit_at(parent.members[source.pivot].code), child.words.bits, child.words.weights,
        )
        for i in range(parent.first, source.pivot):
            wanted |= bit_at(parent.members[i].code)
        count_bits(child.words.bits, child.words.weights, child.words.size, highest_bit(wanted) + 1, counts)
        for i in range(parent.first, source.pivot):
            members[n] = parent.members[i]
            members[n].count = counts[parent.members[i].code]
            n += counts[parent.members[i].code] >= min_count
        n_live = n
    else:
        n_partners = count_partners(
            &scratch.counter, parent.trees, parent.n_trees, source.header,
            <uint32_t>parent.first, source.limit, min_count,
        )
        source.n_cells = scratch.counter.visited
        partners = <Partner*>scratch.counter.partners.data
        members = <Member*>reserve(&child.member_store, n_partners, sizeof(Member))
        for i in range(n_partners):
            members[n] = parent.members[partners[i].item]
            members[n].count = partners[i].count
            n += partners[i].item != source.pivot
            n_live += partners[i].item < source.pivot
    child.members, child.n_live, child.n_members = members, n_live, n
    return 0


cdef int give_columns(Frame* child, Columns* columns) except -1 nogil:
    cdef int64_t i
    for i in range(child.n_members):
        child.members[i].column = <int32_t>i
    child.has_columns = True
    return finish_columns(columns, &child.holders)


cdef int make_columns(Frame* child, const Projection* source, Columns* columns) except -1 nogil:
    """Give every member a bit column. The parent has whole rows, so each node is one basket."""
    cdef Walk walk = Walk(source, 0, NULL, NULL, NULL)
    cdef int64_t n_nodes = count_nodes(source)
    start_columns(columns, child.members, child.n_members, source.limit, n_nodes, n_nodes)
    while advance(&walk):
        add_row(columns, walk.paths + walk.node.path, 0, source.limit, NULL)
    return give_columns(child, columns)


cdef inline void commonest_first(Member* members, int64_t n) noexcept nogil:
    """Rare members then have the most partners, which keeps the trees below them small."""
    cdef int64_t i, at
    cdef Member member
    for i in range(1, n):
        member, at = members[i], i
        while at and members[at - 1].count < member.count:
            members[at] = members[at - 1]
            at -= 1
        members[at] = member


cdef int make_words(Frame* child, const Projection* source, Columns* columns, Scratch* scratch) except -1 nogil:
    """Write the projection's paths as words over the child's live members, of which there are at most 64.

    Given `columns`, do what `make_columns` does in the same walk.
    """
    cdef Member* members = child.members
    cdef Walk walk = Walk(source, 0, NULL, NULL, NULL)
    cdef const uint32_t* cell
    cdef uint64_t* bit_of
    cdef uint64_t word = 0
    cdef uint32_t pivot = <uint32_t>source.pivot
    cdef int64_t i, n_nodes, n = 0
    child.has_words = True
    commonest_first(members, child.n_live)
    if source.parent.has_words:
        for i in range(child.n_live):
            word |= bit_at(members[i].code)
        squeeze(child.words.bits, child.words.size, word)
        for i in range(child.n_live):
            members[i].code = popcount(word & (bit_at(members[i].code) - 1))
        return 0

    n_nodes = count_nodes(source)
    reserve_words(&child.words, n_nodes)
    if columns:
        start_columns(columns, members, child.n_members, source.limit, n_nodes, n_nodes)
    bit_of = <uint64_t*>reserve_zeroed(&scratch.code_map, source.limit, sizeof(uint64_t))
    for i in range(child.n_live):
        bit_of[members[i].code] = bit_at(i)
    while advance(&walk):
        cell, word = walk.paths + walk.node.path, 0
        if columns:
            word = add_row(columns, cell, 0, source.limit, bit_of)
        else:
            while cell[0] < pivot:
                word |= bit_of[cell[0]]
                cell += 1
        child.words.bits[n], child.words.weights[n] = word, walk.node.count
        n += word != 0
    child.words.size = n
    if columns:
        give_columns(child, columns)
    for i in range(child.n_live):
        bit_of[members[i].code] = 0
        members[i].code = <int32_t>i
    return 0


cdef int32_t make_tree(
    Frame* child, const Projection* source, bint whole_rows, Scratch* scratch, const int64_t* stop
) except -1 nogil:
    """Copy the projection's paths and build their tree. Returns the count of all live members together."""
    cdef int64_t n_nodes = count_nodes(source)
    cdef int32_t* paths = <int32_t*>reserve(&child.path_store, source.n_cells + n_nodes + 2, sizeof(int32_t))
    cdef Insertion* rows = <Insertion*>reserve(&scratch.builder.insertions, n_nodes, sizeof(Insertion))
    cdef int32_t* code_map = <int32_t*>reserve_zeroed(&scratch.code_map, source.limit, sizeof(int32_t))
    cdef Walk walk = Walk(source, 0, NULL, NULL, NULL)
    cdef const uint32_t* cell
    cdef uint32_t limit = source.limit if whole_rows else <uint32_t>source.pivot
    cdef uint32_t n_live = <uint32_t>child.n_live
    cdef int64_t i, end, start = 1, n_rows = 0
    cdef int32_t code, live, together = 0
    for i in range(child.n_members):
        code_map[child.members[i].code] = <int32_t>i + 1
    while advance(&walk):
        cell, end, live = walk.paths + walk.node.path, start, 0
        while cell[0] < limit:
            code = code_map[cell[0]] - 1
            paths[end] = code
            end += code >= 0
            live += <uint32_t>code < n_live
            cell += 1
        if live and end - start > 1:
            paths[start - 1] = -walk.node.count
            rows[n_rows] = Insertion(<uint32_t>start, live)
            n_rows += 1
            start = end + 1
            together += walk.node.count if live == child.n_live else 0
    paths[start - 1] = -1
    for i in range(child.n_members):
        code_map[child.members[i].code] = 0
        child.members[i].code = <int32_t>i
    child.tree.paths = paths
    child.trees, child.n_trees, child.has_words = &child.tree, 1, False
    build_tree(&child.tree, &scratch.builder, n_rows, child.n_live, not whole_rows, stop)
    return together


cdef void release_frame(Frame* frame) noexcept nogil:
    release_words(&frame.words)
    release_holders(&frame.holders)
    release_tree(&frame.tree)
    release(&frame.member_store)
    release(&frame.path_store)


cdef void release_scratch(Scratch* scratch) noexcept nogil:
    release_builder(&scratch.builder)
    release_counter(&scratch.counter)
    release(&scratch.code_map)
    release(&scratch.slots)
