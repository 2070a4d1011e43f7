import numpy as np
from numpy.typing import NDArray

def tally_items(
    paths: NDArray[np.int32], starts: NDArray[np.uint32], segment_baskets: NDArray[np.int64], n_items: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int64]]: ...
def rank_baskets(paths: NDArray[np.int32], starts: NDArray[np.uint32], ranks: NDArray[np.int32]) -> None: ...
def find_cells(
    paths: NDArray[np.int32], starts: NDArray[np.uint32], baskets: NDArray[np.int32], ranks: NDArray[np.int32]
) -> NDArray[np.uint32]: ...
