"""The commands that find what is frequent."""

import sys
from dataclasses import asdict

import click

import fpcore
from fpcore.cli.messages import shows_progress
from fpcore.cli.options.declare import Command, Options, Runnable, flag, option, value_list
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule, Limits, Sides, Threads, Threshold
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import SourceFlags, SourceWithValues
from fpcore.cli.options.values import ValueList, comma_separated, number
from fpcore.errors import ArgumentError

#: The value of `--max-right-size` that lifts the limit.
ANY_SIZE = 0


class ThresholdOrCustomers(Threshold):
    min_customers: int | None = option(
        "--min-customers", type=int, metavar="N", help="Keep what at least N customers bought. It needs --customer."
    )


class Measures(Options, heading=WHAT_TO_FIND):
    measures: list[str] | None = option(
        "--measures",
        "--measure",
        multiple=True,
        callback=comma_separated,
        metavar="NAMES",
        help="Add these columns, such as customers or, for pairs and rules, jaccard,p_value.",
    )


class Strength(Options, heading=WHAT_TO_FIND):
    min_confidence: float | None = option(
        "--min-confidence",
        type=number,
        metavar="SHARE",
        help="Keep a row if at least this share of its left side's baskets hold its right side.",
    )
    min_lift: float | None = option(
        "--min-lift", type=number, metavar="RATIO", help="Keep what meets this many times as often as if unrelated."
    )
    added: Measures


class PairFlags(Options, heading=WHAT_TO_FIND):
    threshold: ThresholdOrCustomers
    top: int | None = option("--top", type=int, metavar="K", help="Keep the K commonest pairs. It needs no threshold.")
    strength: Strength
    sides: Sides
    category_rule: CategoryRule
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the pairs that chance does not explain: a q_value of at most Q."
    )
    directed: bool | None = flag("--directed", "Give each pair in both directions.")
    orient: str | None = option(
        "--orient",
        type=click.Choice(["rarer", "value"]),
        help="Put the rarer item on the left (the default), or the one that sorts first.",
    )
    per_item: int | None = option("--per-item", type=int, metavar="N", help="Keep each item's N best partners.")
    rank_by: str | None = option(
        "--rank-by", metavar="MEASURE", help="The measure that ranks them for --per-item. Default: support_count."
    )


class ItemsetChoice(Options, heading=WHAT_TO_FIND):
    """The options that choose among the frequent itemsets, and so do not go with counting them all."""

    top: int | None = option("--top", type=int, metavar="K", help="Keep the K commonest sets. It needs no threshold.")
    kind: str | None = option(
        "--kind",
        type=click.Choice(["all", "closed", "maximal"]),
        help="A set is closed if no larger one is as common, and maximal if no larger one is frequent. Default: all.",
    )
    containing: ValueList | None = value_list("--containing", "ITEM", "Keep the sets that hold this item.")
    min_size: int | None = option("--min-size", type=int, metavar="N", help="Keep the sets of at least N items.")
    added: Measures


class ItemsetFlags(Options, heading=WHAT_TO_FIND):
    threshold: ThresholdOrCustomers
    choice: ItemsetChoice
    max_size: int | None = option("--max-size", type=int, metavar="N", help="Keep the sets of at most N items.")
    count: bool | None = flag("--count", "Print how many sets there are of each size, and do not list them.")


class RuleFlags(Options, heading=WHAT_TO_FIND):
    threshold: ThresholdOrCustomers
    top: int | None = option("--top", type=int, metavar="K", help="Keep the K best rules. It needs no threshold.")
    rank_by: str | None = option(
        "--rank-by", metavar="MEASURE", help="The measure that ranks them for --top. Default: support_count."
    )
    strength: Strength
    sides: Sides
    max_size: int | None = option("--max-size", type=int, metavar="N", help="Allow at most N items in a whole rule.")
    max_right_size: int | None = option(
        "--max-right-size",
        type=click.IntRange(0),
        metavar="N",
        help=f"Allow at most N items on the right, or any number for {ANY_SIZE}. Default: 1.",
    )
    non_redundant: bool | None = flag("--non-redundant", "Drop a rule if part of its left side predicts as well.")


class SummaryPrinting(Options, heading="Printing"):
    as_json: bool | None = flag("--json", "Print the summary as JSON.")


