"""Draws a result in one of its kind's styles, and saves the picture."""

import io
import textwrap
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fpcore.columnar.printable import printable, shortened
from fpcore.errors import ArgumentError
from fpcore.model.mined import MinedTable
from fpcore.model.sharing import source_name
from fpcore.runtime.arguments import check_choice, check_int, check_title
from fpcore.runtime.atomic import FilePath, check_writable, empty_result_error, has_content, path_text, replacing
from fpcore.views.glossary import key_name
from fpcore.views.pictures import canvas, lists, pairs, rankings, scatter, tree
from fpcore.views.pictures.canvas import Caption
from fpcore.views.pictures.selection import one_segment, without_fillers

PAINTERS: dict[str, Callable[[Axes, MinedTable, int | None], Caption]] = {
    "network": pairs.network,
    "heatmap": pairs.heatmap,
    "bars": rankings.bars,
    "changes": rankings.changes,
    "gaps": rankings.gaps,
    "scatter": scatter.scatter,
    "lists": lists.lists,
    "intervals": rankings.intervals,
    "tree": tree.tree,
}
#: A picture grows with the rows that it names, and the scatter alone does not name them all.
MOST_ROWS = dict.fromkeys(PAINTERS, 500) | {"scatter": 100_000, "lists": 100}
ENDINGS = (".png", ".svg", ".pdf", ".jpg", ".jpeg", ".webp")
DOTS_PER_INCH = 120
TITLE_CHARACTERS = 80
KEY_CHARACTERS_PER_INCH = 15
#: So many of a title's capitals fit in an inch.
TITLE_CHARACTERS_PER_INCH = 8
TITLE_LINE_INCHES = 0.25

#: Where they are installed, these fonts supply the scripts and emoji that Matplotlib's own font lacks.
FALLBACK_FONTS = (
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Arial Unicode MS",
    "Noto Emoji",
    "Segoe UI Emoji",
    "Symbola",
)
SETTINGS = {
    # Item names are text, never mathematics or LaTeX.
    "text.parse_math": False,
    "text.usetex": False,
    "svg.fonttype": "none",
    "font.size": 9,
    "text.color": canvas.INK,
    "axes.edgecolor": canvas.PALE,
    "axes.labelcolor": canvas.GREY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "xtick.color": canvas.GREY,
    "ytick.color": canvas.GREY,
    "figure.constrained_layout.h_pad": 0.1,
    "figure.constrained_layout.w_pad": 0.12,
}


class NotebookFigure(Figure):
    """A figure that notebooks show without pyplot."""

    def _repr_png_(self) -> bytes:
        self.savefig(png := io.BytesIO(), format="png")
        return png.getvalue()


def check_picture_path(path: FilePath, source_files: Iterable[FilePath] = ()) -> None:
    """Refuse a path that `draw` could not save to. The command calls this before it reads any baskets."""
    if Path(path_text(path)).suffix.lower() not in ENDINGS:
        raise ArgumentError(f"The name {path_text(path)!r} must end in one of {', '.join(ENDINGS)}.")
    check_writable(path, source_files)


def draw(
    result: MinedTable,
    path: FilePath | None,
    style: str | None,
    n: int | None,
    *,
    segment: Any = None,
    title: str | None = None,
    allow_empty: bool = False,
) -> Figure:
    kind = result.schema.kind
    if not kind.pictures:
        raise ArgumentError(f"There is no picture for {kind.row_noun}.")
    style = check_choice("style", style or kind.pictures[0], kind.pictures)
    n = n if n is None else check_int("n", n, most=MOST_ROWS[style])
    check_title(title)
    if path is not None:
        check_picture_path(path, result.inputs.files)
        if not result.has_findings and not allow_empty and has_content(path):
            raise empty_result_error(path, result.run.baskets)
    if len(result) or segment is not None:
        result = one_segment(result, segment)

    with matplotlib.rc_context(_settings()):
        figure = NotebookFigure(layout="constrained", dpi=DOTS_PER_INCH)
        axes = figure.add_subplot()
        if len(without_fillers(result)):
            caption = PAINTERS[style](axes, result, n)
        else:
            caption = Caption(f"No {kind.row_noun} pass the thresholds")
            axes.axis("off")
        _write_caption(figure, result, caption if title is None else _retitled(figure, caption, title))
        if path is not None:
            with replacing(path) as file:
                figure.savefig(file, format=Path(path).suffix.removeprefix(".").lower())
    return figure


def _settings() -> Any:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    fonts = [*matplotlib.rcParams["font.family"], *(name for name in FALLBACK_FONTS if name in installed)]
    return SETTINGS | {"font.family": fonts}


def _retitled(figure: Figure, caption: Caption, title: str) -> Caption:
    """Put the user's title on top, and make room for it. The key then says which rows are drawn."""
    lines = textwrap.wrap(printable(title), int(TITLE_CHARACTERS_PER_INCH * figure.get_figwidth()))
    figure.set_figheight(figure.get_figheight() + TITLE_LINE_INCHES * len(lines))
    return Caption("\n".join(lines), f"{caption.title}. {caption.key}".strip())


def _write_caption(figure: Figure, result: MinedTable, caption: Caption) -> None:
    """Write the title above the picture, and below it how to read it and where it comes from."""
    title = caption.title
    name = shortened(printable(source_name(result.run)), TITLE_CHARACTERS)
    source = f"From {result.run.baskets:,} baskets in {name}"
    if result.schema.by and len(result):
        (first,) = result.rows[:1].to_pylist()
        title += f"\nOnly {shortened(key_name(first, result.schema.by), TITLE_CHARACTERS)}"
        source += ", over all segments"
        figure.set_figheight(figure.get_figheight() + TITLE_LINE_INCHES)
    width = figure.get_figwidth()
    margin = 0.12 / width
    lines = textwrap.wrap(f"{caption.key} {source}.".strip(), int(KEY_CHARACTERS_PER_INCH * width))
    figure.suptitle(title, x=margin, ha="left", fontsize=12, fontweight="bold")
    figure.supxlabel("\n".join(lines), x=margin, ha="left", fontsize=8, color=canvas.GREY)
