from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets._collectors import Collector
from fpcore.mining.itemsets._constraints import Constraint
from fpcore.mining.itemsets._root import Root
from fpcore.mining.itemsets._tasks import TaskBoard

@final
class Search:
    def __new__(
        cls,
        root: Root,
        board: TaskBoard,
        collector: Collector,
        kind: str,
        min_counts: NDArray[np.int64],
        containing: NDArray[np.uint8] | None,
        constraint: Constraint | None,
        commonest_first: bool,
        stop: NDArray[np.int64],
    ) -> Self: ...
    def run(self, thread: int) -> None: ...
