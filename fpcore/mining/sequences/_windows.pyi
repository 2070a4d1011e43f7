from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

ROW: np.dtype[np.void]

def window_ends(histories: NDArray[np.int32], times: NDArray[np.int64], within: int) -> NDArray[np.int32]: ...

@final
class WindowScan:
    def __new__(
        cls, timelines: Any, lefts: NDArray[np.int32], min_counts: NDArray[np.int64], stop: NDArray[np.int64]
    ) -> Self: ...
    def measure(
        self,
        window_sizes: NDArray[np.int32],
        windows_holding: NDArray[np.int64],
        n_frequent: NDArray[np.int32],
        enough: int,
    ) -> int: ...
    def next_rows(self, chance: Any, is_detailed: NDArray[np.uint8], enough: int) -> NDArray[np.void]: ...
