"""The arguments of `Baskets.pairs`."""

from dataclasses import dataclass
from typing import Literal, get_args

from fpcore.errors import ArgumentError
from fpcore.mining.chance.significance import check_max_q
from fpcore.mining.options import StrengthOptions, check_top
from fpcore.model.measures import OF_CHANCE, OF_VALUES, check_measure
from fpcore.runtime.arguments import check_choice

Orient = Literal["rarer", "value"]


@dataclass(kw_only=True)
class PairOptions(StrengthOptions):
    directed: bool = False
    orient: Orient = "rarer"
    per_item: int | None = None
    rank_by: str = "support_count"
    top: int | None = None
    max_q: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.per_item, self.top = check_top("per_item", self.per_item), check_top("top", self.top)
        if self.top is None:
            self.require_threshold("pairs")
        check_choice("orient", self.orient, get_args(Orient))
        check_measure("rank_by", self.rank_by, OF_VALUES + OF_CHANCE)
        self.max_q = check_max_q(self.max_q)
        if self.orient == "value" and self.min_confidence is not None:
            raise ArgumentError(
                "min_confidence= has no meaning with orient='value', where the left item is just the smaller. "
                "Use min_lift=, or replace orient= with directed=True."
            )
        if self.orient == "value" and self.is_directed:
            raise ArgumentError(f"orient='value' gives each pair once, but {self._directing()}= needs both directions.")
        if self.per_item and self.top:
            raise ArgumentError("Give per_item= or top=, not both. Result.top() picks the best rows afterwards.")
        if self.rank_by != "support_count" and not self.per_item:
            raise ArgumentError("rank_by= ranks each item's partners, so it needs per_item=. Or use Result.top().")

    def idle(self) -> tuple[str, ...]:
        unranked = () if self.per_item else ("rank_by",)
        if not self.is_directed:
            return unranked
        return (*unranked, "orient") if self.directed else (*unranked, "orient", "directed")

    @property
    def is_directed(self) -> bool:
        """Whether each pair is judged, and may appear, once in each direction."""
        return self._directing() is not None

    def _directing(self) -> str | None:
        """The first argument that asks for both directions."""
        asks = {
            "directed": bool(self.directed),
            "per_item": self.per_item is not None,
            "left_only": self.left_only is not None,
            "right_only": self.right_only is not None,
        }
        return next((name for name, is_given in asks.items() if is_given), None)
