import numpy as np
from numpy.typing import NDArray

FULL_SCORE: int

def hits_by_item(
    paths: NDArray[np.int32],
    starts: NDArray[np.uint32],
    baskets: NDArray[np.int64],
    list_starts: NDArray[np.int64],
    lists: NDArray[np.void],
) -> NDArray[np.int64]: ...
