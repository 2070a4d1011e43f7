"""How `customer_offers` ranks each customer's offers."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

from fpcore.columnar.printable import shortened
from fpcore.errors import ArgumentError
from fpcore.model.ranking import Evidence

#: A ranking's text begins with this, which tells it from that of a ranking of partners.
TEXT_START = "within_days="
#: No fit comes near this weight, and one below it cannot make a score overflow.
_LARGEST_WEIGHT = 1000


@dataclass(frozen=True)
class OfferRanking:
    """The weights of the regressions for items bought before and for new ones. `str()` gives the text that pins them.

    >>> fpcore.OfferRanking.parse("within_days=28,again.base=-2,again.times=0.5").weights
    {'again': {'base': -2.0, 'times': 0.5}}
    """

    #: The stretch of time that the probabilities are for.
    within_days: float
    #: For `"again"`, `"new"` or both, each feature's weight by its name. One that is not named has none.
    weights: Mapping[str, Mapping[str, float]] = field(hash=False, repr=False)
    #: It is None where the ranking was pinned.
    evidence: Evidence | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, text: Any) -> Self:
        """The ranking that `rank_by=` names."""
        if isinstance(text, str | OfferRanking) and str(text).strip().startswith(TEXT_START):
            days, *parts = str(text).strip().removeprefix(TEXT_START).split(",")
            weights: dict[str, dict[str, float]] = {}
            with suppress(ValueError):
                for part in parts:
                    name, value = part.split("=")
                    kind, feature = name.strip().split(".")
                    weights.setdefault(kind, {})[feature] = float(value)
                values = [value for each in weights.values() for value in each.values()]
                if len(values) == len(parts) and all(math.fabs(value) <= _LARGEST_WEIGHT for value in values):
                    return cls(float(days), weights)
        given = shortened(str(text))
        raise ArgumentError(
            f"rank_by= must be 'auto', or the ranking of an earlier run of customer_offers, not {given!r}."
        )

    def __str__(self) -> str:
        parts = [f"{kind}.{name}={value!r}" for kind, each in self.weights.items() for name, value in each.items()]
        return ",".join(part.removesuffix(".0") for part in [f"{TEXT_START}{self.within_days!r}", *parts])
