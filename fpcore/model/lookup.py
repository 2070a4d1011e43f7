"""Finds a number, such as an item code, within a segment."""

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.columnar.ordering import order_by

_NUMBER_BITS = 32


class SegmentLookup:
    """A list of distinct pairs of a segment and a 32-bit number, sorted so that it can be searched."""

    def __init__(self, segments: NDArray, numbers: NDArray) -> None:
        order = order_by(segments, numbers)
        # The last key is above every other, so that a search never falls off the end.
        self._keys = np.append(_keys_of(segments, numbers)[order], np.iinfo(np.int64).max)
        self._places = np.append(order, -1).astype(np.int32)

    def places_of(self, segments: NDArray, numbers: NDArray) -> Codes:
        """Each pair's place in the list. It is -1 if the list lacks the pair, as it does one that holds a -1."""
        wanted = _keys_of(segments, numbers)
        found = self._keys.searchsorted(wanted)
        return np.where(self._keys[found] == wanted, self._places[found], np.int32(-1))


def _keys_of(segments: NDArray, numbers: NDArray) -> NDArray[np.int64]:
    return (segments.astype(np.int64) << _NUMBER_BITS) | numbers
