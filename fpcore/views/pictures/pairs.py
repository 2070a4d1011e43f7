"""Pictures of how pairs link items: a network and a heatmap. Each name has a row of its own, so none overlap."""

import math
from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.patches import PathPatch
from matplotlib.path import Path

from fpcore.model.mined import MinedTable
from fpcore.views.glossary import Row, term_for
from fpcore.views.pictures import canvas, selection
from fpcore.views.pictures.canvas import ROW_INCHES, Caption

NETWORK_PAIRS = 30
THINNEST_LINE, THICKEST_LINE = 0.6, 5.5
#: Less than 1, so that the ring's two halves stay apart at its top and bottom.
RING_ROUNDNESS = 0.85
#: A line between neighbours bends inwards by at least this share of the radius.
LEAST_BEND = 0.04

HEATMAP_ITEMS = 20
#: The heatmap's items are looked for among this many of the best pairs.
HEATMAP_CANDIDATES = 5000
CELL_INCHES = 0.36
#: A larger heatmap has smaller cells, with no room for their numbers.
MOST_NUMBERED_ITEMS = 30
#: On a colour darker than this, from 0 to 1, a number is written in white.
DARK = 0.5
#: Blank cells are just visible, so that the eye can follow a row.
BLANK = "#f6f7f9"


def network(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    result = selection.without_fillers(result)
    left, right = result.schema.sides
    pairs = _best_distinct_pairs(result, selection.row_count(result, n, NETWORK_PAIRS))
    places = _draw_ring(axes, canvas.names_by_neighbourhood(result.schema, pairs))
    colours: Any = [canvas.BLUE] * len(pairs)
    if lift := canvas.lift_of(result):
        lifts = selection.numbers(pairs, lift)
        colours = canvas.lift_scale(axes, lift, lifts, location="bottom", shrink=0.7, aspect=35).to_rgba(lifts)
    counting = result.schema.kind.counting
    counts = [pair[counting.whole] for pair in pairs]
    for pair, colour in reversed(list(zip(pairs, colours, strict=True))):  # The best pair is drawn last, on top.
        width = max(THICKEST_LINE * pair[counting.whole] / max(counts), THINNEST_LINE)
        curve = _chord(places[pair[left]], places[pair[right]])
        axes.add_patch(PathPatch(curve, fill=False, linewidth=width, edgecolor=colour, alpha=0.9))
    meaning = f"how many {counting.noun}s {counting.pair_phrase}"
    key = f"A line's width shows {meaning}, from {min(counts):,} to {max(counts):,}."
    if result.schema.is_directed:
        key += " One line stands for both directions."
    return Caption(selection.title_for(result, len(pairs), "pairs", gives_total=not result.schema.is_directed), key)


def _best_distinct_pairs(result: MinedTable, n: int) -> list[Row]:
    """Return the best `n` pairs, where the two directions of one count once."""
    left, right = result.schema.sides
    distinct: dict[frozenset, Row] = {}
    for pair in selection.best_rows(result, 2 * n):
        distinct.setdefault(frozenset((pair[left], pair[right])), pair)
    return list(distinct.values())[:n]


def _draw_ring(axes: Axes, names: dict[Any, str]) -> dict[Any, np.ndarray]:
    """Place the items down the right of a ring and then up its left, evenly spaced in height."""
    per_side = math.ceil(len(names) / 2)
    places = {}
    for number, (item, name) in enumerate(names.items()):
        side = 1 if number < per_side else -1
        y = side * (1 - (2 * (number % per_side) + 1) / per_side)
        x = side * math.sqrt(1 - RING_ROUNDNESS * y * y)
        places[item] = np.array([x, y])
        canvas.write_beside(axes, name, (x, y), 9 * side)
    xs, ys = np.transpose(list(places.values()))
    axes.scatter(xs, ys, s=55, color=canvas.INK, edgecolors="white", zorder=3)
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    axes.axis("off")
    canvas.set_size(axes, 11, 1.5 * ROW_INCHES * per_side + 2.2)
    return places


def _chord(one: np.ndarray, other: np.ndarray) -> Path:
    """Curve a line towards the ring's centre, the more so the farther apart its ends are."""
    bend = min(LEAST_BEND + float(np.linalg.norm(one - other)) / 2, 1)
    return Path([one, (one + other) / 2 * (1 - bend), other], [Path.MOVETO, Path.CURVE3, Path.CURVE3])


def heatmap(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    left, right = result.schema.sides
    names = canvas.names_by_neighbourhood(result.schema, _pairs_that_pick_the_items(result, n))
    # Every pair of those items is looked up, so that a blank never hides one that the result has.
    is_shown = pc.and_(*(selection.is_among(result, side, list(names)) for side in (left, right)))
    places = {item: place for place, item in enumerate(names)}
    lift, lifts = canvas.lift_of(result) or "lift", np.full((len(names), len(names)), np.nan)
    for pair in result.rows.filter(is_shown).to_pylist():
        one, other = places[pair[left]], places[pair[right]]
        lifts[one, other] = lifts[other, one] = pair[lift]

    scale = canvas.lift_scale(axes, lift, lifts, shrink=0.6, aspect=25)
    colours = scale.cmap.with_extremes(bad=BLANK)
    axes.pcolormesh(lifts, cmap=colours, norm=scale.norm, edgecolors="white", linewidth=1)
    is_numbered = len(names) <= MOST_NUMBERED_ITEMS
    if is_numbered:
        _write_lifts(axes, lifts, scale.to_rgba(lifts))
    middles = np.arange(len(names)) + 0.5
    axes.set_yticks(middles, list(names.values()))
    axes.set_xticks(middles, list(names.values()), rotation=50, ha="right", rotation_mode="anchor")
    axes.tick_params(length=0, labelcolor=canvas.INK)
    axes.spines[:].set_visible(False)
    axes.invert_yaxis()
    grid = len(names) * (CELL_INCHES if is_numbered else ROW_INCHES)
    labels = 0.08 * max(map(len, names.values()))
    canvas.set_size(axes, max(grid + labels + 1.4, 7.5), max(grid + 0.75 * labels + 1.2, 4))
    return Caption(
        f"{term_for(result, lift).heading} among the {len(names)} items of the leading pairs",
        "A blank is a pair that this result does not hold, whose lift may be anything.",
    )


def _pairs_that_pick_the_items(result: MinedTable, n: int | None) -> list[Row]:
    if n:
        return selection.best_rows(result, n)
    items: set[Any] = set()
    pairs = []
    for pair in selection.best_rows(result, HEATMAP_CANDIDATES):
        with_pair = items | {pair[side] for side in result.schema.sides}
        if len(with_pair) <= HEATMAP_ITEMS:
            items = with_pair
            pairs.append(pair)
    return pairs


def _write_lifts(axes: Axes, lifts: np.ndarray, colours: Any) -> None:
    for row, column in np.argwhere(~np.isnan(lifts)):
        lift = lifts[row, column]
        red, green, blue, _ = colours[row, column]
        ink = "white" if (red + 2 * green + blue) / 4 < DARK else canvas.INK
        text = f"{lift:.0f}" if lift >= 10 else f"{lift:.1f}"
        axes.text(column + 0.5, row + 0.5, text, ha="center", va="center", fontsize=7.5, color=ink)
