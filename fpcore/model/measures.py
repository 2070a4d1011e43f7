"""Every measure of a pair or a rule, defined once over its four counts.

None is ever NaN. Where a formula gives 0/0, an item is in every basket, and so is independent of all
others: the measure then has its value for independence.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpcore.errors import ArgumentError, suggest

Integers = NDArray[np.int64]


@dataclass(frozen=True)
class Counts:
    """Baskets with both sides, with the left, with the right, and in all. Products of two fit in 64 bits."""

    both: Integers
    left: Integers
    right: Integers
    total: Integers

    @property
    def excess(self) -> Integers:
        """How far `both` is above independence, times the total."""
        return self.both * self.total - self.left * self.right

    @property
    def either(self) -> Integers:
        return self.left + self.right - self.both

    @property
    def neither(self) -> Integers:
        return self.total - self.either


def _divide(top: NDArray, bottom: NDArray, zero_by_zero: float) -> NDArray[np.float64]:
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.where((top == 0) & (bottom == 0), zero_by_zero, top / bottom)


def _spread(c: Counts) -> NDArray[np.float64]:
    """The product of the four margins."""
    return (c.left * (c.total - c.left)).astype(np.float64) * (c.right * (c.total - c.right))


def _log_likelihood(c: Counts) -> NDArray[np.float64]:
    from scipy.special import xlog1py

    no_left, no_right = c.total - c.left, c.total - c.right
    # Each cell is off its expectation by the same amount, which log1p keeps exact when it is small.
    agree = xlog1py(c.both, c.excess / (c.left * c.right)) + xlog1py(
        c.neither, _divide(c.excess, no_left * no_right, 0)
    )
    differ = xlog1py(c.left - c.both, _divide(-c.excess, c.left * no_right, 0)) + xlog1py(
        c.right - c.both, _divide(-c.excess, no_left * c.right, 0)
    )
    return np.maximum(2 * (agree + differ), 0)


def _p_value(c: Counts) -> NDArray[np.float64]:
    from scipy.stats import hypergeom

    tables = np.stack(np.broadcast_arrays(c.both, c.total, np.maximum(c.left, c.right), np.minimum(c.left, c.right)))
    (both, total, larger, smaller), places = np.unique(tables, axis=1, return_inverse=True)
    return hypergeom.sf(both - 1, total, larger, smaller)[places.ravel()]


DEFINITIONS: dict[str, Callable[[Counts], NDArray]] = {
    "support_count": lambda c: c.both,
    "left_count": lambda c: c.left,
    "right_count": lambda c: c.right,
    "support": lambda c: c.both / c.total,
    "confidence": lambda c: c.both / c.left,
    "lift": lambda c: c.both * c.total / (c.left * c.right),
    "leverage": lambda c: c.excess / (c.total * c.total),
    "conviction": lambda c: _divide(c.left * (c.total - c.right), c.total * (c.left - c.both), np.inf),
    "jaccard": lambda c: c.both / c.either,
    "cosine": lambda c: c.both / np.sqrt(c.left * c.right),
    "kulczynski": lambda c: c.both * (c.left + c.right) / (2 * c.left * c.right),
    "all_confidence": lambda c: c.both / np.maximum(c.left, c.right),
    "zhang": lambda c: _divide(c.excess, np.maximum(c.both * (c.total - c.left), c.left * (c.right - c.both)), 0),
    "certainty": lambda c: _divide(c.excess, c.left * (c.total - c.right), 0),
    "imbalance": lambda c: np.abs(c.left - c.right) / c.either,
    "odds_ratio": lambda c: _divide(c.both * c.neither, (c.left - c.both) * (c.right - c.both), 1),
    "phi": lambda c: np.clip(_divide(c.excess, np.sqrt(_spread(c)), 0), -1, 1),
    "chi_squared": lambda c: _divide(c.excess.astype(np.float64) ** 2, _spread(c), 0) * c.total,
    "log_likelihood": _log_likelihood,
    "p_value": _p_value,
    "basket_total": lambda c: np.broadcast_to(c.total, c.both.shape),
}
USUAL = ("support_count", "left_count", "right_count", "support", "confidence", "lift")
LOWEST_FIRST = frozenset({"p_value"})


def check_measure(argument: str, name: str) -> str:
    if not isinstance(name, str) or name not in DEFINITIONS:
        raise ArgumentError(f"{argument}={name!r} is not a measure. {suggest(str(name), DEFINITIONS)}")
    return name


def measure_names(measures: str | Iterable[str] | None) -> tuple[str, ...]:
    """The usual columns, then those asked for."""
    asked = [measures] if isinstance(measures, str) else measures or ()
    return tuple(dict.fromkeys([*USUAL, *(check_measure("measures", name) for name in asked)]))


def score(name: str, counts: Counts) -> NDArray[np.float64]:
    """A measure as doubles where higher is better."""
    values = DEFINITIONS[name](counts).astype(np.float64)
    return -values if name in LOWEST_FIRST else values


def passes(counts: Counts, min_confidence: float, min_lift: float) -> NDArray[np.bool_]:
    """Marks the rows whose shown values reach the thresholds."""
    return (DEFINITIONS["confidence"](counts) >= min_confidence) & (DEFINITIONS["lift"](counts) >= min_lift)
