from typing import Self, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

@disjoint_base
class Findings:
    def __new__(cls, longest_basket: int, min_size: int, max_size: int, floors: NDArray[np.int64]) -> Self: ...

@final
class Recorder(Findings):
    def __new__(
        cls,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        ties: NDArray[np.int64],
        max_results: int,
        announced: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> Self: ...
    @property
    def certain_rules(self) -> float: ...
    def list_pieces(self) -> NDArray[np.int64]: ...

@final
class Cutoff(Findings):
    def __new__(
        cls,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        top: int,
        above: NDArray[np.int64],
        totals: NDArray[np.int64],
    ) -> Self: ...

@final
class Census(Findings):
    def families(self) -> list[NDArray[np.int64]]: ...
