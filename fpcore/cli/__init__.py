"""The `fpcore` command.

A function in `commands/` checks its options and returns a `CommandPlan`, which goes from `reading.py` to `delivery.py`.
`options/` has the options that say what to read and where to write.
"""

import click

from fpcore.cli.commands import analysis, mining, storefront
from fpcore.cli.messages import Program
from fpcore.cli.options.declare import Command, Options, argument
from fpcore.version import VERSION


class Shop(Options, heading="Shop"):
    path: str = argument(default="fpcore-demo.db")


@Command
def demo(shop: Shop) -> None:
    """Make a small shop in SQLite at PATH, and mine it.

    It writes the pairs and the "also bought" lists to the shop, and a page to explore them beside it.
    """
    from fpcore.cli.demo import run_demo

    run_demo(shop.path)


#: In the order in which `--help` lists them.
COMMANDS = [
    demo,
    mining.summary,
    mining.pairs,
    mining.itemsets,
    mining.rules,
    mining.tree,
    storefront.partners,
    storefront.recommend,
    storefront.evaluate,
    analysis.attach_rates,
    analysis.avoided_pairs,
    analysis.count,
    analysis.compare,
]


@click.group(
    "fpcore",
    cls=Program,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="fpcore", message="%(prog)s %(version)s")
def main() -> None:
    """Find what occurs together in transactions: pairs, itemsets, rules and "also bought" lists.

    \b
    Examples:
      fpcore demo
      fpcore summary orders.csv --basket order_id --item sku
      fpcore pairs orders.csv --basket order_id --item sku --label name --top 20 --plot pairs.png
      fpcore pairs postgresql://etl@db/shop --table order_lines --basket order_id --item sku \\
          --min-count 5 --into item_pairs

    \b
    Exit codes:
      2 bad usage    3 bad input    4 target refused    5 too large    75 worth retrying
      130 interrupted    143 terminated
    """
