from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Constraint:
    def __init__(self, rank_weights: NDArray[np.uint64], segment_weights: NDArray[np.uint64]) -> None: ...

@final
class WeightLimit(Constraint):
    def __init__(self, rank_weights: NDArray[np.uint64], segment_weights: NDArray[np.uint64], most: int) -> None: ...
