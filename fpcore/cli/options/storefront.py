"""The options of the commands that make, use and judge "also bought" lists."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import click

from fpcore.cli.options.declare import Options, argument, flag, option, value_list
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule
from fpcore.cli.options.values import ValueList, duration, number
from fpcore.errors import ArgumentError

RANKINGS = "auto, a measure such as cosine, or the text that an earlier run printed"


class ListRules(Options, heading=WHAT_TO_FIND):
    tune_for: str | None = option(
        "--tune-for",
        type=click.Choice(["item", "cart"]),
        help="Tune the ranking for a product's page (the default), or for offers to a cart.",
    )
    min_count: float | None = option(
        "--min-count", type=number, metavar="N", help="A partner must share at least N baskets. Default: 1."
    )
    left_only: ValueList | None = value_list("--left-only", "ITEM", "Give lists only to these items.")
    right_only: ValueList | None = value_list("--right-only", "ITEM", "Offer only these items, such as those in stock.")
    category_rule: CategoryRule
    fill: bool | None = flag("--fill/--no-fill", "Complete a short list with best sellers. Default: fill.")

    def refuse_idle_tuning(self, rankings: Sequence[str]) -> None:
        if self.tune_for is not None and "auto" not in rankings:
            raise ArgumentError("--tune-for needs --rank-by auto, since no other ranking is tuned.")


class Partners(Options, heading=WHAT_TO_FIND):
    n: int | None = option("-n", "--n", type=int, metavar="N", help="List N partners for each item. Default: 10.")
    rank_by: str | None = option("--rank-by", metavar="RANKING", help=f"One of {RANKINGS}. Default: auto.")
    rules: ListRules


class Offers(Options, heading="What to offer"):
    #: The path of the stored result.
    result: str = argument()
    cart: ValueList | None = value_list("--cart", "ITEM", "An item in the one cart, in place of a SOURCE of carts.")
    n: int = option("-n", "--n", type=click.IntRange(1), default=5, metavar="N", help="Offer N items. Default: 5.")
    #: The library checks that it names a measure.
    rank_by: Any = option(
        "--rank-by", metavar="MEASURE", help="For pairs and rules, the column that ranks offers. Default: confidence."
    )


class HoldOut(Options, heading="Baskets to hold out"):
    last: timedelta | None = option(
        "--last", type=duration, metavar="TIME", help="Hold out the last 14d, 2w or 12h, say. Default with --time: 14d."
    )
    share: float | None = option(
        "--share", type=number, metavar="SHARE", help="Hold out this share of the baskets. Default without --time: 0.2."
    )


class Candidates(Options, heading=WHAT_TO_FIND):
    """The options for the lists that `evaluate` mines itself."""

    partners: int | None = option(
        "--partners", type=click.IntRange(1), metavar="N", help="List N partners for each item. Default: as for -n."
    )
    rules: ListRules


class Trial(Options, heading="What to judge"):
    n: int = option(
        "-n", "--n", type=click.IntRange(1), default=10, metavar="N", help="Count hits among the first N. Default: 10."
    )
    rank_by: tuple[Any, ...] | None = option(
        "--rank-by",
        multiple=True,
        metavar="RANKING",
        help=f"One of {RANKINGS}. Repeat it to set several side by side. Default: auto.",
    )
    result: str | None = option(
        "--result", metavar="FILE", help="Judge this stored Parquet result on all of SOURCE, and mine nothing."
    )
    hold_out: HoldOut
    candidates: Candidates
