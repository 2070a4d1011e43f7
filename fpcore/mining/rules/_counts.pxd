from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t

from fpcore.runtime._buffer cimport Buffer
from fpcore.runtime._cpu cimport prefetch


cdef struct Slot:
    uint32_t tag   # The low half of a fingerprint. The high half says where to start looking for the slot.
    int32_t count  # The itemset's count, or 0 if the slot is free.


cdef struct Slots:  # A hash table with linear probing, of which at least half is free.
    Slot* first
    uint64_t size


cdef class CountTable:
    cdef Slots slots
    cdef Buffer slot_store
    cdef int64_t room             # How many more fingerprints may be added.
    cdef readonly bint has_clash  # Whether some fingerprint could not be told from an earlier one.


cdef inline Slot* home_slot(Slots slots, uint64_t fingerprint) noexcept nogil:
    return slots.first + (((fingerprint >> 32) * slots.size) >> 32)


cdef inline Slot* find_slot(Slots slots, uint64_t fingerprint) noexcept nogil:
    """The fingerprint's slot, or else the free one where it belongs."""
    cdef Slot* slot = home_slot(slots, fingerprint)
    while slot.tag != <uint32_t>fingerprint and slot.count != 0:
        slot += 1
        if slot == slots.first + slots.size:
            slot = slots.first
    return slot


cdef inline int32_t count_of(Slots slots, uint64_t fingerprint) noexcept nogil:
    """The count of an itemset that is in the table. For any other it is nearly always 0."""
    return find_slot(slots, fingerprint).count


cdef inline void prefetch_count(Slots slots, uint64_t fingerprint) noexcept nogil:
    prefetch(home_slot(slots, fingerprint))
