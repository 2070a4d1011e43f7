from libc.stdint cimport int32_t, int64_t


cdef enum:
    NO_TASK = -1


cdef class TaskBoard:
    cdef const int32_t[::1] ranks     # Each task's item.
    cdef const int32_t[::1] segments  # Each task's segment.
    cdef int64_t next_task
    cdef int64_t[::1] next_branches   # For each task, its first branch that no thread has claimed.
    cdef int64_t[::1] running         # For each thread, the latest task that it claimed.

    cdef int64_t claim_task(self, int64_t thread) noexcept nogil
    cdef int64_t unfinished_task(self, int64_t thread) noexcept nogil
    cdef int64_t claim_branch(self, int64_t task, int64_t n_branches) noexcept nogil
