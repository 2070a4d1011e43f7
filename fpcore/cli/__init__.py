"""The `fpcore` command.

A function in `commands/` checks its options and returns a `CommandPlan`, which goes from `reading.py` to `delivery.py`.
`options/` has the options that several commands share: what to read, what to find and where to write.
"""

from os import PathLike
from typing import TYPE_CHECKING

import click

from fpcore.cli.commands import analysis, bought_next, mining, storefront
from fpcore.cli.messages import Program, Voice
from fpcore.cli.options.declare import HELP_FLAGS, Command, Options, argument, flag
from fpcore.version import VERSION

if TYPE_CHECKING:
    from fpcore.model.report import Report


class DemoFlags(Options, heading="Shop"):
    path: str = argument(default="fpcore-demo.db")


@Command
def demo(shop: DemoFlags) -> None:
    """Make a small shop in SQLite at PATH, and mine it.

    It writes the pairs and the "also bought" lists to the shop, and beside it a page to explore and a job file.
    """
    from fpcore.cli.demo import run_demo

    run_demo(shop.path)


class JobFlags(Options, heading="Running the job"):
    job: str = argument(metavar="JOB.toml")
    dry_run: bool | None = flag("--dry-run", "Read, mine and check the targets, but write nothing.")
    checks: bool | None = flag("--checks/--no-checks", "--no-checks overrules the job's checks and their defaults.")
    as_json: bool | None = flag("--json", "Print the reports as a JSON list.")


@Command
def run(flags: JobFlags) -> None:
    """Run a job file, and write all its results or none.

    Its keys are the commands' options, with underscores. Those at the top are for every result. Paths are relative to
    the file, and source and into_db may hold ${VARIABLE}.

    \b
    Example of a job file:
      source = "${SHOP_URL}"
      table = "order_lines"
      basket = "order_id"
      item = "sku"
      [[result]]
      command = "partners"
      into = "also_bought"
    """
    from fpcore.cli.delivery import print_json, print_text
    from fpcore.cli.job_file import run_job_file

    reports = run_job_file(flags.job, COMMANDS, dry_run=bool(flags.dry_run), checks=flags.checks is not False)
    if flags.as_json:
        print_json([report.to_dict() for report in reports])
    else:
        print_text("\n".join(map(str, reports)))


def run_job(path: str | PathLike[str], *, dry_run: bool = False, checks: bool = True) -> list["Report"]:
    """Run a job file as `fpcore run` does, and return a report for each table, file and picture, in the job's order.

    `dry_run` changes nothing, and `checks=False` overrules the job's checks and their defaults.

    >>> from pathlib import Path
    >>> _ = Path("orders.txt").write_text("tea,jam,bun\\ntea,jam\\n")
    >>> job = ['source = "orders.txt"', "[[result]]", 'command = "pairs"', "min_count = 2", 'output = "pairs.csv"']
    >>> _ = Path("job.toml").write_text("\\n".join(job))
    >>> [report.rows_written for report in fpcore.run_job("job.toml")]
    [1]
    """
    from fpcore.cli.job_file import run_job_file

    with click.Context(main, obj=Voice(is_logged=True)):
        return run_job_file(path, COMMANDS, dry_run=dry_run, checks=checks)


#: In the order in which `--help` lists them.
COMMANDS = [
    demo,
    mining.summary,
    mining.pairs,
    mining.itemsets,
    mining.rules,
    mining.tree,
    storefront.partners,
    storefront.customer_offers,
    storefront.recommend,
    storefront.evaluate,
    bought_next.followed_by,
    bought_next.sequences,
    analysis.attach_rates,
    analysis.avoided_pairs,
    analysis.count,
    analysis.compare,
    run,
]


@click.group(
    "fpcore",
    cls=Program,
    commands=COMMANDS,
    context_settings={"help_option_names": HELP_FLAGS, "max_content_width": 110},
)
@click.version_option(VERSION, prog_name="fpcore", message="%(prog)s %(version)s")
def main() -> None:
    """Find what occurs together in transactions: pairs, itemsets, rules and "also bought" lists.

    \b
    Examples:
      fpcore demo
      fpcore summary orders.csv --basket order_id --item sku
      fpcore pairs orders.csv --basket order_id --item sku --top 20
      fpcore partners shop.db --table order_lines --basket order_id --item sku \\
          --into also_bought
      fpcore pairs -h

    \b
    Exit codes:
      2 bad usage       3 bad input         4 target refused    5 too large
      6 check failed    75 worth retrying   130 interrupted     143 terminated
    """
