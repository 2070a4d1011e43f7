from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from fpcore._buffer cimport Buffer
from fpcore._cpu cimport prefetch


cdef class Codebook:
    cdef readonly int64_t size
    cdef Buffer slots  # uint64: a key's hash above its code + 1; zero when free
    cdef int shift     # hash >> shift is a key's first slot
    cdef Buffer keys   # uint64 for each code: the integer, the short string itself, or a long one's hash
    cdef Buffer ends   # int64: where each code's bytes start in `text`, then where the last ends
    cdef Buffer text

    cdef int make_room(self, int64_t more) except -1 nogil
    cdef void fetch_ahead(self, const uint64_t* keys, int64_t n, bint are_strings) noexcept nogil
    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil
    cdef int32_t intern(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    """Fibonacci hashing, which spreads a run of consecutive identifiers with almost no collision."""
    return (key ^ (key >> 32)) * 0x9E3779B97F4A7C15ULL


cdef inline void fetch_slot(Codebook codebook, uint64_t key) noexcept nogil:
    prefetch(<uint64_t*>codebook.slots.data + (scramble(key) >> codebook.shift))


cdef inline int32_t known_code(Codebook codebook, uint64_t key) noexcept nogil:
    """The code of an integer that is certain to be in the codebook."""
    cdef const uint64_t* slots = <uint64_t*>codebook.slots.data
    cdef uint64_t hashed = scramble(key), place = hashed >> codebook.shift
    cdef int32_t code
    while True:
        code = <int32_t>slots[place] - 1
        if (slots[place] ^ hashed) >> 32 == 0 and (<uint64_t*>codebook.keys.data)[code] == key:
            return code
        place = (place + 1) & (~(<uint64_t>0) >> codebook.shift)
