"""The commands that follow customers through time."""

from datetime import timedelta

import fpcore
from fpcore.cli.options.declare import Command, Options, Runnable, option, value_list
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule, Limits, Sides
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import SourceFlags
from fpcore.cli.options.values import ValueList, duration, number


class InTime(Options, heading=WHAT_TO_FIND):
    min_customers: int | None = option(
        "--min-customers", type=int, metavar="N", help="Keep what at least N customers bought in that order."
    )
    within: timedelta | None = option(
        "--within",
        type=duration,
        metavar="TIME",
        help="The longest wait from one purchase to the next, such as 30d, 12h or 5min. Default: no limit.",
    )


class FollowerFlags(Options, heading=WHAT_TO_FIND):
    in_time: InTime
    min_confidence: float | None = option(
        "--min-confidence",
        type=number,
        metavar="SHARE",
        help="Keep a row if at least this share of its left item's buyers went on to the right.",
    )
    sides: Sides
    category_rule: CategoryRule
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the pairs that chance does not explain: a q_value of at most Q."
    )
    per_item: int | None = option(
        "--per-item", type=int, metavar="N", help="Keep each item's N best followers. It needs no threshold."
    )
    rank_by: str | None = option(
        "--rank-by", metavar="MEASURE", help="The measure that ranks them for --per-item. Default: customers."
    )


class SequenceFlags(Options, heading=WHAT_TO_FIND):
    in_time: InTime
    min_support: float | None = option(
        "--min-support", type=number, metavar="SHARE", help="Keep what at least this share of the customers bought."
    )
    top: int | None = option("--top", type=int, metavar="K", help="Keep the K commonest. It needs no threshold.")
    min_size: int | None = option("--min-size", type=int, metavar="N", help="Keep those of at least N items in all.")
    max_size: int | None = option("--max-size", type=int, metavar="N", help="Keep those of at most N items in all.")
    starts_with: ValueList | None = value_list("--starts-with", "ITEM", "The first step must hold one of these.")
    ends_with: ValueList | None = value_list("--ends-with", "ITEM", "The last step must hold one of these.")


@Command
def followed_by(wanted: FollowerFlags, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Find what each item's buyers buy next, and when.

    It needs --customer and --time. Without --basket, each row is an event.

    \b
    Examples:
      fpcore followed-by orders.csv --item sku --customer customer_id \\
          --time ordered_on --within 30d --min-customers 10
      fpcore followed-by shop.db --table order_lines --item sku \\
          --customer customer_id --time ordered_on --per-item 3 --into next

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    return plan_mining(source, fpcore.Baskets.followed_by, wanted.given() | limits.given(), output)


@Command
def sequences(wanted: SequenceFlags, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Find the series of steps that many customers take.

    It needs --customer and --time. Without --basket, each row is an event.

    \b
    Examples:
      fpcore sequences orders.csv --item sku --customer customer_id \\
          --time ordered_on --within 2w --top 20 --min-size 2
      fpcore sequences orders.csv --item sku --customer customer_id \\
          --time ordered_on --min-customers 80 --ends-with coffee -o steps.html

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    return plan_mining(source, fpcore.Baskets.sequences, wanted.given() | limits.given(), output)
