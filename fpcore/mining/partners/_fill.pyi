from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._limits import ListLimits

@final
class SellerPools:
    def __new__(
        cls,
        *,
        starts: NDArray[np.int64],
        sellers: NDArray[np.int32],
        places: NDArray[np.int32],
        next_alike: NDArray[np.int32],
        next_heads: NDArray[np.int32],
    ) -> Self: ...

@final
class Filler:
    def __new__(cls, pools: SellerPools, limits: ListLimits) -> Self: ...
    def make_lists(
        self,
        *,
        lefts: NDArray[np.int32],
        pin_starts: NDArray[np.int64],
        pins: NDArray[np.int32],
        found_lists: NDArray[np.int32],
        found_starts: NDArray[np.int64],
        found: NDArray[np.void],
        pools: NDArray[np.int32],
        barred_categories: NDArray[np.int32],
        n: int,
        lists: NDArray[np.void],
    ) -> NDArray[np.int64]: ...
