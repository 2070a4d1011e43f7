"""Pictures that give each row a line: plain bars, changes, gaps below chance, and an evaluation's intervals.

All but the last are laid out like a table, with names on the left, a mark in the middle, and figures on the right.
"""

from typing import Any

import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter, SymmetricalLogLocator

from fpcore.columnar.printable import printable, shortened
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Unit
from fpcore.views.glossary import SURE_Q_VALUE, Row, term_for
from fpcore.views.pictures import canvas, selection
from fpcore.views.pictures.canvas import Caption

USUAL_ROWS = 20
#: A bar is this many lines of text high.
BAR_HEIGHT = 0.9
#: If a lift passes this, the axis is logarithmic above 1, so that the small ones can still be told apart.
MOST_LINEAR_LIFT = 8

TASK_NAMES = {"item": "From one item,\nanother in its basket", "cart": "From a cart,\nits hidden item"}
RATE_HEIGHT = 0.32
#: The axis is this many times as long as the longest bar, which leaves room for the words beside it.
AXIS_REACH = 1.65

LINE_CHARACTERS = 46
MOST_LINES = 4
#: A line of text is one unit of the vertical axis high, and rows are this many units apart.
ROW_GAP = 0.75
LINE_INCHES = 0.16
GAP_POINTS = 10
POINTS_PER_INCH = 72
MARK_INCHES, MARGIN_INCHES = 3.6, 1.45


def bars(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    noun = result.schema.kind.row_noun
    is_users_choice = result.schema.is_ranked or selection.chosen_ranking(result)
    if result.schema.first_measure("size") and not is_users_choice:
        # Single items are the commonest sets by far, and say nothing of what goes together.
        combined = result.rows.filter(pc.field("size") > 1)
        if 0 < len(combined) < len(result):
            result, noun = result.with_rows(combined), f"{noun} of two items or more"
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    measure = selection.measure_with_length(result)
    is_directed = result.schema.is_directed and result.schema.first_measure("confidence")
    wanted = [
        measure,
        result.schema.kind.counting.whole,
        "confidence" if is_directed else "support",
        canvas.lift_of(result) or "lift",
        "reverse_customers",
        "median_days",
        selection.ranking_of(result),
    ]
    figures = [name for name in dict.fromkeys(wanted) if result.schema.first_measure(name)]

    middles = _lay_out(axes, result, rows, figures)
    axes.barh(middles, _finite(selection.numbers(rows, measure)), BAR_HEIGHT, color=canvas.BLUE)
    term = term_for(result, measure)
    axes.set_xlabel(term.heading)
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10], integer=term.unit is Unit.COUNT))
    axes.xaxis.set_major_formatter(PercentFormatter(1) if term.unit is Unit.SHARE else "{x:,.10g}")
    confidence = result.schema.kind.terms.get("confidence")
    key = "Confidence is the share of the left side's baskets that hold the right."
    if confidence:
        key = f"{confidence.heading}: {confidence.meaning}"
    keys = [key] if is_directed else []
    keys += [f"{label}." for name, label in canvas.LIFT_LABELS.items() if name in figures]
    return Caption(selection.title_for(result, len(rows), noun), " ".join(keys))


def _finite(values: np.ndarray) -> np.ndarray:
    """Draw an infinite value as long as the longest finite one. Its figure says what it is."""
    return np.nan_to_num(values, posinf=values[np.isfinite(values)].max(initial=1))


