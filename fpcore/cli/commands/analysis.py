"""The commands for an analyst's further questions."""

import fpcore
from fpcore.cli.options.analysis import AvoidedPairs, Before, Changes, Sets
from fpcore.cli.options.declare import Command
from fpcore.cli.options.mining import Limits, Threshold
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source
from fpcore.errors import ArgumentError


@Command
def attach_rates(source: Source, threshold: Threshold, output: Output, limits: Limits) -> None:
    """Find the categories that each item is bought with.

    The rate is the confidence column: the share of the item's baskets that hold the other category.

    {SOURCE}

    \b
    Example:
      fpcore attach-rates orders.csv --basket order_id --item sku --categories-file products.csv --min-count 20
    """
    from fpcore.cli.job import mine

    if source.categories.by_category:
        raise ArgumentError("--by-category leaves no items to set against the categories. Use it with fpcore pairs.")
    mine(source, fpcore.Baskets.attach_rates, threshold.given() | limits.given(), output)


@Command
def avoided_pairs(source: Source, wanted: AvoidedPairs, output: Output, limits: Limits) -> None:
    """Find the pairs that meet less often than by chance.

    Within a category these are likely substitutes. Across categories they often just belong to different trips.

    {SOURCE}

    \b
    Example:
      fpcore avoided-pairs orders.csv --basket order_id --item sku --category aisle --category-rule same
    """
    from fpcore.cli.job import mine

    mine(source, fpcore.Baskets.avoided_pairs, wanted.given() | limits.given(), output)


@Command
def count(source: Source, sets: Sets, output: Output, limits: Limits) -> None:
    """Count the baskets that hold each of some given sets.

    {SOURCE}

    \b
    Example:
      fpcore count baskets.txt --set tea,jam --set tea,jam,bun
    """
    from fpcore.cli.analysis import count_sets

    count_sets(source, sets, output, limits)


@Command
def compare(source: Source, before: Before, wanted: Changes, output: Output, limits: Limits) -> None:
    """Find the pairs that differ between two periods or groups.

    It compares the baskets of --since and --until, or those of --where, with the ones that the --before options give.

    {SOURCE}

    \b
    Examples:
      fpcore compare orders.csv --basket order_id --item sku --time ordered_on --since 2026-03-01 --min-count 20
      fpcore compare orders.csv --basket order_id --item sku --min-count 20 \\
          --where "store = 'north'" --before-where "store = 'south'"
    """
    from fpcore.cli.analysis import compare_baskets

    compare_baskets(source, before, wanted, output, limits)
