"""The arguments of `Baskets.partners`."""

from dataclasses import dataclass
from typing import Literal, get_args

from fpcore.errors import ArgumentError
from fpcore.mining.options import FilterOptions
from fpcore.model import limits
from fpcore.model.ranking import Ranking
from fpcore.runtime.arguments import check_choice, check_int

TuneFor = Literal["item", "cart"]


@dataclass(kw_only=True)
class PartnerOptions(FilterOptions):
    THRESHOLDS = "min_count="

    n: int = 10
    rank_by: str | Ranking = "auto"
    #: It is None exactly where the ranking is pinned.
    tune_for: TuneFor | None = None
    min_count: int | None = 1
    fill: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n = min(check_int("n", self.n), limits.MAX_ITEMS)
        if self.tune_for is not None:
            check_choice("tune_for", self.tune_for, get_args(TuneFor))
        if not isinstance(self.fill, bool):
            raise ArgumentError(f"fill= must be True or False, not {self.fill!r}.")
        if isinstance(self.rank_by, str) and self.rank_by == "auto":
            self.tune_for = self.tune_for or "item"
        elif self.tune_for is not None:
            raise ArgumentError("tune_for= has no effect on a pinned ranking. Leave it out, or pass rank_by='auto'.")
        else:
            self.rank_by = Ranking.parse(self.rank_by)
