"""The commands' options, in groups. Each is named as the library's argument is."""

from collections.abc import Callable
from typing import Any

import click
from click import option

from fpcore.errors import ArgumentError

#: What the user gave, by name.
Options = dict[str, Any]
Group = list[Callable[[Any], Any]]


def add(*groups: Group) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for each in reversed([each for group in groups for each in group]):
            command = each(command)
        return command

    return decorate


def _assignments(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    if not all("=" in each for each in given):
        raise click.BadParameter("it must have the form NAME=VALUE.")
    return dict(each.split("=", 1) for each in given)


def _number(text: str) -> float:
    """Left to the library to judge, since it can say which option a count or a share belongs to."""
    return int(text) if text.lstrip("-").isdigit() else float(text)


SOURCE = [
    click.argument("source", required=False),
    option("--basket", multiple=True, metavar="COLUMN", help="The basket's key. Repeat it for a composite key."),
    option("--item", metavar="COLUMN", help="The item. Without it, a file has one basket a line."),
    option("--by", multiple=True, metavar="COLUMN", help="Mine each value of this column on its own. Repeatable."),
    option("--label", metavar="COLUMN", help="The items' names."),
]
DATABASE = [
    option("--table", metavar="NAME", help="The table or view to read."),
    option("--query", metavar="SQL", help="A query to read, in place of a table."),
    option("--where", metavar="SQL", help="Read only these rows."),
    option(
        "--param",
        "params",
        multiple=True,
        callback=_assignments,
        metavar="NAME=VALUE",
        help="A value for :NAME in the SQL.",
    ),
]
FILE = [
    option("--sep", metavar="CHAR", help="A text file's separator."),
    option("--encoding", metavar="NAME", help="A text file's encoding, if not UTF-8."),
    option("--skip-rows", type=int, metavar="N", help="Skip a file's first lines."),
    option("--skip-columns", type=int, metavar="N", help="Skip a file's first columns."),
    option("--sheet", metavar="NAME", help="A workbook's sheet."),
    option("--check-layout/--no-check-layout", default=None, help="Refuse a basket file that seems to have a header."),
]
FILTER = [
    option("--exclude-item", "exclude_items", multiple=True, metavar="ITEM", help="Leave this item out. Repeatable."),
    option(
        "--exclude-basket", "exclude_baskets", multiple=True, metavar="KEY", help="Leave this basket out. Repeatable."
    ),
    option("--max-basket-size", type=int, metavar="N", help="Leave larger baskets out."),
]
READING = SOURCE + DATABASE + FILE + FILTER

MINING = [
    option("--min-count", type=_number, metavar="N", help="The least number of baskets."),
    option("--min-support", type=_number, metavar="SHARE", help="The least share of baskets, such as 0.01."),
    option("--threads", type=int, metavar="N", help="Default: every CPU."),
    option("--max-results", type=int, metavar="N", help="Refuse a larger result. Default: 50,000,000."),
]
TOP = [option("--top", type=int, metavar="K", help="Only the K commonest. It needs no threshold.")]
MAX_SIZE = [option("--max-size", type=int, metavar="N", help="The most items.")]
STRENGTH = [
    option("--min-confidence", type=float, metavar="SHARE", help="The least confidence, from left to right."),
    option("--min-lift", type=float, metavar="RATIO", help="The least lift."),
    option("--right-only", multiple=True, metavar="ITEM", help="An item allowed on the right. Repeatable."),
    option("--measures", "--measure", multiple=True, metavar="NAMES", help="More columns, such as jaccard,p_value."),
]
PAIRS = [
    option("--directed", is_flag=True, default=None, help="Give both directions."),
    option("--orient", type=click.Choice(["rarer", "value"]), help="Which item goes on the left. Default: rarer."),
    option("--per-item", type=int, metavar="N", help="Each item's N best partners."),
    option("--rank-by", metavar="MEASURE", help="What best means for --per-item. Default: support_count."),
]
ITEMSETS = [
    option("--kind", type=click.Choice(["all", "closed", "maximal"]), help="Default: all."),
    option("--containing", multiple=True, metavar="ITEM", help="Only sets that hold this item. Repeatable."),
    option("--count", is_flag=True, help="Only count them, by size."),
    option("--min-size", type=int, metavar="N", help="The fewest items."),
]
RULES = [
    option(
        "--max-right-size",
        type=click.IntRange(0),
        metavar="N",
        help="The most items on the right; 0 for any. Default: 1.",
    ),
    option("--left-only", multiple=True, metavar="ITEM", help="An item allowed on the left. Repeatable."),
    option("--non-redundant", is_flag=True, default=None, help="Drop a rule if part of its left side does as well."),
]

JSON = [option("--json", "as_json", is_flag=True, help="Print JSON: the report of a write, or else the rows.")]


def showing(*more_formats: str) -> Group:
    formats = click.Choice(["table", "csv", "jsonl", "plain", *more_formats])
    return [
        option("--format", type=formats, help="Default: table on a terminal, csv in a pipe."),
        option("--sort", metavar="COLUMN", help="Print the best first, by this column."),
        option(
            "--limit", type=click.IntRange(1), metavar="N", help="Print only the N best rows. A table's default: 25."
        ),
        option("--output", "-o", metavar="FILE", help="Write .csv, .tsv, .parquet, .jsonl or .xlsx."),
        option("--plot", metavar="FILE", help="Draw a picture: .png, .svg or .pdf."),
        option("--plot-style", "style", metavar="NAME", help="For pairs, network (the default) or heatmap."),
        *JSON,
    ]


WRITING = [
    option("--into", metavar="TABLE", help="Create this table, or replace its rows."),
    option("--into-db", metavar="URL", help="Its database. Default: $FPCORE_TARGET_URL, or else the source."),
    option("--if-exists", type=click.Choice(["replace", "fail"]), help="Default: replace."),
    option("--partition", multiple=True, callback=_assignments, metavar="NAME=VALUE", help="Replace only this slice."),
    option("--allow-empty", is_flag=True, default=None, help="Let no rows replace some."),
    option("--log", metavar="TABLE", help="Add a row about the run to this table."),
    option("--lock-timeout", type=float, metavar="SECONDS", help="How long to wait for a lock. Default: 60."),
    option("--dry-run", is_flag=True, default=None, help="Read, mine and check the target, but write nothing."),
]


def take(given: Options, names: str) -> Options:
    """Remove these options, and return those that were set."""
    taken = {name: given.pop(name, None) for name in names.split()}
    return {name: value for name, value in taken.items() if value not in (None, (), {})}


def refuse_any(options: Options, reason: str) -> None:
    if options:
        raise ArgumentError(f"{next(iter(options))}= {reason}.")
