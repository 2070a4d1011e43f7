"""The depth-first search for frequent itemsets. It is FP-growth, which in its plain form reads:

    def grow(prefix, baskets):
        '''The baskets are those that hold the prefix, cut down to the items that may still join it.'''
        counts = Counter(item for basket in baskets for item in basket)
        candidates = [item for item, count in counts.most_common() if count >= min_count]
        for place, item in enumerate(candidates):
            report(prefix | {item}, counts[item])
            earlier = set(candidates[:place])
            grow(prefix | {item}, [basket & earlier for basket in baskets if item in basket])

    grow(set(), all_baskets)

Here each call of `grow` is a `Level` on an explicit stack, its baskets are the level's conditional tree, and the
body of its loop is `Search.extend`. These things are added:

- A perfect extension joins the prefix without a branch of its own (_prefix.pxd).
- A conditional tree of at most 64 items is held as bit paths. With about ten items, one subset table counts all
  that is left of the branch (_bit_paths.pxd).
- A set is judged closed or maximal against the baskets, and not against earlier finds, so that branches stay
  independent. That takes the excluded items, either on the paths or as tid bitsets (_tid_bitsets.pxd).
- A constraint may rule candidates out, which is how rules search for only what they need (_constraints.pyx).

docs/search.md follows one itemset through all this, and names the papers that the ideas come from.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fpcore._tree cimport header_start
from fpcore.mining.itemsets._bit_paths cimport MOST_TABLE_ITEMS, count_full_paths, count_subsets, merge_bit_paths
from fpcore.mining.itemsets._collectors cimport NO_BRANCH, Collector
from fpcore.mining.itemsets._constraints cimport Constraint
from fpcore.mining.itemsets._level cimport (
    Level,
    Projection,
    Scratch,
    find_members,
    make_bit_paths,
    make_bitsets,
    make_tree,
    release_level,
    release_scratch,
)
from fpcore.mining.itemsets._prefix cimport Member, Prefix, n_required, pop_to, push_perfect, push_required
from fpcore.mining.itemsets._root cimport Root
from fpcore.mining.itemsets._tasks cimport NO_TASK, TaskBoard
from fpcore.mining.itemsets._tid_bitsets cimport any_member_reaches, bitsets_pay, intersect, keep_frequent
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed
from fpcore.runtime._cpu cimport WORD_BITS, choose_level, load

choose_level()

cdef enum ItemsetKind:
    ALL
    CLOSED
    MAXIMAL

cdef enum:
    ROOT_DEPTH = 0          # The level here has the empty prefix, and each of its candidates is a task.
    TASK_DEPTH = 1          # The level here has a task's item as its prefix, and each of its candidates is a branch.
    SMALL_TABLE_ITEMS = 9   # A subset table of this many items always pays.
    ENTRIES_PER_BASKET = 4  # A larger table pays if it has no more entries than this for each basket.
    FEW_BASKETS = 128       # Tid bitsets of so few baskets pay however sparse they are.
    WORDS_PER_BRANCH = 4    # Recounting the excluded items pays if the cover has at most so many words for each branch.
    CELLS_PER_STEP = 100    # A step of the search costs about as much as reading this many cells, besides its paths.
    CELLS_BETWEEN_SIGNALS = 10_000_000  # Reading this many cells takes some hundredths of a second.


cdef inline bint suits_table(int64_t n_candidates, int32_t count) noexcept nogil:
    """Whether to count all the subsets of the candidates at once, in `count` baskets.

    This decides the order of the result, so it must not depend on how the paths happened to merge.
    """
    if n_candidates <= SMALL_TABLE_ITEMS:
        return True
    return n_candidates <= MOST_TABLE_ITEMS and count >= (1 << n_candidates) // ENTRIES_PER_BASKET


cdef inline bint suits_bitsets(const Level* level, int32_t count) noexcept nogil:
    """Whether the level's members, in its `count` baskets, are dense enough for tid bitsets."""
    cdef int64_t i, n_cells = 0
    if count <= FEW_BASKETS:
        return True
    for i in range(level.n_members):
        n_cells += level.members[i].count
    return bitsets_pay(level.n_members * count, n_cells)


