"""Growable C memory. Whoever holds a Buffer starts it zeroed and releases it."""

from libc.stdint cimport INT64_MAX, int64_t
from libc.stdlib cimport free, realloc
from libc.string cimport memcpy, memset

cdef enum:
    LEAST_BYTES = 64


cdef struct Buffer:
    void* data
    int64_t capacity  # in bytes


cdef inline int grow(Buffer* buffer, int64_t count, int64_t size) except -1 nogil:
    cdef void* grown = NULL
    cdef int64_t capacity = 0
    if 0 <= count < INT64_MAX // 4 // size:  # This leaves the capacity room to grow without overflowing.
        capacity = max(count * size, buffer.capacity + buffer.capacity // 2, LEAST_BYTES)
        grown = realloc(buffer.data, capacity)
    if grown == NULL:
        with gil:
            raise MemoryError(f"fpcore could not allocate {count} x {size} bytes.")
    buffer.data = grown
    buffer.capacity = capacity
    return 0


cdef inline void* reserve(Buffer* buffer, int64_t count, int64_t size) except NULL nogil:
    """Make room for `count` elements of `size` bytes, keeping the contents. Earlier pointers may go stale."""
    if count > buffer.capacity // size or buffer.data == NULL:
        grow(buffer, count, size)
    return buffer.data


cdef inline void* reserve_zeroed(Buffer* buffer, int64_t count, int64_t size) except NULL nogil:
    """Like `reserve`, and any new room is zero."""
    cdef int64_t old = buffer.capacity
    reserve(buffer, count, size)
    if buffer.capacity > old:
        memset(<char*>buffer.data + old, 0, buffer.capacity - old)
    return buffer.data


cdef inline void* reserve_cleared(Buffer* buffer, int64_t count, int64_t size) except NULL nogil:
    """Make room for `count` elements, all zero."""
    return memset(reserve(buffer, count, size), 0, count * size)


cdef inline void release(Buffer* buffer) noexcept nogil:
    free(buffer.data)
    buffer.data = NULL
    buffer.capacity = 0


cdef inline object to_numpy(const Buffer* buffer, int64_t count, object dtype):
    """A copy of the first `count` elements."""
    import numpy
    copy = numpy.empty(count, dtype)
    if count:
        memcpy(<void*><size_t>copy.ctypes.data, buffer.data, copy.nbytes)
    return copy
