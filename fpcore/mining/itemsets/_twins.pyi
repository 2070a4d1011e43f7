import numpy as np
from numpy.typing import NDArray

def group_twins(paths: NDArray[np.int32], starts: NDArray[np.uint32], n_ranks: int) -> NDArray[np.int32]: ...
