"""What the integers in `RankedBaskets` stand for, and where they came from."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, time
from functools import cached_property
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, marks_of, storage, take_or_null
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.equality import EXACT, Equality, find, places_in
from fpcore.columnar.values import Named, as_list, as_named, frame_columns, is_frame
from fpcore.errors import ArgumentError, Hinted
from fpcore.model.columns import SqlType
from fpcore.model.inputs import Inputs
from fpcore.model.names import warn_of_misses
from fpcore.model.notation import named_zone
from fpcore.model.ranked import RankedBaskets
from fpcore.model.times import DAY, HOUR, MICROSECOND, day_of, end_of_feed

#: The basket key of a source that has one basket a row: the row's number, from 0.
ROW_NUMBER = "(row)"
#: Every zone's midnight is at some quarter of an hour in UTC.
_MIDNIGHT_STEP = HOUR // 4

#: Some baskets, as marks or as their numbers.
Chosen = NDArray[np.bool_] | NDArray[np.int64]


@dataclass(frozen=True)
class BasketColumn:
    """A column that has a value for each basket. Any field of `Catalog` that is one follows a choice of baskets."""

    #: Some may be no basket's.
    values: pa.Array
    #: Each basket's place in `values`, or -1 if it has no value.
    places: Codes

    @cached_property
    def present(self) -> NDArray[np.bool_]:
        """Marks the baskets that have a value."""
        return self.places >= 0

    @property
    def n_distinct(self) -> int:
        """How many of the values are some basket's."""
        return int(np.count_nonzero(marks_of(self.places, len(self.values))))

    def of_baskets(self, kept: Chosen) -> Self:
        return replace(self, places=self.places[kept])


