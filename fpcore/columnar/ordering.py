"""The order of rows."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_numpy, storage


def order_by(*keys: NDArray[np.integer]) -> NDArray[np.int64]:
    """The stable order of rows by integer keys, most significant first. Pass `~key` for descending.

    NumPy sorts values several times as fast as it finds their order. So as many keys as fit are packed
    into one number, above the row's own.
    """
    n = len(keys[0])
    row_bits, order = n.bit_length(), None
    spans = [(key, key.min(), int(key.max()) - int(key.min())) for key in keys if n]
    waiting = [(key, least, span.bit_length()) for key, least, span in spans if span]
    if any(row_bits + bits > 64 for *_, bits in waiting):
        return np.lexsort(keys[::-1])
    while waiting:
        is_narrow = row_bits + sum(bits for *_, bits in waiting) <= 32
        packed: NDArray = np.arange(n, dtype=np.uint32 if is_narrow else np.uint64)
        shift = row_bits
        while waiting and shift + waiting[-1][2] <= 64:
            key, least, bits = waiting.pop()
            digits = np.subtract(key if order is None else key.take(order), least, dtype=packed.dtype, casting="unsafe")
            packed |= np.left_shift(digits, shift, out=digits)
            shift += bits
        packed.sort()
        packed &= (1 << row_bits) - 1
        rows = packed.astype(np.int64) if is_narrow else packed.view(np.int64)
        order = rows if order is None else order.take(rows)
    return np.arange(n, dtype=np.int64) if order is None else order


def sort_order(values: pa.Array) -> NDArray[np.int64]:
    """The order of values of any type, none of them NULL."""
    if pa.types.is_integer(values.type):
        return order_by(as_numpy(values, str(values.type)))
    return as_numpy(pc.sort_indices(storage(values)), np.int64)
