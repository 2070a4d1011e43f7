from enum import IntEnum
from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._limits import ListLimits
from fpcore.mining.partners._recommender import OfferIndex

class Task(IntEnum):
    ITEM = 0
    CART = 1

@final
class HitCounter:
    def __new__(
        cls, index: OfferIndex, was_offered: NDArray[np.uint8], n: int, limits: ListLimits | None = None
    ) -> Self: ...
    @property
    def by_item(self) -> memoryview: ...
    def count(
        self,
        task: Task,
        items: NDArray[np.int32],
        starts: NDArray[np.uint32],
        segments: NDArray[np.int32],
        baskets: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> NDArray[np.int64]: ...

FULL_SCORE: int
