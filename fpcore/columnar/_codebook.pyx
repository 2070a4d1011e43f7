"""A growing dictionary that numbers integers or byte strings in order of first sight.

Every row of every column passes through it. Arrow's own dictionary encoding starts afresh with each batch.

It is a hash table with linear probing, in two parts:

- The *records* hold each distinct value once, in order of their codes. An integer's record is one word, the integer. A
  string's is a word with its length and its code, and then its bytes. Those are side by side because a look-up in a
  large codebook waits on every cache miss.
- The *slots* are the table. Each is one word: a *tag* in its high bits, and where the record is in its low bits. The
  tag is made from the value, so most wrong slots are passed with no look at their record.

A value is hashed by its 64-bit *key*. That is the integer itself, a short string packed into a word, or a longer
string's hash.

Whole arrays are encoded as a pipeline. While one value is looked up, the slots and records of later ones are being
fetched, so that their cache misses overlap.
"""

import numpy as np

cimport cython
from libc.stdint cimport INT32_MAX, int32_t, int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy

from fpcore.columnar._arrays cimport offset_t
from fpcore.runtime._buffer cimport release, reserve, reserve_cleared, to_numpy
from fpcore.runtime._cpu cimport fibonacci_hash, prefetch

cdef enum:
    AHEAD = 16           # Each stage of the pipeline runs this many values before the next stage.
    RING = 63            # It masks a value's number to its place among those in the pipeline.
    BLOCK = 1024         # Integers are encoded this many at a time.
    SHORT = 7            # A string of up to this many bytes fits in a key, beside its length.
    CODE_BITS = 31       # A string's record begins with its length above this many bits, and its code in them.
    PLACE_BITS = 40      # A string's slot holds its tag above this many bits, and 1 + its record's place in them.
    INTEGER_CODE_BITS = 32  # An integer's slot holds its tag above this many bits, and 1 + its code in them.
    FIRST_SLOT_BITS = 10
    FEW_SLOTS = 1 << 16  # A table with fewer slots than this stays in the cache.
    FEW_RECORDS = 100_000


cdef inline uint64_t scramble(uint64_t key) noexcept nogil:
    """The key's hash. Its high half is folded in first, since a product moves bits only upwards."""
    return fibonacci_hash(key ^ (key >> 32))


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


cdef inline uint64_t word_of(const void* text, int64_t at, int64_t length) noexcept nogil:
    """The eight bytes from `at` of a string of eight or more, or its last eight if fewer are left."""
    cdef uint64_t word
    memcpy(&word, <const uint8_t*>text + min(at, length - 8), 8)
    return word


cdef inline uint64_t key_of(const uint8_t* text, int64_t length, int64_t readable) noexcept nogil:
    """A string's key. `readable` bytes may be read from `text`, which can be more than the string has."""
    cdef uint64_t word = 0, key = length
    cdef uint32_t halves[2]
    cdef int64_t at = 0
    if length <= SHORT:
        if readable >= 8:
            memcpy(&word, text, 8)
        elif length >= 4:  # Two reads that overlap cover the string.
            memcpy(&halves[0], text, 4)
            memcpy(&halves[1], text + length - 4, 4)
            word = halves[0] | <uint64_t>halves[1] << 8 * (length - 4)
        else:
            for at in range(length):
                word |= <uint64_t>text[at] << 8 * at
        return (word & ((<uint64_t>1 << 8 * length) - 1)) | (key << 56)
    while at < length:  # With two words a turn, the number of turns is seldom mispredicted.
        key = scramble(scramble(key + word_of(text, at, length)))
        key = scramble(scramble(key + word_of(text, at + 8, length)))
        at += 16
    return key


cdef inline uint64_t string_tag(uint64_t key) noexcept nogil:
    """A string's tag is 24 bits from the middle of its hash, since the top bits choose the slot."""
    return scramble(key) >> 16 << PLACE_BITS


cdef inline int64_t record_words(int64_t length) noexcept nogil:
    """How many words the record of a string of this length takes."""
    return 1 + max((length + 7) >> 3, 1)


cdef inline bint is_record_of(const uint64_t* record, uint64_t key, const uint8_t* text, int64_t length) noexcept nogil:
    """Whether the record holds this string. A short string's record holds its key in place of its bytes."""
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
    """The record that a string's slot points to."""
    return <uint64_t*>codebook.records.data + (slot & ((<uint64_t>1 << PLACE_BITS) - 1)) - 1


