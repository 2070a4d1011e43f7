from typing import Final, Self, final

import numpy as np
from numpy.typing import NDArray

ONE: Final[int]

@final
class ItemBaskets:
    def __new__(
        cls,
        paths: NDArray[np.int32],
        starts: NDArray[np.uint32],
        weights: NDArray[np.int32],
        line_starts: NDArray[np.int64],
    ) -> Self: ...
    def regress(
        self,
        *,
        source_starts: NDArray[np.int64],
        sources: NDArray[np.int32],
        penalties: NDArray[np.int64],
        sweeps: int,
        fitted: NDArray[np.int32],
        next_target: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> None: ...
    def pool(
        self,
        *,
        member_starts: NDArray[np.int64],
        members: NDArray[np.int32],
        extra_weights: NDArray[np.int64],
        factors: NDArray[np.float64],
        most: int,
        best: NDArray[np.void],
        sizes: NDArray[np.int64],
        next_group: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> None: ...
