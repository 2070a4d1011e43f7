from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class PairTable:
    def __new__(cls, counts: NDArray[np.int32], row_starts: NDArray[np.int64]) -> Self: ...

def count_pairs(
    paths: NDArray[np.int32],
    starts: NDArray[np.uint32],
    segment_baskets: NDArray[np.int64],
    segment_ranks: NDArray[np.int64],
    limits: NDArray[np.int64],
    row_starts: NDArray[np.int64],
    counts: NDArray[np.int32],
    stop: NDArray[np.int64],
) -> None: ...
