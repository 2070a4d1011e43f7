from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._limits import ListLimits

SCORE_UNIT: float

@final
class Picker:
    def __new__(
        cls,
        *,
        item_scores: NDArray[np.float64],
        sellers: NDArray[np.int32],
        seller_starts: NDArray[np.int64],
        link_starts: NDArray[np.int64],
        links: NDArray[np.void],
        basket_weight: float,
        customer_weight: float,
        limits: ListLimits,
    ) -> Self: ...
    def pick(
        self,
        *,
        segments: NDArray[np.int32],
        customer_scores: NDArray[np.float64],
        starts: NDArray[np.int64],
        ranks: NDArray[np.int32],
        purchase_scores: NDArray[np.float64],
        says: NDArray[np.float32],
        offer_starts: NDArray[np.int64],
        offers: NDArray[np.void],
    ) -> None: ...
