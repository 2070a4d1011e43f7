from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.partners._scorers import Scorer

@final
class ListLimits:
    @property
    def has_cap(self) -> bool: ...
    @property
    def has_blocks(self) -> bool: ...
    def __new__(
        cls,
        categories: NDArray[np.int32],
        cap: int | None,
        block_starts: NDArray[np.int64] | None = None,
        blocked: NDArray[np.int32] | None = None,
    ) -> Self: ...

def score_pairs(
    scorer: Scorer,
    paths: NDArray[np.int32],
    starts: NDArray[np.uint32],
    weights: NDArray[np.int32] | None,
    totals: NDArray[np.int64],
    pair_starts: NDArray[np.int64],
    pairs: NDArray[np.void],
) -> None: ...
