"""The arguments of the mining methods, which check themselves when they are made."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.values import NamedPairs, as_list, as_pairs
from fpcore.errors import ArgumentError, Hinted
from fpcore.model import limits
from fpcore.model.catalog import Catalog
from fpcore.model.measures import OF_ITEMSETS, OF_PAIRS, OF_RULES, check_measure
from fpcore.model.pair_filter import CategoryRule, PairFilter
from fpcore.model.pins import pins_and_blocks
from fpcore.model.ranking import Ranking
from fpcore.model.sharing import ITEM_ARGUMENTS
from fpcore.runtime.arguments import call_with, check_choice, check_int, check_length, check_number

#: A longer list of items is logged as its length alone.
MOST_ITEMS_LOGGED = 20
PAIR_ARGUMENTS = ("pin", "block")


def or_sort_later(cause: str) -> Hinted:
    return Hinted(
        f"{cause} To pick the best rows afterwards, use", python="Result.top().", command="--sort with --limit."
    )


def _check_top(name: str, value: Any) -> int:
    """A number of best rows to keep. Any number past the largest result means the same, and is cut to fit a kernel."""
    return min(check_int(name, value), limits.MAX_RESULTS + 1)


#: The check of each option that is alike in all the methods that have it. It returns the value to use.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "min_count": partial(check_int, hint=" For a share of the baskets, use min_support=."),
    "min_support": partial(check_number, most=1, above_zero=True, hint=" For a number of baskets, use min_count=."),
    "min_customers": check_int,
    "min_confidence": partial(check_number, most=1),
    "min_lift": check_number,
    "max_q": partial(check_number, most=1, above_zero=True),
    "top": _check_top,
    "per_item": _check_top,
    "max_per_category": _check_top,
    "max_right_size": check_int,
    "category_rule": partial(check_choice, choices=get_args(CategoryRule)),
    "within": check_length,
    "threads": check_int,
}


@dataclass(kw_only=True)
class MiningOptions:
    #: The thresholds that the method takes, as advice names them.
    THRESHOLDS: ClassVar[str] = "min_count= or min_support="

    min_count: int | None = None
    min_support: float | None = None
    min_customers: int | None = None
    threads: int | None = None
    max_results: int = limits.DEFAULT_MAX_RESULTS

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> Self:
        """The options among a method's arguments. Each collection is read once, whatever its type."""
        given = {name: value for name, value in arguments.items() if value is not None}
        lists = {name: as_list(given[name], name) for name in (*ITEM_ARGUMENTS, "measures") if name in given}
        pairs = {name: as_pairs(name, given[name]) for name in PAIR_ARGUMENTS if name in given}
        return call_with(cls, arguments, **lists, **pairs)

    def __post_init__(self) -> None:
        for name, check in _CHECKS.items():
            if (value := getattr(self, name, None)) is not None:
                setattr(self, name, check(name, value))
        if self.max_results is None:
            self.max_results = limits.DEFAULT_MAX_RESULTS
        self.max_results = check_int("max_results", self.max_results, most=limits.MAX_RESULTS)

    @property
    def has_threshold(self) -> bool:
        return any(each is not None for each in (self.min_count, self.min_support, self.min_customers))

    def require_threshold(self, method: str) -> None:
        if not self.has_threshold:
            raise ArgumentError(
                f"{method} needs a threshold: min_count= (a number of baskets) or min_support= (a share of them)."
            )

    def min_counts(self, totals: NDArray[np.int64]) -> NDArray[np.int64]:
        """For segments with these basket totals, the lowest count that can pass all the thresholds."""
        least = np.ones(len(totals), np.int64)
        if self.min_support is not None:
            # The rounded product can be off by one, so the division that the result will show has the last word.
            divisors = np.maximum(totals, 1)
            least = np.ceil(self.min_support * divisors).astype(np.int64)
            least[(least - 1) / divisors >= self.min_support] -= 1
            least[least / divisors < self.min_support] += 1
        # Each customer of a set has at least one of its baskets.
        return np.maximum(least, min(max(self.min_count or 0, self.min_customers or 0), limits.MAX_BASKETS + 1))

    def pair_filter(self, catalog: Catalog) -> PairFilter:
        """Which pairs of the catalog's items the options allow."""
        return PairFilter(categories=None if catalog.categories is None else catalog.categories.codes)

    def idle(self) -> tuple[str, ...]:
        """The options whose defaults do not apply beside the others, and so would misdescribe the result."""
        return ()

    def as_arguments(self) -> dict[str, Any]:
        """The options that are set and apply, as the run log holds them."""
        values = {field.name: getattr(self, field.name) for field in fields(self) if field.name not in self.idle()}
        return {name: _as_json(value) for name, value in values.items() if value is not None}


@dataclass(kw_only=True)
class FilterOptions(MiningOptions):
    """The limits on which items may be on each side of a pair or a rule."""

    left_only: list[Any] | None = None
    right_only: list[Any] | None = None
    category_rule: CategoryRule | None = None

    def pair_filter(self, catalog: Catalog) -> PairFilter:
        if self.category_rule is not None:
            catalog.require_categories("category_rule=")
        return replace(
            super().pair_filter(catalog),
            may_be_left=None if self.left_only is None else catalog.mark_items("left_only", self.left_only),
            may_be_right=None if self.right_only is None else catalog.mark_items("right_only", self.right_only),
            category_rule=self.category_rule,
        )


