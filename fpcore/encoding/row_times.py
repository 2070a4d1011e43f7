"""Finds each basket's time from the times of its rows."""

import numpy as np

from fpcore.columnar.arrays import Codes, as_numpy
from fpcore.columnar.codes import recode
from fpcore.encoding.canonical import CanonicalValues
from fpcore.encoding.times import as_timestamps
from fpcore.model.catalog import BasketTimes

#: A basket has this time until one of its rows gives an earlier one.
_NEVER = np.iinfo(np.int64).max


class EarliestTimes:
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
    ) -> BasketTimes:
        timestamps = as_timestamps(name, times.values, time_format)
        # The extra last entry of each array is where the code -1, a missing time or basket, leads.
        micros = np.append(as_numpy(timestamps, np.int64), _NEVER)
        earliest = np.full(n_baskets + 1, _NEVER)
        if self._batches:
            baskets, raw_times = map(np.concatenate, zip(*self._batches, strict=True))
            np.minimum.at(earliest, recode(baskets, basket_places), micros[recode(raw_times, times.places)])
        present = earliest[:-1] != _NEVER
        return BasketTimes(np.where(present, earliest[:-1], 0), present, timestamps.type.tz)
