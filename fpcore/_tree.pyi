from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.model.ranked import RankedBaskets

CPU_LEVEL: int

@final
class Forest:
    def __new__(cls, ranked: RankedBaskets, limits: NDArray[np.int64], n_trees: int) -> Self: ...
    def build(self, part: int, first: int, last: int, whole_rows: bool, stop: NDArray[np.int64]) -> None: ...
    def graft(self, paths: NDArray[np.uint32], headers: NDArray[np.uint32]) -> None: ...
    def outline(self, segment: int, most_nodes: int) -> NDArray[np.int64] | None: ...
