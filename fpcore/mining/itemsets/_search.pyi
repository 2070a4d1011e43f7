from typing import Self, final

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets._findings import Findings
from fpcore.mining.itemsets.search import Plan

def suits_columns(n_bits: int, n_cells: int) -> bool: ...

@final
class Search:
    def __new__(cls, plan: Plan, findings: Findings) -> Self: ...
    def run(
        self, me: int, next_task: NDArray[np.int64], next_branches: NDArray[np.int64], running: NDArray[np.int64]
    ) -> None: ...
