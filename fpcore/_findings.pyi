import numpy as np
from numpy.typing import NDArray

class Findings:
    def __init__(self, longest_basket: int, min_size: int, max_size: int, floors: NDArray[np.int64]) -> None: ...

class Recorder(Findings):
    def __init__(
        self,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        ties: NDArray[np.int64],
        max_results: int,
        announced: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> None: ...
    @property
    def certain_rules(self) -> float: ...
    def list_pieces(self) -> NDArray[np.int64]: ...

class Cutoff(Findings):
    def __init__(
        self,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        top: int,
        above: NDArray[np.int64],
        totals: NDArray[np.int64],
    ) -> None: ...

class Census(Findings):
    def families(self) -> list[NDArray[np.int64]]: ...
