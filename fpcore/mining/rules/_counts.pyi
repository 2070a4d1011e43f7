from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets._constraints import Constraint

def fingerprints(
    offsets: NDArray[np.int32],
    codes: NDArray[np.int32],
    segments: NDArray[np.int32],
    item_prints: NDArray[np.uint64],
    segment_prints: NDArray[np.uint64],
) -> NDArray[np.uint64]: ...

@final
class CountTable:
    def __new__(cls, capacity: int) -> Self: ...
    @property
    def has_clash(self) -> bool: ...
    def add(self, prints: NDArray[np.uint64], counts: NDArray[np.int32]) -> None: ...

@final
class InTable(Constraint):
    def __init__(
        self, rank_prints: NDArray[np.uint64], segment_prints: NDArray[np.uint64], table: CountTable
    ) -> None: ...
