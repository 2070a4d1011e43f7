"""What the command prints on standard output."""

import json
import shutil
import sys
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import click

from fpcore.columnar.text import python_text
from fpcore.files.output import lines
from fpcore.mining.summary import Summary
from fpcore.model.mined import MinedTable
from fpcore.model.top import best_first
from fpcore.views import display, trees

#: A table shows this many rows, unless `--limit` says otherwise.
TABLE_ROWS = 25


def print_json(facts: Mapping[Any, Any]) -> None:
    click.echo(json.dumps(facts, default=python_text))


def print_text(text: str) -> None:
    """Print text for people. A character that the terminal's encoding lacks is spelt as an escape."""
    encoding = sys.stdout.encoding
    click.echo(text.encode(encoding, "backslashreplace").decode(encoding))


def print_summary(summary: Summary, as_json: bool) -> None:
    if as_json:
        print_json(asdict(summary))
    else:
        print_text(repr(summary))


def print_counts(counts: Mapping[int, int], as_json: bool) -> None:
    sys.set_int_max_str_digits(0)  # One large basket has more subsets than Python prints by default.
    if as_json:
        print_json(counts)
    else:
        print_text("\n".join(["size,itemsets", *(f"{size},{count}" for size, count in counts.items())]))


def print_rows(mined: MinedTable, format: str, limit: int | None) -> None:
    if format == "table" and not mined.schema.kind.is_tree:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        print_text(display.as_table(mined, limit or TABLE_ROWS, width))
    else:
        sys.stdout.buffer.writelines(_blocks(best_first(mined, limit) if limit else mined, format))


def _blocks(mined: MinedTable, format: str) -> Iterable[bytes]:
    match format:
        case "csv":
            return lines.delimited(mined.rows, ",")
        case "jsonl":
            return lines.json_lines(mined.rows)
        case "plain":
            return lines.plain(mined)
    drawing = trees.tree_dot(mined) if format == "dot" else trees.tree_drawing(mined)
    return (f"{line}\n".encode() for line in drawing)
