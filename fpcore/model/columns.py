"""What a source knows about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from fpcore.errors import ArgumentError, InputError, suggest

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """Which columns of a source hold the basket key, the item, the segment and the item's name."""

    basket: tuple[str, ...]
    item: str
    by: tuple[str, ...] = ()
    label: str | None = None

    @classmethod
    def of(cls, basket: Names, item: str, by: Names = None, label: str | None = None) -> Self:
        if not isinstance(item, str):
            raise ArgumentError(f"item must be one column name, not {item!r}.")
        if not isinstance(label, str | None):
            raise ArgumentError(f"label must be one column name, not {label!r}.")
        roles = cls(_names("basket", basket), item, _names("by", by), label)
        if item in roles.key:
            raise ArgumentError(f"{item!r} is the item column, so it cannot be in basket or by too.")
        return roles

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that together tell one basket from another."""
        return tuple(dict.fromkeys(self.by + self.basket))

    @property
    def names(self) -> tuple[str, ...]:
        """Every column to read, once each."""
        label = () if self.label is None else (self.label,)
        return tuple(dict.fromkeys((*self.key, self.item, *label)))

    def is_shown(self, name: str) -> bool:
        """Whether results carry the column's values, which must then have one type and an order."""
        return name in (*self.by, self.item, self.label)


def find_column(name: str, header: Sequence[str]) -> int | None:
    """The place of the column with this name, or else with this name but for letter case and spaces."""
    for fold in (str, lambda text: " ".join(text.casefold().split())):
        places = [place for place, each in enumerate(header) if fold(each) == fold(name)]
        if len(places) > 1:
            raise InputError(f"More than one column is called {name!r}. Rename the others.")
        if places:
            return places[0]
    return None


def find_columns(names: Sequence[str], header: Sequence[str], source: str) -> dict[str, int]:
    places = {}
    for name in names:
        if (place := find_column(name, header)) is None:
            raise InputError(f"There is no column {name!r} in {source}. {suggest(name, header)}")
        places[name] = place
    return places


def _names(argument: str, names: Names) -> tuple[str, ...]:
    listed = [] if names is None else names if isinstance(names, list | tuple) else [names]
    if not all(isinstance(name, str) for name in listed):
        raise ArgumentError(f"{argument} must be a column name or a list of them, not {names!r}.")
    return tuple(dict.fromkeys(map(str, listed)))


@dataclass(frozen=True)
class SqlType:
    """A source column's type, kept so that a result table can have the same one."""

    dialect: str
    #: As DDL spells it, such as `character varying(20)` or `sales.colour`; empty if SQLite declares none.
    name: str
    #: As DDL spells it, quotes included; None for the type's default.
    collation: str | None = None
    #: The PyArrow function under which a value that a user types equals the stored one (citext, char(n)).
    fold: str | None = None


@dataclass(frozen=True)
class DecodedValues:
    """What a column's distinct raw values mean. Each array has one entry for each raw value.

    Sources hand rows to the encoder in whatever form is cheapest, and convert only the distinct values.
    """

    #: The real values. NULL marks one that is missing.
    values: pa.Array
    #: Equal entries mark raw values that are the same value. None if all differ.
    same: pa.Array | None = None
    #: A sort key, where sorting `values` would give the wrong order.
    order: pa.Array | None = None
