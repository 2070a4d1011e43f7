"""What the painters share: colours, sizes, the scale of lift, and the way numbers and names are written."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, LogNorm
from matplotlib.ticker import NullLocator

from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Schema, Unit
from fpcore.views.glossary import Row, item_names, term_for, with_joints

INK, BLUE, ORANGE, GREY, PALE = "#17212b", "#2a6cab", "#c9581f", "#5f6c7a", "#d5dce3"
#: Blue is below a lift of 1, grey is at it, and warm colours are above it.
LIFT_COLOURS = LinearSegmentedColormap.from_list(
    "lift", [(0, "#1b4f8a"), (0.25, "#6fa8d6"), (0.5, "#dcdcdc"), (0.67, "#f3c262"), (0.84, "#dc6a2c"), (1, "#701a4e")]
)
#: What each lift is set against. "Chance" always allows for the sizes of the baskets, so the adjusted lift comes first.
LIFT_LABELS = {
    "adjusted_lift": "Adjusted lift: times as often as chance",
    "lift": "Lift: times as often as if unrelated",
}
LIFT_TICKS = (1, 2, 5)
MOST_LIFT_TICKS = 8
#: The scale of lift reaches at least this far each way, so that slight links get slight colours.
LEAST_LIFT_REACH = 2
ROW_INCHES = 0.24
#: A larger picture gets fewer dots an inch, so that saving it does not take gigabytes.
MOST_PIXELS = 60_000_000
NAME_CHARACTERS, CODE_CHARACTERS = 38, 12


class Caption(NamedTuple):
    """What a painter says of its picture."""

    title: str
    #: How to read the picture, in a sentence or two.
    key: str = ""


def set_size(axes: Axes, width: float, height: float) -> None:
    """Size the picture, in inches."""
    figure: Any = axes.figure
    figure.set_size_inches(width, height)
    figure.set_dpi(min(figure.dpi, math.sqrt(MOST_PIXELS / (width * height))))


def write_beside(axes: Axes, text: str, point: tuple[float, float], points_right: float, **style: Any) -> Any:
    """Write a text that starts to the right of a point, or ends to its left if `points_right` is negative."""
    defaults: dict[str, Any] = {"ha": "left" if points_right > 0 else "right", "va": "center", "annotation_clip": False}
    return axes.annotate(text, point, (points_right, 0), textcoords="offset points", **defaults | style)


def number_text(result: MinedTable, name: str, value: Any) -> str:
    if value is None:
        return ""
    number, unit = float(value), term_for(result, name).unit
    if math.isinf(number):
        return "∞"
    if unit is Unit.COUNT:
        return f"{number:,.0f}"
    if unit is Unit.PROBABILITY:
        return f"{number:.2g}"
    if unit is Unit.SHARE:
        return f"{_three_digits(100 * number)}%"
    return times(_three_digits(number)) if unit is Unit.RATIO else _three_digits(number)


def _three_digits(number: float) -> str:
    return f"{number:,.0f}" if abs(number) >= 100 or number == 0 else f"{number:#.3g}".rstrip(".")


def times(text: str) -> str:
    return f"{text}\N{MULTIPLICATION SIGN}"


def lift_of(result: MinedTable) -> str | None:
    """Return the lift that a picture shows, which is the one that the explorer's sentences give."""
    return result.schema.first_measure(*LIFT_LABELS)


def lift_scale(axes: Axes, name: str, lifts: np.ndarray, **placement: Any) -> Any:
    """Add a colour bar on which 1 is neutral, and half is as far from it as double. It shows only the part in use."""
    finite = lifts[np.isfinite(lifts)]  # A pair that chance would never let meet has an infinite adjusted lift.
    low, high = finite.min(initial=1), finite.max(initial=1)
    reach = max(high, 1 / low, LEAST_LIFT_REACH)
    scale = ScalarMappable(LogNorm(1 / reach, reach, clip=True), LIFT_COLOURS)
    bar = axes.figure.colorbar(scale, ax=axes, label=LIFT_LABELS[name], **placement)
    high = max(high, LEAST_LIFT_REACH)
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    ticks = [tick for power in powers for digit in LIFT_TICKS if low <= (tick := digit * 10.0**power) <= high]
    if len(ticks) > MOST_LIFT_TICKS:
        ticks = [10.0**power for power in powers if low <= 10.0**power <= high]
    bar.set_ticks(ticks, labels=[times(f"{tick:,g}") for tick in ticks])
    is_upright = bar.orientation == "vertical"
    (bar.ax.set_ylim if is_upright else bar.ax.set_xlim)(low, high)
    (bar.ax.yaxis if is_upright else bar.ax.xaxis).set_minor_locator(NullLocator())
    bar.ax.spines[:].set_visible(False)
    return scale


def short_names(schema: Schema, row: Row, side: str) -> list[str]:
    return [shortened(name, NAME_CHARACTERS) for name in item_names(schema, row, side)]


def joined_names(schema: Schema, row: Row, side: str) -> list[str]:
    """Name a side's items, each but the first after a plus sign, or after an arrow if it starts a step."""
    return with_joints(short_names(schema, row, side), row[side], " + ")


def names_by_neighbourhood(schema: Schema, pairs: list[Row]) -> dict[Any, str]:
    """Name each item of the pairs, with partners next to each other. Items that share a name show their codes too."""
    left, right = schema.sides
    names: dict[Any, str] = {}
    partners: dict[Any, list[Any]] = {}
    for pair in pairs:
        for side, other in ((left, right), (right, left)):
            (names[pair[side]],) = short_names(schema, pair, side)
            partners.setdefault(pair[side], []).append(pair[other])
    uses = Counter(names.values())
    ordered = {}
    waiting = list(reversed(names))  # This stack makes the walk depth first, from the best pair.
    while waiting:
        if (item := waiting.pop()) not in ordered:
            code = shortened(printable(python_text(item)), CODE_CHARACTERS)
            ordered[item] = names[item] if uses[names[item]] == 1 else f"{names[item]} ({code})"
            waiting += reversed(partners[item])
    return ordered
