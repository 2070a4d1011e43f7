"""The options that say what to find in the baskets."""

import os

import click

from fpcore.cli.options.declare import Options, flag, option, value_list
from fpcore.cli.options.values import ValueList, comma_separated, number

WHAT_TO_FIND = "What to find"
#: The value of `--max-right-size` that lifts the limit.
ANY_SIZE = 0


class Threshold(Options, heading=WHAT_TO_FIND):
    min_count: float | None = option(
        "--min-count", type=number, metavar="N", help="Keep what is in at least N baskets."
    )
    min_support: float | None = option(
        "--min-support", type=number, metavar="SHARE", help="Keep what is in at least this share of them, such as 0.01."
    )


class Strength(Options, heading=WHAT_TO_FIND):
    min_confidence: float | None = option(
        "--min-confidence",
        type=number,
        metavar="SHARE",
        help="Keep a row if at least this share of its left side's baskets hold its right side.",
    )
    min_lift: float | None = option(
        "--min-lift", type=number, metavar="RATIO", help="Keep what meets at least this many times as often as chance."
    )
    measures: list[str] | None = option(
        "--measures",
        "--measure",
        multiple=True,
        callback=comma_separated,
        metavar="NAMES",
        help="Add these columns, such as jaccard,p_value.",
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


class Pairs(Options, heading=WHAT_TO_FIND):
    threshold: Threshold
    top: int | None = option("--top", type=int, metavar="K", help="Keep the K commonest pairs. It needs no threshold.")
    strength: Strength
    sides: Sides
    category_rule: CategoryRule
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the pairs that chance does not explain: a q_value of at most Q."
    )
    directed: bool | None = flag("--directed", "Give each pair in both directions.")
    orient: str | None = option(
        "--orient",
        type=click.Choice(["rarer", "value"]),
        help="Put the rarer item on the left (the default), or the one that sorts first.",
    )
    per_item: int | None = option("--per-item", type=int, metavar="N", help="Keep each item's N best partners.")
    rank_by: str | None = option(
        "--rank-by", metavar="MEASURE", help="The measure that ranks them for --per-item. Default: support_count."
    )


class ItemsetChoice(Options, heading=WHAT_TO_FIND):
    """The options that choose among the frequent itemsets, and so do not go with counting them all."""

    top: int | None = option("--top", type=int, metavar="K", help="Keep the K commonest sets. It needs no threshold.")
    kind: str | None = option(
        "--kind",
        type=click.Choice(["all", "closed", "maximal"]),
        help="A set is closed if no larger one is as common, and maximal if no larger one is frequent. Default: all.",
    )
    containing: ValueList | None = value_list("--containing", "ITEM", "Keep the sets that hold this item.")
    min_size: int | None = option("--min-size", type=int, metavar="N", help="Keep the sets of at least N items.")


class Itemsets(Options, heading=WHAT_TO_FIND):
    threshold: Threshold
    choice: ItemsetChoice
    max_size: int | None = option("--max-size", type=int, metavar="N", help="Keep the sets of at most N items.")
    count: bool | None = flag("--count", "Print how many sets there are of each size, and do not list them.")


class Rules(Options, heading=WHAT_TO_FIND):
    threshold: Threshold
    top: int | None = option("--top", type=int, metavar="K", help="Keep the K best rules. It needs no threshold.")
    rank_by: str | None = option(
        "--rank-by", metavar="MEASURE", help="The measure that ranks them for --top. Default: support_count."
    )
    strength: Strength
    sides: Sides
    max_size: int | None = option("--max-size", type=int, metavar="N", help="Allow at most N items in a whole rule.")
    max_right_size: int | None = option(
        "--max-right-size",
        type=click.IntRange(0),
        metavar="N",
        help=f"Allow at most N items on the right, or any number for {ANY_SIZE}. Default: 1.",
    )
    non_redundant: bool | None = flag("--non-redundant", "Drop a rule if part of its left side predicts as well.")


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
