"""An incremental dictionary that numbers integers or byte strings in order of first sight."""

import numpy as np

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fpcore._buffer cimport Buffer, release, reserve, reserve_cleared, to_numpy
from fpcore._cpu cimport prefetch

cdef enum:
    BLOCK = 256  # keys are hashed a block ahead, so that their slots are fetched side by side
    SHORT = 7    # a string this long fits in a key, beside its length

ctypedef fused offset_t:
    int32_t
    int64_t


cdef inline uint64_t key_of(const uint8_t* text, int64_t length, int64_t readable) noexcept nogil:
    """A short string and its length, or a long one's hash under a top byte that no length has."""
    cdef uint64_t word = 0, key = length
    cdef int64_t at = 0
    if length <= SHORT:
        if readable >= 8:
            memcpy(&word, text, 8)
        else:
            for at in range(length):
                word |= <uint64_t>text[at] << 8 * at
        return (word & ((<uint64_t>1 << 8 * length) - 1)) | (key << 56)
    while at < length:
        memcpy(&word, text + min(at, length - 8), 8)
        key = scramble(scramble(key + word))
        at += 8
    return key >> 8 | (<uint64_t>255 << 56)


cdef inline bint same_text(const uint8_t* one, const uint8_t* other, int64_t length) noexcept nogil:
    """For 8 bytes or more."""
    cdef uint64_t a, b, differences = 0
    cdef int64_t at = 0
    while at < length:
        memcpy(&a, one + min(at, length - 8), 8)
        memcpy(&b, other + min(at, length - 8), 8)
        differences |= a ^ b
        at += 8
    return differences == 0


