from typing import Self, final

import numpy as np
from numpy.typing import NDArray

def number_prefixes(
    offsets: NDArray[np.int64], ranks: NDArray[np.int32], n_ranks: int
) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]: ...
def list_cells(paths: NDArray[np.int32], next_places: NDArray[np.int64], cells: NDArray[np.uint32]) -> None: ...
def list_cells_by_history(
    paths: NDArray[np.int32],
    starts: NDArray[np.uint32],
    baskets: NDArray[np.int32],
    history_starts: NDArray[np.int64],
    next_places: NDArray[np.int64],
    cells: NDArray[np.uint32],
    histories: NDArray[np.uint32],
) -> None: ...

@final
class TrieCounter:
    def __new__(
        cls,
        paths: NDArray[np.int32],
        amounts: NDArray[np.int64],
        nodes: NDArray[np.void],
        sums: NDArray[np.int64],
        tallies: NDArray[np.void],
        n_ranks: int,
        largest_set: int,
        stop: NDArray[np.int64],
    ) -> Self: ...
    def count(
        self,
        first_top: int,
        end_top: int,
        starts: NDArray[np.int64],
        cells: NDArray[np.uint32],
        histories: NDArray[np.uint32],
    ) -> None: ...
