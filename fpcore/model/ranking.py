"""How `partners` ranks each item's partners, and why."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, Self

from fpcore.errors import ArgumentError, suggest
from fpcore.model.measures import DEFINITIONS
from fpcore.runtime.arguments import check_number

#: The highest value that each parameter may have. A ranking's text gives them in this order.
_HIGHEST = {
    "size": 3,
    "popularity": 1,
    "prior": 1000,
    "half_life": 100_000,
    "trend": 2,
    "recent_fill": 1,
    "category": 100_000,
    "ridge": 100_000,
}
#: The parameters that need the baskets' times.
OF_TIME = ("half_life", "trend", "recent_fill")


@dataclass(frozen=True)
class Evidence:
    """What a ranking was chosen on: the baskets that tuning held out of the mined ones."""

    #: One sentence for people.
    summary: str
    #: How many baskets were scored. It is 0 if there were too few to tell rankings apart.
    baskets: int = 0
    rankings_tried: int = 0
    #: The estimated hit rates of the chosen ranking and of the default on those baskets, with no best sellers added.
    hit_rate: float | None = None
    default_hit_rate: float | None = None


@dataclass(frozen=True)
class Ranking:
    """A measure of the four counts, or the parameters of a weighted score. `str()` gives the text that pins it.

    >>> print(fpcore.Ranking.parse("size=1, popularity=0.25"))
    size=1,popularity=0.25
    """

    #: The name of a measure, such as `cosine`. With one, the other parameters are all zero.
    measure: str | None = None
    #: A basket's weight falls with its size, to this power.
    size: float = 0
    #: A score is divided by the partner's weight, to this power. It holds back what sells well with everything.
    popularity: float = 0
    #: Each item is taken to have this many more baskets, which hold each partner as often as all baskets do.
    prior: float = 0
    #: A basket that is this many days old has half the weight of a new one. With 0, age does not count.
    half_life: float = 0
    #: A score is multiplied by how much the partner's sales have risen lately, to this power.
    trend: float = 0
    #: It is None unless the ranking was tuned.
    evidence: Evidence | None = field(default=None, compare=False)
    _: KW_ONLY
    #: With 1, short lists are filled with the best sellers of the last two weeks. With 0, with those of all time.
    recent_fill: float = 0
    #: Each item is taken to have this many more baskets, which hold each partner as often as its category's do.
    category: float = 0
    #: Partners' weights are fitted so that they allow for each other in a cart, with a penalty of this many baskets.
    #: With 0, none is fitted.
    ridge: float = 0

    def __post_init__(self) -> None:
        if self.measure is not None and (given := [name for name in _HIGHEST if getattr(self, name)]):
            raise ArgumentError(f"A ranking by the measure {self.measure!r} takes no {given[0]}=.")
        if self.recent_fill not in (0, 1):
            raise ArgumentError(f"rank_by: recent_fill must be 0 or 1, not {self.recent_fill!r}.")

    @classmethod
    def parse(cls, text: Any) -> Self:
        """The ranking that `rank_by=` names."""
        if isinstance(text, Ranking):
            text = str(text)
        if not isinstance(text, str):
            raise ArgumentError(f"rank_by= must be 'auto', a measure or a run's ranking, not {text!r}.")
        if "=" not in text:
            if text not in DEFINITIONS:
                fix = suggest(text, ["auto", *DEFINITIONS])
                raise ArgumentError(f"rank_by={text!r} is not a measure that ranks partners. {fix}")
            return cls(measure=text)
        parameters: dict[str, Any] = {}
        for part in text.split(","):
            name, _, value = map(str.strip, part.partition("="))
            if name not in _HIGHEST or name in parameters:
                raise ArgumentError(
                    f"rank_by={text!r} is not a ranking. It must give some of {', '.join(_HIGHEST)} once each, "
                    "as in 'size=1,popularity=0.25'."
                )
            parameters[name] = check_number(f"rank_by: {name}", _as_number(value), most=_HIGHEST[name])
        return cls(**parameters)

    @property
    def needs_times(self) -> bool:
        return any(getattr(self, name) for name in OF_TIME)

    def without(self, *names: str) -> Self:
        """The same ranking with these parameters turned off."""
        zeros: dict[str, Any] = dict.fromkeys(names, 0)
        return replace(self, **zeros)

    def __str__(self) -> str:
        if self.measure is not None:
            return self.measure
        values = {name: getattr(self, name) for name in _HIGHEST}
        shown = (f"{name}={value!r}".removesuffix(".0") for name, value in values.items() if value or name == "size")
        return ",".join(shown)


def _as_number(text: str) -> float | str:
    try:
        return float(text) if math.isfinite(float(text)) else text
    except ValueError:
        return text
