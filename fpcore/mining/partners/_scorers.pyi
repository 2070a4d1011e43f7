from typing import Self, final

import numpy as np
from numpy.typing import NDArray
from typing_extensions import disjoint_base

from fpcore.model._measures import Measure

@disjoint_base
class Scorer:
    def __new__(cls, rank_counts: NDArray[np.int32]) -> Self: ...

@disjoint_base
class MeasureScorer(Scorer):
    def __new__(cls, rank_counts: NDArray[np.int32], measure: Measure) -> Self: ...

@final
class CountScorer(Scorer): ...

@final
class WeightedScorer(Scorer):
    def __new__(cls, rank_counts: NDArray[np.int32], factors: NDArray[np.void]) -> Self: ...

@final
class AddendScorer(Scorer):
    def __new__(
        cls,
        rank_counts: NDArray[np.int32],
        factors: NDArray[np.void],
        fitted_starts: NDArray[np.int64],
        fitted: NDArray[np.void],
        lent_starts: NDArray[np.int64],
        lent: NDArray[np.void],
        groups: NDArray[np.int32],
        lent_scales: NDArray[np.float32],
        fills: bool,
    ) -> Self: ...

@final
class SymmetricScorer(MeasureScorer): ...

@final
class SignificanceScorer(MeasureScorer):
    def __new__(
        cls, rank_counts: NDArray[np.int32], measure: Measure, terms: NDArray[np.float64], slack: float
    ) -> Self: ...

def weigh_items(
    paths: NDArray[np.int32], starts: NDArray[np.uint32], weights: NDArray[np.int32], n_ranks: int
) -> NDArray[np.int64]: ...
