"""Decides which of a column's distinct raw values are missing, which are the same value, and how they are ordered."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy, inverse, is_text, over_union
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.equality import EXACT, Equality
from fpcore.columnar.ordering import sort_order
from fpcore.columnar.values import key_array, ordered_array
from fpcore.errors import InputError
from fpcore.model.columns import DecodedValues, Roles

#: Says what a column's distinct raw values mean.
Decoder = Callable[[pa.Array], DecodedValues]


@dataclass(frozen=True)
class CanonicalValues:
    """A column's values, each once and none of them missing."""

    values: pa.Array
    #: Each raw value's place in `values`, or -1 if it is missing. None if every one keeps its place.
    places: Codes | None
    equality: Equality = EXACT

    @property
    def merges(self) -> bool:
        """Whether some raw values are missing or the same."""
        return self.places is not None and len(self.places) > len(self.values)


def decode_plain(values: pa.Array) -> DecodedValues:
    """The decoder for values that are what they seem. NaN is missing, and the two zeros are one value."""
    if not pa.types.is_floating(values.type):
        return DecodedValues(values)
    dtype = np.dtype(f"f{values.type.byte_width}")
    numbers = as_numpy(values, dtype) + dtype.type(0)  # Adding zero turns -0.0 into 0.0.
    missing = np.isnan(numbers) | as_mask(values.is_null())
    cleaned = as_arrow(numbers.astype(np.promote_types(dtype, np.float32)), present=~missing)
    return DecodedValues(cleaned, same=cleaned)


def canonicalize(name: str, raw: pa.Array, decode: Decoder, *, in_order: bool) -> CanonicalValues:
    """Give each real value one place. With `in_order`, places follow the values' order."""
    decoded = decode(raw)
    values = decoded.values
    if not in_order and decoded.same is None and not values.null_count and not pa.types.is_union(values.type):
        # This is the usual basket key, which may have millions of values and needs no work.
        return CanonicalValues(values, None, Equality(decoded.folds))
    present = np.flatnonzero(_is_present(values))
    groups, representatives = _group_equal(name, raw, decoded, present)
    spellings = (
        _merged_spellings(values, present, representatives[groups]) if len(representatives) < len(present) else {}
    )
    equality = Equality(decoded.folds, spellings)
    if in_order:
        order = _value_order(name, decoded, representatives)
        representatives, groups = representatives[order], inverse(order)[groups]
    elif len(representatives) == len(values):
        return CanonicalValues(values, None, equality)
    places = np.full(len(values), -1, np.int32)
    places[present] = groups
    return CanonicalValues(values.take(as_arrow(representatives)), places, equality)


def refuse_distant_dates(name: str, values: pa.Array) -> None:
    """Refuse dates that Python cannot hold, such as DuckDB's `infinity`, since no row could show them."""
    if pa.types.is_date(values.type) or pa.types.is_timestamp(values.type):
        seconds = values.cast(pa.timestamp("s", getattr(values.type, "tz", None)), safe=False)
        moments = as_numpy(seconds, np.int64).view("datetime64[s]")
        if ((moments < np.datetime64(datetime.min, "s")) | (moments > np.datetime64(datetime.max, "s"))).any():
            raise InputError(
                f"Column {name!r} holds a date that is infinite, or outside the years 1 to 9999. Leave it out with "
                "where=, or cast the column to text."
            )


def _is_present(values: pa.Array) -> NDArray[np.bool_]:
    # A union keeps its NULLs in its children, where older PyArrow does not look.
    return over_union(values, _is_present) if pa.types.is_union(values.type) else as_mask(values.is_valid())


def _group_equal(name: str, raw: pa.Array, decoded: DecodedValues, present: NDArray) -> tuple[Codes, NDArray]:
    """The group of each present raw value, and the raw value that stands for each group."""
    if decoded.same is None:
        return np.arange(len(present), dtype=np.int32), present
    codes = ColumnCodes(name)
    groups = codes.encode(decoded.same.take(as_arrow(present)))
    if len(codes) == len(present):
        return groups, present
    # The least spelling stands for its group, whatever order the rows came in.
    spellings = decoded.values if is_text(decoded.values.type) else raw
    by_spelling = sort_order(spellings.take(as_arrow(present)))
    _, firsts = np.unique(groups[by_spelling], return_index=True)
    return groups, present[by_spelling[firsts]]


def _merged_spellings(values: pa.Array, members: NDArray, representatives: NDArray) -> dict[str, str]:
    """Each text that another one stands for, with that other one. A user may name the value by either."""
    if not is_text(values.type):
        return {}
    own, shown = values.take(as_arrow(members)), values.take(as_arrow(representatives))
    differs = pc.not_equal(own, shown)
    return dict(sorted(zip(own.filter(differs).to_pylist(), shown.filter(differs).to_pylist(), strict=True)))


def _value_order(name: str, decoded: DecodedValues, among: NDArray) -> NDArray[np.int64]:
    keys = decoded.values if decoded.order is None else decoded.order
    try:
        return sort_order(keys if len(among) == len(keys) else keys.take(as_arrow(among)))
    except (pa.ArrowTypeError, pa.ArrowNotImplementedError) as error:
        raise InputError(f"Column {name!r} holds {keys.type}, which has no order. Cast it.") from error


def column_array(roles: Roles, name: str, values: Sequence[Any]) -> pa.Array:
    """A column's distinct Python values as an array. Only a basket key may mix types."""
    return (key_array if roles.may_mix_types(name) else ordered_array)(f"Values of {name!r}", values)
