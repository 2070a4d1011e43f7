"""What the command prints of a result."""

import json
import shutil
import sys
from collections.abc import Iterable

import click

from fpcore.baskets import Baskets
from fpcore.cli.options import Options
from fpcore.files.output import lines as formats
from fpcore.model.mined import MinedTable
from fpcore.model.top import best_first, top_rows
from fpcore.views import display

TABLE_ROWS = 25


def why_empty(baskets: Baskets, method: str, arguments: Options) -> str:
    if not len(baskets):
        return "No baskets were read."
    thing, least_size = ("itemset", arguments.get("min_size", 1)) if method == "itemsets" else ("pair", 2)
    loosen = "Lower the threshold, or loosen the other options."
    could_take_hours = least_size > 2 or {"left_only", "right_only"} & arguments.keys()  # to find the commonest
    if could_take_hours:
        return f"No {method} pass. {loosen}"
    best = baskets.itemsets(top=1, min_size=least_size, containing=arguments.get("containing")).top(1)
    for row in best:
        if row.support_count < arguments.get("min_count", 0) or row.support < arguments.get("min_support", 0):
            return (
                f"No {method} pass. The commonest {thing} is in {row.support_count:,} baskets, so the threshold "
                f"must go down to --min-count {row.support_count} (--min-support {row.support!r})."
            )
        return f"No {method} pass, though some are common enough. {loosen}"
    return f"No {method} pass at any threshold: no basket has {least_size} such items. Check how it was read."


def print_counts(counts: dict[int, int], as_json: bool) -> None:
    sys.set_int_max_str_digits(0)
    click.echo(
        json.dumps(counts) if as_json else "\n".join(["size,itemsets", *(f"{size},{n}" for size, n in counts.items())])
    )


def show(result: MinedTable, format: str, sort: str | None = None, limit: int | None = None) -> None:
    if sort:
        result = top_rows(result, len(result), sort)
    if format == "table" and not result.schema.kind.is_tree:
        width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
        click.echo(display.as_table(result, limit or TABLE_ROWS, width))
        return
    result = best_first(result, limit) if limit else result
    table = result.rows
    blocks: Iterable[bytes]
    if format in ("table", "dot"):
        lines = display.tree_dot(result) if format == "dot" else display.tree_drawing(result)
        blocks = (f"{line}\n".encode() for line in lines)
    elif format == "plain":
        blocks = formats.plain(result)
    else:
        blocks = formats.delimited(table, ",") if format == "csv" else formats.json_lines(table)
    sys.stdout.buffer.writelines(blocks)