@cython.final
cdef class Search:
    """One thread's share of a search. `Plan`, in plan.py, describes the arguments."""

    cdef Root root
    cdef TaskBoard board
    cdef Collector collector
    cdef ItemsetKind kind
    cdef const int64_t[::1] min_counts  # Each segment's threshold. The collector may raise it as the search goes.
    cdef const uint8_t[::1] containing  # If this is given, it marks the ranks that every itemset must have.
    cdef Constraint constraint          # This may be None.
    cdef bint commonest_first           # Whether a task's branches begin with its commonest candidate.
    cdef const int64_t[::1] stop

    cdef int64_t segment  # The segment of the current task.
    cdef bint is_silent   # This is set while the thread repeats the first step of a task that another has reported.
    cdef Prefix* prefix   # This is the collector's.
    cdef Level* levels    # The stack of levels, by depth.
    cdef Buffer level_store
    cdef Scratch scratch
    cdef int64_t cells_read  # The work that has been done since `take_signals` last looked for any.

    def __cinit__(
        self, Root root, TaskBoard board, Collector collector, str kind, const int64_t[::1] min_counts,
        const uint8_t[::1] containing, Constraint constraint, bint commonest_first, const int64_t[::1] stop,
    ):
        self.root = root
        self.board = board
        self.collector = collector
        self.kind = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}[kind]
        self.min_counts = min_counts
        self.containing = containing
        self.constraint = constraint
        self.commonest_first = commonest_first
        self.stop = stop
        self.segment = -1
        self.prefix = &collector.prefix
        self.level_at(ROOT_DEPTH)

    def __dealloc__(self):
        cdef int64_t depth
        for depth in range(self.level_store.capacity // <int64_t>sizeof(Level)):
            release_level(<Level*>self.level_store.data + depth)
        release(&self.level_store)
        release_scratch(&self.scratch)

    def run(self, int64_t thread):
        """Mine tasks until none is left, and then help the other threads with theirs."""
        cdef int64_t task, other
        with nogil:
            while not self.is_stopped():
                task = self.board.claim_task(thread)
                if task == NO_TASK:
                    break
                self.mine_task(task, is_helping=False)
            for other in range(self.board.running.shape[0]):
                task = self.board.unfinished_task(other)
                if task != NO_TASK and not self.is_stopped():
                    self.mine_task(task, is_helping=True)

    cdef inline bint is_stopped(self) noexcept nogil:
        return load(&self.stop[0]) != 0

    cdef inline int take_signals(self, int64_t n_cells) except -1 nogil:
        """Note a step that read so many cells, and now and then let Ctrl-C in, in case this is the main thread."""
        self.cells_read += CELLS_PER_STEP + n_cells
        if self.cells_read > CELLS_BETWEEN_SIGNALS:
            self.cells_read = 0
            with gil:
                PyErr_CheckSignals()
        return 0

    cdef int mine_task(self, int64_t task, bint is_helping) except -1 nogil:
        """Make the task's own level, and explore each of its branches that no other thread claims first."""
        cdef int64_t branch, n_branches = 0
        self.enter_task(task)
        self.is_silent = is_helping
        if self.extend(ROOT_DEPTH):
            n_branches = self.levels[TASK_DEPTH].n_candidates
        self.is_silent = False
        while not self.is_stopped():
            branch = self.board.claim_branch(task, n_branches)
            if branch == NO_BRANCH:
                break
            self.collector.begin(self.segment, task, branch)
            self.levels[TASK_DEPTH].current = branch if self.commonest_first else n_branches - 1 - branch
            self.explore_branch()
        return 0

    cdef inline int enter_task(self, int64_t task) except -1 nogil:
        cdef Level* root = self.levels + ROOT_DEPTH
        if self.board.segments[task] != self.segment:
            self.segment = self.board.segments[task]
            self.root.lend(self.segment, root)
            if root.has_bitsets:
                self.scratch.bitsets = self.root.bitsets_of(self.segment)
        # With `containing` a task has no item of its own, and every item is a candidate to follow.
        root.current = self.board.ranks[task] if self.containing is None else root.n_candidates
        return self.collector.begin(self.segment, task, NO_BRANCH)

    cdef int explore_branch(self) except -1 nogil:
        """Extend the prefix by the current candidate of the task's level, and then in every way below that."""
        cdef int64_t depth = TASK_DEPTH
        while not self.is_stopped():
            if self.extend(depth):
                depth += 1
                self.levels[depth].current = 0
                continue
            while depth > TASK_DEPTH and self.levels[depth].current + 1 == self.levels[depth].n_candidates:
                depth -= 1
            if depth == TASK_DEPTH:
                break
            self.levels[depth].current += 1
        return 0

    cdef int extend(self, int64_t depth) except -1 nogil:
        """Add the level's current candidate to the prefix, report that, and make the level below.

        Returns whether the level below has anything left to explore.
        """
        cdef Level* level = self.level_at(depth)
        cdef Level* child = level + 1
        cdef Projection projection = self.project(level)
        cdef int32_t min_count = <int32_t>self.min_counts[self.segment]
        cdef int32_t count = self.add_to_prefix(level, &projection)

        # Prune the branch if nothing in it can be wanted.
        if count < min_count or not self.can_reach_min_size(level.current - level.first):
            return False
        if depth == ROOT_DEPTH and not self.is_prefix_accepted():
            return False
        child.n_candidates = child.n_members = 0
        child.has_bitsets = level.has_bitsets
        if level.has_bitsets:
            intersect(&child.cover, &level.cover, &self.scratch.bitsets, level.members + level.current)
            if self.excluded_item_reaches(child, count, least=count):
                return False  # That item's branch finds every closed set from here on.

        # Find the items that are frequent together with the prefix.
        if self.needs_members(&projection):
            find_members(child, &projection, min_count, &self.scratch)
            self.drop_rejected_members(child)
        self.take_signals(level.bit_paths.size if level.has_bit_paths else projection.n_cells)
        if not self.take_perfect_extensions(child, count) or n_required(self.prefix) > self.collector.max_size:
            return False

        # Report the prefix's family.
        if not self.is_silent and (self.kind != MAXIMAL or self.is_maximal(child, count, min_count)):
            self.collector.report(count)

        # Prepare the level below.
        if not self.can_grow(child):
            return False
        child.height, child.n_perfect = self.prefix.height, self.prefix.n_perfect
        if self.needs_tree(child) and not self.make_conditional_tree(child, &projection, count, min_count):
            return False
        if level.has_bitsets:
            self.inherit_excluded(child, count, min_count)
        return True

    cdef inline Level* level_at(self, int64_t depth) except NULL nogil:
        """The level at this depth. The stack grows if need be, so that the level below it exists too."""
        cdef Level* levels = <Level*>reserve_zeroed(&self.level_store, depth + 2, sizeof(Level))
        cdef int64_t moved
        if levels != self.levels:
            self.levels = levels
            for moved in range(TASK_DEPTH, depth + 1):
                levels[moved].trees = &levels[moved].tree
        return levels + depth

    cdef inline bint has_excluded_on_paths(self, const Level* level) noexcept nogil:
        """Closed and maximal sets need the excluded items, which stay on the paths until there are tid bitsets."""
        return self.kind != ALL and not level.has_bitsets

    cdef inline Projection project(self, const Level* level) noexcept nogil:
        """The level's paths that hold its current candidate."""
        cdef int64_t limit = level.n_members if self.has_excluded_on_paths(level) else level.current
        return Projection(parent=level, pivot=level.current, header=level.current, limit=<uint32_t>limit, n_cells=0)

    cdef inline int32_t add_to_prefix(self, const Level* level, Projection* projection) noexcept nogil:
        """Make the prefix the level's own plus its current candidate. Returns how many baskets hold that."""
        pop_to(self.prefix, level.height, level.n_perfect)
        if self.containing is not None and level == self.levels + ROOT_DEPTH:
            # The root has a header list for each segment, of the baskets that hold all the wanted items. Those
            # items will turn up as perfect extensions.
            projection.header = self.segment
            return <int32_t>(header_start(level.trees, self.segment + 1) - header_start(level.trees, self.segment))
        push_required(self.prefix, level.members[level.current].rank)
        return level.members[level.current].count

    cdef inline bint can_reach_min_size(self, int64_t n_candidates) noexcept nogil:
        return self.prefix.height + n_candidates >= self.collector.min_size

    cdef inline bint needs_members(self, const Projection* projection) noexcept nogil:
        """Whether the projection has other items, and they could extend the prefix or show that it is not closed."""
        cdef int64_t n_others = projection.limit - projection.parent.first
        if projection.pivot < projection.limit:
            n_others -= 1
        return n_others > 0 and (self.kind != ALL or n_required(self.prefix) < self.collector.max_size)

    cdef inline bint is_prefix_accepted(self) noexcept nogil:
        return self.constraint is None or self.constraint.accepts(self.constraint.weigh(self.prefix, self.segment))

    cdef inline void drop_rejected_members(self, Level* child) noexcept nogil:
        """Keep the members that the constraint accepts together with the prefix. They are all candidates."""
        cdef int64_t i, kept = 0
        cdef uint64_t prefix_weight
        if self.constraint is None:
            return
        prefix_weight = self.constraint.weigh(self.prefix, self.segment)
        for i in range(child.n_members):
            if self.constraint.accepts(prefix_weight + self.constraint.rank_weights[child.members[i].rank]):
                child.members[kept] = child.members[i]
                kept += 1
        child.n_candidates = child.n_members = kept

    cdef inline bint is_constrained(self, int32_t rank) noexcept nogil:
        """Whether each itemset with this item must be put to the constraint, which rules out the shortcuts."""
        return self.constraint is not None and self.constraint.rank_weights[rank] != 0

    cdef inline bint has_constrained_member(self, const Level* level) noexcept nogil:
        cdef int64_t i
        for i in range(level.n_members):
            if self.is_constrained(level.members[i].rank):
                return True
        return False

    cdef inline bint take_perfect_extensions(self, Level* child, int32_t count) noexcept nogil:
        """Move the members that are in all of the prefix's `count` baskets onto the prefix.

        Returns False if one of them is excluded, since that item's branch finds every closed set from here on.
        """
        cdef int64_t i, kept = 0
        cdef Member member
        for i in range(child.n_members):
            member = child.members[i]
            if member.count < count or self.is_constrained(member.rank):
                child.members[kept] = member
                kept += 1
            elif i >= child.n_candidates:
                return False
            elif self.kind != ALL or (self.containing is not None and self.containing[member.rank]):
                push_required(self.prefix, member.rank)  # An itemset without it is not closed, or is not wanted.
            else:
                push_perfect(self.prefix, member.rank)
        child.n_candidates -= child.n_members - kept
        child.n_members = kept
        return True

    cdef inline bint is_maximal(self, const Level* child, int32_t count, int32_t min_count) noexcept nogil:
        """Whether no other item is frequent with the prefix, which is known to be closed."""
        if child.n_members > 0:
            return False
        return count == min_count or not self.excluded_item_reaches(child, count, least=min_count)

    cdef bint excluded_item_reaches(self, const Level* child, int32_t count, int32_t least) noexcept nogil:
        """Whether the tid bitsets show an excluded item in `least` of the `count` baskets of the child's cover.

        They are its parent's members after the current candidate, or its own if it is the first level with bitsets.
        """
        cdef const Level* parent = child - 1
        cdef const Level* level = parent if parent.has_bitsets else child
        cdef int64_t first = parent.current + 1 if parent.has_bitsets else child.n_candidates
        return child.has_bitsets and first < level.n_members and any_member_reaches(
            &child.cover, &self.scratch.bitsets, level.members + first, level.n_members - first, count, least
        )

    cdef inline int inherit_excluded(self, Level* child, int32_t count, int32_t min_count) except -1 nogil:
        """Add the parent's members after its current candidate to the child's, as excluded ones.

        Each branch below the child will test them all. So if the cover is short, the infrequent ones are left out.
        """
        cdef const Level* parent = child - 1
        cdef int64_t first = parent.current + 1, n_excluded = parent.n_members - first
        child.members = <Member*>reserve(&child.member_store, child.n_members + n_excluded, sizeof(Member))
        cdef Member* excluded = child.members + child.n_members
        memcpy(excluded, parent.members + first, n_excluded * sizeof(Member))
        if child.cover.size <= WORDS_PER_BRANCH * child.n_candidates:
            n_excluded = keep_frequent(&child.cover, &self.scratch.bitsets, excluded, n_excluded, count, min_count)
        child.n_members += n_excluded
        return 0

    cdef inline bint can_grow(self, const Level* child) noexcept nogil:
        """Whether adding the child's candidates could give an itemset within the size limits."""
        if child.n_candidates == 0 or n_required(self.prefix) == self.collector.max_size:
            return False
        return self.can_reach_min_size(child.n_candidates)

    cdef inline bint needs_tree(self, const Level* child) noexcept nogil:
        """Whether two of the child's members will be counted together. Otherwise their own counts are enough."""
        if child.n_members == 1:
            return False
        return self.kind != ALL or n_required(self.prefix) + 1 < self.collector.max_size

    cdef int make_conditional_tree(
        self, Level* child, const Projection* projection, int32_t count, int32_t min_count
    ) except -1 nogil:
        """Give the child its paths, in the form that suits them. Returns False if a shortcut settles the child."""
        cdef bint add_bitsets = self.has_excluded_on_paths(child) and suits_bitsets(child, count)
        cdef int32_t full_count = 0  # How many baskets hold all the candidates.
        if self.has_excluded_on_paths(child) and not add_bitsets:
            make_tree(child, projection, &self.scratch, &self.stop[0], keep_excluded=True)
            return True

        if child.n_candidates > WORD_BITS:
            if add_bitsets:
                make_bitsets(child, projection, &self.scratch)
            full_count = make_tree(child, projection, &self.scratch, &self.stop[0], keep_excluded=False)
        else:
            make_bit_paths(child, projection, add_bitsets, &self.scratch)
            if self.kind == ALL and suits_table(child.n_candidates, count) and not self.has_constrained_member(child):
                self.report_all_subsets(child)
                return False
            if self.kind == MAXIMAL:
                full_count = count_full_paths(&child.bit_paths, child.n_candidates)

        if self.kind == MAXIMAL and full_count >= min_count:
            self.report_all_candidates(child, full_count, min_count)
            return False
        if child.has_bit_paths:
            merge_bit_paths(&child.bit_paths, &self.scratch.slots, keep_lone_items=False)
        return True

    cdef inline int report_all_subsets(self, const Level* child) except -1 nogil:
        """Report the prefix with every frequent subset of the child's candidates, from one subset table."""
        cdef int32_t ranks[MOST_TABLE_ITEMS]
        cdef int i, n_items = <int>child.n_candidates
        if self.is_silent:
            return 0
        for i in range(n_items):
            ranks[child.members[i].code] = child.members[i].rank
        return self.collector.report_table(
            count_subsets(&child.bit_paths, n_items, &self.scratch.subset_table), n_items, ranks
        )

    cdef int report_all_candidates(self, Level* child, int32_t count, int32_t min_count) except -1 nogil:
        """The child's candidates are frequent all together, so only that set can be maximal. Report it if it is."""
        cdef int64_t i
        for i in range(child.n_candidates):
            push_required(self.prefix, child.members[i].rank)
            intersect(&child.cover, &child.cover, &self.scratch.bitsets, child.members + i)
        if not self.is_silent and not self.excluded_item_reaches(child, count, least=min_count):
            self.collector.report(count)
        return 0
