"""A picture of the leading items' lists, as a shop's pages would show them: one small panel of bars for each."""

import math

import numpy as np
from matplotlib.axes import Axes

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.columnar.codes import ColumnCodes
from fpcore.model.mined import MinedTable
from fpcore.views.glossary import term_for
from fpcore.views.names import Row, first_present, sides
from fpcore.views.pictures import canvas, selection
from fpcore.views.pictures.canvas import Caption, short_names

USUAL_LISTS = 8
LIST_ROWS = 5
BAR_HEIGHT = 0.6
PANELS_ACROSS = 2
#: A panel is this many rows high: its title, its list and a gap.
PANEL_ROWS = LIST_ROWS + 2
# Across, the axes are measured in inches. A panel has its names, then its bars, then room for their figures.
CHARACTER_INCHES, BAR_INCHES, MARGIN_INCHES = 0.085, 1.6, 1.0
LEAST_NAME_INCHES = 1.5


def lists(axes: Axes, result: MinedTable, n: int | None) -> Caption:
    schema = result.schema
    left, right = sides(schema)
    measure = selection.measure_with_length(result)
    if measure == "support_count":
        # Within one item's list the confidence gives the same order, and it can be compared between lists.
        measure = first_present(schema, "confidence") or measure
    panels, total = _leading_lists(result, n or USUAL_LISTS)
    every_row = [row for rows in panels for row in rows]
    values = selection.numbers(every_row, measure)
    longest = values[np.isfinite(values)].max(initial=0) or 1
    characters = max(
        len(name) for row in every_row for side in (left, right) for name in short_names(schema, row, side)
    )
    name_inches = max(CHARACTER_INCHES * characters + 0.2, LEAST_NAME_INCHES)
    panel_inches = name_inches + BAR_INCHES + MARGIN_INCHES

    def is_filler(row: Row) -> bool:
        return bool(schema.filled_flag and row[schema.filled_flag])

    for number, rows in enumerate(panels):
        down, across = divmod(number, PANELS_ACROSS)
        x, top = across * panel_inches, down * PANEL_ROWS
        (title,) = short_names(schema, rows[0], left)
        canvas.write_beside(axes, title, (x, top), 1, fontweight="bold")
        for y, row in enumerate(rows, start=top + 1):
            (name,) = short_names(schema, row, right)
            canvas.write_beside(axes, name, (x, y), 10, color=canvas.GREY if is_filler(row) else canvas.INK)
            length = 0 if is_filler(row) else BAR_INCHES * np.clip(float(row[measure]) / longest, 0, 1)
            axes.barh(y, length, BAR_HEIGHT, left=x + name_inches, color=canvas.BLUE)
            figure = "best seller" if is_filler(row) else canvas.number_text(result, measure, row[measure])
            canvas.write_beside(axes, figure, (x + name_inches + length, y), 4, color=canvas.GREY)
    height = math.ceil(len(panels) / PANELS_ACROSS) * PANEL_ROWS
    axes.set(xlim=(0, PANELS_ACROSS * panel_inches), ylim=(height - 1.5, -1))
    axes.axis("off")
    canvas.set_size(axes, PANELS_ACROSS * panel_inches + 0.3, 0.21 * height + 0.9)
    key = f"Each list's first {LIST_ROWS} rows are shown, and bars show {term_for(result, measure).heading.lower()}."
    if any(map(is_filler, every_row)):
        key += " A best seller only completes a short list."
    which = f"all {total:,}" if len(panels) == total else f"the leading {len(panels):,} of {total:,}"
    return Caption(f"The {schema.kind.row_noun} of {which} items", key)


def _leading_lists(result: MinedTable, n: int) -> tuple[list[list[Row]], int]:
    """Return the first rows of the lists of the `n` commonest items, and how many lists there are."""
    left, _ = sides(result.schema)
    codes = ColumnCodes(left).encode(result.rows[left].combine_chunks())
    # Rows that do not say how common their item is come commonest first, and the stable sort keeps that order.
    weights = np.zeros(codes.max() + 1, np.int64)
    if first_present(result.schema, "left_count"):
        weights[codes] = as_numpy(result.rows["left_count"].combine_chunks(), np.int64)
    panels = []
    for code in np.argsort(-weights, kind="stable")[:n]:
        own = result.with_rows(result.rows.take(as_arrow(np.flatnonzero(codes == code))))
        is_listed = first_present(result.schema, "rank") and not result.schema.ranked_by
        panels.append(own.rows[:LIST_ROWS].to_pylist() if is_listed else selection.best_rows(own, LIST_ROWS))
    return panels, len(weights)
