import numpy as np
from numpy.typing import NDArray

def mark_distinct(starts: NDArray[np.int64], codes: NDArray[np.int32]) -> NDArray[np.bool_]: ...