@Command
def summary(source: SourceFlags, printing: SummaryPrinting, _: Threads) -> None:
    """Say what was read, and what a few thresholds would give.

    \b
    Examples:
      fpcore summary orders.csv --basket order_id --item sku
      fpcore summary shop.db --table order_lines --basket order_id --item sku

    {SOURCE}
    """
    from fpcore.cli.delivery import print_json, print_text
    from fpcore.cli.reading import SourceReader

    found = SourceReader(source).read().summary()
    if printing.as_json:
        print_json(asdict(found))
    else:
        print_text(repr(found))


def _with_values(
    source: SourceWithValues, added: Measures, values: tuple[str, ...] = ("left_value", "right_value")
) -> dict[str, list[str]]:
    """Return the measures with these `values` added, if values are read and the user named none of them."""
    measures = added.measures or []
    if source.values.value is None or set(measures) & set(values):
        return {}
    return {"measures": [*measures, *values]}


@Command
def pairs(wanted: PairFlags, source: SourceWithValues, output: Output, limits: Limits) -> Runnable:
    """Find the pairs of items that occur together.

    \b
    Examples:
      fpcore pairs orders.csv --basket order_id --item sku --label name --top 20
      fpcore pairs orders.csv --basket order_id --item sku \\
          --min-count 5 -o pairs.html --plot pairs.png
      fpcore pairs shop.db --table order_lines --basket order_id --item sku \\
          --min-count 5 --into item_pairs

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    values = _with_values(source, wanted.strength.added)
    return plan_mining(source, fpcore.Baskets.pairs, wanted.given() | values | limits.given(), output)


@Command
def itemsets(wanted: ItemsetFlags, source: SourceWithValues, output: Output, limits: Limits) -> Runnable | None:
    """Find the frequent sets of items.

    \b
    Examples:
      fpcore itemsets orders.csv --basket order_id --item sku --label name \\
          --top 20 --min-size 3
      fpcore itemsets shop.db --table order_lines --basket order_id --item sku \\
          --min-support 0.01 --kind closed -o itemsets.parquet

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    if wanted.count:
        _count_itemsets(source, wanted, output, limits)
        return None
    values = _with_values(source, wanted.choice.added, ("value",))
    return plan_mining(source, fpcore.Baskets.itemsets, wanted.given() | values | limits.given(), output)


def _count_itemsets(source: SourceWithValues, wanted: ItemsetFlags, output: Output, limits: Limits) -> None:
    from fpcore.cli.delivery import print_json, print_text
    from fpcore.cli.reading import SourceReader

    for unused in (source.values, wanted.choice, output.order, output.files, output.table, output.safeguards):
        unused.refuse("does not go with --count")
    if wanted.threshold.min_customers is not None:
        raise ArgumentError("--min-customers does not go with --count, which counts sets without listing them.")
    if limits.max_results is not None or output.printing.format is not None:
        raise ArgumentError("--count prints only a count for each size, so it takes no --format or --max-results.")
    arguments = {**wanted.threshold.given(), "max_size": wanted.max_size, **limits.given()}
    reader = SourceReader(source)
    reader.rehearse(fpcore.Baskets.count_itemsets, arguments)
    counts = reader.read().count_itemsets(**arguments, progress=shows_progress())
    sys.set_int_max_str_digits(0)  # One large basket has more subsets than Python prints by default.
    if output.printing.as_json:
        print_json(counts)
    else:
        print_text("\n".join(["size,itemsets", *(f"{size},{count}" for size, count in counts.items())]))


@Command
def rules(wanted: RuleFlags, source: SourceWithValues, output: Output, limits: Limits) -> Runnable:
    """Find association rules.

    A rule says that the baskets with its left items tend to have its right ones too.

    \b
    Examples:
      fpcore rules orders.csv --basket order_id --item sku --label name \\
          --min-count 10 --top 20 --rank-by lift
      fpcore rules shop.db --table order_lines --basket order_id --item sku \\
          --min-count 10 --min-confidence 0.5 --non-redundant -o rules.xlsx

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    any_right_size = {"max_right_size": None} if wanted.max_right_size == ANY_SIZE else {}
    arguments = wanted.given() | any_right_size | _with_values(source, wanted.strength.added) | limits.given()
    return plan_mining(source, fpcore.Baskets.rules, arguments, output)


@Command
def tree(threshold: Threshold, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Show the FP-tree.

    \b
    Examples:
      fpcore tree orders.csv --basket order_id --item sku --min-count 200
      fpcore tree orders.csv --basket order_id --item sku --min-count 200 \\
          --format dot

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    return plan_mining(source, fpcore.Baskets.tree, threshold.given() | limits.given(), output)
