"""FP-growth: a depth-first search over conditional trees, on an explicit stack of frames.

A *task* is every itemset whose rarest item is one given item, and its *branches* add one partner each.
Tasks are independent, for closed and maximal sets too, since each judges its sets against the
baskets and not against earlier finds. Threads take tasks in turn, then join the tasks still running.
"""

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer, release, reserve_zeroed
from fpcore.runtime._cpu cimport choose_level, fetch_add, load, store
from fpcore.mining.itemsets._findings cimport Findings, Prefix, pop_to, push, required
from fpcore.mining.itemsets._frame cimport (
    Frame,
    Projection,
    Scratch,
    find_members,
    make_columns,
    make_root,
    make_tree,
    make_words,
    release_frame,
    release_scratch,
)
from fpcore.mining.itemsets._holders cimport Columns, Member, any_in_enough, dense_enough, narrow, release_columns
from fpcore._tree cimport Forest, Tree, header_start
from fpcore.mining.itemsets._words cimport count_subsets, merge_words, weight_of

choose_level()

cdef enum Kind:
    ALL
    CLOSED
    MAXIMAL


def suits_columns(int64_t n_bits, int64_t n_cells):
    """Whether baskets are so dense that closed and maximal sets are best judged by bit columns throughout."""
    return dense_enough(n_bits, n_cells)


cdef inline bint suits_table(int64_t n_live, int32_t count) noexcept nogil:
    """Whether to count all subsets at once. This sets the order of the result, so it must not depend on
    how paths happened to merge."""
    return n_live <= 9 or n_live <= 13 and count >= 1 << (n_live - 2)


