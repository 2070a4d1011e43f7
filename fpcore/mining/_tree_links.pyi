from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore._tree import Forest

LINKED_NODE: np.dtype[np.void]

@final
class Linker:
    def __new__(cls, forest: Forest) -> Self: ...
    def link(self, most_nodes: int, stop: NDArray[np.int64]) -> int | None: ...
    def listed_nodes(self) -> NDArray[np.void]: ...
