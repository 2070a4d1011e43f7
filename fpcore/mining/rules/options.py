"""The arguments of `Baskets.rules`."""

from dataclasses import dataclass

from fpcore.errors import ArgumentError
from fpcore.mining.options import StrengthOptions, check_top
from fpcore.model.measures import OF_VALUES, check_measure
from fpcore.runtime.arguments import check_int


@dataclass(kw_only=True)
class RuleOptions(StrengthOptions):
    max_size: int | None = None
    max_right_size: int | None = 1
    non_redundant: bool = False
    top: int | None = None
    rank_by: str = "support_count"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.top = check_top("top", self.top)
        check_measure("rank_by", self.rank_by, OF_VALUES)
        for name in self.measures or ():
            check_measure("measures", name, OF_VALUES)
        if self.top is None:
            self.require_threshold("rules")
            if self.min_confidence is None:
                raise ArgumentError("rules needs min_confidence=, a number from 0 to 1.")
            if self.rank_by != "support_count":
                raise ArgumentError("rank_by= says which rules top= keeps, so it needs top=. Or use Result.top().")
        if self.max_size is not None:
            self.max_size = check_int("max_size", self.max_size, least=2)
        if self.max_right_size is not None:
            self.max_right_size = check_int("max_right_size", self.max_right_size)

    def idle(self) -> tuple[str, ...]:
        return () if self.top else ("rank_by",)