@cython.final
cdef class Codebook:
    """Give one codebook integers or strings, never both, and from one thread at a time."""

    def __cinit__(self):
        self.shift = 64 - 10
        reserve_cleared(&self.slots, 1 << 10, sizeof(uint64_t))
        reserve_cleared(&self.ends, 1, sizeof(int64_t))

    def __dealloc__(self):
        release(&self.slots)
        release(&self.keys)
        release(&self.ends)
        release(&self.text)

    cdef int make_room(self, int64_t more) except -1 nogil:
        """Keep the slots at most five eighths full once `more` keys are added."""
        cdef int64_t i, n_slots = <int64_t>1 << (64 - self.shift)
        cdef const uint64_t* old = <uint64_t*>self.slots.data
        cdef uint64_t* slots
        cdef uint64_t place
        cdef Buffer doubled = Buffer(NULL, 0)
        reserve(&self.keys, self.size + more, sizeof(uint64_t))
        if 8 * (self.size + more) <= 5 * n_slots:
            return 0
        slots = <uint64_t*>reserve_cleared(&doubled, 2 * n_slots, sizeof(uint64_t))
        self.shift -= 1
        for i in range(n_slots):
            if old[i]:
                place = old[i] >> self.shift
                while slots[place]:
                    place = (place + 1) & (2 * n_slots - 1)
                slots[place] = old[i]
        release(&self.slots)
        self.slots = doubled
        return 0

    cdef inline int32_t intern(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil:
        """The key's code, new or old. `length` is -1 for an integer."""
        cdef uint64_t* slots = <uint64_t*>self.slots.data
        cdef uint64_t* keys = <uint64_t*>self.keys.data
        cdef int64_t* ends = <int64_t*>self.ends.data
        cdef uint64_t hashed = scramble(key), place = hashed >> self.shift
        cdef int32_t code
        while slots[place]:
            code = <int32_t>slots[place] - 1
            if (slots[place] ^ hashed) >> 32 == 0 and keys[code] == key and (
                length <= SHORT
                or ends[code + 1] - ends[code] == length
                and same_text(<uint8_t*>self.text.data + ends[code], text, length)
            ):
                return code
            place = (place + 1) & (~(<uint64_t>0) >> self.shift)
        code = <int32_t>self.size
        if length >= 0:
            ends = <int64_t*>reserve(&self.ends, self.size + 2, sizeof(int64_t))
            ends[code + 1] = ends[code] + length
            memcpy(<uint8_t*>reserve(&self.text, ends[code + 1], 1) + ends[code], text, length)
        keys[code] = key
        self.size += 1
        slots[place] = (hashed >> 32 << 32) | <uint64_t>self.size
        return code

    cdef void fetch_ahead(self, const uint64_t* keys, int64_t n, bint are_strings) noexcept nogil:
        """A look-up in a large codebook misses the cache up to three times in a row. Take each step for all keys."""
        cdef const uint64_t* slots = <uint64_t*>self.slots.data
        cdef const int64_t* ends = <int64_t*>self.ends.data
        cdef int32_t likely[BLOCK]
        cdef uint64_t hashed, place, slot
        cdef int64_t i
        if self.size < 20_000:
            return
        for i in range(n):
            fetch_slot(self, keys[i])
        if self.size < 100_000 and not are_strings:
            return
        for i in range(n):
            hashed = scramble(keys[i])
            place = hashed >> self.shift
            slot = slots[(place + ((slots[place] ^ hashed) >> 32 != 0)) & (~(<uint64_t>0) >> self.shift)]
            likely[i] = max(<int32_t>slot - 1, 0)
            prefetch(<uint64_t*>self.keys.data + likely[i])
            if are_strings:
                prefetch(ends + likely[i])
        for i in range(n if are_strings else 0):
            prefetch(<uint8_t*>self.text.data + ends[likely[i]])
            prefetch(<uint8_t*>self.text.data + ends[likely[i] + 1] - 1)

    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil:
        if self.size % BLOCK == 0:
            self.make_room(BLOCK)
        return self.intern(key_of(text, length, length), text, length)

    def encode_integers(self, const int64_t[::1] values):
        cdef int64_t i, first = 0, last, n = values.shape[0]
        cdef int64_t runs[BLOCK + 1]
        cdef int32_t n_runs
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        with nogil:
            while first < n:
                last = min(first + BLOCK, n)
                self.make_room(BLOCK)
                n_runs = 1  # a basket's rows often come together, and then need one look-up
                runs[0] = values[first]
                for i in range(first, last):
                    runs[n_runs] = values[i]
                    n_runs += values[i] != values[max(i - 1, first)]
                    codes[i] = n_runs - 1
                self.fetch_ahead(<uint64_t*>runs, n_runs, False)
                for i in range(n_runs):
                    runs[i] = self.intern(runs[i], NULL, -1)
                for i in range(first, last):
                    codes[i] = <int32_t>runs[codes[i]]
                first = last
        return np.asarray(codes)

    def encode_strings(self, const offset_t[::1] offsets, const uint8_t[::1] data):
        """Encode strings laid out as Arrow does: string i is data[offsets[i]:offsets[i + 1]]."""
        cdef int64_t i, first = 0, last, n = offsets.shape[0] - 1
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        cdef const uint8_t* text = &data[0] if data.shape[0] else <const uint8_t*>b""
        cdef uint64_t keys[BLOCK]
        with nogil:
            while first < n:
                last = min(first + BLOCK, n)
                self.make_room(BLOCK)
                for i in range(first, last):
                    keys[i - first] = key_of(
                        text + offsets[i], offsets[i + 1] - offsets[i], data.shape[0] - offsets[i]
                    )
                self.fetch_ahead(keys, last - first, True)
                for i in range(first, last):
                    codes[i] = self.intern(keys[i - first], text + offsets[i], offsets[i + 1] - offsets[i])
                first = last
        return np.asarray(codes)

    def integers(self):
        """The distinct integers, by code."""
        return to_numpy(&self.keys, self.size, np.int64)

    def strings(self):
        """The distinct strings, by code, as offsets and data."""
        offsets = to_numpy(&self.ends, self.size + 1, np.int64)
        return offsets, to_numpy(&self.text, offsets[self.size], np.uint8)
