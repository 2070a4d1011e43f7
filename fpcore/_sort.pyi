import numpy as np
from numpy.typing import NDArray

def order_by(*keys: NDArray[np.int32]) -> NDArray[np.int64]: ...