def changes(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    middles = _lay_out(axes, result, rows, ["support_count_before", "support_count", "q_value"])
    measure = result.schema.first_measure("support") or "adjusted_lift"
    before, after = (selection.numbers(rows, name) for name in (f"{measure}_before", measure))
    could_be_chance = selection.numbers(rows, "q_value") > SURE_Q_VALUE
    colours = np.select([could_be_chance, after < before], [canvas.GREY, canvas.BLUE], canvas.ORANGE).tolist()
    axes.hlines(middles, np.fmin(before, after), np.fmax(before, after), colours, linewidth=2)
    axes.scatter(before, middles, s=32, facecolors="white", edgecolors=canvas.GREY, zorder=3, clip_on=False)
    axes.scatter(after, middles, s=42, color=colours, zorder=4, clip_on=False)
    if measure == "support":
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlim=(0, 1.1 * np.nanmax([*before, *after])), xlabel="Support: the share of all baskets")
        colour_key = "orange if the share rose, blue if it fell"
    else:
        _set_lift_axis(axes, np.nanmax([*before, *after, 1]))
        colour_key = "orange if the link grew, blue if it weakened"
    return Caption(
        selection.title_for(result, len(rows)),
        f"A ring is the earlier period, and a dot the later: {colour_key}, "
        f"and grey if the change could be chance (a q-value over {SURE_Q_VALUE}).",
    )


def _set_lift_axis(axes: Axes, highest: float) -> None:
    axes.axvline(1, color=canvas.GREY, linewidth=0.8, linestyle=":")
    if highest > MOST_LINEAR_LIFT:
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.xaxis.set_major_locator(SymmetricalLogLocator(linthresh=1, base=10, subs=(1, 3)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda lift, _: canvas.times(f"{lift:,g}")))
    axes.set(xlim=(0, 1.1 * highest), xlabel=canvas.LIFT_LABELS["adjusted_lift"])


