"""Finds values that come from elsewhere among a column's own, by the equality of the column's source."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from decimal import Decimal
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy, inverse, is_text, storage, text_array
from fpcore.columnar.codes import recode
from fpcore.columnar.conversion import convert
from fpcore.columnar.ordering import sort_order
from fpcore.columnar.values import Named, as_list, is_missing
from fpcore.errors import ArgumentError


def _without_accents(texts: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(pc.utf8_normalize(texts, "NFD"), r"\p{Mn}", "")


def _as_it_looks(texts: pa.Array) -> pa.Array:
    """An accent can be part of its letter or follow it, and a space can be no-break."""
    if not pc.string_is_ascii(texts).false_count:
        return texts
    return pc.replace_substring_regex(pc.utf8_normalize(texts, "NFC"), r"[\x{a0}\x{202f}]", " ")


#: The ways in which a source can call different texts equal. Result files hold these names, so they must stay.
FOLDS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "ascii_lower": pc.ascii_lower,
    "utf8_lower": pc.utf8_lower,
    "ascii_rtrim_whitespace": pc.ascii_rtrim_whitespace,
    "utf8_rtrim_whitespace": pc.utf8_rtrim_whitespace,
    "utf8_trim_whitespace": pc.utf8_trim_whitespace,
    "nfc": _as_it_looks,
    "float_ids": partial(pc.replace_substring_regex, pattern=r"^(-?\d+)\.0+$", replacement=r"\1"),
    "without_accents": _without_accents,
}


@dataclass(frozen=True)
class Equality:
    """Which texts a source calls equal, besides those with the same bytes. JSON can hold its fields."""

    #: Texts are equal if they are the same after these `FOLDS`.
    folds: tuple[str, ...] = ()
    #: The spellings that the source merged into another, each with the one that stands for it. This covers what no
    #: fold can imitate, such as a database's collation.
    spellings: Mapping[str, str] = field(default_factory=dict)

    def fold(self, values: pa.Array) -> pa.Array:
        """The values in a form in which those that look alike, or that the folds call equal, are the same."""
        if is_text(values.type):
            values = _as_it_looks(values)
            for name in self.folds:
                values = FOLDS[name](values)
        return values

    def __or__(self, theirs: "Equality") -> "Equality":
        """The equality by which to find the values of another source, which may fold texts in ways of its own."""
        return replace(self, folds=tuple(dict.fromkeys((*self.folds, *theirs.folds))))


#: The equality of a source that compares bytes.
EXACT = Equality()


def find(wanted: Named, values: pa.Array, equality: Equality = EXACT) -> Codes:
    """The place in `values` of each wanted value, or -1. Every value that comes from elsewhere is matched here.

    Wanted values are first converted to the type of `values`. A text that is spelt exactly so wins over any other.
    """
    if pa.types.is_union(values.type):
        return _find_in_union(wanted, values)
    given, wanted = wanted, convert(wanted, values.type)
    places = _index_in(wanted, values)
    if not is_text(values.type):
        return places
    if (spelled := _decimals_as_spelled(given)) is not None:
        exact = _index_in(spelled.cast(values.type), values)
        places = np.where(exact >= 0, exact, places)
    if equality.spellings:
        merged = text_array(list(equality.spellings)).cast(values.type)
        shown = text_array(list(equality.spellings.values())).cast(values.type)
        places = np.where(places >= 0, places, recode(_index_in(wanted, merged), _index_in(shown, values)))
    if len(missed := np.flatnonzero(places < 0)):
        places[missed] = _index_in(equality.fold(wanted.take(as_arrow(missed))), equality.fold(values))
    return places


def places_in(argument: str, wanted: Named, values: pa.Array, equality: Equality = EXACT) -> Codes:
    """Like `find`, for the values of a user's argument. It refuses them if none even has the right type."""
    places = find(wanted, values, equality)
    if not (places >= 0).any():
        check_type(argument, wanted, values)
    return places


def check_type(argument: str, wanted: Named, values: pa.Array) -> None:
    if len(values) and not pa.types.is_union(values.type) and convert(wanted, values.type).null_count == len(wanted):
        for value in as_list(wanted):
            if not is_missing(value):
                raise ArgumentError(f"{argument}= must hold values of type {values.type}, not {value!r}.")


def _decimals_as_spelled(wanted: Named) -> pa.Array | None:
    """Decimals as text with their trailing zeros, which converting drops. It is None if they are not all decimals."""
    if not isinstance(wanted, list):
        return wanted.cast(pa.string()) if pa.types.is_decimal(wanted.type) else None
    return text_array(list(map(str, wanted))) if wanted and all(isinstance(each, Decimal) for each in wanted) else None


def _index_in(wanted: pa.Array, values: pa.Array) -> Codes:
    found = pc.index_in(storage(wanted), storage(values), skip_nulls=True)
    return np.where(as_mask(found.is_valid()), as_numpy(found, np.int32), np.int32(-1))


def _find_in_union(wanted: Named, values: pa.Array) -> Codes:
    """Keys of mixed types match as they are, or else by their text. Arrow cannot search a union."""
    exact = {value: place for place, value in enumerate(values.to_pylist())}
    places = {str(value): place for value, place in exact.items()} | exact
    return np.array([places.get(value, -1) for value in as_list(wanted)], np.int32)


@dataclass(frozen=True)
class JoinedValues:
    values: pa.Array
    #: The place in `values` of each of our values.
    ours: Codes
    #: The place in `values` of each of their values, or -1 for a NULL.
    theirs: Codes


def join_values(ours: pa.Array, theirs: pa.Array, equality: Equality) -> JoinedValues:
    """Our values, which are distinct and in order, with those of theirs that we lack. Both have the same type."""
    is_new = (find(theirs, ours, equality) < 0) & as_mask(theirs.is_valid())
    new = theirs.take(as_arrow(np.flatnonzero(is_new)))
    new = new.take(as_arrow(sort_order(new)))
    # Of the spellings that our source would call equal, the least stands for all.
    folded = equality.fold(new)
    new = new.take(as_arrow(np.flatnonzero(find(folded, folded) == np.arange(len(new)))))

    values = pa.concat_arrays([ours, new])
    order = sort_order(values)
    if (np.diff(order[order < len(ours)]) < 0).any():
        # Our source has an order of its own, as an enum does. It says nothing of the new values, so they come last.
        order = np.arange(len(values))
    values = values.take(as_arrow(order))
    return JoinedValues(values, inverse(order)[: len(ours)], find(theirs, values, equality))
