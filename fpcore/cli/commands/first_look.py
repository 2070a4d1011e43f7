"""The commands to start with."""

from fpcore.cli.options.declare import Command, Options, argument, flag
from fpcore.cli.options.mining import Threads
from fpcore.cli.options.source import Source


class SummaryPrinting(Options, heading="Printing"):
    as_json: bool | None = flag("--json", "Print the summary as JSON.")


@Command
def summary(source: Source, printing: SummaryPrinting, _: Threads) -> None:
    """Say what was read, and what a few thresholds would give.

    {SOURCE}

    \b
    Example:
      fpcore summary orders.csv --basket order_id --item sku
    """
    from fpcore.cli.printing import print_summary
    from fpcore.cli.reading import Reader

    print_summary(Reader(source).read().summary(), bool(printing.as_json))


class Shop(Options, heading="Shop"):
    path: str = argument(default="fpcore-demo.db")


@Command
def demo(shop: Shop) -> None:
    """Make a small shop in SQLite at PATH, and mine it.

    It writes the pairs and the "also bought" lists to the shop, and a page to explore them beside it.
    """
    from fpcore.cli.demo import run_demo

    run_demo(shop.path)
