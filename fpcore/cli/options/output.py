"""The options that say where a result goes."""

from datetime import timedelta

import click

from fpcore.cli.options.declare import Options, flag, option
from fpcore.cli.options.values import Value, age, assignments, number


class Order(Options, heading="Rows to print or write"):
    sort: str | None = option("--sort", metavar="COLUMN", help="Put the best rows first, by this column.")
    limit: int | None = option("--limit", type=click.IntRange(1), metavar="N", help="Keep only the N best rows.")
    worst: bool | None = flag("--worst", "Start from the other end: put the worst rows first, and keep those.")
    distinct: bool | None = flag("--distinct", "Skip each row that shares an item with a better one that was kept.")


class Printing(Options, heading="Printing"):
    format: str | None = option(
        "--format",
        type=click.Choice(["table", "csv", "jsonl", "plain", "dot"]),
        metavar="FORMAT",
        help="table (the default on a terminal), csv (the default in a pipe), jsonl, plain, or for a tree dot.",
    )
    as_json: bool | None = flag("--json", "Print JSON: the report of a write, or else the rows.")


class PictureFlags(Options, heading="Writing a file"):
    """The options that only `--plot` has a use for."""

    style: str | None = option(
        "--plot-style", metavar="NAME", help="The kind of picture. For pairs, network (the default) or heatmap."
    )
    segment: tuple[str, ...] | None = option(
        "--segment", multiple=True, metavar="VALUE", help="The segment to draw. Give one value for each --by column."
    )


class Files(Options, heading="Writing a file"):
    output: str | None = option(
        "--output",
        "-o",
        metavar="FILE",
        help="Write a .csv, .tsv, .parquet, .jsonl or .xlsx file, or an .html page to explore the rows in.",
    )
    exact_text: bool | None = flag(
        "--exact-text", "In a .csv or .tsv file, do not put ' before text that a spreadsheet would run as a formula."
    )
    plot: str | None = option("--plot", metavar="FILE", help="Draw the best rows in a .png, .svg or .pdf file.")
    title: str | None = option("--title", metavar="TEXT", help="The title of the page, the workbook or the picture.")
    picture: PictureFlags


class TableWriteFlags(Options, heading="Writing a table"):
    """The options that only `--into` has a use for."""

    into_db: str | None = option(
        "--into-db",
        metavar="URL",
        help="The table's database, as a URL or a file. Default: $FPCORE_TARGET_URL, or else the source.",
    )
    if_exists: str | None = option(
        "--if-exists",
        type=click.Choice(["replace", "fail"]),
        help="If the table exists, replace its rows (the default) or fail.",
    )
    partition: dict[str, Value] | None = option(
        "--partition",
        multiple=True,
        callback=assignments,
        metavar="NAME=VALUE",
        help="Add this constant column, and replace only the rows that have its value. Repeatable.",
    )
    log: str | None = option("--log", metavar="TABLE", help="Add a row about the run to this table.")
    lock_timeout: float | None = option(
        "--lock-timeout", type=float, metavar="SECONDS", help="Wait this long for a lock. Default: 60."
    )


class TableFlags(Options, heading="Writing a table"):
    into: str | None = option("--into", metavar="TABLE", help="Create this table, or replace its rows.")
    write: TableWriteFlags


class CheckFlags(Options, heading="Writing safely"):
    max_drop: float | None = option(
        "--max-drop",
        type=number,
        metavar="SHARE",
        help="Fail if the baskets or rows read fell by more than this since the last run in --log. Default: 0.75.",
    )
    max_churn: float | None = option(
        "--max-churn", type=number, metavar="SHARE", help="Fail if more than this share of the table's rows would go."
    )
    max_filled: float | None = option(
        "--max-filled", type=number, metavar="SHARE", help="Fail if more than this share of the rows are filled."
    )
    fresh_within: timedelta | None = option(
        "--fresh-within", type=age, metavar="TIME", help="Fail if the latest basket is older than 36h or 3d, say."
    )


class Safeguards(Options, heading="Writing safely"):
    allow_empty: bool | None = flag("--allow-empty", "Allow an empty result to replace a table's or a file's rows.")
    dry_run: bool | None = flag("--dry-run", "Read, mine and check the targets, but write nothing.")
    limits: CheckFlags
    checks: bool | None = flag("--checks/--no-checks", "--no-checks overrules these four checks and their defaults.")


class Output(Options, heading=Order.heading):
    as_lists: bool | None = flag("--as-lists", "Give one row for each list of a ranked result, with items and scores.")
    order: Order
    printing: Printing
    files: Files
    table: TableFlags
    safeguards: Safeguards
