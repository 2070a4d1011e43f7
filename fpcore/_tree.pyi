from typing import Self, final

import numpy as np
from numpy.typing import NDArray

CPU_LEVEL: int

@final
class Forest:
    def __new__(
        cls,
        paths: NDArray[np.int32],
        starts: NDArray[np.uint32],
        segment_baskets: NDArray[np.int64],
        limits: NDArray[np.int64],
        n_trees: int,
    ) -> Self: ...
    def build(
        self, part: int, first: int, last: int, merge_paths: bool, by_length: bool, stop: NDArray[np.int64]
    ) -> None: ...
    def set_header_lists(self, path_starts: NDArray[np.uint32], headers: NDArray[np.uint32]) -> None: ...
