"""The arguments of `followed_by` and `sequences`, which check themselves when they are made."""

from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from fpcore.errors import ArgumentError, Hinted
from fpcore.mining.options import FilterOptions, check_max_q, check_top, or_sort_later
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
        if self.within is not None and not (isinstance(self.within, timedelta) and self.within > timedelta(0)):
            cause = f"within= must be a positive length of time, not {str(self.within)!r}. Give one such as"
            raise ArgumentError(Hinted(cause, python="timedelta(days=30).", command="30d."))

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
        self.per_item, self.max_q = check_top("per_item", self.per_item), check_max_q(self.max_q)
        if self.min_customers is None and self.per_item is None:
            raise ArgumentError(
                "followed_by needs a threshold, min_customers=, or per_item= to keep each item's best followers."
            )
        if self.min_confidence is not None:
            self.min_confidence = check_number("min_confidence", self.min_confidence, most=1)
        check_choice("rank_by", self.rank_by, FOLLOWER_RANKINGS)
        if self.rank_by != "customers" and not self.per_item:
            raise ArgumentError(or_sort_later("rank_by= ranks each item's followers, so it needs per_item=."))

    def idle(self) -> tuple[str, ...]:
        return () if self.per_item else ("rank_by",)


@dataclass(kw_only=True)
class SequenceOptions(TimeOptions):
    THRESHOLDS = "min_customers= or min_support="

    min_size: int = 1
    max_size: int | None = None
    starts_with: list[Any] | None = None
    ends_with: list[Any] | None = None
    top: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.top = check_top("top", self.top)
        if self.min_customers is None and self.min_support is None and self.top is None:
            raise ArgumentError(
                "sequences needs a threshold: min_customers= (a number of customers) or min_support= (a share of "
                "them). Or keep the commonest with top=."
            )
        self.min_size = check_int("min_size", self.min_size, most=limits.MAX_ROWS)
        if self.max_size is not None:
            self.max_size = check_int("max_size", self.max_size)
            if self.min_size > self.max_size:
                raise ArgumentError(f"min_size={self.min_size} is above max_size={self.max_size}.")
