from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.mining._dense import PairTable

@final
class PairScan:
    def __new__(
        cls,
        forest: Forest | None,
        table: PairTable | None,
        ranks: NDArray[np.int32],
        rank_segments: NDArray[np.int32],
        rank_counts: NDArray[np.int32],
        segment_ranks: NDArray[np.int64],
        min_counts: NDArray[np.int64],
        stop: NDArray[np.int64],
        classes: NDArray[np.int32] | None,
    ) -> Self: ...
    def next_batch(self, enough: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]] | None: ...
    def repeats(self) -> NDArray[np.int64]: ...
