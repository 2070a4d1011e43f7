from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets._collectors import Recorder

@final
class Lister:
    def __new__(
        cls,
        recorders: list[Recorder],
        pieces: NDArray[np.void],
        rank_items: NDArray[np.int32],
        n_items: int,
        longest_basket: int,
        min_size: int,
        max_size: int,
    ) -> Self: ...
    def next_batch(
        self, most_rows: int, enough_codes: int
    ) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]] | None: ...
