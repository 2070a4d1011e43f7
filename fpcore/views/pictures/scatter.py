"""An overview of many rules, with a few from different parts of it spelled out."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from fpcore.columnar.printable import shortened
from fpcore.model.mined import MinedTable
from fpcore.views.glossary import Row
from fpcore.views.pictures import canvas, selection
from fpcore.views.pictures.canvas import Caption

USUAL_ROWS = 3000
MOST_NAMED = 6
#: If the largest count is more than this many times the smallest, their axis is logarithmic.
MOST_LINEAR_SPREAD = 10
#: Named dots are at least this share of the picture's width or height apart.
LEAST_DISTANCE = 0.12
LEFT_CHARACTERS, RIGHT_CHARACTERS = 78, 40


def scatter(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rules = selection.best_rows(result, n or USUAL_ROWS)
    counting = result.schema.kind.counting
    counts, confidences, lifts = (selection.numbers(rules, name) for name in (counting.whole, "confidence", "lift"))
    scale = canvas.lift_scale(axes, "lift", lifts, shrink=0.8, aspect=30)
    order = np.argsort(lifts, kind="stable")  # The strongest rules are drawn last, on top.
    axes.scatter(counts[order], confidences[order], c=scale.to_rgba(lifts[order]), s=16, alpha=0.8, linewidths=0)
    axes.set(xlabel=f"{counting.noun.capitalize()}s that hold the whole rule", ylabel="Confidence")
    is_logarithmic = counts.max() > MOST_LINEAR_SPREAD * counts.min()
    if is_logarithmic:
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter("{x:,.10g}")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda share, _: f"{100 * share:.4g}%"))

    # The commonest and the surest are named, and then the strongest that are unlike those.
    candidates = [int(counts.argmax()), int(confidences.argmax()), *order[::-1].tolist()]
    points = np.column_stack([np.log(counts) if is_logarithmic else counts, confidences])
    _, right = result.schema.sides
    named = _spread_out(points, [rule[right] for rule in rules], candidates)
    entries = []
    for number, place in enumerate(named, start=1):
        ring = {"boxstyle": "circle,pad=0.2", "facecolor": "white", "edgecolor": canvas.INK, "linewidth": 0.8}
        axes.text(counts[place], confidences[place], str(number), ha="center", va="center", fontsize=8, bbox=ring)
        entries.append(Line2D([], [], label=f"{number}   {_rule_text(result, rules[place])}"))
    axes.legend(handles=entries, loc="upper left", bbox_to_anchor=(-0.07, -0.1), frameon=False, handlelength=0)
    canvas.set_size(axes, 12, 7.5)
    return Caption(selection.title_for(result, len(rules)))


def _spread_out(points: np.ndarray, right_sides: list[list], candidates: list[int]) -> list[int]:
    """Take the candidates in turn, passing over any that is near one already taken, or has its right side."""
    spans = np.ptp(points, axis=0)
    points = points / np.where(spans > 0, spans, 1)
    taken: list[int] = []
    for place in candidates:
        is_clear = (np.linalg.norm(points[taken] - points[place], axis=1) >= LEAST_DISTANCE).all()
        if is_clear and all(right_sides[place] != right_sides[other] for other in taken):
            taken.append(place)
        if len(taken) == MOST_NAMED:
            break
    return taken


def _rule_text(result: MinedTable, rule: Row) -> str:
    left, right = (
        shortened("".join(canvas.joined_names(result.schema, rule, side)), most)
        for side, most in zip(result.schema.sides, (LEFT_CHARACTERS, RIGHT_CHARACTERS), strict=True)
    )
    return f"{left}  →  {right}  (lift {canvas.number_text(result, 'lift', rule['lift'])})"
