from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fpcore.runtime._buffer cimport Buffer
from fpcore.runtime._cpu cimport prefetch


cdef enum:
    INTEGER_CODE_BITS = 32  # An integer's slot holds its tag above this many bits, and 1 + its code in them.


# The layout is explained at the top of _codebook.pyx.
cdef class Codebook:
    cdef readonly int64_t size     # how many codes there are
    cdef Buffer slots              # the hash table, of uint64; a free slot is zero
    cdef int shift                 # a key's first slot is its hash shifted right by this much
    cdef Buffer records            # the distinct values in order of their codes, as uint64 words
    cdef int64_t n_words           # how many words the strings' records take
    cdef bint holds_text
    cdef bint is_wide              # some integer has over 32 bits, so a matching tag no longer proves a match
    cdef readonly bint tags_clash  # the search for some integer passes another one that has the same tag

    cdef int grow(self) except -1 nogil
    cdef int32_t encode_integer(self, uint64_t key) except -1 nogil
    cdef int encode_block(self, const int64_t* values, int64_t n, int32_t* codes) except -1 nogil
    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil
    cdef int32_t encode_likely(self, uint64_t key, const uint8_t* text, int64_t length, uint64_t slot) except -1 nogil
    cdef int32_t intern_string(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    """Fibonacci hashing, which spreads a run of consecutive identifiers with almost no collision."""
    return (key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t integer_tag(uint64_t key) noexcept nogil:
    """The integer's two halves folded into one, so a 32-bit integer is its own tag."""
    return (key ^ (key >> 32)) << INTEGER_CODE_BITS


cdef inline uint64_t next_place(Codebook codebook, uint64_t place) noexcept nogil:
    """The slot after this one. The first slot follows the last."""
    return (place + 1) & (~(<uint64_t>0) >> codebook.shift)


cdef inline void fetch_slot(Codebook codebook, uint64_t key) noexcept nogil:
    """Start to bring the key's first slot into the cache."""
    prefetch(<uint64_t*>codebook.slots.data + (scramble(key) >> codebook.shift))


cdef inline uint64_t next_with_tag(Codebook codebook, uint64_t tag, int low_bits, uint64_t place) noexcept nogil:
    """The first slot from `place` on that has this tag above its `low_bits`, or is free."""
    cdef const uint64_t* slots = <uint64_t*>codebook.slots.data
    while slots[place] and (slots[place] ^ tag) >> low_bits:
        place = next_place(codebook, place)
    return place


cdef inline int32_t known_code(Codebook codebook, uint64_t key) noexcept nogil:
    """The code of an integer that is certain to be in the codebook, which must have no `tags_clash`."""
    cdef uint64_t place = next_with_tag(codebook, integer_tag(key), INTEGER_CODE_BITS, scramble(key) >> codebook.shift)
    return <int32_t>(<uint64_t*>codebook.slots.data)[place] - 1
