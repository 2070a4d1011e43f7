from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest
from fpcore.mining._dense import PairTable
from fpcore.mining.partners._limits import ListLimits
from fpcore.mining.partners._scorers import Scorer

LOWEST_FLOOR: float

@final
class PairGate:
    def __new__(
        cls,
        may_be_left: NDArray[np.uint8],
        may_be_right: NDArray[np.uint8],
        categories: NDArray[np.int32],
        allows_same: bool,
        allows_other: bool,
        min_confidence: float,
        min_lift: float,
    ) -> Self: ...

@final
class TopScan:
    def __new__(
        cls,
        *,
        forest: Forest | None,
        table: PairTable | None,
        limits: NDArray[np.int64],
        scorer: Scorer,
        gate: PairGate | None,
        list_limits: ListLimits,
        weighted_paths: NDArray[np.int32] | None,
        rank_segments: NDArray[np.int32],
        segment_ranks: NDArray[np.int64],
        totals: NDArray[np.int64],
        min_counts: NDArray[np.int64],
        floors: NDArray[np.float32],
        per_item: int,
        all_partners: bool,
    ) -> Self: ...
    @property
    def n_kept(self) -> int: ...
    def scan(
        self, items: NDArray[np.int32], next_item: NDArray[np.int64], most_kept: int, stop: NDArray[np.int64]
    ) -> None: ...
    def list_sizes(self) -> NDArray[np.int64]: ...
    def merge_into(
        self, starts: NDArray[np.int64], sizes: NDArray[np.int32], merged: NDArray[np.void], first: int, last: int
    ) -> None: ...

def sort_lists(starts: NDArray[np.int64], sizes: NDArray[np.int32], merged: NDArray[np.void]) -> None: ...
