"""Finds each basket's time and its customer, from the values in its rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy, take_or_null
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.conversion import convert
from fpcore.encoding.canonical import CanonicalValues
from fpcore.encoding.keys import PLACEHOLDER, STAND_IN_NUMBER, BasketNumbers
from fpcore.encoding.times import NAIVE, ShopTimes, as_timestamps, in_zone, read_dates_and_clocks
from fpcore.errors import InputError, warn
from fpcore.model.catalog import BasketColumn, BasketTimes, Catalog
from fpcore.model.columns import Roles
from fpcore.model.times import DAY

#: Rows that are less far apart than this may be of one visit, even if midnight comes between them.
LONGER_THAN_A_VISIT = DAY // 2
#: A basket has this time until one of its rows gives an earlier one.
_NEVER = np.iinfo(np.int64).max


class TimeColumns(NamedTuple):
    """The fields of `Catalog` that come from `time=`."""

    times: BasketTimes | None = None
    last_times: BasketTimes | None = None
    runs: BasketColumn | None = None


class RowValues:
    """Keeps one column's raw codes for each raw basket's rows. What they say is known only once they are decoded."""

    def __init__(self) -> None:
        self._batches: list[tuple[Codes, Codes]] = []

    def add(self, baskets: Codes, codes: Codes) -> None:
        """Take some rows, from any thread. A row that repeats the basket and code of the one before is not kept."""
        is_new = np.ones(len(baskets), np.bool_)
        is_new[1:] = (baskets[1:] != baskets[:-1]) | (codes[1:] != codes[:-1])
        self._batches.append((baskets[is_new], codes[is_new]))

    def batches(self, column: CanonicalValues, numbers: BasketNumbers) -> Iterator[tuple[Codes, Codes]]:
        """Each row's basket, and its value's place in the column. Either is -1 if it is missing."""
        for baskets, codes in self._batches:
            yield recode(baskets, numbers.places), recode(codes, column.places)


def row_times(roles: Roles, canonical: Mapping[str, CanonicalValues], codes: TupleCodes) -> CanonicalValues:
    """The timestamp of each code, which stands for a raw time, or for a raw date with a raw time of day."""
    columns, notation = [canonical[name] for name in roles.times], roles.notation
    if len(columns) == 1:
        return replace(columns[0], values=as_timestamps(roles.times[0], columns[0].values, notation))
    dates, clocks = columns
    days, since_midnight = read_dates_and_clocks(roles.times, dates.values, clocks.values, notation)
    raw_dates, raw_clocks = codes.distinct()
    days = take_or_null(days, recode(raw_dates, dates.places))
    micros = as_numpy(days, np.int64) + np.append(since_midnight, 0)[recode(raw_clocks, clocks.places)]
    return CanonicalValues(in_zone(as_arrow(micros, NAIVE, as_mask(days.is_valid())), notation.time_zone), None)


def basket_times(rows: RowValues, times: CanonicalValues, numbers: BasketNumbers, roles: Roles) -> TimeColumns:
    timestamps, n_baskets = times.values, len(numbers)
    # The extra last entry of each array is where the code -1, a missing time or basket, leads.
    micros = np.append(np.where(as_mask(timestamps.is_valid()), as_numpy(timestamps, np.int64), _NEVER), _NEVER)
    earliest, latest = np.full(n_baskets + 1, _NEVER), np.full(n_baskets + 1, -_NEVER)
    for owners, places in rows.batches(times, numbers):
        moments = micros[places]
        np.minimum.at(earliest, owners, moments)
        np.maximum.at(latest, owners, np.where(moments == _NEVER, -_NEVER, moments))
    present = earliest[:-1] != _NEVER
    places = np.where(present, np.arange(n_baskets, dtype=np.int32), -1)
    first, last = (np.where(present, each[:-1], 0) for each in (earliest, latest))
    kind = BasketTimes if roles.notation.time_zone is None else ShopTimes
    return TimeColumns(
        times=kind(as_arrow(first, timestamps.type), places),
        last_times=BasketTimes(as_arrow(last, timestamps.type), places),
        runs=_runs(rows, times, numbers) if (last - first >= LONGER_THAN_A_VISIT).any() else None,
    )


def _runs(rows: RowValues, times: CanonicalValues, numbers: BasketNumbers) -> BasketColumn:
    runs = np.zeros(len(numbers) + 1, np.int32)
    for owners, _ in rows.batches(times, numbers):
        np.add.at(runs, owners[np.diff(owners, prepend=-1) != 0], np.int32(1))
    return BasketColumn(as_arrow(runs[:-1]), np.arange(len(numbers), dtype=np.int32))


def with_customers(
    catalog: Catalog, rows: RowValues, name: str, column: CanonicalValues, numbers: BasketNumbers
) -> Catalog:
    """The catalog with each basket's customer, which is the one value in its rows."""
    customers = np.full(len(numbers), -1, np.int32)
    for owners, places in rows.batches(column, numbers):
        is_given = (owners >= 0) & (places >= 0)
        owners, places = owners[is_given], places[is_given]
        earlier = customers[owners]
        customers[owners] = places
        others = np.where(earlier >= 0, earlier, customers[owners])
        for row in np.flatnonzero(others != places)[:1]:
            one, other = (column.values[int(each[row])].as_py() for each in (others, places))
            raise InputError(
                f"The basket {catalog.basket_key(int(owners[row]))!r} has two customers, {one!r} and {other!r}. "
                f"If each customer's orders are numbered apart, pass basket={[name, *catalog.keys]}."
            )
    keys = column.values
    # Guests turn a pandas column of whole numbers into floats, and a shop knows no customer 17850.0.
    if pa.types.is_floating(keys.type) and name not in catalog.sql_types:
        whole = convert(keys, pa.int64())
        keys = keys if whole.null_count else whole
    _warn_of_guest_key(name, keys, customers)
    return replace(catalog, customers=BasketColumn(keys, customers), customer_column=name)


def _warn_of_guest_key(name: str, values: pa.Array, customers: Codes) -> None:
    counts = np.bincount(customers[customers >= 0], minlength=1)
    most = int(counts.max())
    if most < 2 or np.count_nonzero(counts == most) > 1:
        return
    key = values[int(counts.argmax())].as_py()
    if STAND_IN_NUMBER.fullmatch(str(key)) or PLACEHOLDER.match(str(key)):
        warn(
            f"The customer {key!r} has the most baskets, {most:,}. If that key stands for guests, make it missing: "
            f"with NULLIF on {name!r} in a query, or for a text file with null_values={[str(key)]}."
        )
