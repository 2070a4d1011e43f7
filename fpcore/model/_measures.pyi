from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

class Measure(IntEnum):
    SUPPORT_COUNT = 0
    LEFT_COUNT = 1
    RIGHT_COUNT = 2
    SUPPORT = 3
    CONFIDENCE = 4
    LIFT = 5
    LEVERAGE = 6
    CONVICTION = 7
    JACCARD = 8
    COSINE = 9
    KULCZYNSKI = 10
    ALL_CONFIDENCE = 11
    ZHANG = 12
    CERTAINTY = 13
    IMBALANCE = 14
    ODDS_RATIO = 15
    PHI = 16
    CHI_SQUARED = 17
    LOG_LIKELIHOOD = 18
    P_VALUE = 19
    BASKET_TOTAL = 20

def measure_column(
    measure: Measure,
    both: NDArray[np.int64],
    left: NDArray[np.int64],
    right: NDArray[np.int64],
    total: NDArray[np.int64],
) -> NDArray[np.float64]: ...
def round_for_ties(values: NDArray[np.float64]) -> NDArray[np.float64]: ...
def is_exact(measure: Measure) -> bool: ...
