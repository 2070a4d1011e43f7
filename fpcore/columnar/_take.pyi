from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

_Cell = TypeVar("_Cell", np.uint8, np.int32)

def take_runs(
    offsets: NDArray[np.int32] | NDArray[np.int64], cells: NDArray[_Cell], picks: NDArray[np.int32]
) -> tuple[NDArray[np.int32], NDArray[_Cell]]: ...
