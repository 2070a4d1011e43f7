"""The measures of pairs and rules, by name and a column at a time. `_measures.pxd` holds their formulas."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray

from fpcore.errors import ArgumentError, suggest
from fpcore.model._measures import Measure, is_exact, measure_column, round_for_ties

MeasureName = Literal[
    "support_count",
    "left_count",
    "right_count",
    "support",
    "confidence",
    "lift",
    "leverage",
    "conviction",
    "jaccard",
    "cosine",
    "kulczynski",
    "all_confidence",
    "zhang",
    "certainty",
    "imbalance",
    "odds_ratio",
    "phi",
    "chi_squared",
    "log_likelihood",
    "p_value",
    "basket_total",
]
#: The measures that need more than the four counts. Rules have only the values and the customers.
ValueName = Literal["left_value", "right_value"]
ChanceName = Literal["expected_count", "adjusted_lift", "q_value"]
CustomersName = Literal["customers"]
ItemsetMeasureName = Literal["value", CustomersName]
RuleMeasureName = MeasureName | ValueName | CustomersName
PairMeasureName = RuleMeasureName | ChanceName
Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Counts:
    """For each row, the baskets with both sides, with the left, with the right, and in all.

    If all rows have the same total, `total` may hold just that one.
    """

    both: Integers
    left: Integers
    right: Integers
    total: Integers

    @property
    def totals(self) -> Integers:
        return np.broadcast_to(self.total, self.both.shape)


def _as_doubles(measure: Measure, counts: Counts) -> NDArray[np.float64]:
    return measure_column(measure, counts.both, counts.left, counts.right, counts.totals)


#: Each measure's column, from the counts. The counts themselves stay integers.
DEFINITIONS: dict[str, Callable[[Counts], NDArray]] = {
    **{measure.name.lower(): partial(_as_doubles, measure) for measure in Measure},
    "support_count": lambda counts: counts.both,
    "left_count": lambda counts: counts.left,
    "right_count": lambda counts: counts.right,
    "basket_total": lambda counts: counts.totals,
}
#: The measures that pairs and rules always have.
USUAL = ("support_count", "left_count", "right_count", "support", "confidence", "lift")
#: The measures that add up `value=`, and those that go by the chance model.
OF_VALUES: tuple[str, ...] = (*get_args(ValueName), "value")
OF_CHANCE: tuple[str, ...] = get_args(ChanceName)
#: The measures that each kind of result can have, besides those of the four counts.
OF_ITEMSETS: tuple[str, ...] = get_args(ItemsetMeasureName)
OF_RULES = (*get_args(ValueName), "customers")
OF_PAIRS = (*OF_RULES, *OF_CHANCE)
ALL_MEASURES = (*DEFINITIONS, *OF_PAIRS)
#: For each measure of chance, the one that asks the same of the four counts.
_NEAREST_OF_COUNTS = {"expected_count": "leverage", "adjusted_lift": "lift", "q_value": "p_value"}
LOWEST_FIRST = frozenset({"p_value", "q_value"})
#: The measures whose doubles carry rounding error, and so are compared at twelve significant digits.
ROUNDED = frozenset(measure.name.lower() for measure in Measure if not is_exact(measure)) | frozenset(OF_CHANCE)


def check_measure(argument: str, name: str, also: tuple[str, ...] = ()) -> str:
    """The name, if it is that of a measure of the four counts, or one of those that the caller can `also` give."""
    offered = (*DEFINITIONS, *also)
    if name in offered:
        return name
    if name in OF_CHANCE:
        raise ArgumentError(
            f"{argument}={name!r} is only for pairs, since chance is modelled for two items at a time. "
            f"Use {_NEAREST_OF_COUNTS[name]!r} in its place, or mine pairs."
        )
    raise ArgumentError(f"{argument}={name!r} is not a measure. {suggest(str(name), offered)}")


def measure_names(measures: Iterable[str] | None, also: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The usual measures, then those that were asked for."""
    return tuple(dict.fromkeys([*USUAL, *(check_measure("measures", name, also) for name in measures or ())]))


def comparable(name: str, values: NDArray) -> NDArray[np.float64]:
    """A measure's values as doubles where higher is better, and where rows that tie are equal."""
    doubles = np.ascontiguousarray(values, np.float64)
    if name in ROUNDED:
        doubles = round_for_ties(doubles)
    return -doubles if name in LOWEST_FIRST else doubles


def score(name: str, counts: Counts) -> NDArray[np.float64]:
    """The measure of each row, in its comparable form."""
    return comparable(name, DEFINITIONS[name](counts))


def passes(counts: Counts, min_confidence: float, min_lift: float) -> NDArray[np.bool_]:
    """Mark the rows whose shown values reach the thresholds."""
    return (DEFINITIONS["confidence"](counts) >= min_confidence) & (DEFINITIONS["lift"](counts) >= min_lift)
