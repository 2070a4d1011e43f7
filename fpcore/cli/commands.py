"""The commands. Each one's parameters are its groups of options, and its docstring is its help."""

import fpcore
from fpcore.cli.options.declare import Options, argument, command, flag
from fpcore.cli.options.mining import Itemsets, Limits, Pairs, Rules, Threshold
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source


@command
def pairs(source: Source, wanted: Pairs, output: Output, limits: Limits) -> None:
    """Find the pairs of items that occur together.

    SOURCE is a file, - for standard input, a SQLite file or a database URL, which may be in $FPCORE_URL.

    \b
    Examples:
      fpcore pairs baskets.txt --min-count 2
      fpcore pairs shop.db --table order_lines --basket order_id --item sku --min-count 5 --into item_pairs
    """
    from fpcore.cli.job import mine

    mine(source, fpcore.Baskets.pairs, wanted.given() | limits.given(), output)


@command
def itemsets(source: Source, wanted: Itemsets, output: Output, limits: Limits) -> None:
    """Find the frequent sets of items.

    SOURCE is a file, - for standard input, a SQLite file or a database URL, which may be in $FPCORE_URL.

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


@command
def rules(source: Source, wanted: Rules, output: Output, limits: Limits) -> None:
    """Find rules: baskets with the left items have the right ones too.

    SOURCE is a file, - for standard input, a SQLite file or a database URL, which may be in $FPCORE_URL.

    \b
    Example:
      fpcore rules baskets.txt --min-count 10 --min-confidence 0.5 --non-redundant --sort lift
    """
    from fpcore.cli.job import mine

    any_right_size = {"max_right_size": None} if wanted.max_right_size == 0 else {}
    mine(source, fpcore.Baskets.rules, wanted.given() | any_right_size | limits.given(), output)


@command
def tree(source: Source, threshold: Threshold, output: Output, limits: Limits) -> None:
    """Show the FP-tree.

    SOURCE is a file, - for standard input, a SQLite file or a database URL, which may be in $FPCORE_URL.

    \b
    Example:
      fpcore tree baskets.txt --min-count 2 --format dot | dot -Tsvg > tree.svg
    """
    from fpcore.cli.job import mine

    mine(source, fpcore.Baskets.tree, threshold.given() | limits.given(), output)


class SummaryPrinting(Options, heading="Printing"):
    as_json: bool | None = flag("--json", "Print the summary as JSON.")


@command
def summary(source: Source, printing: SummaryPrinting) -> None:
    """Say what was read, and what a few thresholds would give.

    SOURCE is a file, - for standard input, a SQLite file or a database URL, which may be in $FPCORE_URL.

    \b
    Example:
      fpcore summary orders.csv --basket order_id --item sku
    """
    from fpcore.cli.printing import print_summary
    from fpcore.cli.reading import Reader

    print_summary(Reader(source).read().summary(), bool(printing.as_json))


class Shop(Options, heading="Shop"):
    path: str = argument(default="fpcore-demo.db")


@command
def demo(shop: Shop) -> None:
    """Make a small shop in SQLite at PATH, and mine it."""
    from fpcore.cli.demo import run_demo

    run_demo(shop.path)


COMMANDS = [pairs, itemsets, rules, tree, summary, demo]
