import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.ranked import Ranked

class PairScan:
    def __init__(
        self,
        forest: Forest,
        ranked: Ranked,
        items: NDArray[np.int32],
        min_counts: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> None: ...
    def next_batch(self, enough: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]] | None: ...
