import numpy as np
from numpy.typing import NDArray

def fill_table(
    sizes: NDArray[np.float64],
    size_members: NDArray[np.float64],
    segment_sizes: NDArray[np.int64],
    counts: NDArray[np.float64],
    count_members: NDArray[np.float64],
    segment_counts: NDArray[np.int64],
    table: NDArray[np.float64],
    stop: NDArray[np.int64],
    *,
    of_pairs: bool = True,
) -> None: ...
