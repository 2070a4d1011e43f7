"""Builds the small HTML tables that notebooks show. Every value is escaped."""

import html
from collections.abc import Iterable, Sequence
from typing import Any

from fpcore.columnar.printable import printable, shortened
from fpcore.columnar.text import python_text

CELL_CHARACTERS = 400


def html_table(
    caption: str,
    rows: Iterable[Sequence[Any]],
    headings: Sequence[str] = (),
    is_number: Sequence[bool] | None = None,
) -> str:
    """Lay out the rows under the headings, if there are any.

    Columns of numbers are aligned to the right. They are told from the values, unless `is_number` marks them.
    """
    rows = list(rows)
    if is_number is None:
        is_number = [all(map(_is_number, column)) for column in zip(*rows, strict=True)] or [False] * len(headings)

    def line(tag: str, values: Sequence[Any]) -> str:
        cells = (
            f'<{tag} dir="auto" style="text-align: {"right" if to_right else "left"}">{_escaped(value)}</{tag}>'
            for value, to_right in zip(values, is_number, strict=True)
        )
        return f"<tr>{''.join(cells)}</tr>"

    head = f"<thead>{line('th', headings)}</thead>" if headings else ""
    body = "".join(line("td", row) for row in rows)
    title = f'<caption style="text-align: left">{_escaped(caption)}</caption>'
    # Without these classes, a notebook would typeset the text between two dollar signs as mathematics.
    return f'<table class="tex2jax_ignore mathjax_ignore">{title}{head}<tbody>{body}</tbody></table>'


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _escaped(value: Any) -> str:
    if _is_number(value):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    return "" if value is None else html.escape(shortened(printable(python_text(value)), CELL_CHARACTERS))
