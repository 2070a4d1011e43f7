from typing import Self, TypeAlias, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.rules._counts import CountTable

_Lists: TypeAlias = tuple[NDArray[np.int32], NDArray[np.int32]]

SPLIT: np.dtype[np.void]

@final
class Splitter:
    def __new__(
        cls,
        *,
        table: CountTable,
        item_prints: NDArray[np.uint64],
        segment_prints: NDArray[np.uint64],
        totals: NDArray[np.int64],
        may_be_left: NDArray[np.uint8],
        may_be_right: NDArray[np.uint8],
        min_confidence: float,
        min_lift: float,
        max_right_size: int,
        non_redundant: bool,
        stop: NDArray[np.int64],
        offsets: NDArray[np.int32],
        codes: NDArray[np.int32],
        counts: NDArray[np.int32],
        segments: NDArray[np.int32],
    ) -> Self: ...
    @property
    def is_done(self) -> bool: ...
    @property
    def latest_segment(self) -> int: ...
    @property
    def n_wide_tries(self) -> int: ...
    def next_splits(self, enough: int) -> NDArray[np.void]: ...

def list_sides(
    offsets: NDArray[np.int32], codes: NDArray[np.int32], splits: NDArray[np.void]
) -> tuple[_Lists, _Lists]: ...
