from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.rules.miner import ItemsetIndex, RuleFilter

def fingerprints(
    offsets: NDArray[np.int64],
    codes: NDArray[np.int32],
    segments: NDArray[np.int32],
    item_prints: NDArray[np.uint64],
    segment_prints: NDArray[np.uint64],
) -> NDArray[np.uint64]: ...

@final
class RuleScan:
    def __new__(
        cls, index: ItemsetIndex, first: int, last: int, options: RuleFilter, stop: NDArray[np.int64]
    ) -> Self: ...
    def next_batch(self, enough: int) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]] | None: ...
