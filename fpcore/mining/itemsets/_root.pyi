from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest

MOST_BIT_PATH_ITEMS: int

def root_suits_bitsets(n_bits: int, n_cells: int) -> bool: ...

@final
class Root:
    def __new__(
        cls, forest: Forest, segment_ranks: NDArray[np.int64], has_bit_paths: bool, has_bitsets: bool
    ) -> Self: ...
    def build(self, rank_counts: NDArray[np.int32], bit_for_each_basket: bool) -> None: ...
