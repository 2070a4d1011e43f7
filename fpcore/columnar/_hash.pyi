import numpy as np
from numpy.typing import NDArray

def hash_strings(offsets: NDArray[np.int32] | NDArray[np.int64], data: NDArray[np.uint8]) -> NDArray[np.uint64]: ...
