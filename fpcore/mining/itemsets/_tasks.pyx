"""Shares a search out among threads.

A *task* is every itemset whose last item, in rank order, is one given item. Each of its *branches* adds one more
item. Threads claim whole tasks in turn. When none is left they join the tasks that are still running, and claim
branches of those, so that one large task does not leave the other threads idle.

*Twins* are items that are in exactly the same baskets, and one task can stand for them all.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint32_t

from fpcore.mining.itemsets._collectors cimport NO_BRANCH
from fpcore.runtime._cpu cimport fetch_add, load, store

cdef int64_t ALL_CLAIMED = INT32_MAX  # No task has this many branches.


@cython.final
cdef class TaskBoard:
    """What has been claimed so far. All the threads of one search share it, through atomic operations."""

    def __cinit__(self, const int32_t[::1] ranks, const int32_t[::1] segments, int64_t n_threads):
        self.ranks = ranks
        self.segments = segments
        self.next_branches = np.zeros(segments.shape[0], np.int64)
        self.running = np.full(n_threads, NO_TASK, np.int64)

    cdef int64_t claim_task(self, int64_t thread) noexcept nogil:
        """The next task that no thread has begun, or NO_TASK."""
        cdef int64_t task = fetch_add(&self.next_task, 1)
        if task >= self.segments.shape[0]:
            return NO_TASK
        store(&self.running[thread], task)
        return task

    cdef int64_t unfinished_task(self, int64_t thread) noexcept nogil:
        """The task that this thread is running if it may still have unclaimed branches, or else NO_TASK."""
        cdef int64_t task = load(&self.running[thread])
        if task == NO_TASK or load(&self.next_branches[task]) >= ALL_CLAIMED:
            return NO_TASK
        return task

    cdef int64_t claim_branch(self, int64_t task, int64_t n_branches) noexcept nogil:
        """The task's next branch that no thread has begun, or NO_BRANCH."""
        cdef int64_t branch = fetch_add(&self.next_branches[task], 1)
        if branch >= n_branches - 1:
            store(&self.next_branches[task], ALL_CLAIMED)
        return branch if branch < n_branches else NO_BRANCH


def group_twins(const int32_t[::1] paths, const uint32_t[::1] starts, int64_t n_ranks):
    """A group number below `n_ranks` for each rank, which it shares with just its twins.

    This is partition refinement. The ranks start in one group, and each basket splits every group that it holds
    only a part of.
    """
    cdef int32_t[::1] groups = np.zeros(n_ranks, np.int32)
    cdef int32_t[::1] sizes = np.zeros(n_ranks + 1, np.int32)     # How many ranks each group has.
    cdef int32_t[::1] held = np.zeros(n_ranks + 1, np.int32)      # How many of those the current basket holds.
    cdef int32_t[::1] moves_to = np.zeros(n_ranks + 1, np.int32)  # The group that those go to.
    cdef int64_t basket, cell
    cdef int32_t group, n_groups = 1
    sizes[0] = <int32_t>n_ranks
    with nogil:
        for basket in range(starts.shape[0] - 1):
            for cell in range(starts[basket], starts[basket + 1] - 1):
                held[groups[paths[cell]]] += 1
            for cell in range(starts[basket], starts[basket + 1] - 1):
                group = groups[paths[cell]]
                if held[group] == sizes[group]:
                    moves_to[group] = group
                elif held[group] > 0:
                    moves_to[group], sizes[n_groups] = n_groups, held[group]
                    sizes[group] -= held[group]
                    n_groups += 1
                held[group] = 0  # The group is now decided for the rest of this basket.
                groups[paths[cell]] = moves_to[group]
    return np.asarray(groups)
