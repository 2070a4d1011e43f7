from libc.stdint cimport int32_t, int64_t

from fpcore.runtime._buffer cimport Buffer


cdef struct Prefix:  # the items chosen so far: a stack
    int32_t* ranks   # a rank, or ~rank for an optional item
    int64_t height
    int64_t optional
    int64_t recorded  # how much of the stack is unchanged since the last record


cdef struct Record:  # "cut the stack to `height`, push `rank`, and list the family if `count` is not 0"
    int32_t height
    int32_t rank
    int32_t count


cdef inline void push(Prefix* prefix, int32_t rank, bint optional) noexcept nogil:
    prefix.ranks[prefix.height] = rank ^ -<int32_t>optional
    prefix.height += 1
    prefix.optional += optional


cdef inline void pop_to(Prefix* prefix, int64_t height, int64_t optional) noexcept nogil:
    prefix.height = height
    prefix.optional = optional
    prefix.recorded = min(prefix.recorded, height)


cdef inline int64_t required(const Prefix* prefix) noexcept nogil:
    return prefix.height - prefix.optional


cdef class Findings:
    cdef Prefix prefix
    cdef Buffer stack
    cdef int64_t min_size, max_size
    cdef int64_t[::1] floors
    cdef int64_t segment, task, branch

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil
    cdef int report(self, int32_t count) except -1 nogil
    cdef int report_table(self, const int32_t* table, int n_bits, const int32_t* ranks) except -1 nogil
    cdef int walk_table(self, const int32_t* table, int subset, int n_bits, const int32_t* ranks) except -1 nogil
    cdef int64_t family_size(self) noexcept nogil


cdef class Recorder(Findings):
    cdef Buffer records, pieces
    cdef int64_t n_records, n_pieces, unannounced, max_results
    cdef bint piece_open
    cdef readonly double certain_rules  # a lower bound: an optional item follows from the rest of its set
    cdef int64_t[::1] ties, announced, stop
