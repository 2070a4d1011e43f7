"""The `fpcore` command. It imports the library only once a command runs, so that `--help` is instant."""

import os
import re
import sys
import warnings
from typing import Any

import click

import fpcore
from fpcore.cli import options
from fpcore.errors import (
    ArgumentError,
    FPCoreError,
    InputError,
    MissingExtra,
    TargetError,
    TooManyResults,
    TransientError,
)

EXIT_CODES: dict[type[BaseException], int] = {
    ArgumentError: 2,
    MissingExtra: 2,
    InputError: 3,
    TargetError: 4,
    TooManyResults: 5,
    MemoryError: 5,
    TransientError: 75,
}


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> None:
        try:
            with warnings.catch_warnings():
                warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
                super().invoke(ctx)
            sys.stdout.flush()
        except (FPCoreError, MemoryError) as error:
            message = (
                self.in_flags(str(error))
                if isinstance(error, FPCoreError)
                else "Out of memory. Raise the threshold, or read less."
            )
            click.echo(f"Error: {message}", err=True)
            ctx.exit(next((code for kind, code in EXIT_CODES.items() if isinstance(error, kind)), 1))
        except BrokenPipeError:  # as under `| head`
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except OSError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(EXIT_CODES[TargetError])
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)

    def in_flags(self, message: str) -> str:
        """Spell the library's `min_count=` as `--min-count`."""
        flags = {each.name: each.opts[0] for command in self.commands.values() for each in command.params}

        def spell(match: re.Match[str]) -> str:
            name, value = match.groups()
            if name not in flags:
                return match[0]
            if value in ("True", "False"):
                return flags[name] if value == "True" else f"--no-{flags[name][2:]}"
            return flags[name] + " " * bool(value is not None)

        return re.sub(r"\b([a-z_]+)=(True|False|(?=['\d]))?", spell, message).replace(" in filter()", "")


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(fpcore.__version__, prog_name="fpcore", message="%(prog)s %(version)s")
def main() -> None:
    """Find what occurs together in transactions: pairs, itemsets and rules.

    \b
    Examples:
      fpcore demo
      fpcore summary orders.csv --basket order_id --item sku
      fpcore pairs orders.csv --basket order_id --item sku --label name --top 20 --plot pairs.png
      fpcore pairs postgresql://etl@db/shop --table order_lines --basket order_id --item sku \\
          --min-count 5 --into item_pairs

    \b
    Exit codes:
      2 bad usage    3 bad input    4 target refused    5 too large    75 worth retrying    130 interrupted
    """


def _mine(method: str, given: dict[str, Any]) -> None:
    from fpcore.cli.run import mine

    mine(method, given)


@main.command()
@options.add(
    options.MINING, options.PAIRS, options.TOP, options.STRENGTH, options.READING, options.showing(), options.WRITING
)
def pairs(**given: Any) -> None:
    """Find the pairs of items that occur together.

    SOURCE is a file, - for standard input, a SQLite file or a database URL. It defaults to $FPCORE_URL.

    \b
    Examples:
      fpcore pairs baskets.txt --min-count 2
      fpcore pairs shop.db --table order_lines --basket order_id --item sku \\
          --min-count 5 --per-item 10 --rank-by lift --into also_bought
    """
    _mine("pairs", given)


@main.command()
@options.add(
    options.MINING, options.ITEMSETS, options.MAX_SIZE, options.TOP, options.READING, options.showing(), options.WRITING
)
def itemsets(**given: Any) -> None:
    """Find the frequent sets of items.

    SOURCE is a file, - for standard input, a SQLite file or a database URL. It defaults to $FPCORE_URL.

    \b
    Examples:
      fpcore itemsets baskets.txt --min-support 0.01 --kind closed -o itemsets.parquet
      fpcore itemsets baskets.txt --top 20 --min-size 3 --containing yogurt
    """
    _mine("count_itemsets" if given.pop("count") else "itemsets", given)


@main.command()
@options.add(
    options.MINING,
    options.RULES,
    options.MAX_SIZE,
    options.STRENGTH,
    options.READING,
    options.showing(),
    options.WRITING,
)
def rules(**given: Any) -> None:
    """Find rules: baskets with the left items have the right ones too.

    SOURCE is a file, - for standard input, a SQLite file or a database URL. It defaults to $FPCORE_URL.

    \b
    Example:
      fpcore rules baskets.txt --min-count 10 --min-confidence 0.5 --non-redundant --sort lift
    """
    _mine("rules", given)


@main.command()
@options.add(options.MINING, options.READING, options.showing("dot"), options.WRITING)
def tree(**given: Any) -> None:
    """Show the FP-tree.

    \b
    Example:
      fpcore tree baskets.txt --min-count 2 --format dot | dot -Tsvg > tree.svg
    """
    _mine("tree", given)


@main.command()
@options.add(options.READING, options.JSON)
def summary(**given: Any) -> None:
    """Say what was read, and what a few thresholds would give.

    \b
    Example:
      fpcore summary orders.csv --basket order_id --item sku
    """
    from fpcore.cli.run import summarise

    summarise(given)


@main.command()
@click.argument("path", default="fpcore-demo.db")
def demo(path: str) -> None:
    """Make a small shop in SQLite at PATH, mine it, and write its pairs table."""
    from fpcore.cli.demo import run_demo

    run_demo(path)