@cython.final
cdef class Search:
    """One thread's share of a `Plan` (see search.py)."""

    cdef Forest forest
    cdef Findings findings
    cdef Prefix* prefix
    cdef Kind kind
    cdef bint root_words, root_columns, commonest_first, by_segment
    cdef bint helping  # this thread joined another's task, so it reports only the branches that it claims
    cdef const int32_t[::1] tasks, task_segments
    cdef const uint8_t[::1] wanted
    cdef const int64_t[::1] segment_ranks, min_counts, stop
    cdef const int32_t[:, ::1] root_members
    cdef int64_t[::1] next_branches
    cdef int64_t segment

    cdef Buffer frame_store
    cdef Frame* frames
    cdef Scratch scratch
    cdef Buffer table
    cdef Columns columns

    def __cinit__(self, plan, Findings findings):
        self.forest = plan.forest
        self.findings = findings
        self.prefix = &findings.prefix
        self.kind = {"all": ALL, "closed": CLOSED, "maximal": MAXIMAL}[plan.kind]
        self.root_words = plan.root_words
        self.root_columns = plan.root_columns
        self.commonest_first = plan.commonest_first
        self.by_segment = plan.wanted is not None
        if self.by_segment:
            self.wanted = plan.wanted
        self.tasks = plan.tasks
        self.task_segments = plan.task_segments
        self.segment_ranks = plan.ranked.segment_ranks
        self.min_counts = plan.min_counts
        self.root_members = plan.root_members
        self.stop = plan.stop
        self.segment = -1
        self.frames = <Frame*>reserve_zeroed(&self.frame_store, 2, sizeof(Frame))

    def __dealloc__(self):
        cdef int64_t depth
        for depth in range(self.frame_store.capacity // <int64_t>sizeof(Frame)):
            release_frame(<Frame*>self.frame_store.data + depth)
        release(&self.frame_store)
        release_scratch(&self.scratch)
        release(&self.table)
        release_columns(&self.columns)

    def run(self, int64_t me, int64_t[::1] next_task, int64_t[::1] next_branches, int64_t[::1] running):
        """Work until nothing is left. The arrays are shared: `running` holds each thread's task, or -1."""
        cdef int64_t task, other
        self.next_branches = next_branches
        with nogil:
            while not load(&self.stop[0]):
                task = fetch_add(&next_task[0], 1)
                if task >= self.tasks.shape[0]:
                    break
                store(&running[me], task)
                self.mine(task, False)
            for other in range(running.shape[0]):
                task = load(&running[other])
                if task >= 0 and load(&next_branches[task]) < INT32_MAX and not load(&self.stop[0]):
                    self.mine(task, True)

    cdef int mine(self, int64_t task, bint helping) except -1 nogil:
        cdef int64_t branch, n_branches
        cdef bint has_branches
        if self.task_segments[task] != self.segment:
            self.enter_segment(self.task_segments[task])
        self.findings.begin(self.segment, task, -1)
        self.helping = helping
        self.frames[0].current = self.frames[0].n_live if self.by_segment else self.tasks[task]
        has_branches = self.extend(0)
        self.helping = False
        n_branches = self.frames[1].n_live if has_branches else 0
        while not load(&self.stop[0]):
            branch = fetch_add(&self.next_branches[task], 1)
            if branch >= n_branches - 1:
                store(&self.next_branches[task], INT32_MAX)
            if branch >= n_branches:
                break
            self.findings.begin(self.segment, task, branch)
            self.frames[1].current = branch if self.commonest_first else n_branches - 1 - branch
            self.explore_branch()
        return 0

    cdef int explore_branch(self) except -1 nogil:
        cdef int64_t depth = 1
        while not load(&self.stop[0]):
            if self.extend(depth):
                depth += 1
                self.frames[depth].current = 0
                continue
            while depth > 1 and self.frames[depth].current + 1 == self.frames[depth].n_live:
                depth -= 1
            if depth == 1:
                break
            self.frames[depth].current += 1
        return 0

    cdef int enter_segment(self, int64_t segment) except -1 nogil:
        cdef Frame* root = self.frames
        self.segment = segment
        root.members = <Member*>&self.root_members[0, 0] if self.root_members.shape[0] else NULL
        root.first = self.segment_ranks[segment]
        root.n_live = root.n_members = self.forest.limits[segment]
        root.trees, root.n_trees = <Tree*>self.forest.trees.data, self.forest.n_trees
        root.has_words, root.has_columns = self.root_words, self.root_columns
        return make_root(root, self.forest, segment, &self.columns, self.kind == MAXIMAL, &self.scratch)

    cdef int extend(self, int64_t depth) except -1 nogil:
        """Add the frame's current member to the prefix and report what that finds.

        Returns whether the next frame now holds more to explore.
        """
        cdef int32_t count, min_count = <int32_t>self.min_counts[self.segment]
        cdef Frame* frame = self.frame_at(depth)
        cdef Frame* child = frame + 1
        cdef bint whole_rows = self.kind != ALL and not frame.has_columns
        cdef Projection source = Projection(
            frame, frame.current, frame.current, <uint32_t>(frame.n_members if whole_rows else frame.current), 0
        )
        cdef int64_t n_candidates = source.limit - frame.first - (source.pivot < source.limit)
        pop_to(self.prefix, frame.height, frame.optional)
        if self.by_segment and depth == 0:
            source.header = self.segment
            count = <int32_t>(header_start(frame.trees, source.header + 1) - header_start(frame.trees, source.header))
        else:
            count = frame.members[frame.current].count
            push(self.prefix, frame.members[frame.current].rank, False)
        if count < min_count or self.prefix.height + frame.current - frame.first < self.findings.min_size:
            return False

        child.has_columns = frame.has_columns
        child.n_live = child.n_members = 0
        if frame.has_columns:
            narrow(&child.holders, &frame.holders, &self.columns, frame.members + frame.current)
            if self.left_behind_item_fits(depth, count, count):
                return False
        if n_candidates and (self.kind != ALL or required(self.prefix) < self.findings.max_size):
            find_members(child, &source, min_count, &self.scratch)
        if not self.absorb_constant_members(child, count) or required(self.prefix) > self.findings.max_size:
            return False

        if not self.helping and (
            self.kind != MAXIMAL
            or child.n_members == 0 and (count == min_count or not self.left_behind_item_fits(depth, count, min_count))
        ):
            self.findings.report(count)
        if (
            child.n_live == 0
            or required(self.prefix) == self.findings.max_size
            or self.prefix.height + child.n_live < self.findings.min_size
        ):
            return False
        child.height, child.optional = self.prefix.height, self.prefix.optional
        if child.n_members == 1 or self.kind == ALL and required(self.prefix) + 1 == self.findings.max_size:
            return True  # the members' own counts are all that the next level needs
        return self.build_child(depth, &source, count, min_count)

    cdef inline Frame* frame_at(self, int64_t depth) except NULL nogil:
        """The frame, with room for its child."""
        cdef Frame* frames = <Frame*>reserve_zeroed(&self.frame_store, depth + 2, sizeof(Frame))
        cdef int64_t level
        if frames != self.frames:
            self.frames = frames
            for level in range(1, depth + 1):
                frames[level].trees = &frames[level].tree
        return frames + depth

    cdef inline bint absorb_constant_members(self, Frame* child, int32_t count) noexcept nogil:
        """Move the members that are in all of the prefix's baskets onto the prefix.

        Returns False if another branch owns one of them: that branch finds every closed set from here on.
        """
        cdef int64_t i, kept = 0
        cdef Member member
        for i in range(child.n_members):
            member = child.members[i]
            if member.count < count:
                child.members[kept] = member
                kept += 1
            elif i >= child.n_live:
                return False
            else:
                push(self.prefix, member.rank, self.kind == ALL and not (self.by_segment and self.wanted[member.rank]))
        child.n_live -= child.n_members - kept
        child.n_members = kept
        return True

    cdef int build_child(self, int64_t depth, Projection* source, int32_t count, int32_t min_count) except -1 nogil:
        """Make the child's conditional tree. Returns False if that settles the child with no more search."""
        cdef Frame* child = self.frames + depth + 1
        cdef int64_t i, n_cells = 0
        cdef int32_t together = 0
        cdef int32_t ranks[64]
        cdef Columns* new_columns = NULL
        cdef bint whole_rows = self.kind != ALL and not child.has_columns
        if whole_rows:
            for i in range(child.n_members):
                n_cells += child.members[i].count
            if count <= 128 or dense_enough(child.n_members * count, n_cells):
                new_columns, whole_rows = &self.columns, False

        if whole_rows or child.n_live > 64:
            if new_columns:
                make_columns(child, source, new_columns)
            together = make_tree(child, source, whole_rows, &self.scratch, &self.stop[0])
        else:
            make_words(child, source, new_columns, &self.scratch)
            if self.kind == ALL and suits_table(child.n_live, count):
                if not self.helping:
                    for i in range(child.n_live):
                        ranks[child.members[i].code] = child.members[i].rank
                    self.findings.report_table(
                        count_subsets(&child.words, <int>child.n_live, &self.table), <int>child.n_live, ranks
                    )
                return False
            if self.kind == MAXIMAL:
                together = weight_of(&child.words, ~(<uint64_t>0) >> (64 - child.n_live))

        if self.kind == MAXIMAL and not whole_rows and together >= min_count:
            self.report_all_together(depth, together, min_count)
            return False
        if child.has_words:
            merge_words(&child.words, &self.scratch.slots, False)
        return True

    cdef int report_all_together(self, int64_t depth, int32_t count, int32_t min_count) except -1 nogil:
        """The child's live members are frequent all together, so no other set below it can be maximal."""
        cdef Frame* child = self.frames + depth + 1
        cdef int64_t i
        for i in range(child.n_live):
            push(self.prefix, child.members[i].rank, False)
            narrow(&child.holders, &child.holders, &self.columns, child.members + i)
        if not self.helping and not self.left_behind_item_fits(depth, count, min_count):
            self.findings.report(count)
        return 0

    cdef bint left_behind_item_fits(self, int64_t depth, int32_t count, int32_t least) noexcept nogil:
        """Whether an item of another branch is in `least` of the `count` baskets that the child holds."""
        cdef const Frame* child = self.frames + depth + 1
        cdef const Frame* frame = child
        cdef int64_t first = child.n_live, last = child.n_members
        while frame.has_columns:
            if first < last and any_in_enough(
                &child.holders, &self.columns, frame.members + first, last - first, count, least
            ):
                return True
            if frame == self.frames:
                break
            frame -= 1
            first, last = frame.current + 1, frame.n_members
        return False
