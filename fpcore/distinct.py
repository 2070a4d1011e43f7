"""Settles a column's distinct raw values: which are missing, which are the same, and their order."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from fpcore.arrays import Codes, as_arrow, as_mask, as_numpy, inverse, is_text, starts_of
from fpcore.codes import ColumnCodes
from fpcore.columns import Decoded
from fpcore.errors import InputError
from fpcore.ordering import sort_order

Decoder = Callable[[pa.Array], Decoded]


@dataclass(frozen=True)
class Distinct:
    values: pa.Array
    #: Each raw value's place in `values`, or -1 if it is missing. None if every one keeps its place.
    places: Codes | None

    @property
    def merges(self) -> bool:
        """Whether some raw values are missing or the same."""
        return self.places is not None and len(self.places) > len(self.values)


def decode_plain(values: pa.Array) -> Decoded:
    """Values that need no decoding. NaN is missing, and the two zeros are one value."""
    if not pa.types.is_floating(values.type):
        return Decoded(values)
    dtype = np.dtype(f"f{values.type.byte_width}")
    numbers = as_numpy(values, dtype) + dtype.type(0)
    missing = np.isnan(numbers) | as_mask(values.is_null())
    cleaned = as_arrow(numbers.astype(np.promote_types(dtype, np.float32)), present=~missing)
    return Decoded(cleaned, same=cleaned)


def settle(name: str, raw: pa.Array, decode: Decoder, *, in_order: bool) -> Distinct:
    """Give each real value one place. With `in_order`, places follow the values' order."""
    decoded = decode(raw)
    values = decoded.values
    complete = not (values.null_count or pa.types.is_union(values.type))
    if complete and decoded.same is None:
        if not in_order:
            return Distinct(values, None)
        order = _order(name, decoded, None)
        return Distinct(values.take(as_arrow(order)), inverse(order))

    shown = present = np.flatnonzero(_present(values))
    groups = np.arange(len(shown), dtype=np.int32)
    if decoded.same is not None:
        sameness = ColumnCodes(name)
        groups = sameness.encode(decoded.same.take(as_arrow(present)))
        if len(sameness) < len(present):
            # The least spelling stands for its group, whatever order the rows came in.
            by_spelling = sort_order((values if is_text(values.type) else raw).take(as_arrow(present)))
            shown = present[by_spelling[np.unique(groups[by_spelling], return_index=True)[1]]]
    if in_order:
        order = _order(name, decoded, shown)
        shown, groups = shown[order], inverse(order)[groups]
    elif len(shown) == len(values):
        return Distinct(values, None)
    places = np.full(len(values), -1, np.int32)
    places[present] = groups
    return Distinct(values.take(as_arrow(shown)), places)


def _present(values: pa.Array) -> np.ndarray:
    """A union keeps its NULLs in its children, where older PyArrow does not look."""
    if not pa.types.is_union(values.type):
        return as_mask(values.is_valid())
    children = [as_mask(values.field(kind).is_valid()) for kind in range(values.type.num_fields)]
    starts = starts_of(np.array([len(child) for child in children]))
    return np.concatenate(children)[starts[as_numpy(values.type_codes, np.int8)] + as_numpy(values.offsets, np.int32)]


def _order(name: str, decoded: Decoded, among: np.ndarray | None) -> np.ndarray:
    keys = decoded.values if decoded.order is None else decoded.order
    try:
        return sort_order(keys if among is None else keys.take(as_arrow(among)))
    except (pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {name!r} holds {keys.type}, which has no order. Cast it.") from error
