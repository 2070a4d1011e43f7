from collections.abc import Callable, Hashable, Iterable
from typing import Any, Self, final

import numpy as np
from numpy.typing import NDArray

@final
class ListEncoder:
    def __new__(cls, is_missing: Callable[[Any], bool], expected_cells: int) -> Self: ...
    @property
    def items(self) -> list[Any]: ...
    @property
    def n_rows(self) -> int: ...
    def encode(
        self, baskets: Iterable[Iterable[Hashable]], most_rows: int, most_baskets: int
    ) -> tuple[NDArray[np.int32], NDArray[np.uint32]]: ...
