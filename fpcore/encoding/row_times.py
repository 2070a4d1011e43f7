"""Finds each basket's time from the times of its rows."""

from typing import NamedTuple

import numpy as np

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, as_numpy
from fpcore.columnar.codes import recode
from fpcore.encoding.canonical import CanonicalValues
from fpcore.encoding.times import as_timestamps
from fpcore.model.catalog import BasketColumn, BasketTimes

#: In microseconds, as times are.
DAY = 24 * 3600 * 10**6
#: Rows that are less far apart than this may be of one visit, even if midnight comes between them.
LONGER_THAN_A_VISIT = DAY // 2
#: A basket has this time until one of its rows gives an earlier one.
_NEVER = np.iinfo(np.int64).max


class TimeColumns(NamedTuple):
    """The fields of `Catalog` that come from `time=`."""

    times: BasketTimes | None = None
    last_times: BasketTimes | None = None
    runs: BasketColumn | None = None


class RowTimes:
    """Keeps the raw times of each raw basket's rows. Which is the earliest is known only once they are decoded."""

    def __init__(self) -> None:
        self._batches: list[tuple[Codes, Codes]] = []

    def add(self, baskets: Codes, times: Codes) -> None:
        """Take some rows, from any thread. A row that repeats the basket and time of the one before is not kept."""
        is_new = np.ones(len(baskets), np.bool_)
        is_new[1:] = (baskets[1:] != baskets[:-1]) | (times[1:] != times[:-1])
        self._batches.append((baskets[is_new], times[is_new]))

    def finish(
        self, name: str, times: CanonicalValues, time_format: str | None, basket_places: Codes | None, n_baskets: int
    ) -> TimeColumns:
        timestamps = as_timestamps(name, times.values, time_format)
        # The extra last entry of each array is where the code -1, a missing time or basket, leads.
        micros = np.append(np.where(as_mask(timestamps.is_valid()), as_numpy(timestamps, np.int64), _NEVER), _NEVER)
        earliest, latest = np.full(n_baskets + 1, _NEVER), np.full(n_baskets + 1, -_NEVER)
        for baskets, raw_times in self._batches:
            owners, moments = recode(baskets, basket_places), micros[recode(raw_times, times.places)]
            np.minimum.at(earliest, owners, moments)
            np.maximum.at(latest, owners, np.where(moments == _NEVER, -_NEVER, moments))
        present = earliest[:-1] != _NEVER
        places = np.where(present, np.arange(n_baskets, dtype=np.int32), -1)
        first, last = (np.where(present, each[:-1], 0) for each in (earliest, latest))
        return TimeColumns(
            times=BasketTimes(as_arrow(first, timestamps.type), places),
            last_times=BasketTimes(as_arrow(last, timestamps.type), places),
            runs=self._runs(basket_places, n_baskets) if (last - first >= LONGER_THAN_A_VISIT).any() else None,
        )

    def _runs(self, basket_places: Codes | None, n_baskets: int) -> BasketColumn:
        runs = np.zeros(n_baskets + 1, np.int32)
        for baskets, _ in self._batches:
            owners = recode(baskets, basket_places)
            np.add.at(runs, owners[np.diff(owners, prepend=-1) != 0], np.int32(1))
        return BasketColumn(as_arrow(runs[:-1]), np.arange(n_baskets, dtype=np.int32))
