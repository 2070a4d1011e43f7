"""Finds each basket's time from the times of its rows."""

import numpy as np

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy
from fpcore.columnar.codes import recode
from fpcore.encoding.canonical import CanonicalValues
from fpcore.encoding.times import as_timestamps
from fpcore.model.catalog import BasketTimes

#: A basket has this time until one of its rows gives an earlier one.
_NEVER = np.iinfo(np.int64).max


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
    ) -> tuple[BasketTimes, BasketTimes]:
        """Each basket's earliest time, and its latest."""
        timestamps = as_timestamps(name, times.values, time_format)
        # The extra last entry of each array is where the code -1, a missing time or basket, leads.
        micros = np.append(as_numpy(timestamps, np.int64), _NEVER)
        earliest, latest = np.full(n_baskets + 1, _NEVER), np.full(n_baskets + 1, -_NEVER)
        for baskets, raw_times in self._batches:
            owners, moments = recode(baskets, basket_places), micros[recode(raw_times, times.places)]
            np.minimum.at(earliest, owners, moments)
            np.maximum.at(latest, owners, np.where(moments == _NEVER, -_NEVER, moments))
        places = np.where(earliest[:-1] != _NEVER, np.arange(n_baskets, dtype=np.int32), -1)
        first, last = (np.where(places >= 0, each[:-1], 0) for each in (earliest, latest))
        return BasketTimes(as_arrow(first, timestamps.type), places), BasketTimes(
            as_arrow(last, timestamps.type), places
        )
