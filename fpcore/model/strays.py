"""Finds baskets that are dated far ahead, for whatever counts from the latest basket."""

import numpy as np

from fpcore.errors import InputError
from fpcore.model.catalog import BasketTimes

_DAY = 24 * 3600 * 10**6
#: The latest baskets are strays if the gap before them would, at the usual pace, have held this many times as many.
_STRAY_RATIO = 50
#: A shop may close for this long, and a history that is shorter than the next says little of its pace.
_SHORTEST_STRAY_GAP, _SHORTEST_HISTORY = 7 * _DAY, 30 * _DAY
#: A bound this far after a date in UTC is after that date's end in any zone.
_SPARE_DAYS = np.timedelta64(2, "D")


def refuse_stray_dates(times: BasketTimes, length: int, argument: str) -> None:
    """Refuse a few baskets that lie so far after all the others that they would take up most of `length`."""
    moments = np.sort(times.micros[times.present]).astype(np.float64)
    # Each of these places in `moments` is tried as the first stray's. Strays are fewer than the others.
    firsts = np.flatnonzero(np.diff(moments) > _SHORTEST_STRAY_GAP) + 1
    firsts = firsts[2 * firsts > len(moments)]
    before = moments[firsts - 1]
    # The pace is that of the later half, since there may be stray dates in the distant past too.
    pace = firsts / np.maximum(2 * (before - moments[firsts // 2]), _SHORTEST_HISTORY)
    is_lonely = pace * (moments[firsts] - before) > _STRAY_RATIO * (len(moments) - firsts)
    for first in firsts[is_lonely & (moments[-1:] - before > length / 2)]:
        usual, stray = np.flatnonzero(times.present)[np.argsort(times.micros[times.present])[[first - 1, first]]]
        n_strays = len(moments) - first
        raise InputError(
            f"{argument} counts back from the latest basket, but {n_strays:,} of {len(moments):,} are dated "
            f"{times.day(stray)} or later, and the others end on {times.day(usual)}. Mend those dates, or first filter "
            f"them out with until='{times.day(usual) + _SPARE_DAYS}'."
        )
