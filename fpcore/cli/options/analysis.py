"""The options of the commands that ask what is avoided, what is counted and what has changed."""

from datetime import date

from fpcore.cli.options.declare import Options, option
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule, Threshold
from fpcore.cli.options.values import moment, number


class AvoidedPairs(Options, heading=WHAT_TO_FIND):
    min_expected: float | None = option(
        "--min-expected",
        type=number,
        metavar="N",
        help="Test the pairs that chance would put in at least N baskets. Default: 5.",
    )
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the pairs whose q_value is at most this. Default: 0.05."
    )
    category_rule: CategoryRule


class Sets(Options, heading="Sets to count"):
    sets: tuple[str, ...] | None = option(
        "--set", multiple=True, metavar="ITEMS", help="A set's items, with commas between them. Repeatable."
    )
    sets_file: str | None = option(
        "--sets-file", metavar="FILE", help="A file of one such set a line, or itemsets that fpcore stored as Parquet."
    )


class Before(Options, heading="The baskets to compare with"):
    before_since: date | None = option(
        "--before-since", type=moment, metavar="TIME", help="When they begin. Default: with the first basket."
    )
    before_until: date | None = option(
        "--before-until", type=moment, metavar="TIME", help="When they end. Default: at --since."
    )
    before_where: str | None = option(
        "--before-where", metavar="SQL", help="The condition that their rows meet, in place of --where."
    )


class Changes(Options, heading=WHAT_TO_FIND):
    threshold: Threshold
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the changes whose q_value is at most this, such as 0.05."
    )
