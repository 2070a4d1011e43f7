"""A picture of the leading lists of items, carts or customers, as a shop's pages would show them: a panel for each."""

import math

import numpy as np
from matplotlib.axes import Axes

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.columnar.codes import row_codes
from fpcore.columnar.printable import shortened
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Schema
from fpcore.views.glossary import Row, key_name, term_for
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
    right, owners = schema.sides[-1], schema.names(Role.BASKET, Role.CUSTOMER)
    measure = selection.measure_with_length(result)
    if measure == schema.kind.counting.whole:
        # Within one item's list the confidence gives the same order, and it can be compared between lists.
        measure = schema.first_measure("confidence") or measure
    panels, total = _leading_lists(result, owners or schema.sides[:1], n or USUAL_LISTS)
    titles = [_title(schema, rows[0], owners) for rows in panels]
    every_row = [row for rows in panels for row in rows]
    values = selection.numbers(every_row, measure)
    longest = values[np.isfinite(values)].max(initial=0) or 1
    characters = max(map(len, [*titles, *(name for row in every_row for name in short_names(schema, row, right))]))
    name_inches = max(CHARACTER_INCHES * characters + 0.2, LEAST_NAME_INCHES)
    panel_inches = name_inches + BAR_INCHES + MARGIN_INCHES

    def is_filler(row: Row) -> bool:
        return bool(schema.filled_flag and row[schema.filled_flag])

    for number, (title, rows) in enumerate(zip(titles, panels, strict=True)):
        down, across = divmod(number, PANELS_ACROSS)
        x, top = across * panel_inches, down * PANEL_ROWS
        canvas.write_beside(axes, title, (x, top), 1, fontweight="bold")
        for y, row in enumerate(rows, start=top + 1):
            (name,) = short_names(schema, row, right)
            canvas.write_beside(axes, name, (x, y), 10, color=canvas.GREY if is_filler(row) else canvas.INK)
            length = 0 if is_filler(row) else BAR_INCHES * np.clip(float(row[measure] or 0) / longest, 0, 1)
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
    whose = f"{schema[owners[0]].role.value}s" if owners else "items"
    return Caption(f"The {schema.kind.row_noun} of {which} {whose}", key)


def _title(schema: Schema, row: Row, owners: tuple[str, ...]) -> str:
    """Name a list by the cart or the customer that it is for, or else by its item."""
    if owners:
        return shortened(key_name(row, owners), canvas.NAME_CHARACTERS)
    (name,) = short_names(schema, row, schema.sides[0])
    return name


def _leading_lists(result: MinedTable, key: tuple[str, ...], n: int) -> tuple[list[list[Row]], int]:
    """Return the first rows of `n` lists, with the commonest items' first, and how many lists there are."""
    schema = result.schema
    codes = row_codes(result.rows.select(key))
    # Rows that do not say how common their item is come commonest first, and the stable sort keeps that order.
    weights = np.zeros(codes.max() + 1, np.int64)
    if left_count := schema.first_measure(schema.kind.counting.left):
        weights[codes] = as_numpy(result.rows[left_count].combine_chunks(), np.int64)
    panels = []
    for code in np.argsort(-weights, kind="stable")[:n]:
        own = result.with_rows(result.rows.take(as_arrow(np.flatnonzero(codes == code))))
        is_listed = schema.rank_column and not schema.ranked_by
        panels.append(own.rows[:LIST_ROWS].to_pylist() if is_listed else selection.best_rows(own, LIST_ROWS))
    return panels, len(weights)
