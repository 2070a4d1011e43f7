"""The options that several mining commands share."""

import os

import click

from fpcore.cli.options.declare import Options, option, value_list
from fpcore.cli.options.values import ValueList, number

WHAT_TO_FIND = "What to find"


class Threshold(Options, heading=WHAT_TO_FIND):
    min_count: float | None = option(
        "--min-count", type=number, metavar="N", help="Keep what is in at least N baskets."
    )
    min_support: float | None = option(
        "--min-support", type=number, metavar="SHARE", help="Keep what is in at least this share of them, such as 0.01."
    )


class Sides(Options, heading=WHAT_TO_FIND):
    left_only: ValueList | None = value_list("--left-only", "ITEM", "Allow only these items on the left.")
    right_only: ValueList | None = value_list("--right-only", "ITEM", "Allow only these items on the right.")


class CategoryRule(Options, heading=WHAT_TO_FIND):
    category_rule: str | None = option(
        "--category-rule",
        type=click.Choice(["different", "same"]),
        help="Pair only items of different categories, or only of the same one.",
    )


def _cap_threads(ctx: click.Context, param: click.Parameter, threads: int | None) -> int | None:
    """Set the library's cap until the command ends, since it also holds for reading and writing."""
    if threads is not None:
        from fpcore.runtime.parallel import THREADS_VARIABLE

        earlier = os.environ.get(THREADS_VARIABLE)
        os.environ[THREADS_VARIABLE] = str(threads)
        if earlier is None:
            ctx.call_on_close(lambda: os.environ.pop(THREADS_VARIABLE))
        else:
            ctx.call_on_close(lambda: os.environ.update({THREADS_VARIABLE: earlier}))
    return threads


class Threads(Options, heading="Limits"):
    """The option takes effect by itself, so a command need not pass it on."""

    threads: int | None = option(
        "--threads",
        type=click.IntRange(1),
        callback=_cap_threads,
        metavar="N",
        help="Use at most N threads to read, mine and write. Default: $FPCORE_THREADS, or one a CPU.",
    )


class Limits(Threads):
    max_results: int | None = option(
        "--max-results", type=int, metavar="N", help="Refuse a result of more than N rows. Default: 50,000,000."
    )
