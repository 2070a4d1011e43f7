import numpy as np
from numpy.typing import NDArray

from fpcore._findings import Findings
from fpcore.mining.search import Plan

def suits_columns(n_bits: int, n_cells: int) -> bool: ...

class Search:
    def __init__(self, plan: Plan, findings: Findings) -> None: ...
    def run(
        self, me: int, next_task: NDArray[np.int64], next_branches: NDArray[np.int64], running: NDArray[np.int64]
    ) -> None: ...