@cython.final
cdef class Codebook:
    """Give one codebook integers or strings, never both, and from one thread at a time."""

    def __cinit__(self):
        self.shift = 64 - FIRST_SLOT_BITS
        reserve_cleared(&self.slots, 1 << FIRST_SLOT_BITS, sizeof(uint64_t))

    def __dealloc__(self):
        release(&self.slots)
        release(&self.records)

    cdef int grow(self) except -1 nogil:
        """Make more slots if it is time, and fill them from the records.

        A small table is kept nearly empty, since a collision costs a mispredicted branch. A large one is let fill to
        five eighths, since there the cost is memory.
        """
        cdef int64_t i, length, at = 0, n_slots = <int64_t>1 << (64 - self.shift)
        cdef int more_bits = 2 if n_slots < FEW_SLOTS else 1
        cdef int most_eighths = 1 if n_slots < FEW_SLOTS else 5
        cdef const uint64_t* records = <uint64_t*>self.records.data
        cdef uint64_t* slots
        cdef uint64_t keys[RING + 1]
        cdef uint64_t contents[RING + 1]
        cdef uint64_t key, place
        if 8 * self.size <= most_eighths * n_slots:
            return 0
        slots = <uint64_t*>reserve_cleared(&self.slots, n_slots << more_bits, sizeof(uint64_t))
        self.shift -= more_bits
        for i in range(self.size + AHEAD):
            if i < self.size:  # Work out a record's slot, and fetch it.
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
            if i >= AHEAD:  # Fill the slot that was fetched some turns ago.
                place = scramble(keys[(i - AHEAD) & RING]) >> self.shift
                while slots[place]:
                    place = next_place(self, place)
                slots[place] = contents[(i - AHEAD) & RING]
        return 0

    cdef inline int32_t encode_integer(self, uint64_t key) except -1 nogil:
        """The integer's code, which is a new one if need be. `is_wide` must already allow for the integer."""
        cdef uint64_t* slots = <uint64_t*>self.slots.data
        cdef uint64_t tag = integer_tag(key)
        cdef uint64_t place = next_with_tag(self, tag, INTEGER_CODE_BITS, scramble(key) >> self.shift)
        while slots[place]:
            if not self.is_wide or (<uint64_t*>self.records.data)[<int32_t>slots[place] - 1] == key:
                return <int32_t>slots[place] - 1
            place = next_with_tag(self, tag, INTEGER_CODE_BITS, next_place(self, place))
        (<uint64_t*>reserve(&self.records, self.size + 1, sizeof(uint64_t)))[self.size] = key
        self.size += 1
        slots[place] = tag | <uint64_t>self.size
        self.grow()
        return <int32_t>self.size - 1

    cdef int32_t intern_string(self, uint64_t key, const uint8_t* text, int64_t length) except -1 nogil:
        """The string's code, which is a new one if need be."""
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
        """Like `intern_string`, but first try the record that `slot` points to, which is nearly always right."""
        if slot and is_record_of(record_in(self, slot), key, text, length):
            return record_in(self, slot)[0] & INT32_MAX
        return self.intern_string(key, text, length)

    cdef int32_t encode_string(self, const uint8_t* text, int64_t length) except -1 nogil:
        """The code of one string."""
        cdef uint64_t key = key_of(text, length, length)
        return self.encode_likely(key, text, length, (<uint64_t*>self.slots.data)[scramble(key) >> self.shift])

    cdef int encode_block(self, const int64_t* values, int64_t n, int32_t* codes) except -1 nogil:
        """Encode 1 to BLOCK integers. A run of equal ones, such as the key in a basket's rows, needs one look-up."""
        cdef uint64_t runs[BLOCK + 1]  # each run's integer, and later its code
        cdef uint64_t slot, all_bits = 0
        cdef int64_t i, n_runs = 1
        runs[0] = values[0]
        for i in range(n):
            # A value that continues a run is written too, and the next one overwrites it. That spares a branch.
            runs[n_runs] = values[i]
            all_bits |= values[i]
            n_runs += values[i] != values[max(i - 1, 0)]
            codes[i] = <int32_t>n_runs - 1
        self.is_wide |= all_bits >> 32 != 0
        for i in range(n_runs):
            fetch_slot(self, runs[min(i + 2 * AHEAD, n_runs - 1)])
            if self.is_wide and self.size > FEW_RECORDS:
                slot = (<uint64_t*>self.slots.data)[scramble(runs[min(i + AHEAD, n_runs - 1)]) >> self.shift]
                prefetch(<uint64_t*>self.records.data + max(<int32_t>slot - 1, 0))
            runs[i] = self.encode_integer(runs[i])
        for i in range(n):
            codes[i] = <int32_t>runs[codes[i]]
        return 0

    def encode_integers(self, const int64_t[::1] values):
        """The code of each integer."""
        cdef int64_t first = 0, n = values.shape[0]
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        with nogil:
            while first < n:
                self.encode_block(&values[first], min(n - first, <int64_t>BLOCK), &codes[first])
                first += BLOCK
        return np.asarray(codes)

    def encode_strings(self, const offset_t[::1] offsets, const uint8_t[::1] data):
        """Encode strings laid out as Arrow does: string i is data[offsets[i]:offsets[i + 1]]."""
        cdef int64_t i, lead, length, n = offsets.shape[0] - 1
        cdef int32_t[::1] codes = np.empty(n, np.int32)
        cdef const uint8_t* text = &data[0] if data.shape[0] else <const uint8_t*>b""
        cdef uint64_t keys[RING + 1]
        cdef uint64_t likely[RING + 1]  # It holds slots' contents, which stay valid when the table grows.
        cdef uint64_t key, place, slot
        with nogil:
            for lead in range(n + 2 * AHEAD):
                if (i := lead) < n:  # Stage 1: find the key, and fetch its first slot.
                    key = key_of(text + offsets[i], offsets[i + 1] - offsets[i], data.shape[0] - offsets[i])
                    keys[i & RING] = key
                    fetch_slot(self, key)
                if 0 <= (i := lead - AHEAD) < n:  # Stage 2: find the likely slot, and fetch its record.
                    key = keys[i & RING]
                    place = next_with_tag(self, string_tag(key), PLACE_BITS, scramble(key) >> self.shift)
                    likely[i & RING] = slot = (<uint64_t*>self.slots.data)[place]
                    if slot:
                        prefetch(record_in(self, slot))
                        prefetch(record_in(self, slot) + record_words(offsets[i + 1] - offsets[i]) - 1)
                if (i := lead - 2 * AHEAD) >= 0:  # Stage 3: compare the string with that record.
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
