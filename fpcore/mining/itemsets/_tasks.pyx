"""Shares a search out among threads.

A *task* is every itemset whose last item, in rank order, is one given item. Each of its *branches* adds one more
item. Threads claim whole tasks in turn. When none is left they join the tasks that are still running, and claim
branches of those, so that one large task does not leave the other threads idle.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t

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
