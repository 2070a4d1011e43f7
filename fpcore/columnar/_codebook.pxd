from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fpcore.runtime._buffer cimport Buffer


# The layout is explained at the top of _codebook.pyx.
cdef class Codebook:
    cdef readonly int64_t size     # how many codes there are
    cdef Buffer slots              # the hash table, of uint64; a free slot is zero
    cdef int shift                 # a key's first slot is its hash shifted right by this much
    cdef Buffer records            # the distinct values in order of their codes, as uint64 words
    cdef int64_t n_words           # how many words the strings' records take
    cdef bint holds_text
    cdef bint is_wide              # some integer has over 32 bits, so a matching tag no longer proves a match

    cdef int grow(self) except -1 nogil
    cdef int32_t encode_integer(self, uint64_t key) except -1 nogil
    cdef int encode_block(self, const int64_t* values, int64_t n, int32_t* codes) except -1 nogil
    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil
    cdef int32_t encode_likely(self, uint64_t key, const uint8_t* text, int64_t length, uint64_t slot) except -1 nogil
    cdef int32_t intern_string(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil
