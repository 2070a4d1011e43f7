"""Numbers Python objects, for sources that hand over no Arrow arrays."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import count
from typing import Any

import numpy as np

from fpcore.columnar.arrays import Codes
from fpcore.errors import InputError


class ObjectCodes:
    """Numbers a column's objects in order of first sight. Objects are the same if Python calls them equal.

    None and NaN get codes like any other object. They become NULL when `distinct()` is made into an array.
    """

    def __init__(self, name: str) -> None:
        self._name = name
        self._codes: defaultdict[Any, int] = defaultdict(count().__next__)

    def __len__(self) -> int:
        return len(self._codes)

    def encode(self, objects: Iterable[Any]) -> Codes:
        try:
            return np.fromiter(map(self._codes.__getitem__, objects), np.int32)
        except TypeError as error:
            raise InputError(
                f"Column {self._name!r} must hold single values such as numbers or text: {error}."
            ) from error

    def distinct(self) -> list[Any]:
        """The first object that was seen with each code."""
        return list(self._codes)
