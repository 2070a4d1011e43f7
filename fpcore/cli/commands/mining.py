"""The commands that find what is frequent."""

import fpcore
from fpcore.cli.options.declare import Command
from fpcore.cli.options.mining import ANY_SIZE, Itemsets, Limits, Pairs, Rules, Strength, Threshold
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source, SourceWithValues


def _with_values(source: SourceWithValues, strength: Strength) -> dict[str, list[str]]:
    """Return the measures with both sides' values added, if values are read and the user named neither."""
    measures, values = strength.measures or [], ["left_value", "right_value"]
    if source.values.value is None or set(measures) & set(values):
        return {}
    return {"measures": [*measures, *values]}


@Command
def pairs(source: SourceWithValues, wanted: Pairs, output: Output, limits: Limits) -> None:
    """Find the pairs of items that occur together.

    {SOURCE}

    \b
    Examples:
      fpcore pairs baskets.txt --min-count 2
      fpcore pairs shop.db --table order_lines --basket order_id --item sku --min-count 5 --into item_pairs
    """
    from fpcore.cli.job import mine

    mine(source, fpcore.Baskets.pairs, wanted.given() | _with_values(source, wanted.strength) | limits.given(), output)


@Command
def itemsets(source: Source, wanted: Itemsets, output: Output, limits: Limits) -> None:
    """Find the frequent sets of items.

    {SOURCE}

    \b
    Examples:
      fpcore itemsets baskets.txt --min-support 0.01 --kind closed -o itemsets.parquet
      fpcore itemsets baskets.txt --top 20 --min-size 3 --containing yogurt
    """
    from fpcore.cli.job import count_itemsets, mine

    if wanted.count:
        count_itemsets(source, wanted, output, limits)
    else:
        mine(source, fpcore.Baskets.itemsets, wanted.given() | limits.given(), output)


@Command
def rules(source: SourceWithValues, wanted: Rules, output: Output, limits: Limits) -> None:
    """Find association rules.

    A rule says that the baskets with its left items tend to have its right ones too.

    {SOURCE}

    \b
    Examples:
      fpcore rules baskets.txt --min-count 10 --min-confidence 0.5 --non-redundant --sort lift
      fpcore rules baskets.txt --min-count 10 --top 20 --rank-by lift
    """
    from fpcore.cli.job import mine

    any_right_size = {"max_right_size": None} if wanted.max_right_size == ANY_SIZE else {}
    arguments = wanted.given() | any_right_size | _with_values(source, wanted.strength) | limits.given()
    mine(source, fpcore.Baskets.rules, arguments, output)


@Command
def tree(source: Source, threshold: Threshold, output: Output, limits: Limits) -> None:
    """Show the FP-tree.

    {SOURCE}

    \b
    Example:
      fpcore tree baskets.txt --min-count 2 --format dot | dot -Tsvg > tree.svg
    """
    from fpcore.cli.job import mine

    mine(source, fpcore.Baskets.tree, threshold.given() | limits.given(), output)
