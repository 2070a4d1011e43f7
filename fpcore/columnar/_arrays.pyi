import numpy as np
from numpy.typing import NDArray

def take_runs(
    offsets: NDArray[np.int32] | NDArray[np.int64], codes: NDArray[np.int32], picks: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[np.int32]]: ...
def hash_strings(offsets: NDArray[np.int32] | NDArray[np.int64], data: NDArray[np.uint8]) -> NDArray[np.uint64]: ...
