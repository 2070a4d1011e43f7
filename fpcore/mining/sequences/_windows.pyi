from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

ROW: np.dtype[np.void]

@final
class WindowScan:
    def __new__(
        cls,
        timelines: Any,
        lefts: NDArray[np.int32],
        min_counts: NDArray[np.int64],
        window_sizes: NDArray[np.int32],
        stop: NDArray[np.int64],
    ) -> Self: ...
    def next_rows(self, is_detailed: NDArray[np.uint8], enough: int) -> NDArray[np.void]: ...
    def windows_holding(self) -> NDArray[np.int32]: ...

def fill_expected(rows: NDArray[np.void], item_starts: NDArray[np.int64], chance: Any) -> None: ...
