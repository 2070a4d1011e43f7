"""An incremental dictionary that numbers integers or byte strings in order of first sight."""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fpcore.runtime._buffer cimport release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport prefetch

cdef enum:
    AHEAD = 16      # each step of a look-up runs this many keys before the next, so that cache misses overlap
    RING = 63       # masks a key's number to its place among those under way
    BLOCK = 1024
    SHORT = 7       # a string this long fits in a key, beside its length
    CODE_BITS = 31  # in the first word of a string's record
    PLACE_BITS = 40  # in a string's slot

ctypedef fused offset_t:
    int32_t
    int64_t


cdef inline uint64_t word_of(const void* text, int64_t at, int64_t length) noexcept nogil:
    """Eight bytes from `at`, or the last eight if there are fewer."""
    cdef uint64_t word
    memcpy(&word, <const uint8_t*>text + min(at, length - 8), 8)
    return word


cdef inline uint64_t key_of(const uint8_t* text, int64_t length, int64_t readable) noexcept nogil:
    """A short string and its length, or a long one's hash."""
    cdef uint64_t word = 0, key = length
    cdef uint32_t halves[2]
    cdef int64_t at = 0
    if length <= SHORT:
        if readable >= 8:
            memcpy(&word, text, 8)
        elif length >= 4:
            memcpy(&halves[0], text, 4)
            memcpy(&halves[1], text + length - 4, 4)
            word = halves[0] | <uint64_t>halves[1] << 8 * (length - 4)
        else:
            for at in range(length):
                word |= <uint64_t>text[at] << 8 * at
        return (word & ((<uint64_t>1 << 8 * length) - 1)) | (key << 56)
    while at < length:  # two words a turn, so that the length is seldom mispredicted
        key = scramble(scramble(key + word_of(text, at, length)))
        key = scramble(scramble(key + word_of(text, at + 8, length)))
        at += 16
    return key


cdef inline uint64_t string_tag(uint64_t key) noexcept nogil:
    """Bits of the hash that have no part in choosing the slot."""
    return scramble(key) >> 16 << PLACE_BITS


cdef inline int64_t record_words(int64_t length) noexcept nogil:
    return 1 + max((length + 7) >> 3, 1)


cdef inline bint is_record_of(const uint64_t* record, uint64_t key, const uint8_t* text, int64_t length) noexcept nogil:
    cdef uint64_t differences = 0
    cdef int64_t at = 0
    if record[0] >> CODE_BITS != <uint64_t>length:
        return False
    if length <= SHORT:
        return record[1] == key
    while at < length:
        differences |= word_of(record + 1, at, length) ^ word_of(text, at, length)
        differences |= word_of(record + 1, at + 8, length) ^ word_of(text, at + 8, length)
        at += 16
    return differences == 0


cdef inline const uint64_t* record_in(Codebook codebook, uint64_t slot) noexcept nogil:
    return <uint64_t*>codebook.records.data + (slot & ((<uint64_t>1 << PLACE_BITS) - 1)) - 1


