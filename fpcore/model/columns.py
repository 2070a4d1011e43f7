"""What a source knows about its columns."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import pyarrow as pa

from fpcore.errors import ArgumentError, InputError, suggest
from fpcore.model.notation import Notation

Names = str | Sequence[str] | None


@dataclass(frozen=True)
class Roles:
    """Which columns of a source hold the basket key, the item, and the other things that a row can say."""

    basket: tuple[str, ...]
    item: str
    #: The columns whose values divide the baskets into segments.
    by: tuple[str, ...] = ()
    #: The column of item names.
    label: str | None = None
    time: str | None = None
    #: The column of the time of day, where `time` holds only the date.
    clock: str | None = None
    customer: str | None = None
    category: str | None = None
    #: The column of amounts, such as revenue. With `quantity`, a row's amount is the product of the two.
    value: str | None = None
    quantity: str | None = None
    notation: Notation = field(default_factory=Notation)

    @classmethod
    def of(
        cls,
        basket: Names,
        item: str,
        by: Names = None,
        label: str | None = None,
        *,
        time: Names = None,
        time_format: Names = None,
        time_unit: str | None = None,
        time_zone: Any = None,
        decimal: str | None = None,
        customer: str | None = None,
        category: str | None = None,
        value: str | None = None,
        quantity: str | None = None,
    ) -> Self:
        """The roles that a user's arguments give, once those are checked."""
        if not isinstance(item, str):
            raise ArgumentError(f"item must be one column name, not {item!r}.")
        optional = {"label": label, "customer": customer, "category": category, "value": value, "quantity": quantity}
        for argument, name in optional.items():
            if not isinstance(name, str | None):
                raise ArgumentError(f"{argument} must be one column name, not {name!r}.")
        times = _names("time", time)
        if len(times) > 2:
            raise ArgumentError(f"time= must be one column, or a date's and then a time of day's, not {time!r}.")
        notation = Notation.of(decimal=decimal, time_format=time_format, time_unit=time_unit, time_zone=time_zone)
        if not (times or notation.is_iso):
            argument = "time_unit" if time_format is None else "time_format"
            raise ArgumentError(f"{argument}= says how to read the time column, so time= is needed too.")
        if len(times) == 2:
            notation = notation.for_two_columns()
        if quantity is not None and value is None:
            raise ArgumentError(
                "quantity= multiplies value=, so that is needed too. To add up units, give it as value=."
            )
        optional |= dict(zip(("time", "clock"), times, strict=False))
        roles = cls(_names("basket", basket), item, _names("by", by), notation=notation, **optional)
        if item in roles.key:
            raise ArgumentError(f"{item!r} is the item column, so it cannot be in basket or by too.")
        if item == customer:
            raise ArgumentError(f"{item!r} is the item column, so it cannot be the customer's too.")
        return roles

    @property
    def key(self) -> tuple[str, ...]:
        """The columns that together tell one basket from another."""
        return tuple(dict.fromkeys(self.by + self.basket))

    @property
    def names(self) -> tuple[str, ...]:
        """Every column to read, once each."""
        names = (*self.key, self.item, self.label, *self.times, self.customer, self.category, *self.factors)
        return tuple(dict.fromkeys(name for name in names if name is not None))

    @property
    def per_basket(self) -> tuple[str, ...]:
        """The columns that describe a whole basket: its key, its segment, its time and its customer."""
        return tuple(dict.fromkeys(name for name in (*self.key, *self.times, self.customer) if name is not None))

    @property
    def has_events(self) -> bool:
        """Whether each row is a basket even if it holds just one item, as in a log."""
        return not self.basket and self.customer is not None and self.time is not None

    @property
    def times(self) -> tuple[str, ...]:
        """The columns that together give a row's time."""
        return tuple(name for name in (self.time, self.clock) if name is not None)

    @property
    def factors(self) -> tuple[str, ...]:
        """The columns whose product is a row's amount."""
        return tuple(name for name in (self.value, self.quantity) if name is not None)

    @property
    def per_item(self) -> dict[str, str]:
        """The columns that describe a row's one item, by argument. They cannot go with a list of items."""
        columns = {"label": self.label, "category": self.category, "value": self.value}
        return {argument: name for argument, name in columns.items() if name is not None}

    def is_shown(self, name: str) -> bool:
        """Whether results carry the column's values, which must then have one type and an order."""
        return name in (*self.by, self.item, self.label, self.category)

    def may_mix_types(self, name: str) -> bool:
        """Whether the column only tells baskets apart, so that its values need no common type."""
        return not self.is_shown(name) and name not in (*self.times, *self.factors)


def quote(name: str) -> str:
    """A name as standard SQL spells it."""
    return '"' + name.replace('"', '""') + '"'


def folded_name(name: str) -> str:
    """A column's name in a form that ignores letter case and spacing."""
    return " ".join(name.casefold().split())


def find_column(name: str, header: Sequence[str]) -> int | None:
    """The place of the column with this name, or else with this name but for letter case and spaces."""
    for fold in (str, folded_name):
        places = [place for place, each in enumerate(header) if fold(each) == fold(name)]
        if len(places) > 1:
            raise InputError(f"More than one column is called {name!r}. Rename the others.")
        if places:
            return places[0]
    return None


def find_columns(names: Sequence[str], header: Sequence[str], source: str) -> dict[str, int]:
    """The place of each named column in the header. A column that is not there is an error."""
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
    #: The name in `columnar.equality.FOLDS` under which a value that a user types equals the stored one.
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
    #: The names in `columnar.equality.FOLDS` under which the source calls two texts equal. A user may then name a
    #: value by a spelling that no row has.
    folds: tuple[str, ...] = ()
