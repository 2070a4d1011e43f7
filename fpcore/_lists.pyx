"""Walks Python lists of items, with no Python call for each item."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from libc.stdint cimport int32_t, int64_t, uint32_t

from fpcore._buffer cimport Buffer, release, reserve, reserve_zeroed, to_numpy

from fpcore.errors import InputError

cdef enum:
    SMALL = 1 << 20  # integers below this skip the dictionary


cdef inline int32_t code_of(object item, dict codes, list items, object is_missing) except -2:
    """The item's code, or -1 if it is missing."""
    try:
        code = codes.get(item)
    except TypeError as error:
        raise InputError(f"{item!r} cannot be an item: {error}. Use numbers or text.") from None
    if code is None:
        if type(item) is not str and type(item) is not int and is_missing(item):
            return -1
        code = codes[item] = len(items)
        items.append(item)
    return code


def encode_lists(baskets, is_missing, int64_t most_rows, int64_t most_baskets):
    """Return paths of item codes and their starts (see `Ranked`), the items by code, and the rows read.

    Stops as soon as either limit is passed.
    """
    cdef dict codes = {}
    cdef list items = []
    cdef Buffer paths = Buffer(NULL, 0), starts = Buffer(NULL, 0), small_codes = Buffer(NULL, 0)
    cdef int64_t n_rows = 0, n_baskets = 0, end = 1, number
    cdef int32_t* known
    cdef int32_t code
    cdef int overflow = 0
    try:
        (<int32_t*>reserve(&paths, 1, sizeof(int32_t)))[0] = -1
        (<uint32_t*>reserve(&starts, 1, sizeof(uint32_t)))[0] = 1
        for basket in baskets:
            if type(basket) is not list and (
                isinstance(basket, (str, bytes))
                or not (hasattr(basket, "__iter__") or hasattr(basket, "__getitem__"))
            ):
                raise InputError(
                    f"Basket {n_baskets} is {basket!r}, not a list of items. "
                    "from_lists takes lists such as [['milk', 'bread'], ['milk']]."
                )
            for item in basket:
                number = PyLong_AsLongLongAndOverflow(item, &overflow) if PyLong_CheckExact(item) else -1
                if 0 <= number < SMALL:
                    known = <int32_t*>reserve_zeroed(&small_codes, number + 1, sizeof(int32_t)) + number
                    if not known[0]:
                        known[0] = code_of(item, codes, items, is_missing) + 1
                    code = known[0] - 1
                else:
                    code = code_of(item, codes, items, is_missing)
                (<int32_t*>reserve(&paths, end + 1, sizeof(int32_t)))[end] = code
                end += code >= 0
                n_rows += 1
                if n_rows > most_rows:
                    break
            (<int32_t*>reserve(&paths, end + 1, sizeof(int32_t)))[end] = -1
            end += 1
            n_baskets += 1
            (<uint32_t*>reserve(&starts, n_baskets + 1, sizeof(uint32_t)))[n_baskets] = <uint32_t>end
            if n_rows > most_rows or n_baskets > most_baskets:
                break
            if n_baskets % 4096 == 0:
                PyErr_CheckSignals()
        return to_numpy(&paths, end, np.int32), to_numpy(&starts, n_baskets + 1, np.uint32), items, n_rows
    finally:
        release(&paths)
        release(&starts)
        release(&small_codes)
