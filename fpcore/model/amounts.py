"""The amounts that `value=` reads, such as each line's revenue, in a form that adds up exactly and in any order.

An amount is a whole number of units, such as cents. It is cut into 32-bit limbs, lowest first, and each limb is held in
64 bits. Amounts are added limb by limb with no carry, which cannot overflow within fpcore's limit on rows. Nearly all
data needs just one limb.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.errors import InputError

#: One row for each amount, and one column for each limb.
Limbs = NDArray[np.int64]

#: A row's amount may have this many digits. Then any sum of them fits the 38 digits of an Arrow decimal.
MAX_DIGITS = 28
_LIMB_BITS = 32
#: An Arrow decimal is this many limbs, in two's complement.
_DECIMAL_LIMBS = 4


@dataclass(frozen=True)
class Amounts:
    #: The amount of each cell of `RankedBaskets.paths`.
    limbs: Limbs
    #: A unit is 10 to the power of minus this.
    scale: int
    #: The type that sums have in a result: int64, float64 or a decimal.
    type: pa.DataType
    #: How many of the rows that were read are negative, for each column that has such rows.
    negative_rows: Mapping[str, int] = field(default_factory=dict)

    def as_column(self, sums: Limbs) -> pa.Array:
        """Sums of these amounts, as a column of a result."""
        words = _carry(sums)
        if pa.types.is_floating(self.type):
            units = words[:, -1].view(np.int32).astype(np.float64)
            for limb in reversed(range(_DECIMAL_LIMBS - 1)):
                units = units * 2.0**_LIMB_BITS + words[:, limb]
            return as_arrow(units / 10.0**self.scale)
        decimals = pa.Array.from_buffers(pa.decimal128(38, self.scale), len(words), [None, pa.py_buffer(words)])
        try:
            return decimals.cast(self.type)
        except pa.ArrowInvalid as error:
            raise InputError(
                "A sum of value= would overflow a 64-bit integer. Make the column a decimal, or use larger units."
            ) from error


def limbs_of(units: pa.Array) -> Limbs:
    """Whole numbers, given as Arrow decimals of 128 bits, in as few limbs as they all need."""
    words = as_numpy(units, f"V{units.type.byte_width}").view(np.int32).reshape(-1, _DECIMAL_LIMBS)
    n_limbs = _DECIMAL_LIMBS
    # A top limb says nothing if it only repeats the sign of the one below.
    while n_limbs > 1 and (words[:, n_limbs - 1] == words[:, n_limbs - 2] >> (_LIMB_BITS - 1)).all():
        n_limbs -= 1
    limbs = words.view(np.uint32)[:, :n_limbs].astype(np.int64)
    limbs[:, -1] = words[:, n_limbs - 1]
    return limbs


def add_at(totals: Limbs, places: NDArray[np.integer], amounts: Limbs) -> None:
    """Add each amount to the total at its place. A limb at a time is NumPy's quick way."""
    for limb in range(totals.shape[1]):
        np.add.at(totals[:, limb], places, amounts[:, limb])


def _carry(sums: Limbs) -> NDArray[np.uint32]:
    """Carry each limb's excess into the next, which gives the words of an Arrow decimal."""
    words = np.empty((len(sums), _DECIMAL_LIMBS), np.uint32)
    carry = np.zeros(len(sums), np.int64)
    for limb in range(_DECIMAL_LIMBS):
        if limb < sums.shape[1]:
            carry += sums[:, limb]
        words[:, limb] = carry
        carry >>= _LIMB_BITS
    return words