@dataclass(kw_only=True)
class MeasureOptions(MiningOptions):
    measures: list[str] | None = None

    @property
    def added_measures(self) -> list[str]:
        """The measures that were asked for. A threshold on the customers shows them too."""
        return [*(self.measures or ()), *(() if self.min_customers is None else ("customers",))]


@dataclass(kw_only=True)
class StrengthOptions(FilterOptions, MeasureOptions):
    """What pairs and rules share besides: floors on their strength."""

    min_confidence: float | None = None
    min_lift: float | None = None


@dataclass(kw_only=True)
class SizeOptions(MiningOptions):
    """The limits on how many items a set or a sequence has."""

    min_size: int = 1
    max_size: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.min_size = check_int("min_size", self.min_size)
        if self.max_size is not None:
            self.max_size = check_int("max_size", self.max_size)
            if self.min_size > self.max_size:
                raise ArgumentError(f"min_size={self.min_size} is above max_size={self.max_size}.")


@dataclass(kw_only=True)
class ListOptions(FilterOptions):
    """What the lists of partners and those of customers' offers share."""

    n: int = 10
    max_per_category: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.n = min(check_int("n", self.n), limits.MAX_ITEMS)

    def pair_filter(self, catalog: Catalog) -> PairFilter:
        if self.max_per_category is not None:
            catalog.require_categories("max_per_category=")
        return replace(super().pair_filter(catalog), max_per_category=self.max_per_category)


def _as_json(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_json(each) for each in value] if len(value) <= MOST_ITEMS_LOGGED else f"{len(value)} items"
    if isinstance(value, np.generic):
        value = value.item()
    is_json = isinstance(value, bool | int | str) or (isinstance(value, float) and math.isfinite(value))
    return value if is_json else str(value)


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
        if self.top is None:
            self.require_threshold("pairs")
        check_choice("orient", self.orient, get_args(Orient))
        check_measure("rank_by", self.rank_by, OF_PAIRS)
        if self.orient == "value" and self.min_confidence is not None:
            raise ArgumentError(
                "min_confidence= has no meaning with orient='value', where the left item is just the smaller. "
                "Use min_lift=, or replace orient= with directed=True."
            )
        if self.orient == "value" and self.is_directed:
            raise ArgumentError(f"orient='value' gives each pair once, but {self._directing()}= needs both directions.")
        if self.per_item and self.top:
            raise ArgumentError(or_sort_later("Give per_item= or top=, not both."))
        if self.rank_by != "support_count" and not self.per_item:
            raise ArgumentError(or_sort_later("rank_by= ranks each item's partners, so it needs per_item=."))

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


ItemsetKind = Literal["all", "closed", "maximal"]


@dataclass(kw_only=True)
class ItemsetOptions(SizeOptions, MeasureOptions):
    kind: ItemsetKind = "all"
    top: int | None = None
    containing: list[Any] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.top is None:
            self.require_threshold("itemsets")
        check_choice("kind", self.kind, get_args(ItemsetKind))
        for name in self.measures or ():
            check_choice("measures", name, OF_ITEMSETS)
        if self.kind == "maximal" and not self.has_threshold:
            raise ArgumentError("What is maximal depends on the threshold, so give min_count= or min_support= too.")


@dataclass(kw_only=True)
class RuleOptions(StrengthOptions):
    max_size: int | None = None
    max_right_size: int | None = 1
    non_redundant: bool = False
    top: int | None = None
    rank_by: str = "support_count"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_measure("rank_by", self.rank_by, OF_RULES)
        for name in self.measures or ():
            check_measure("measures", name, OF_RULES)
        if self.top is None:
            self.require_threshold("rules")
            if self.min_confidence is None:
                raise ArgumentError("rules needs min_confidence=, a number from 0 to 1.")
            if self.rank_by != "support_count":
                raise ArgumentError(or_sort_later("rank_by= says which rules top= keeps, so it needs top=."))
        if self.max_size is not None:
            self.max_size = check_int("max_size", self.max_size, least=2)

    def idle(self) -> tuple[str, ...]:
        return () if self.top else ("rank_by",)


TuneFor = Literal["item", "cart"]


@dataclass(kw_only=True)
class PartnerOptions(ListOptions):
    THRESHOLDS = "min_count="

    rank_by: str | Ranking = "auto"
    #: It is None exactly where the ranking is pinned.
    tune_for: TuneFor | None = None
    min_count: int | None = 1
    pin: NamedPairs | None = None
    block: NamedPairs | None = None
    fill: bool = True

    def __post_init__(self) -> None:
        super().__post_init__()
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

    def pair_filter(self, catalog: Catalog) -> PairFilter:
        allowed = super().pair_filter(catalog)
        pins, blocks = pins_and_blocks(catalog, self.pin, self.block, self.n)
        pins = pins.only(allowed.rights_among(pins.rights))
        return replace(allowed, pins=pins, blocks=blocks)
