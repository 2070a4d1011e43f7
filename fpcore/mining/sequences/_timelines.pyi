import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes

def count_ranks(
    paths: Codes, starts: NDArray[np.uint32], baskets: Codes, steps: Codes, histories: Codes, n_ranks: int
) -> tuple[Codes, Codes]: ...
def list_steps(
    paths: Codes,
    starts: NDArray[np.uint32],
    baskets: Codes,
    steps: Codes,
    rank_items: Codes,
    item_starts: NDArray[np.int64],
    step_sizes: Codes,
) -> Codes: ...
def list_items(item_steps: Codes, item_starts: NDArray[np.int64], step_starts: Codes) -> tuple[Codes, Codes]: ...
def window_ends(histories: Codes, times: NDArray[np.int64], within: int) -> Codes: ...
