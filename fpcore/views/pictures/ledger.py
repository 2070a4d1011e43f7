"""Lays a picture out like a table: each row's names on the left, a mark in the middle, and its figures on the right."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from fpcore.model.mined import MinedTable
from fpcore.views.glossary import term_for
from fpcore.views.names import Row, sides
from fpcore.views.pictures import canvas

LINE_CHARACTERS = 46
MOST_LINES = 4
#: A line of text is one unit of the vertical axis high, and rows are this many units apart.
ROW_GAP = 0.75
LINE_INCHES = 0.16
GAP_POINTS = 10
POINTS_PER_INCH = 72
MARK_INCHES, MARGIN_INCHES = 3.6, 1.45


def lay_out(axes: Axes, result: MinedTable, rows: list[Row], figures: list[str]) -> np.ndarray:
    """Write the rows' names and `figures`, size the picture, and return the height of each row's middle."""
    names = [[stacked(canvas.short_names(result.schema, row, side)) for row in rows] for side in sides(result.schema)]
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


def stacked(names: list[str]) -> str:
    """Join names with plus signs, on a few lines. Any that do not fit are counted."""
    lines = names[:1]
    for place, name in enumerate(names[1:], start=1):
        if len(f"{lines[-1]} + {name}") <= LINE_CHARACTERS:
            lines[-1] += f" + {name}"
        elif len(lines) < MOST_LINES:
            lines.append(f"+ {name}")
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
