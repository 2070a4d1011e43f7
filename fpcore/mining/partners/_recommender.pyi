from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._fill import SellerPools
from fpcore.mining.partners._limits import ListLimits

@final
class OfferIndex:
    @property
    def n_items(self) -> int: ...
    def __new__(
        cls, offers: NDArray[np.void], starts: NDArray[np.int64], filled_starts: NDArray[np.int64], adds_up: bool
    ) -> Self: ...
    def set_conditions(self, condition_starts: NDArray[np.int64], conditions: NDArray[np.int32]) -> None: ...
    def set_fill(
        self,
        sellers: SellerPools,
        item_pools: NDArray[np.int32],
        barred_categories: NDArray[np.int32],
        segment_pools: NDArray[np.int32],
    ) -> None: ...

@final
class Recommender:
    def __new__(cls, index: OfferIndex, limits: ListLimits) -> Self: ...
    def for_carts(
        self,
        items: NDArray[np.int32],
        starts: NDArray[np.uint32],
        segments: NDArray[np.int32],
        carts: NDArray[np.int64],
        n: int,
        stop: NDArray[np.int64],
    ) -> tuple[NDArray[np.int64], NDArray[np.uint8]]: ...
