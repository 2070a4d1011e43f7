"""Numbers the baskets, once the values of their key columns are canonical."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, inverse, new_rows
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.ordering import order_by
from fpcore.encoding.canonical import CanonicalValues
from fpcore.model.columns import Roles

#: What programs and people write for a missing key, perhaps in brackets.
PLACEHOLDER = re.compile(
    r"(?i)^[\s(\[<#_*-]*("
    r"n[/.]?a\.?|na[nt]|nil|none|null|\\n|blank|empty|missing|undefined|unknown|unassigned|anonymous|guest|walk\W?in"
    r"|not[ _]?(set|available|applicable|provided)|[-\u2013\u2014?.]*|0{8}(-0+){4}"
    r")[\s)\]>_*-]*$"
)
#: These stand for no key too, but may as well be real ones.
STAND_IN_NUMBER = re.compile(r"(0+|-1)(\.0+)?")


@dataclass(frozen=True)
class BasketNumbers:
    """Which basket each raw key stands for. Baskets are numbered segment by segment."""

    #: Each raw key's basket, or -1 if part of the key is missing. None if every raw key keeps its number.
    places: Codes | None
    #: For each key column, each basket's place among the column's canonical values.
    columns: dict[str, Codes]
    #: Each segment's first basket, then the number of baskets.
    segment_baskets: NDArray[np.int64]

    def __len__(self) -> int:
        return int(self.segment_baskets[-1])


def number_baskets(roles: Roles, raw_keys: TupleCodes, canonical: Mapping[str, CanonicalValues]) -> BasketNumbers:
    if len(roles.key) == 1:
        (name,) = roles.key
        places, columns = canonical[name].places, {name: np.arange(len(canonical[name].values), dtype=np.int32)}
    else:
        places, columns = _number_composite_keys(roles, raw_keys.distinct(), canonical)
    n_baskets = len(columns[roles.key[0]])
    return BasketNumbers(places, columns, _segment_starts([columns[name] for name in roles.by], n_baskets))


def _number_composite_keys(
    roles: Roles, raw_keys: list[Codes], canonical: Mapping[str, CanonicalValues]
) -> tuple[Codes | None, dict[str, Codes]]:
    columns = [recode(raw, canonical[name].places) for name, raw in zip(roles.key, raw_keys, strict=True)]
    complete = np.logical_and.reduce([column >= 0 for column in columns])
    columns = [column[complete] for column in columns]
    baskets = np.arange(len(columns[0]), dtype=np.int32)
    if any(canonical[name].merges for name in roles.key):
        merged = TupleCodes(len(columns))
        baskets = merged.encode(columns)
        columns = merged.distinct()
    if roles.by:
        order = order_by(*columns[: len(roles.by)])
        baskets, columns = inverse(order)[baskets], [column[order] for column in columns]
    by_name = dict(zip(roles.key, columns, strict=True))
    if not roles.by and len(columns[0]) == len(complete):
        return None, by_name
    places = np.full(len(complete), -1, np.int32)
    places[complete] = baskets
    return places, by_name


def _segment_starts(columns: list[Codes], n_baskets: int) -> NDArray[np.int64]:
    if not columns:
        return np.array([0, n_baskets], np.int64)
    return np.append(np.flatnonzero(new_rows(*columns)), n_baskets)
