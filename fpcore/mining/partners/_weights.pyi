import numpy as np
from numpy.typing import NDArray

def weigh_items(
    paths: NDArray[np.int32], starts: NDArray[np.uint32], weights: NDArray[np.int32], n_ranks: int
) -> NDArray[np.int64]: ...
