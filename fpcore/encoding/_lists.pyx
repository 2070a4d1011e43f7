"""Walks Python lists of items, with no Python call for each item."""

import numpy as np
from collections.abc import Mapping
from itertools import islice

cimport cython
from cpython.exc cimport PyErr_CheckSignals, PyErr_Clear
from cpython.object cimport PyObject
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uint8_t
from libc.string cimport memcpy

from fpcore.columnar._codebook cimport Codebook
from fpcore.errors import InputError
from fpcore.runtime._buffer cimport Buffer, release, reserve, reserve_zeroed, to_numpy
from fpcore.runtime._cpu cimport prefetch


cdef extern from "Python.h":  # These take borrowed pointers, which spares the reference counting.
    PyObject* PyList_GetItem(object items, Py_ssize_t place) except NULL
    bint PyLong_CheckExact(PyObject* item)
    bint PyUnicode_CheckExact(PyObject* item)
    long long PyLong_AsLongLongAndOverflow(PyObject* item, int* overflow)
    const char* PyUnicode_AsUTF8AndSize(PyObject* item, Py_ssize_t* length)

cdef enum:
    SMALL = 1 << 20  # An integer below this is its own place in a table.
    AT_ONCE = 4096   # So many items are taken from an iterator at a time, and baskets between checks for Ctrl-C.
    BYTES_AHEAD = 512


cdef inline void prefetch_neighbours(PyObject* current) noexcept:
    """Python puts objects that were made in turn side by side, so those to be read next are most often just ahead."""
    prefetch(<char*>current + BYTES_AHEAD)


cdef inline int64_t integer_of(PyObject* item) noexcept:
    """The item if it is a 64-bit integer, or else -1."""
    cdef int overflow
    return PyLong_AsLongLongAndOverflow(item, &overflow) if PyLong_CheckExact(item) else -1


