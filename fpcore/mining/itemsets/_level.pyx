"""Makes one level of the search from the level above: first its members, and then its conditional tree."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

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
from fpcore.mining.itemsets._bit_paths cimport release_bit_paths, reserve_bit_paths
from fpcore.mining.itemsets._tid_bitsets cimport (
    add_path,
    cover_all,
    finish_bitsets,
    release_cover,
    start_bitsets,
    stride_for,
)
from fpcore.runtime._buffer cimport release, reserve, reserve_zeroed
from fpcore.runtime._cpu cimport (
    WORD_BITS,
    bit_at,
    choose_level,
    count_bits,
    highest_bit,
    popcount,
    prefetch,
    select_words,
    squeeze,
)

choose_level()

cdef enum:
    AHEAD = 8  # A walk prefetches the path of the node that it will reach this many steps later.

cdef struct Walk:  # A pass over a projection's nodes, through every part of a forest.
    const Projection* projection
    int64_t next_tree
    const Node* node       # The current node.
    const Node* end        # The end of the header list in the current part.
    const uint32_t* paths  # The current part's paths.


cdef inline Walk start_walk(const Projection* projection) noexcept nogil:
    return Walk(projection=projection, next_tree=0, node=NULL, end=NULL, paths=NULL)


cdef inline bint advance(Walk* walk) noexcept nogil:
    """Move to the next node. Returns False if there is none."""
    cdef const Tree* tree
    if walk.next_tree > 0:
        walk.node += 1
    while walk.node == walk.end:
        if walk.next_tree == walk.projection.parent.n_trees:
            return False
        tree = walk.projection.parent.trees + walk.next_tree
        walk.next_tree += 1
        walk.node = header_start(tree, walk.projection.header)
        walk.end = header_start(tree, walk.projection.header + 1)
        walk.paths = <const uint32_t*>tree.paths
    if walk.end - walk.node > AHEAD:
        prefetch(walk.paths + walk.node[AHEAD].path)
    return True


cdef inline int64_t count_nodes(const Projection* projection) noexcept nogil:
    cdef const Tree* trees = projection.parent.trees
    cdef int64_t part, n_nodes = 0
    for part in range(projection.parent.n_trees):
        n_nodes += header_start(trees + part, projection.header + 1) - header_start(trees + part, projection.header)
    return n_nodes


cdef int find_members(Level* child, Projection* projection, int32_t min_count, Scratch* scratch) except -1 nogil:
    """List the parent's members that are frequent in the projection. They keep the parent's codes for now."""
    if projection.parent.has_bit_paths:
        return find_members_in_bit_paths(child, projection, min_count)
    return find_members_in_tree(child, projection, min_count, &scratch.counter)


cdef inline int find_members_in_tree(
    Level* child, Projection* projection, int32_t min_count, Counter* counter
) except -1 nogil:
    cdef const Level* parent = projection.parent
    cdef int64_t n_partners = count_partners(
        counter, parent.trees, parent.n_trees, projection.header, <uint32_t>parent.first, projection.limit, min_count
    )
    cdef const Partner* partners = <Partner*>counter.partners.data
    cdef Member* members = <Member*>reserve(&child.member_store, n_partners, sizeof(Member))
    cdef int64_t i, n_members = 0, n_candidates = 0
    for i in range(n_partners):
        members[n_members] = parent.members[partners[i].item]
        members[n_members].count = partners[i].count
        n_members += partners[i].item != projection.pivot
        n_candidates += partners[i].item < projection.pivot
    child.members, child.n_candidates, child.n_members = members, n_candidates, n_members
    projection.n_cells = counter.visited
    return 0


cdef inline int find_members_in_bit_paths(
    Level* child, const Projection* projection, int32_t min_count
) except -1 nogil:
    """This also leaves the projection's paths in `child.bit_paths`, for `make_bit_paths` to finish."""
    cdef const Level* parent = projection.parent
    cdef const Member* pivot = parent.members + projection.pivot
    cdef BitPaths* paths = &child.bit_paths
    cdef Member* members = <Member*>reserve(&child.member_store, WORD_BITS, sizeof(Member))
    cdef int32_t counts[WORD_BITS]
    cdef uint64_t candidate_bits = 0
    cdef int64_t i, n_members = 0
    reserve_bit_paths(paths, min(parent.bit_paths.size, <int64_t>pivot.count))
    paths.size = select_words(
        parent.bit_paths.words, parent.bit_paths.weights, parent.bit_paths.size,
        bit_at(pivot.code), paths.words, paths.weights,
    )
    for i in range(parent.first, projection.pivot):
        candidate_bits |= bit_at(parent.members[i].code)
    count_bits(paths.words, paths.weights, paths.size, highest_bit(candidate_bits) + 1, counts)
    for i in range(parent.first, projection.pivot):
        members[n_members] = parent.members[i]
        members[n_members].count = counts[parent.members[i].code]
        n_members += counts[parent.members[i].code] >= min_count
    child.members, child.n_candidates, child.n_members = members, n_members, n_members
    return 0


