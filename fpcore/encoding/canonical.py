"""Settles a column's distinct raw values: which are missing, which are the same, and their order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy, inverse, is_text, starts_of
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.ordering import sort_order
from fpcore.columnar.values import key_array, ordered_array
from fpcore.errors import InputError
from fpcore.model.columns import DecodedValues, Roles

Decoder = Callable[[pa.Array], DecodedValues]


@dataclass(frozen=True)
class CanonicalValues:
    values: pa.Array
    #: Each raw value's place in `values`, or -1 if it is missing. None if every one keeps its place.
    places: Codes | None

    @property
    def merges(self) -> bool:
        """Whether some raw values are missing or the same."""
        return self.places is not None and len(self.places) > len(self.values)


def decode_plain(values: pa.Array) -> DecodedValues:
    """Values that need no decoding. NaN is missing, and the two zeros are one value."""
    if not pa.types.is_floating(values.type):
        return DecodedValues(values)
    dtype = np.dtype(f"f{values.type.byte_width}")
    numbers = as_numpy(values, dtype) + dtype.type(0)
    missing = np.isnan(numbers) | as_mask(values.is_null())
    cleaned = as_arrow(numbers.astype(np.promote_types(dtype, np.float32)), present=~missing)
    return DecodedValues(cleaned, same=cleaned)


def canonicalize(name: str, raw: pa.Array, decode: Decoder, *, in_order: bool) -> CanonicalValues:
    """Give each real value one place. With `in_order`, places follow the values' order."""
    decoded = decode(raw)
    values = decoded.values
    complete = not (values.null_count or pa.types.is_union(values.type))
    if complete and decoded.same is None:
        if not in_order:
            return CanonicalValues(values, None)
        order = _order(name, decoded, None)
        return CanonicalValues(values.take(as_arrow(order)), inverse(order))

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
        return CanonicalValues(values, None)
    places = np.full(len(values), -1, np.int32)
    places[present] = groups
    return CanonicalValues(values.take(as_arrow(shown)), places)


def _present(values: pa.Array) -> np.ndarray:
    """A union keeps its NULLs in its children, where older PyArrow does not look."""
    if not pa.types.is_union(values.type):
        return as_mask(values.is_valid())
    children = [as_mask(values.field(kind).is_valid()) for kind in range(values.type.num_fields)]
    starts = starts_of(np.array([len(child) for child in children]))
    return np.concatenate(children)[starts[as_numpy(values.type_codes, np.int8)] + as_numpy(values.offsets, np.int32)]


def _order(name: str, decoded: DecodedValues, among: np.ndarray | None) -> np.ndarray:
    keys = decoded.values if decoded.order is None else decoded.order
    try:
        return sort_order(keys if among is None else keys.take(as_arrow(among)))
    except (pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {name!r} holds {keys.type}, which has no order. Cast it.") from error


def column_array(roles: Roles, name: str, values: Sequence[Any]) -> pa.Array:
    """A column's distinct values. Only a basket key may mix types."""
    return (ordered_array if roles.is_shown(name) else key_array)(f"Values of {name!r}", values)
