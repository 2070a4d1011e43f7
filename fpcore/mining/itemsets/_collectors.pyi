from typing import final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

PIECE: np.dtype[np.void]

@disjoint_base
class Collector:
    def __init__(self, longest_basket: int, min_size: int, max_size: int, floors: NDArray[np.int64]) -> None: ...

@final
class Recorder(Collector):
    def __init__(
        self,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        ties: NDArray[np.int64] | None,
        most_rows: int,
        shared_rows: NDArray[np.int64],
        stop: NDArray[np.int64],
    ) -> None: ...
    @property
    def certain_rules(self) -> float: ...
    @property
    def most_required(self) -> int: ...
    def list_pieces(self) -> NDArray[np.void]: ...

@final
class FloorRaiser(Collector):
    def __init__(
        self,
        longest_basket: int,
        min_size: int,
        max_size: int,
        floors: NDArray[np.int64],
        top: int,
        reaching: NDArray[np.int64],
        totals: NDArray[np.int64],
    ) -> None: ...

@final
class SizeCounter(Collector):
    def __init__(
        self, longest_basket: int, max_size: int, floors: NDArray[np.int64], task_twins: NDArray[np.int64]
    ) -> None: ...
    def add_terms_to(self, terms: dict[tuple[int, int], int]) -> None: ...
