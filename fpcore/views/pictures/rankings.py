"""Pictures that list the best rows by name: plain bars, changes between two periods, and gaps below chance."""

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter, SymmetricalLogLocator

from fpcore.model.mined import MinedTable
from fpcore.views.glossary import SURE_Q_VALUE, Unit, term_for
from fpcore.views.names import first_present
from fpcore.views.pictures import canvas, ledger, selection
from fpcore.views.pictures.canvas import Caption

USUAL_ROWS = 20
#: In lines of text.
BAR_HEIGHT = 0.9
#: If a lift passes this, the axis is logarithmic above 1, so that the small ones can still be told apart.
MOST_LINEAR_LIFT = 8


def bars(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    noun = result.schema.kind.row_noun
    is_users_choice = result.schema.is_ranked or selection.chosen_ranking(result)
    if first_present(result.schema, "size") and not is_users_choice:
        # Single items are the commonest sets by far, and say nothing of what goes together.
        combined = result.rows.filter(pc.field("size") > 1)
        if 0 < len(combined) < len(result):
            result, noun = result.with_rows(combined), f"{noun} of two items or more"
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    measure = selection.measure_with_length(result)
    is_directed = result.schema.is_directed and first_present(result.schema, "confidence")
    wanted = [
        measure,
        "support_count",
        "confidence" if is_directed else "support",
        "lift",
        selection.ranking_of(result),
    ]
    figures = [name for name in dict.fromkeys(wanted) if first_present(result.schema, name)]

    middles = ledger.lay_out(axes, result, rows, figures)
    axes.barh(middles, _finite(selection.numbers(rows, measure)), BAR_HEIGHT, color=canvas.BLUE)
    term = term_for(result, measure)
    axes.set_xlabel(term.heading)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=term.unit is Unit.COUNT))
    axes.xaxis.set_major_formatter(PercentFormatter(1) if term.unit is Unit.SHARE else "{x:,.10g}")
    keys = ["Confidence is the share of the left side's baskets that hold the right."] if is_directed else []
    keys += ["Lift is how many times as often as chance."] if "lift" in figures else []
    return Caption(selection.title_for(result, len(rows), noun), " ".join(keys))


def _finite(values: np.ndarray) -> np.ndarray:
    """Draw an infinite value as long as the longest finite one. Its figure says what it is."""
    return np.nan_to_num(values, posinf=values[np.isfinite(values)].max(initial=1))


def changes(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    middles = ledger.lay_out(axes, result, rows, ["support_count_before", "support_count", "q_value"])
    before, after = (selection.numbers(rows, name) for name in ("adjusted_lift_before", "adjusted_lift"))
    could_be_chance = selection.numbers(rows, "q_value") > SURE_Q_VALUE
    colours = np.select([could_be_chance, after < before], [canvas.GREY, canvas.BLUE], canvas.ORANGE).tolist()
    axes.hlines(middles, np.fmin(before, after), np.fmax(before, after), colours, linewidth=2)
    axes.scatter(before, middles, s=32, facecolors="white", edgecolors=canvas.GREY, zorder=3, clip_on=False)
    axes.scatter(after, middles, s=42, color=colours, zorder=4, clip_on=False)
    axes.axvline(1, color=canvas.GREY, linewidth=0.8, linestyle=":")
    highest = np.nanmax([*before, *after, 1])
    if highest > MOST_LINEAR_LIFT:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_major_locator(SymmetricalLogLocator(linthresh=1, base=10, subs=(1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda lift, _: canvas.times(f"{lift:,g}")))
    axes.set(xlim=(0, 1.1 * highest), xlabel="Adjusted lift: times as often as chance")
    return Caption(
        selection.title_for(result, len(rows)),
        "A ring is the earlier period, and a dot the later: orange if the link grew, blue if it weakened, "
        f"and grey if the change could be chance (a q-value over {SURE_Q_VALUE}).",
    )


def gaps(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    middles = ledger.lay_out(axes, result, rows, ["support_count", "expected_count", "q_value"])
    for name, colour in (("expected_count", canvas.PALE), ("support_count", canvas.BLUE)):
        axes.barh(middles, selection.numbers(rows, name), BAR_HEIGHT, color=colour)
    axes.set_xlabel("Baskets with both")
    return Caption(
        selection.title_for(result, len(rows)),
        "A blue bar is how often the two met, and the grey one behind it is what chance would give.",
    )
