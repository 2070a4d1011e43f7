from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fpcore.runtime._buffer cimport Buffer
from fpcore.runtime._cpu cimport prefetch


cdef class Codebook:
    cdef readonly int64_t size
    cdef Buffer slots    # uint64: a tag made from the key, above where its record is; zero when free
    cdef int shift       # hash >> shift is a key's first slot
    # An integer's record is the integer, and its place is its code. A string's record is a word of its length
    # and its code, then its bytes: side by side, since a look-up in a large codebook waits on each cache miss.
    cdef Buffer records  # uint64
    cdef int64_t n_words
    cdef bint holds_text
    cdef bint is_wide    # some integer has over 32 bits, so a tag alone proves no match
    cdef readonly bint tags_clash  # the way to some integer's slot passes another with its tag

    cdef int grow(self) except -1 nogil
    cdef int32_t encode_integer(self, uint64_t key) except -1 nogil
    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil
    cdef int32_t encode_likely(self, uint64_t key, const uint8_t* text, int64_t length, uint64_t slot) except -1 nogil
    cdef int32_t intern_string(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    """Fibonacci hashing, which spreads a run of consecutive identifiers with almost no collision."""
    return (key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline uint64_t integer_tag(uint64_t key) noexcept nogil:
    return (key ^ (key >> 32)) << 32


cdef inline uint64_t next_place(Codebook codebook, uint64_t place) noexcept nogil:
    return (place + 1) & (~(<uint64_t>0) >> codebook.shift)


cdef inline void fetch_slot(Codebook codebook, uint64_t key) noexcept nogil:
    prefetch(<uint64_t*>codebook.slots.data + (scramble(key) >> codebook.shift))


cdef inline uint64_t next_with_tag(Codebook codebook, uint64_t tag, int low_bits, uint64_t place) noexcept nogil:
    """The first slot from `place` on that has this tag above its `low_bits`, or is free."""
    cdef const uint64_t* slots = <uint64_t*>codebook.slots.data
    while slots[place] and (slots[place] ^ tag) >> low_bits:
        place = next_place(codebook, place)
    return place


cdef inline int32_t known_code(Codebook codebook, uint64_t key) noexcept nogil:
    """The code of an integer that is certain to be in the codebook, which must have no `tags_clash`."""
    cdef uint64_t place = next_with_tag(codebook, integer_tag(key), 32, scramble(key) >> codebook.shift)
    return <int32_t>(<uint64_t*>codebook.slots.data)[place] - 1