cdef int make_bitsets(Level* child, const Projection* projection, Scratch* scratch) except -1 nogil:
    """Give each of the child's members a tid bitset. The parent's paths are not merged, so a node is one basket."""
    cdef Walk walk = start_walk(projection)
    start_child_bitsets(child, projection, count_nodes(projection), scratch)
    while advance(&walk):
        add_path(&scratch.writer, walk.paths + walk.node.path, 0, projection.limit, NULL)
    return finish_child_bitsets(child, scratch)


cdef int start_child_bitsets(
    Level* child, const Projection* projection, int64_t n_nodes, Scratch* scratch
) except -1 nogil:
    cdef int64_t stride = stride_for(n_nodes)
    cdef uint64_t* words = <uint64_t*>reserve(&scratch.bitset_store, child.n_members * stride, sizeof(uint64_t))
    scratch.bitsets = TidBitsets(words=words, stride=stride, n_baskets=n_nodes)
    return start_bitsets(&scratch.writer, scratch.bitsets, child.members, child.n_members, projection.limit)


cdef int finish_child_bitsets(Level* child, Scratch* scratch) except -1 nogil:
    cdef int64_t i
    finish_bitsets(&scratch.writer)
    for i in range(child.n_members):
        child.members[i].bitset = <int32_t>i
    child.has_bitsets = True
    return cover_all(&child.cover, scratch.writer.n_paths)


cdef int make_bit_paths(Level* child, const Projection* projection, bint add_bitsets, Scratch* scratch) except -1 nogil:
    """Write the projection as bit paths over the child's candidates, of which there are at most 64.

    With `add_bitsets`, the same walk does the work of `make_bitsets` too.
    """
    child.has_bit_paths = True
    sort_commonest_first(child.members, child.n_candidates)
    if projection.parent.has_bit_paths:
        keep_candidate_bits(child)
        return 0
    return bit_paths_from_tree(child, projection, add_bitsets, scratch)


cdef inline void sort_commonest_first(Member* members, int64_t n_members) noexcept nogil:
    """In this order the rare members have the most candidates before them, which keeps the trees below small."""
    cdef int64_t i, place
    cdef Member member
    for i in range(1, n_members):
        member, place = members[i], i
        while place > 0 and members[place - 1].count < member.count:
            members[place] = members[place - 1]
            place -= 1
        members[place] = member


cdef inline void keep_candidate_bits(Level* child) noexcept nogil:
    """Drop every bit but the candidates' from the child's paths, and renumber the candidates to match."""
    cdef Member* members = child.members
    cdef uint64_t candidate_bits = 0
    cdef int64_t i
    for i in range(child.n_candidates):
        candidate_bits |= bit_at(members[i].code)
    squeeze(child.bit_paths.words, child.bit_paths.size, candidate_bits)
    for i in range(child.n_candidates):
        members[i].code = popcount(candidate_bits & (bit_at(members[i].code) - 1))


cdef int bit_paths_from_tree(
    Level* child, const Projection* projection, bint add_bitsets, Scratch* scratch
) except -1 nogil:
    cdef Member* members = child.members
    cdef BitPaths* paths = &child.bit_paths
    cdef uint64_t* bit_of = <uint64_t*>reserve_zeroed(&scratch.code_map, projection.limit, sizeof(uint64_t))
    cdef Walk walk = start_walk(projection)
    cdef const uint32_t* cell
    cdef uint64_t word
    cdef uint32_t pivot = <uint32_t>projection.pivot
    cdef int64_t i, n_paths = 0, n_nodes = count_nodes(projection)
    reserve_bit_paths(paths, n_nodes)
    if add_bitsets:
        start_child_bitsets(child, projection, n_nodes, scratch)
    for i in range(child.n_candidates):
        bit_of[members[i].code] = bit_at(i)

    while advance(&walk):
        cell, word = walk.paths + walk.node.path, 0
        if add_bitsets:
            word = add_path(&scratch.writer, cell, 0, projection.limit, bit_of)
        else:
            while cell[0] < pivot:
                word |= bit_of[cell[0]]
                cell += 1
        paths.words[n_paths], paths.weights[n_paths] = word, walk.node.count
        n_paths += word != 0
    paths.size = n_paths

    if add_bitsets:
        finish_child_bitsets(child, scratch)
    for i in range(child.n_candidates):
        bit_of[members[i].code] = 0
        members[i].code = <int32_t>i
    return 0