class BasketTimes(BasketColumn):
    """A column of timestamps in microseconds."""

    @cached_property
    def micros(self) -> NDArray[np.int64]:
        """Microseconds since 1970, in UTC if there is a zone, and otherwise by the source's clock. 0 where absent."""
        return np.append(as_numpy(self.values, np.int64), 0)[self.places]

    @property
    def zone(self) -> str | None:
        """The time zone as Arrow names it, or None if the times are naive."""
        return self.values.type.tz

    def micros_for_waits(self) -> NDArray[np.int64]:
        """As `micros`, but dates in a zone go by its calendar, so that a change of the clocks lengthens no wait."""
        if self.zone is None or "/" not in self.zone or (self.micros % _MIDNIGHT_STEP).any():
            return self.micros
        moments, places = np.unique(self.micros[self.present], return_inverse=True)
        zone, epoch = named_zone(self.zone), datetime(1970, 1, 1, tzinfo=UTC)
        with suppress(OverflowError):  # A placeholder in the year 1 has no time in UTC.
            local = [(epoch + int(moment) * MICROSECOND).astimezone(zone) for moment in moments]
            if all(each.time() == time.min for each in local):
                days = np.zeros_like(self.micros)
                days[self.present] = np.array([(each.date() - epoch.date()).days for each in local])[places]
                return days * DAY
        return self.micros

    def day(self, basket: int) -> np.datetime64:
        return day_of(self.micros[basket])

    def latest(self) -> datetime | None:
        """The latest time that is not ahead or a stray, or the present if all are ahead. A date counts as its end."""
        now = datetime.now(None if self.zone is None else UTC)
        epoch, micros = datetime(1970, 1, 1, tzinfo=now.tzinfo), self.micros[self.present]
        past = micros[micros <= (now - epoch) // MICROSECOND]
        if not len(past):
            return now if len(micros) else None
        latest = max(end_of_feed(past), (datetime.min.replace(tzinfo=now.tzinfo) - epoch) // MICROSECOND)
        if self.zone in (None, "UTC"):
            are_dates = latest % DAY == 0 and not (past % DAY).any()
        else:  # A zone's midnight moves by an hour in summer.
            is_daily = bool(np.isin((past - latest) % DAY, (0, HOUR, DAY - HOUR)).all())
            are_dates = is_daily and latest % _MIDNIGHT_STEP == 0
        return epoch + (latest + (DAY - 1 if are_dates else 0)) * MICROSECOND


@dataclass(frozen=True)
class AttributeColumns(BasketColumn):
    """The columns of a table of attributes. A basket's value is a list of its cells' columns, which ends with -1.

    They stay as they were read, so that excluding an item does not make its cells look blank.
    """

    items: pa.Array
    #: The column of each of `items`.
    columns: Codes

    @classmethod
    def of(cls, ranked: RankedBaskets, items: pa.Array, columns: Codes) -> Self:
        cells = recode(ranked.paths, columns[ranked.rank_items])
        rows = pa.LargeListArray.from_arrays(as_arrow(ranked.starts.astype(np.int64)), as_arrow(cells))
        return cls(rows, np.arange(len(rows), dtype=np.int32), items, columns)


@dataclass(frozen=True)
class Categories:
    """Each item's category."""

    #: The categories, in value order.
    values: pa.Array
    #: Each item code's place in `values`, or -1 if the item has no category.
    codes: Codes
    sql_type: SqlType | None = None
    equality: Equality = EXACT


@dataclass(frozen=True)
class Variants:
    """The items that were rolled up, sold or not, and each one's parent. Only the parents are in the catalog."""

    items: pa.Array
    parents: pa.Array

    def parents_of(self, wanted: Named, equality: Equality) -> pa.Array:
        """The parent of each of these, or NULL for one that is no variant."""
        return take_or_null(self.parents, find(wanted, self.items, equality))


@dataclass(frozen=True)
class Catalog:
    #: The items in value order. An item's code is its place here. Some may be in no basket.
    items: pa.Array
    #: The columns of the basket key, by name.
    keys: Mapping[str, BasketColumn]
    #: The name of the table or the file that was read.
    source: str
    rows_read: int
    item_column: str = "item"
    #: Each item code's name, or NULL.
    labels: pa.Array | None = None
    #: Each `by` column's value for each segment. Segments are in value order.
    segments: Mapping[str, pa.Array] = field(default_factory=dict)
    #: Each column's type by its name, where the source is a database.
    sql_types: Mapping[str, SqlType] = field(default_factory=dict)
    #: How many rows were dropped for each reason.
    dropped: Mapping[str, int] = field(default_factory=dict)
    #: Whether `where=` chose the rows. Its text is not kept, since it may name what was left out.
    has_condition: bool = False
    inputs: Inputs = field(default_factory=Inputs)
    #: How long each stage of reading took.
    seconds: Mapping[str, float] = field(default_factory=dict)
    #: When each basket was bought: the earliest time of its rows.
    times: BasketTimes | None = None
    #: The latest time of each basket's rows.
    last_times: BasketTimes | None = None
    #: In how many separate runs of rows each basket came. It is counted only where some basket outlasts a visit.
    runs: BasketColumn | None = None
    #: Who bought each basket. A basket that has no value is a guest's.
    customers: BasketColumn | None = None
    customer_column: str = "customer"
    #: What a count of these baskets is a count of.
    unit: Literal["baskets", "customers"] = "baskets"
    #: Where the source is a table in which each item belongs to one column.
    attributes: AttributeColumns | None = None
    categories: Categories | None = None
    #: Marks the item codes that `with_categories` named, sold or not, bar those that are excluded.
    known: NDArray[np.bool_] | None = None
    #: The items that were excluded, sold or not. It lets them stay excluded when `with_categories` comes later.
    excluded: pa.Array | None = None
    variants: Variants | None = None
    #: How the source was read, such as one basket a line. It is None where there was no choice.
    layout: str | None = None
    #: Which texts the source calls equal, by column name.
    equalities: Mapping[str, Equality] = field(default_factory=dict)

    @property
    def has_keys(self) -> bool:
        """Whether the source names its baskets. If not, their keys are their positions."""
        return bool(self.keys) and ROW_NUMBER not in self.keys

    @property
    def item_equality(self) -> Equality:
        return self.equality(self.item_column)

    def equality(self, column: str) -> Equality:
        return self.equalities.get(column, EXACT)

    def require_categories(self, purpose: str) -> Categories:
        if self.categories is None:
            raise ArgumentError(
                Hinted(
                    f"{purpose} needs each item's category.",
                    python="Read the baskets with category=, or call with_categories().",
                    command="Give --category, --categories-file or --categories-query.",
                )
            )
        return self.categories

    def require_customers(self, purpose: str) -> BasketColumn:
        if self.customers is None:
            raise ArgumentError(f"{purpose} needs each basket's customer. Name its column with customer=.")
        return self.customers

    def require_times(self, purpose: str) -> BasketTimes:
        if self.times is None:
            cause = f"{purpose} needs each basket's time."
            if self.unit == "customers":
                raise ArgumentError(
                    Hinted(
                        f"{cause} A customer's joined baskets have none, so leave out",
                        python="by_customer().",
                        command="--by-customer.",
                    )
                )
            raise ArgumentError(f"{cause} Name its column with time=.")
        return self.times

    def of_baskets(self, kept: Chosen) -> Self:
        """The catalog of only some baskets."""
        columns: dict[str, Any] = {
            name: column.of_baskets(kept) for name, column in vars(self).items() if isinstance(column, BasketColumn)
        }
        return replace(self, keys={name: column.of_baskets(kept) for name, column in self.keys.items()}, **columns)

    def with_items(self, items: pa.Array, new_codes: Codes) -> Self:
        """The catalog of a longer list of items, in which the present ones have these codes."""
        old_codes = np.full(len(items), -1, np.int32)
        old_codes[new_codes] = np.arange(len(new_codes))
        return replace(
            self,
            items=items,
            labels=None if self.labels is None else take_or_null(self.labels, old_codes),
            categories=self.categories and replace(self.categories, codes=recode(old_codes, self.categories.codes)),
            known=None if self.known is None else marks_of(new_codes[self.known], len(items)),
        )

    def find_items(self, items: pa.Array) -> Codes:
        """The code of each item of other baskets, such as carts or an earlier period, or -1 if it is unknown."""
        return find(items, self.items, self.item_equality)

    def find_products(self, argument: str, wanted: Named) -> Codes:
        """The code of each item in a user's argument, or -1. A variant that was rolled up has its parent's."""
        codes = places_in(argument, wanted, self.items, self.item_equality)
        if self.variants is None:
            return codes
        return np.where(codes >= 0, codes, self.find_items(self.variants.parents_of(wanted, self.item_equality)))

    def mark_excluded(self) -> NDArray[np.bool_]:
        return marks_of(self.find_items(self.items[:0] if self.excluded is None else self.excluded), len(self.items))

    def item_codes(self, argument: str, wanted: Any) -> Codes:
        """The code of each item that a user named. It is -1, with a warning, for a name that matches no item."""
        wanted = as_named(argument, wanted)
        codes = places_in(argument, wanted, self.items, self.item_equality)
        if len(self.items):
            warn_of_misses(argument, wanted, codes < 0, "item", self.items, self.labels)
        return codes

    def mark_items(self, argument: str, allowed: Any) -> NDArray[np.bool_]:
        """Marks the codes of the items that a user allows.

        A stock list normally names some items that were never sold, so this warns only if no name matches.
        """
        allowed = as_named(argument, allowed)
        codes = self.find_products(argument, allowed)
        if len(self.items) and (codes < 0).all():
            warn_of_misses(argument, allowed, codes < 0, "item", self.items, self.labels)
        return marks_of(codes, len(self.items))

    def mark_baskets(self, argument: str, wanted: Any) -> NDArray[np.bool_]:
        """Marks the baskets that have these keys, in any segment. A key that matches none gets a warning.

        A composite key is a tuple, or a row of a frame that has the key's columns.
        """
        columns = list(self.keys.values())
        wanted = as_named(argument, wanted) if len(columns) == 1 else self._key_tuples(argument, wanted)
        parts = [wanted] if len(columns) == 1 else [[key[i] for key in wanted] for i in range(len(columns))]
        places = [
            places_in(argument, part, column.values, self.equality(name))
            for part, (name, column) in zip(parts, self.keys.items(), strict=True)
        ]
        tuples = TupleCodes(len(columns))
        held, named = tuples.encode([column.places for column in columns]), tuples.encode(places)
        if len(held):
            warn_of_misses(argument, wanted, ~np.isin(named, held), "basket", columns[0].values)
        return np.isin(held, named)

    def _key_tuples(self, argument: str, wanted: Any) -> list[Any]:
        if is_frame(wanted) and (columns := dict(frame_columns(wanted))).keys() == self.keys.keys():
            return list(zip(*(as_list(columns[name]) for name in self.keys), strict=True))
        keys = as_list(wanted, argument)
        if not all(isinstance(key, tuple | list) and len(key) == len(self.keys) for key in keys):
            raise ArgumentError(f"{argument}= must be a list of ({', '.join(self.keys)}) tuples.")
        return keys

    def basket_key(self, basket: int) -> Any:
        """A basket's key as a Python value, or as a tuple of them if it is composite."""
        parts = tuple(column.values[int(column.places[basket])].as_py() for column in self.keys.values())
        return parts[0] if len(parts) == 1 else parts

    def segment_key(self, segment: int) -> dict[str, Any]:
        """A segment's value in each `by` column."""
        return {name: values[segment].as_py() for name, values in self.segments.items()}

    def largest_baskets(self, sizes: NDArray, n: int, first: int = 0) -> list[tuple[Any, int]]:
        """The keys and sizes of the `n` largest baskets, of those numbered from `first` that have `sizes`."""
        if not len(sizes):
            return []
        n = min(n, len(sizes))
        baskets = np.flatnonzero(sizes >= np.partition(sizes, -n)[-n])
        # Ties go by key, since the baskets' own order follows the rows'. Keys of mixed types have no order.
        sort_keys = {"size": as_arrow(-sizes[baskets].astype(np.int64))}
        for column in self.keys.values():
            if not pa.types.is_union(column.values.type):
                sort_keys[f"key {len(sort_keys)}"] = storage(
                    column.values.take(as_arrow(column.places[first + baskets]))
                )
        order = pc.sort_indices(pa.table(sort_keys), [(name, "ascending") for name in sort_keys])[:n].to_pylist()
        return [(self.basket_key(first + basket), int(sizes[basket])) for basket in baskets[order]]
