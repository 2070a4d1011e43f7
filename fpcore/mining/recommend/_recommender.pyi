from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.recommend._index import OfferIndex

@final
class Recommender:
    def __new__(cls, index: OfferIndex) -> Self: ...
    def for_carts(
        self,
        items: NDArray[np.int32],
        starts: NDArray[np.uint32],
        segments: NDArray[np.int32],
        carts: NDArray[np.int64],
        n: int,
        stop: NDArray[np.int64],
    ) -> tuple[NDArray[np.int64], NDArray[np.uint8]]: ...
