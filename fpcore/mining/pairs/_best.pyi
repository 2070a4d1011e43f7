from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class BestPartners:
    def __new__(cls, n_items: int, per_item: int) -> Self: ...
    @property
    def size(self) -> int: ...
    def offer(
        self,
        lefts: NDArray[np.int32],
        rights: NDArray[np.int32],
        counts: NDArray[np.int32],
        scores: NDArray[np.float64],
    ) -> None: ...
    def drain(self) -> NDArray[np.int32]: ...
