from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

STEP: np.dtype[np.void]
FOUND: np.dtype[np.void]

@final
class SequenceSearch:
    def __new__(cls, plan: Any, roots: NDArray[np.int32], max_size: int) -> Self: ...
    @property
    def n_begun(self) -> int: ...
    @property
    def work(self) -> int: ...
    def next_batch(self, enough: int) -> tuple[NDArray[np.void], NDArray[np.int32]] | None: ...
    def estimate(self, width: float, enough: float, most_work: int, draws: NDArray[np.float64]) -> float: ...
