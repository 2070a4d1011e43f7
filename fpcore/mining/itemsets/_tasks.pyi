from typing import Self, final

import numpy as np
from numpy.typing import NDArray

@final
class TaskBoard:
    def __new__(cls, ranks: NDArray[np.int32], segments: NDArray[np.int32], n_threads: int) -> Self: ...

def group_twins(paths: NDArray[np.int32], starts: NDArray[np.uint32], n_ranks: int) -> NDArray[np.int32]: ...