@cython.final
cdef class Codebook:
    """Give one codebook integers or strings, never both, and from one thread at a time."""

    def __cinit__(self):
        self.shift = 64 - 10
        reserve_cleared(&self.slots, 1 << 10, sizeof(uint64_t))

    def __dealloc__(self):
        release(&self.slots)
        release(&self.records)

    cdef int grow(self) except -1 nogil:
        """Make more slots if it is time, and fill them from the records.

        A few slots are kept nearly empty, since a collision costs a mispredicted branch. Many get five eighths full.
        """
        cdef int64_t i, length, at = 0, n_slots = <int64_t>1 << (64 - self.shift)
        cdef int more_bits = 2 if n_slots < 1 << 16 else 1
        cdef const uint64_t* records = <uint64_t*>self.records.data
        cdef uint64_t* slots
        cdef uint64_t keys[RING + 1]
        cdef uint64_t contents[RING + 1]
        cdef uint64_t key, place
        if 8 * self.size <= (1 if n_slots < 1 << 16 else 5) * n_slots:
            return 0
        slots = <uint64_t*>reserve_cleared(&self.slots, n_slots << more_bits, sizeof(uint64_t))
        self.shift -= more_bits
        for i in range(self.size + AHEAD):
            if i < self.size:
                if self.holds_text:
                    length = records[at] >> CODE_BITS
                    key = key_of(<const uint8_t*>(records + at + 1), length, 8)
                    contents[i & RING] = string_tag(key) | <uint64_t>(at + 1)
                    at += record_words(length)
                else:
                    key = records[i]
                    contents[i & RING] = integer_tag(key) | <uint64_t>(i + 1)
                keys[i & RING] = key
                fetch_slot(self, key)
            if i >= AHEAD:
                place = scramble(keys[(i - AHEAD) & RING]) >> self.shift
                while slots[place]:
                    self.tags_clash |= (slots[place] ^ contents[(i - AHEAD) & RING]) >> 32 == 0
                    place = next_place(self, place)
                slots[place] = contents[(i - AHEAD) & RING]
        return 0

    cdef inline int32_t encode_integer(self, uint64_t key) except -1 nogil:
        """`is_wide` must already allow for it."""
        cdef uint64_t* slots = <uint64_t*>self.slots.data
        cdef uint64_t tag = integer_tag(key), place = next_with_tag(self, tag, 32, scramble(key) >> self.shift)
        while slots[place]:
            if not self.is_wide or (<uint64_t*>self.records.data)[<int32_t>slots[place] - 1] == key:
                return <int32_t>slots[place] - 1
            self.tags_clash = True
            place = next_with_tag(self, tag, 32, next_place(self, place))
        (<uint64_t*>reserve(&self.records, self.size + 1, sizeof(uint64_t)))[self.size] = key
        self.size += 1
        slots[place] = tag | <uint64_t>self.size
        self.grow()
        return <int32_t>self.size - 1

    cdef int32_t intern_string(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil:
        cdef uint64_t* slots = <uint64_t*>self.slots.data
        cdef uint64_t tag = string_tag(key), place = next_with_tag(self, tag, PLACE_BITS, scramble(key) >> self.shift)
        cdef uint64_t* record
        while slots[place]:
            if is_record_of(record_in(self, slots[place]), key, text, length):
                return record_in(self, slots[place])[0] & INT32_MAX
            place = next_with_tag(self, tag, PLACE_BITS, next_place(self, place))
        if length >> (64 - CODE_BITS) or (self.n_words + 1) >> PLACE_BITS:
            with gil:
                raise MemoryError("fpcore cannot hold a value of 8 GB, or 8 TB of distinct values.")
        record = <uint64_t*>reserve(&self.records, self.n_words + record_words(length), sizeof(uint64_t)) + self.n_words
        record[0], record[1] = <uint64_t>length << CODE_BITS | <uint64_t>self.size, key
        if length > SHORT:
            memcpy(record + 1, text, length)
        slots[place] = tag | <uint64_t>(self.n_words + 1)
        self.n_words += record_words(length)
        self.size += 1
        self.holds_text = True
        self.grow()
        return <int32_t>self.size - 1

    cdef inline int32_t encode_likely(
        self, uint64_t key, const uint8_t* text, int64_t length, uint64_t slot
    ) except -1 nogil:
        """Try the string that `slot` holds first."""
        if slot and is_record_of(record_in(self, slot), key, text, length):
            return record_in(self, slot)[0] & INT32_MAX
        return self.intern_string(key, text, length)

    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil:
        cdef uint64_t key = key_of(text, length, length)
        return self.encode_likely(key, text, length, (<uint64_t*>self.slots.data)[scramble(key) >> self.shift])

    def encode_integers(self, const int64_t[::1] values):
        cdef int64_t i, first = 0, last, n_runs, n = values.shape[0]
        cdef uint64_t runs[BLOCK + 1]
        cdef uint64_t all_bits, slot
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        with nogil:
            while first < n:
                last = min(first + BLOCK, n)
                n_runs = 1  # a basket's rows often come together, and then need one look-up
                all_bits = runs[0] = values[first]
                for i in range(first, last):
                    runs[n_runs] = values[i]
                    all_bits |= values[i]
                    n_runs += values[i] != values[max(i - 1, first)]
                    codes[i] = <int32_t>n_runs - 1
                self.is_wide |= all_bits >> 32 != 0
                for i in range(n_runs):
                    fetch_slot(self, runs[min(i + 2 * AHEAD, n_runs - 1)])
                    if self.is_wide and self.size > 100_000:
                        slot = (<uint64_t*>self.slots.data)[scramble(runs[min(i + AHEAD, n_runs - 1)]) >> self.shift]
                        prefetch(<uint64_t*>self.records.data + max(<int32_t>slot - 1, 0))
                    runs[i] = self.encode_integer(runs[i])
                for i in range(first, last):
                    codes[i] = <int32_t>runs[codes[i]]
                first = last
        return np.asarray(codes)

    def encode_strings(self, const offset_t[::1] offsets, const uint8_t[::1] data):
        """Encode strings laid out as Arrow does: string i is data[offsets[i]:offsets[i + 1]]."""
        cdef int64_t i, lead, length, n = offsets.shape[0] - 1
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        cdef const uint8_t* text = &data[0] if data.shape[0] else <const uint8_t*>b""
        cdef uint64_t keys[RING + 1]
        cdef uint64_t likely[RING + 1]  # a slot's contents, which stay good when the slots move
        cdef uint64_t key, place, slot
        with nogil:
            for lead in range(n + 2 * AHEAD):
                if (i := lead) < n:
                    key = key_of(text + offsets[i], offsets[i + 1] - offsets[i], data.shape[0] - offsets[i])
                    keys[i & RING] = key
                    fetch_slot(self, key)
                if 0 <= (i := lead - AHEAD) < n:
                    key = keys[i & RING]
                    place = next_with_tag(self, string_tag(key), PLACE_BITS, scramble(key) >> self.shift)
                    likely[i & RING] = slot = (<uint64_t*>self.slots.data)[place]
                    if slot:
                        prefetch(record_in(self, slot))
                        prefetch(record_in(self, slot) + record_words(offsets[i + 1] - offsets[i]) - 1)
                if (i := lead - 2 * AHEAD) >= 0:
                    length = offsets[i + 1] - offsets[i]
                    codes[i] = self.encode_likely(keys[i & RING], text + offsets[i], length, likely[i & RING])
        return np.asarray(codes)

    def integers(self):
        """The distinct integers, by code."""
        return to_numpy(&self.records, self.size, np.int64)

    def strings(self):
        """The distinct strings, by code, as offsets and data."""
        cdef const uint64_t* record = <uint64_t*>self.records.data
        cdef int64_t[::1] offsets = np.zeros(self.size + 1, np.int64)
        cdef uint8_t[::1] data = np.empty(8 * (self.n_words - self.size) + 1, np.uint8)
        cdef int64_t code, length
        with nogil:
            for code in range(self.size):
                length = record[0] >> CODE_BITS
                memcpy(&data[offsets[code]], record + 1, length)
                offsets[code + 1] = offsets[code] + length
                record += record_words(length)
        return np.asarray(offsets), np.asarray(data)[:offsets[self.size]]
