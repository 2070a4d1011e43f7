"""The arguments of `Baskets.itemsets` and `Baskets.count_itemsets`."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from fpcore.errors import ArgumentError
from fpcore.mining.options import MiningOptions, check_top
from fpcore.runtime.arguments import check_choice, check_int

ItemsetKind = Literal["all", "closed", "maximal"]


@dataclass(kw_only=True)
class ItemsetOptions(MiningOptions):
    kind: ItemsetKind = "all"
    min_size: int = 1
    max_size: int | None = None
    top: int | None = None
    containing: list[Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.top = check_top("top", self.top)
        if self.top is None:
            self.require_threshold("itemsets")
        check_choice("kind", self.kind, get_args(ItemsetKind))
        if self.kind == "maximal" and not self.has_threshold:
            raise ArgumentError("What is maximal depends on the threshold, so give min_count= or min_support= too.")
        self.min_size = check_int("min_size", self.min_size)
        if self.max_size is not None:
            self.max_size = check_int("max_size", self.max_size)
            if self.min_size > self.max_size:
                raise ArgumentError(f"min_size={self.min_size} is above max_size={self.max_size}.")
