"""The arguments of `followed_by` and `sequences`, which check themselves when they are made."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from fpcore.errors import ArgumentError
from fpcore.mining.options import FilterOptions, SizeOptions, or_sort_later
from fpcore.model import limits
from fpcore.runtime.arguments import check_choice, check_int, check_number

FOLLOWER_RANKINGS = ("customers", "confidence", "median_days", "adjusted_lift", "q_value")


def _in_words(length: timedelta) -> str:
    """A length of time in the longest unit that divides it, such as "30 days" or "90 minutes"."""
    for name in ("day", "hour", "minute", "second", "microsecond"):
        count, rest = divmod(length, timedelta(**{f"{name}s": 1}))
        if not rest:
            break
    return f"{count:,} {name}{'' if count == 1 else 's'}"


@dataclass(kw_only=True)
class TimeOptions(FilterOptions):
    within: timedelta | None = None

    def __post_init__(self) -> None:
        if self.min_support is not None:
            hint = " For a number of customers, use min_customers=."
            check_number("min_support", self.min_support, most=1, above_zero=True, hint=hint)
        super().__post_init__()

    def as_arguments(self) -> dict[str, Any]:
        return super().as_arguments() | ({} if self.within is None else {"within": _in_words(self.within)})


@dataclass(kw_only=True)
class FollowerOptions(TimeOptions):
    THRESHOLDS = "min_customers="

    min_confidence: float | None = None
    per_item: int | None = None
    rank_by: str = "customers"
    max_q: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_customers is None and self.per_item is None:
            raise ArgumentError(
                "followed_by needs a threshold, min_customers=, or per_item= to keep each item's best followers."
            )
        check_choice("rank_by", self.rank_by, FOLLOWER_RANKINGS)
        if self.rank_by != "customers" and not self.per_item:
            raise ArgumentError(or_sort_later("rank_by= ranks each item's followers, so it needs per_item=."))

    def idle(self) -> tuple[str, ...]:
        return () if self.per_item else ("rank_by",)


@dataclass(kw_only=True)
class SequenceOptions(SizeOptions, TimeOptions):
    THRESHOLDS = "min_customers= or min_support="

    starts_with: list[Any] | None = None
    ends_with: list[Any] | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_customers is None and self.min_support is None and self.top is None:
            raise ArgumentError(
                "sequences needs a threshold: min_customers= (a number of customers) or min_support= (a share of "
                "them). Or keep the commonest with top=."
            )
        check_int("min_size", self.min_size, most=limits.MAX_ROWS)
