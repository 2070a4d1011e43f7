from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class SellerPools:
    def __new__(
        cls,
        starts: NDArray[np.int64],
        sellers: NDArray[np.int32],
        categories: NDArray[np.int32],
        run_ends: NDArray[np.int64],
    ) -> Self: ...
    def fill(
        self,
        lefts: NDArray[np.int32],
        pools: NDArray[np.int32],
        barred_categories: NDArray[np.int32],
        found_starts: NDArray[np.int64],
        found: NDArray[np.void],
        starts: NDArray[np.int64],
        lists: NDArray[np.void],
    ) -> None: ...