cdef int32_t make_tree(
    Level* child, const Projection* projection, Scratch* scratch, const int64_t* stop, bint keep_excluded
) except -1 nogil:
    """Build the child's conditional tree as an FP-tree. Returns how many baskets hold all of its candidates.

    With `keep_excluded` the paths keep the excluded members too, and are not merged.
    """
    cdef int32_t* code_map = <int32_t*>reserve_zeroed(&scratch.code_map, projection.limit, sizeof(int32_t))
    cdef uint32_t limit = projection.limit if keep_excluded else <uint32_t>projection.pivot
    cdef int32_t full_count = 0
    cdef int64_t i, n_paths
    for i in range(child.n_members):
        code_map[child.members[i].code] = <int32_t>i + 1  # Zero stands for an item that is not a member.
    n_paths = copy_paths(child, projection, limit, scratch, &full_count)
    for i in range(child.n_members):
        code_map[child.members[i].code] = 0
        child.members[i].code = <int32_t>i
    child.tree.paths = <int32_t*>child.path_store.data
    child.trees, child.n_trees, child.has_bit_paths = &child.tree, 1, False
    build_tree(&child.tree, &scratch.builder, n_paths, child.n_candidates, not keep_excluded, stop)
    return full_count


cdef inline int64_t copy_paths(
    Level* child, const Projection* projection, uint32_t limit, Scratch* scratch, int32_t* full_count
) except -1 nogil:
    """Copy the projection's paths in the child's codes, and make an insertion of each. Returns how many there are.

    The weight of the paths that have every candidate goes to `full_count`.
    """
    cdef int64_t n_nodes = count_nodes(projection)
    # Each path needs a weight cell. One more ends the last path, and one takes a cell that is written on trial.
    cdef int32_t* paths = <int32_t*>reserve(&child.path_store, projection.n_cells + n_nodes + 2, sizeof(int32_t))
    cdef Insertion* insertions = <Insertion*>reserve(&scratch.builder.insertions, n_nodes, sizeof(Insertion))
    cdef const int32_t* code_map = <int32_t*>scratch.code_map.data
    cdef Walk walk = start_walk(projection)
    cdef const uint32_t* cell
    cdef uint32_t n_candidates = <uint32_t>child.n_candidates
    cdef int64_t end, start = 1, n_paths = 0
    cdef int32_t code, candidates_on_path, full_weight = 0
    while advance(&walk):
        cell, end, candidates_on_path = walk.paths + walk.node.path, start, 0
        while cell[0] < limit:
            code = code_map[cell[0]] - 1
            paths[end] = code
            end += code >= 0
            candidates_on_path += <uint32_t>code < n_candidates
            cell += 1
        if candidates_on_path > 0 and end - start > 1:  # Any other path holds no pair that will be counted.
            paths[start - 1] = -walk.node.count
            insertions[n_paths] = Insertion(path=<uint32_t>start, length=candidates_on_path)
            n_paths += 1
            start = end + 1
            if candidates_on_path == child.n_candidates:
                full_weight += walk.node.count
    paths[start - 1] = -1
    full_count[0] = full_weight
    return n_paths


cdef void release_level(Level* level) noexcept nogil:
    release_bit_paths(&level.bit_paths)
    release_tree(&level.tree)
    release_cover(&level.cover)
    release(&level.member_store)
    release(&level.path_store)


cdef void release_scratch(Scratch* scratch) noexcept nogil:
    release_builder(&scratch.builder)
    release_counter(&scratch.counter)
    release(&scratch.code_map)
    release(&scratch.slots)
    release(&scratch.subset_table)
    release(&scratch.bitset_store)
    release(&scratch.writer.block)
