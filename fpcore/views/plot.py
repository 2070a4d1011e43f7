"""Pictures of results. Every label gets a row of its own, so none can overlap."""

import io
import math
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pyarrow.compute as pc
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Curve

from fpcore.columnar.arrays import storage
from fpcore.columnar.text import python_text
from fpcore.errors import ArgumentError
from fpcore.model.mined import MinedTable
from fpcore.model.top import top_rows
from fpcore.runtime.arguments import check_choice, check_int
from fpcore.runtime.atomic import FilePath, check_writable, empty_result_error, has_content, path_text, replacing
from fpcore.views.display import item_names, node_name, segment_name

Row = dict[str, Any]

INK, FAINT = "#1f3a5f", "#9aa7b4"
SHADES = LinearSegmentedColormap.from_list("lift", ["#f2c66d", "#d9622b", "#6b1d5c"])
ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
ROW_INCHES = 0.24
# Item names are text, never mathematics or LaTeX.
STYLE: Any = {
    "text.parse_math": False,
    "text.usetex": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


class Picture(Figure):
    """A figure that notebooks show without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def _short(text: str, most: int = 38) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def _list_name(row: Row, column: str, most: int) -> str:
    names = item_names(row, column)
    return _short(" + ".join(_short(name, max((most + 3) // len(names) - 3, 8)) for name in names), most)


def _size(axes: Axes, width: float, rows: int, margin: float = 1.3) -> None:
    axes.figure.set_size_inches(width, max(ROW_INCHES * rows + margin, 3))  # type: ignore[union-attr]


def _shade_by_lift(axes: Axes, rows: list[Row], **options: Any) -> Any:
    lifts = [row["lift"] for row in rows]
    shades = ScalarMappable(Normalize(min(lifts), max(lifts)), SHADES)
    axes.figure.colorbar(shades, ax=axes, label="lift", **options)
    return shades


def _pair_names(rows: list[Row]) -> dict[Any, str]:
    """Each item's name, with partners next to each other. Items that share a name also show their code."""
    names: dict[Any, str] = {}
    partners: dict[Any, list[Any]] = {}
    for row in rows:
        for side, other in (("left_item", "right_item"), ("right_item", "left_item")):
            names[row[side]] = _short(item_names(row, side)[0])
            partners.setdefault(row[side], []).append(row[other])
    uses, ordered = Counter(names.values()), {}
    waiting = list(names)[::-1]
    while waiting:
        if (item := waiting.pop()) not in ordered:
            ordered[item] = (
                names[item] if uses[names[item]] == 1 else f"{names[item]} ({_short(python_text(item), 12)})"
            )
            waiting += partners[item][::-1]
    return ordered


def _network(axes: Axes, result: MinedTable, n: int | None) -> str:
    rows = top_rows(result, n or 30).rows.to_pylist()
    names = _pair_names(rows)
    per_side = math.ceil(len(names) / 2)
    places = {}
    for i, (item, name) in enumerate(names.items()):  # down the right of an ellipse, then up its left
        side = 1 if i < per_side else -1
        y = side * (1 - (2 * (i % per_side) + 1) / per_side)
        places[item] = side * math.sqrt(1 - 0.85 * y * y), y
        axes.annotate(
            name,
            places[item],
            (9 * side, 0),
            textcoords="offset points",
            va="center",
            ha="left" if side > 0 else "right",
        )
    shades = _shade_by_lift(axes, rows, location="bottom", shrink=0.6, aspect=30)
    for row in reversed(rows):
        one, other = np.array(places[row["left_item"]]), np.array(places[row["right_item"]])
        bend = (one + other) / 2 * max(0.8 - np.linalg.norm(one - other) / 2, 0)
        curve = Curve([one, bend, other], [Curve.MOVETO, Curve.CURVE3, Curve.CURVE3])
        width = 0.5 + 3.5 * (row["support_count"] / rows[0]["support_count"]) ** 2
        axes.add_patch(PathPatch(curve, fill=False, linewidth=width, edgecolor=shades.to_rgba(row["lift"]), alpha=0.85))
    axes.scatter([x for x, _ in places.values()], [y for _, y in places.values()], s=45, color=INK, zorder=3)
    axes.set(xlim=(-1.05, 1.05), ylim=(-1.05, 1.05))
    axes.axis("off")
    _size(axes, 11, round(1.5 * per_side), 2)
    return f"The {len(rows):,} commonest of {len(result):,} pairs; a thicker line is a commoner pair"


def _heatmap(axes: Axes, result: MinedTable, n: int | None) -> str:
    rows: list[Row] = []
    items: set[Any] = set()
    for row in top_rows(result, n or 5000).rows.to_pylist():
        if n or len(items | {row["left_item"], row["right_item"]}) <= 20:
            items |= {row["left_item"], row["right_item"]}
            rows.append(row)
    names = _pair_names(rows)
    places = {item: place for place, item in enumerate(names)}
    lifts = np.full((len(names), len(names)), np.nan)
    for row in rows:
        left, right = places[row["left_item"]], places[row["right_item"]]
        lifts[left, right] = lifts[right, left] = row["lift"]
    shades = _shade_by_lift(axes, rows, shrink=0.6)
    axes.imshow(lifts, cmap=SHADES, norm=shades.norm)
    axes.set_yticks(range(len(names)), list(names.values()))
    axes.set_xticks(range(len(names)), list(names.values()), rotation=55, ha="right", rotation_mode="anchor")
    _size(axes, ROW_INCHES * len(names) + 5.5, len(names), 4)
    shown = f"{len(rows):,} of {len(result):,} pairs, among the {len(names)} items of the commonest"
    return f"{shown}\nA blank is a rarer pair, not zero"


def _bars(axes: Axes, result: MinedTable, n: int | None) -> str:
    table = result.rows
    combined = replace(result, rows=table.filter(pc.field("size") > 1)) if pc.max(table["size"]).as_py() > 1 else result
    rows = top_rows(combined, n or 20).rows.to_pylist()
    bars = axes.barh(range(len(rows)), [row["support_count"] for row in rows], color=INK)
    axes.bar_label(bars, [f"{row['support_count']:,}" for row in rows], padding=3)
    axes.set_yticks(range(len(rows)), [_list_name(row, "items", 96) for row in rows])
    axes.set(xlabel="baskets", ylim=(len(rows) - 0.4, -0.6))
    axes.margins(x=0.08)
    _size(axes, 12, len(rows))
    return f"The {len(rows):,} commonest of {len(combined):,} itemsets" + " with two items or more" * (
        len(combined) < len(result)
    )


def _scatter(axes: Axes, result: MinedTable, n: int | None) -> str:
    rows = top_rows(result, n or 3000, "lift").rows.to_pylist()
    shades = _shade_by_lift(axes, rows)
    support, confidence, lift = ([row[name] for row in reversed(rows)] for name in ("support", "confidence", "lift"))
    axes.scatter(support, confidence, c=lift, cmap=SHADES, norm=shades.norm, s=16, alpha=0.8, linewidths=0)
    axes.set(xlabel="support", ylabel="confidence")
    for row, marker in zip(rows, "osD^v", strict=False):
        left, right = _list_name(row, "left_items", 76), _list_name(row, "right_items", 38)
        name = f" {left} → {right} (lift {row['lift']:.1f})"
        axes.scatter(
            row["support"], row["confidence"], marker=marker, s=90, facecolors="none", edgecolors=INK, label=name
        )
    axes.figure.legend(loc="outside lower left", frameon=False)
    _size(axes, 10, 24)
    return (
        f"All {len(rows):,} rules"
        if len(rows) == len(result)
        else f"The {len(rows):,} of {len(result):,} rules with the highest lift"
    )


def _tree(axes: Axes, result: MinedTable, n: int | None) -> str:
    # No node is commoner than its parent, so the commonest nodes make a tree.
    rows = sorted(top_rows(result.with_rows(result.rows[1:]), n or 35).rows.to_pylist(), key=lambda row: row["node"])
    rows.insert(0, result.rows[:1].to_pylist()[0])
    places = {0: (0, 0)}
    for line, row in enumerate(rows):
        if row["node"]:
            depth, above = places[row["parent"]]
            places[row["node"]] = depth + 1, line
            axes.plot([depth, depth, depth + 1], [above, line, line], color=FAINT, linewidth=1, zorder=1)
        axes.annotate(
            _short(node_name(result, row), 60), places[row["node"]], (9, 0), textcoords="offset points", va="center"
        )
    most = max(max(row["count"] for row in rows), 1)
    axes.scatter(
        [x for x, _ in places.values()], range(len(rows)), s=[12 + 110 * row["count"] / most for row in rows], color=INK
    )
    deepest = max(depth for depth, _ in places.values())
    axes.set(xlim=(-0.5, deepest + 12), ylim=(len(rows) - 0.5, -0.7))
    axes.axis("off")
    _size(axes, 5 + 0.35 * deepest, len(rows), 0.8)
    return f"FP-tree: the {len(rows):,} commonest of {len(result):,} nodes" if len(rows) < len(result) else "FP-tree"


STYLES: dict[str, dict[str, Callable[[Axes, MinedTable, int | None], str]]] = {
    "pairs": {"network": _network, "heatmap": _heatmap},
    "itemsets": {"bars": _bars},
    "rules": {"scatter": _scatter},
    "tree": {"tree": _tree},
}


def check_picture_path(path: FilePath, source_files: Iterable[FilePath] = ()) -> None:
    """Refuse a path that `draw` could not save to. The command calls this before it reads any baskets."""
    if Path(path_text(path)).suffix.lower() not in ENDINGS:
        raise ArgumentError(f"The name {path_text(path)!r} must end in one of {', '.join(ENDINGS)}.")
    check_writable(path, source_files)


def draw(
    result: MinedTable, path: FilePath | None, style: str | None, n: int | None, *, allow_empty: bool = False
) -> Figure:
    if path is not None:
        check_picture_path(path, result.source_files)
        if not result.has_findings and not allow_empty and has_content(path):
            raise empty_result_error(path, result.run.baskets)
    if result.schema.kind.name not in STYLES:
        raise ArgumentError(f"There is no picture for {result.schema.kind.name}.")
    if result.schema.kind.name == "tree" and len(result) and result.rows["node"][0].as_py():
        raise ArgumentError("Draw the whole tree, not its top rows: n= says how many nodes to show.")
    styles = STYLES[result.schema.kind.name]
    paint = styles[check_choice("style", style or next(iter(styles)), list(styles))]
    n = n if n is None else check_int("n", n, most=100_000 if result.schema.kind.name == "rules" else 500)
    with matplotlib.rc_context(STYLE):
        figure = Picture(layout="constrained", dpi=120)
        axes, where = figure.add_subplot(), ""
        if result.schema.by and len(result):  # segments do not share a picture: take the one with the commonest row
            table, best = result.rows, top_rows(result, 1).rows
            for name in result.schema.by:
                table = table.filter(
                    pc.equal(storage(table[name].combine_chunks()), storage(best[name].combine_chunks())[0])
                )
            result, where = replace(result, rows=table), f"\nOnly {segment_name(result, best.to_pylist()[0])}"
        if not len(result):
            axes.axis("off")
        figure.suptitle(
            paint(axes, result, n) + where if len(result) else f"No {result.schema.kind.name} pass the thresholds",
            fontsize=11,
        )
        if path is not None:
            with replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix[1:].lower())
    return figure
