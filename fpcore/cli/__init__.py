"""The `fpcore` command.

`options/` declares the options and `commands/` the commands. Both import the library only once a command runs, so
that `--help` is instant. `job.py` then takes a command through `reading.py`, a miner and `delivery.py`.
"""

import click

from fpcore.cli.commands import COMMANDS
from fpcore.cli.messages import Program
from fpcore.version import VERSION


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
