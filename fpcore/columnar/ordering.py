"""Finds the order that sorts some rows."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_numpy, first_of_each, new_rows, storage


class _Key(NamedTuple):
    values: NDArray[np.integer]
    least: np.integer
    #: How many bits a value takes once `least` is subtracted.
    bits: int


def order_by(*keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """The stable order of rows by integer keys, most significant first. Pass `~key` for descending.

    NumPy sorts values several times as fast as it finds their order. So as many keys as fit are packed into one number,
    above the row's own, and those numbers are sorted. Keys that do not fit get further passes, as in a radix sort.
    """
    n_rows = len(keys[0])
    row_bits = n_rows.bit_length()
    measured = [_Key(key, key.min(), (int(key.max()) - int(key.min())).bit_length()) for key in keys if n_rows]
    waiting = [part for key in measured for part in _narrowed(key, 64 - row_bits) if part.bits]
    order = None
    while waiting:
        this_pass = [waiting.pop()]
        while waiting and row_bits + sum(key.bits for key in this_pass) + waiting[-1].bits <= 64:
            this_pass.append(waiting.pop())
        order = _sort_packed(this_pass, order, row_bits)
    return np.arange(n_rows, dtype=np.int64) if order is None else order


def _narrowed(key: _Key, most_bits: int) -> list[_Key]:
    """The key, or if it is too wide, as times in microseconds are, its high bits and then its lowest `most_bits`."""
    if key.bits <= most_bits:
        return [key]
    digits, zero = np.subtract(key.values, key.least, dtype=np.uint64, casting="unsafe"), np.uint64(0)
    high = _Key(digits >> most_bits, zero, key.bits - most_bits)
    return [*_narrowed(high, most_bits), _Key(digits & ((1 << most_bits) - 1), zero, most_bits)]


def _sort_packed(keys: list[_Key], order: NDArray[np.int64] | None, row_bits: int) -> NDArray[np.int64]:
    """Sort rows that are in `order` by keys that fit in one number, given least significant first."""
    is_narrow = row_bits + sum(key.bits for key in keys) <= 32
    packed: NDArray = np.arange(len(keys[0].values), dtype=np.uint32 if is_narrow else np.uint64)
    shift = row_bits
    for key in keys:
        values = key.values if order is None else key.values.take(order)
        digits = np.subtract(values, key.least, dtype=packed.dtype, casting="unsafe")
        packed |= np.left_shift(digits, shift, out=digits)
        shift += key.bits
    if (packed[1:] < packed[:-1]).any():  # Rows often come in order, and this test is far quicker than a sort.
        packed.sort()
    packed &= (1 << row_bits) - 1
    rows = packed.astype(np.int64) if is_narrow else packed.view(np.int64)
    return rows if order is None else order.take(rows)


def distinct_rows(*keys: NDArray[np.integer]) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The first of each distinct row of integer keys, in their order, and each row's place among those."""
    order = order_by(*keys)
    is_new = new_rows(*(key.take(order) for key in keys))
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_new) - 1
    return order[is_new], places


def best_of_each(n_owners: int, owners: Codes, values: Codes, *keys: NDArray[np.integer]) -> Codes:
    """Each owner's value whose row comes first by the keys, or -1 if it has none. A tie goes to the least value."""
    order = order_by(owners, *keys, values)
    firsts = order[first_of_each(owners[order], 1)]
    best = np.full(n_owners, -1, np.int32)
    best[owners[firsts]] = values[firsts]
    return best


def sort_order(values: pa.Array) -> NDArray[np.int64]:
    """The order of values of any type, none of them NULL."""
    if pa.types.is_integer(values.type):
        return order_by(as_numpy(values, str(values.type)))
    return as_numpy(pc.sort_indices(storage(values)), np.int64)
