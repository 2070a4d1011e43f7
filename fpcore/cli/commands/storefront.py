"""The commands that make, use and judge "also bought" lists."""

import fpcore
from fpcore.cli.options.declare import Command
from fpcore.cli.options.mining import Limits, Threads
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source
from fpcore.cli.options.storefront import Offers, Partners, Trial


@Command
def partners(source: Source, wanted: Partners, output: Output, limits: Limits) -> None:
    """List each item's best partners: the "also bought" table.

    {SOURCE}

    The default tunes a ranking on your latest baskets. On public data it had the best hit rate, and lift the worst.
    A hit rate favours popular items, and is no measure of extra sales.

    \b
    Example:
      fpcore partners shop.db --table order_lines --basket order_id --item sku --time ordered_on \\
          --right-only-query "SELECT sku FROM products WHERE in_stock" --into also_bought
    """
    from fpcore.cli.job import mine

    wanted.rules.refuse_idle_tuning([wanted.rank_by or "auto"])
    mine(source, fpcore.Baskets.partners, wanted.given() | limits.given(), output)


@Command
def recommend(offers: Offers, carts: Source, output: Output, _: Threads) -> None:
    """Suggest items for one cart, or for many.

    RESULT is a Parquet file of partners, pairs or rules that fpcore wrote. Name one cart's items with --cart, or
    read many carts from SOURCE, as any other baskets are read.

    \b
    Examples:
      fpcore recommend also_bought.parquet --cart pasta --cart basil
      fpcore recommend also_bought.parquet shop.db --table cart_lines --basket cart_id --item sku --into offers
    """
    from fpcore.cli.storefront import make_offers

    make_offers(offers, carts, output)


@Command
def evaluate(source: Source, trial: Trial, output: Output, limits: Limits) -> None:
    """Measure how well partners predict held-out baskets.

    It holds out some of SOURCE's baskets, mines partners from the rest, and gives their hit rate beside that of the
    best sellers. A hit rate favours popular items, and is no measure of extra sales.

    \b
    Example:
      fpcore evaluate orders.csv --basket order_id --item sku --time ordered_on --rank-by auto --rank-by lift
    """
    from fpcore.cli.storefront import judge_rankings, judge_stored

    if trial.result is None:
        judge_rankings(source, trial, output, limits)
    else:
        judge_stored(trial.result, source, trial, output, limits)
