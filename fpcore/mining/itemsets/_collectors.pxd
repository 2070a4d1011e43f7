from libc.stdint cimport int32_t, int64_t

from fpcore.mining.itemsets._prefix cimport Prefix
from fpcore.runtime._buffer cimport Buffer


cdef enum:
    NO_BRANCH = -1  # What a task finds before it branches comes before all of its branches.


cdef struct Record:  # One step in replaying the prefix: cut the stack to `height`, and push `entry`.
    int32_t height
    int32_t entry
    int32_t count  # If this is not 0, the stack is now a family with this count.


cdef struct Piece:  # A run of records that starts from an empty stack, and so can be listed on its own.
    int64_t task, branch  # Where in the search the run began. Sorting by these gives an order that no thread changes.
    int64_t segment
    int64_t recorder      # Which thread's recorder has the records.
    int64_t first_record
    int64_t rows          # How many itemsets to list. This may cut the last family short.


cdef class Collector:
    cdef Prefix prefix       # The search changes this, and the collector reads it.
    cdef Buffer entry_store  # int32: this owns the prefix's entries.
    cdef int64_t min_size, max_size
    cdef int64_t[::1] floors            # For each segment, the lowest count that is collected.
    cdef int64_t segment, task, branch  # Where the search is.

    cdef int begin(self, int64_t segment, int64_t task, int64_t branch) except -1 nogil
    cdef int report(self, int32_t count) except -1 nogil
    cdef int report_table(self, const int32_t* table, int n_items, const int32_t* ranks) except -1 nogil
    cdef int walk_table(self, const int32_t* table, int subset, int n_items, const int32_t* ranks) except -1 nogil
    cdef int64_t family_size(self) noexcept nogil


cdef class Recorder(Collector):
    cdef Buffer records  # Record
    cdef Buffer pieces   # Piece
    cdef int64_t n_records, n_pieces
    cdef bint is_piece_open       # Whether the next family may join the latest piece.
    cdef int64_t[::1] ties        # For each segment, how many more rows may have a count that equals the floor.
    cdef int64_t most_rows        # The search stops once all the recorders together have more rows than this.
    cdef int64_t[::1] shared_rows  # One cell: the rows that all the recorders have announced.
    cdef int64_t unannounced      # This recorder's rows that are not in `shared_rows` yet.
    cdef int64_t[::1] stop
    cdef readonly double certain_rules  # At least this many rules of the recorded itemsets have a confidence of 1.
    cdef readonly int64_t most_required  # No recorded family has more required items than this.

    cdef int64_t admit_ties(self, int64_t rows) noexcept nogil
    cdef int open_piece(self) except -1 nogil
    cdef int record_prefix(self, int32_t count) except -1 nogil
    cdef void announce(self, int64_t rows) noexcept nogil
