"""Times, which are counted in microseconds, and what to do about the stray ones that are dated far ahead."""

from datetime import timedelta

import numpy as np
from numpy.typing import NDArray

from fpcore.errors import InputError

MICROSECOND = timedelta(microseconds=1)
SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR

#: Where strays are passed over, the latest time is a quantile of the times. A basket's age runs back from the first,
#: which pinned rankings depend on. The recent best sellers' stretch is short, so theirs passes over fewer.
LATEST_FOR_AGES, LATEST_FOR_SALES = 0.99, 0.999
#: The latest baskets are strays if the gap before them would, at the usual pace, have held this many times as many.
_STRAY_RATIO = 50
#: A shop may close for this long, and a history that is shorter than the next says little of its pace.
_SHORTEST_STRAY_GAP, _SHORTEST_HISTORY = 7 * DAY, 30 * DAY
#: More baskets than this after a long gap are a feed that has begun again, however slowly.
_MOST_DATED_AHEAD = 100
#: A bound this far after a date in UTC is after that date's end in any zone.
_SPARE_DAYS = np.timedelta64(2, "D")


def day_of(micros: float) -> np.datetime64:
    """A time's date, in UTC if it has a zone. Python's own dates end with the year 9999."""
    return np.datetime64(int(micros // DAY), "D")


def _first_strays(moments: NDArray[np.float64], shortest_gap: int) -> NDArray[np.intp]:
    """Each place in some ascending times from which the rest are strays. Strays are fewer than the others."""
    firsts = np.flatnonzero(np.diff(moments) > shortest_gap) + 1
    firsts = firsts[2 * firsts > len(moments)]
    before = moments[firsts - 1]
    # The pace is that of the later half, since there may be stray dates in the distant past too.
    pace = firsts / np.maximum(2 * (before - moments[firsts // 2]), _SHORTEST_HISTORY)
    return firsts[pace * (moments[firsts] - before) > _STRAY_RATIO * (len(moments) - firsts)]


def end_of_feed(micros: NDArray[np.int64]) -> int:
    """The latest of some times, bar a few that come long after the rest, as orders that were dated ahead do."""
    moments = np.sort(micros)
    firsts = _first_strays(moments.astype(np.float64), DAY)
    return int(moments[firsts[len(moments) - firsts <= _MOST_DATED_AHEAD].min(initial=len(moments)) - 1])


def refuse_stray_dates(micros: NDArray[np.int64], length: int, argument: str) -> None:
    """Refuse a few baskets that lie so far after all the others that they would take up most of `length`.

    A user's own stretch counts back from the very latest basket, so there no stray can be passed over.
    """
    moments = np.sort(micros).astype(np.float64)
    firsts = _first_strays(moments, _SHORTEST_STRAY_GAP)
    for first in firsts[moments[-1:] - moments[firsts - 1] > length / 2]:
        usual, stray = map(day_of, np.sort(micros)[[first - 1, first]])
        raise InputError(
            f"{argument} counts back from the latest basket, but {len(moments) - first:,} of {len(moments):,} are "
            f"dated {stray} or later, and the others end on {usual}. Mend those dates, or first filter them out with "
            f"until='{usual + _SPARE_DAYS}'."
        )