def gaps(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = selection.best_rows(result, selection.row_count(result, n, USUAL_ROWS))
    middles = _lay_out(axes, result, rows, ["support_count", "expected_count", "q_value"])
    for name, colour in (("expected_count", canvas.PALE), ("support_count", canvas.BLUE)):
        axes.barh(middles, selection.numbers(rows, name), BAR_HEIGHT, color=colour)
    axes.set_xlabel("Baskets with both")
    return Caption(
        selection.title_for(result, len(rows)),
        "A blue bar is how often the two met, and the grey one behind it is what chance would give.",
    )


def intervals(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    rows = result.rows[:n].to_pylist()
    task, main_measure = result.schema.key[-1], result.schema.kind.main_measure
    rates = (main_measure, "low", "high", "best_sellers")
    tasks = list(dict.fromkeys(row[task] for row in rows))
    rows.sort(key=lambda row: tasks.index(row[task]))  # Rankings that are compared on one task stand together.
    for place, row in enumerate(rows):
        ours, theirs = place - RATE_HEIGHT / 2, place + RATE_HEIGHT / 2
        rate, low, high, baseline = (row[name] for name in rates)
        axes.barh([ours, theirs], [rate, baseline], 0.9 * RATE_HEIGHT, color=[canvas.BLUE, canvas.PALE])
        axes.plot([low, high], [ours, ours], color=canvas.INK, marker="|", markersize=9, linewidth=1.2)
        canvas.write_beside(axes, f"{rate:.1%} with these suggestions", (high, ours), 7, fontweight="bold")
        canvas.write_beside(axes, f"{baseline:.1%} with the best sellers", (baseline, theirs), 7, color=canvas.GREY)
    axes.set_yticks(range(len(rows)), [_row_name(result, row) for row in rows])
    axes.tick_params(axis="y", length=0, labelcolor=canvas.INK)
    longest = max(row[name] for row in rows for name in rates) or 1
    axes.set(
        xlim=(0, AXIS_REACH * longest), ylim=(len(rows) - 0.5, -0.5), xlabel=term_for(result, main_measure).heading
    )
    axes.set_xticks([tick for tick in axes.get_xticks() if tick <= min(AXIS_REACH * longest, 1)])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.set_size(axes, 9, len(rows) + 1.5)
    suggestions = f"the first {result.run.arguments['hit_rate_at']:,} suggestions"
    return Caption(f"How often {suggestions} held what was really bought", "A black line is a 95% interval.")


def _row_name(result: MinedTable, row: Row) -> str:
    """Name a row by its task, which ends its key, and by the rest, which tells several rankings apart."""
    *rankings, task = (shortened(printable(row[name]), canvas.NAME_CHARACTERS) for name in result.schema.key)
    counting = result.schema.kind.counting
    return "\n".join([TASK_NAMES.get(task, task), f"({row[counting.whole]:,} {counting.noun}s)", *rankings])


def _lay_out(axes: Axes, result: MinedTable, rows: list[Row], figures: list[str]) -> np.ndarray:
    """Write the rows' names and `figures`, size the picture, and return the height of each row's middle."""
    names = [[_stacked(canvas.joined_names(result.schema, row, side)) for row in rows] for side in result.schema.sides]
    lines = np.max([[text.count("\n") + 1 for text in column] for column in names], axis=0)
    bottoms = np.cumsum(lines + ROW_GAP)
    middles = bottoms - (lines + ROW_GAP) / 2
    if len(names) > 1:
        names.insert(1, ["→" if result.schema.is_directed else "+"] * len(rows))

    name_points = _write_names(axes, names, middles)
    figure_points = _write_figures(axes, result, rows, figures, middles)
    for bottom in bottoms[:-1]:
        rule = axes.axhline(bottom, color=canvas.PALE, linewidth=0.5, clip_on=False, zorder=0)
        rule.set_in_layout(False)
        mark_points = MARK_INCHES * POINTS_PER_INCH
        rule.set_xdata([-name_points / mark_points, 1 + figure_points / mark_points])
    axes.set(ylim=(bottoms[-1], 0), yticks=[])
    axes.spines["left"].set_visible(False)
    width = (name_points + figure_points) / POINTS_PER_INCH + MARK_INCHES + 0.3
    canvas.set_size(axes, max(width, 7.5), LINE_INCHES * bottoms[-1] + MARGIN_INCHES)
    return middles


def _stacked(names: list[str]) -> str:
    """Set `joined_names` on a few lines. Any that do not fit are counted."""
    lines = names[:1]
    for place, name in enumerate(names[1:], start=1):
        if len(lines[-1] + name) <= LINE_CHARACTERS:
            lines[-1] += name
        elif len(lines) < MOST_LINES:
            lines.append(name.lstrip())
        else:
            lines[-1] += f" + {len(names) - place:,} more"
            break
    return "\n".join(lines)


def _write_names(axes: Axes, columns: list[list[str]], middles: np.ndarray) -> float:
    """Write columns of text leftwards from the axes, and return their width in points."""
    offset = 0.0
    for texts in reversed(columns):
        written = _write_column(axes, texts, middles, edge=0)
        offset += GAP_POINTS + _widest(axes, written)
        for text in written:
            text.set(position=(-offset, 0), ha="left")
    return offset


def _write_figures(axes: Axes, result: MinedTable, rows: list[Row], names: list[str], middles: np.ndarray) -> float:
    """Write columns of numbers rightwards from the axes, under their headings, and return their width in points."""
    offset = 0.0
    for name in names:
        written = _write_column(axes, [canvas.number_text(result, name, row[name]) for row in rows], middles, edge=1)
        heading = term_for(result, name).heading.replace(" ", "\n", 1)
        written += _write_column(axes, [heading], np.zeros(1), edge=1, va="bottom", color=canvas.GREY)
        offset += 1.5 * GAP_POINTS + _widest(axes, written)
        for text in written:
            text.set(position=(offset, 0), ha="right")
    return offset


def _write_column(axes: Axes, texts: list[str], heights: np.ndarray, edge: float, **style: Any) -> list[Any]:
    """Tie texts to the axes' left edge, which is 0, or to its right, which is 1."""
    return [
        canvas.write_beside(axes, text, (edge, height), GAP_POINTS, xycoords=axes.get_yaxis_transform(), **style)
        for text, height in zip(texts, heights, strict=True)
    ]


def _widest(axes: Axes, texts: list[Any]) -> float:
    return max(text.get_window_extent().width for text in texts) * POINTS_PER_INCH / axes.figure.dpi