@cython.final
cdef class ListEncoder:
    """Builds paths of item codes, laid out as in `RankedBaskets`.

    A Python dictionary decides which items are the same. Its answers for small integers and for strings are kept in
    tables called memos, which are quicker to ask.
    """

    cdef dict codes
    cdef readonly list items         # the distinct items, by code
    cdef object is_missing
    cdef Buffer by_integer, by_text  # the memos, of int32: 1 + the code, or 0 if it is not known yet
    cdef Codebook texts              # gives each string its place in `by_text`
    cdef object path_store           # the NumPy array that owns `paths`
    cdef int32_t* paths
    cdef Buffer starts
    cdef int64_t end, capacity       # how many cells of `paths` are used, and how many it has
    cdef int64_t n_baskets
    cdef readonly int64_t n_rows

    def __cinit__(self, is_missing, int64_t expected_cells):
        self.codes, self.items, self.is_missing = {}, [], is_missing
        self.texts = Codebook()
        self.grow(expected_cells + 1)
        self.mark_boundary()

    def __dealloc__(self):
        release(&self.by_integer)
        release(&self.by_text)
        release(&self.starts)

    cdef int32_t look_up(self, object item) except -2:
        """The item's code, or -1 if it is missing."""
        try:
            code = self.codes.get(item)
        except TypeError as error:
            raise InputError(f"{item!r} cannot be an item: {error}. Use numbers or text.") from None
        if code is None:
            if type(item) is not str and type(item) is not int and self.is_missing(item):
                return -1
            code = self.codes[item] = len(self.items)
            self.items.append(item)
        return code

    cdef int32_t* memo_for(self, PyObject* item) except? NULL:
        """Where the item's code is remembered, if anywhere. It runs no Python code."""
        cdef const char* text
        cdef Py_ssize_t length
        cdef int64_t number
        if PyUnicode_CheckExact(item):
            text = PyUnicode_AsUTF8AndSize(item, &length)
            if text:
                number = self.texts.encode_string(<const uint8_t*>text, length)
                return <int32_t*>reserve_zeroed(&self.by_text, number + 1, sizeof(int32_t)) + number
            PyErr_Clear()
        elif (number := integer_of(item)) >= 0 and number < SMALL:
            return <int32_t*>reserve_zeroed(&self.by_integer, number + 1, sizeof(int32_t)) + number
        return NULL

    cdef inline int add_items(self, list items) except -1:
        """Add items to the open basket. A missing one is counted as a row, and left out."""
        cdef Py_ssize_t i, n = len(items)
        cdef int32_t* out = self.room(n)
        cdef const int32_t* by_integer = <int32_t*>self.by_integer.data
        cdef uint64_t number, n_integers = min(self.by_integer.capacity // <int64_t>sizeof(int32_t), SMALL)
        cdef PyObject* item
        cdef int32_t* memo
        cdef int32_t code
        for i in range(n):
            item = PyList_GetItem(items, i)
            prefetch_neighbours(item)
            number = integer_of(item)
            if number < n_integers and by_integer[number]:
                out[0] = by_integer[number] - 1
                out += 1
                continue
            memo = self.memo_for(item)
            by_integer = <int32_t*>self.by_integer.data  # The memo may have moved as it grew.
            code = memo[0] - 1 if memo and memo[0] else self.look_up(<object>item)
            if memo:
                memo[0] = code + 1
            out[0] = code
            out += code >= 0
        self.end = out - self.paths
        self.n_rows += n
        return 0

    cdef inline int32_t* room(self, int64_t more) except NULL:
        """Make room for more cells, and return where they go."""
        if self.end + more >= self.capacity:
            self.grow(2 * (self.end + more))
        return self.paths + self.end

    cdef int grow(self, int64_t capacity) except -1:
        cdef int32_t[::1] larger = np.empty(capacity, np.int32)
        if self.end:
            memcpy(&larger[0], self.paths, self.end * sizeof(int32_t))
        self.path_store, self.paths, self.capacity = larger.base, &larger[0], capacity
        return 0

    cdef inline int mark_boundary(self) except -1:
        """Write the -1 that comes before the first basket and after each one, and note where the next starts."""
        self.room(1)[0] = -1
        self.end += 1
        (<uint32_t*>reserve(&self.starts, self.n_baskets + 1, sizeof(uint32_t)))[self.n_baskets] = <uint32_t>self.end
        return 0

    def encode(self, baskets, int64_t most_rows, int64_t most_baskets):
        """Return the paths and their starts. It stops as soon as either limit is passed."""
        for basket in baskets:
            prefetch_neighbours(<PyObject*>basket)
            if type(basket) is list:
                self.add_items(basket)
            elif type(basket) in (tuple, set, frozenset):
                self.add_items(list(basket))
            else:
                self.add_other(basket, most_rows)
            self.n_baskets += 1
            self.mark_boundary()
            if self.n_rows > most_rows or self.n_baskets > most_baskets:
                break
            if self.n_baskets % AT_ONCE == 0:
                PyErr_CheckSignals()
        return self.path_store[:self.end], to_numpy(&self.starts, self.n_baskets + 1, np.uint32)

    cdef int add_other(self, basket, int64_t most_rows) except -1:
        """Add the items of any other iterable, which may be endless."""
        if isinstance(basket, (str, bytes)) or not (hasattr(basket, "__iter__") or hasattr(basket, "__getitem__")):
            raise InputError(
                f"Basket {self.n_baskets} is {basket!r}, not a list of items. "
                "from_lists takes lists such as [['milk', 'bread'], ['milk']]."
            )
        if isinstance(basket, Mapping):
            raise InputError(
                f"Basket {self.n_baskets} is a mapping, not a list of items. For records, such as order lines, "
                "use from_frame(pandas.DataFrame(records), ...). If its keys are the items, pass list(basket)."
            )
        if type(basket) is np.ndarray and basket.dtype.kind in "iuU":
            return self.add_items(basket.ravel().tolist())
        remaining = iter(basket)
        while self.n_rows <= most_rows and (some := list(islice(remaining, AT_ONCE))):
            self.add_items(some)
        return 0
