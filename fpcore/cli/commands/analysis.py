"""The commands that ask what is attached, what is avoided, what is counted and what has changed."""

from dataclasses import replace
from datetime import date, datetime

import click

import fpcore
from fpcore.cli.messages import say, shows_progress, worded
from fpcore.cli.options.declare import Command, Options, Runnable, option
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule, Limits, Threshold
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Period, SourceFlags
from fpcore.cli.options.values import moment, number
from fpcore.errors import ArgumentError


class AvoidedPairs(Options, heading=WHAT_TO_FIND):
    min_expected: float | None = option(
        "--min-expected",
        type=number,
        metavar="N",
        help="Test the pairs that chance would put in at least N baskets. Default: 5.",
    )
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the pairs whose q_value is at most this. Default: 0.05."
    )
    category_rule: CategoryRule


class Sets(Options, heading="Sets to count"):
    sets: tuple[str, ...] | None = option(
        "--set", multiple=True, metavar="ITEMS", help="A set's items, with commas between them. Repeatable."
    )
    sets_file: str | None = option(
        "--sets-file", metavar="FILE", help="A file of one such set a line, or itemsets that fpcore stored as Parquet."
    )


class Before(Options, heading="The baskets to compare with"):
    before_since: date | None = option(
        "--before-since", type=moment, metavar="TIME", help="When they begin. Default: with the first basket."
    )
    before_until: date | None = option(
        "--before-until", type=moment, metavar="TIME", help="When they end. Default: at --since."
    )
    before_where: str | None = option(
        "--before-where", metavar="SQL", help="The condition that their rows meet, in place of --where."
    )


class Changes(Options, heading=WHAT_TO_FIND):
    threshold: Threshold
    on: str | None = option(
        "--on",
        type=click.Choice(["adjusted_lift", "support"]),
        help="Test for a change in the link (the default), or in the share of baskets: what rose and fell.",
    )
    max_q: float | None = option(
        "--max-q", type=number, metavar="Q", help="Keep the changes whose q_value is at most this, such as 0.05."
    )


@Command
def attach_rates(threshold: Threshold, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Find the categories that each item is bought with.

    The rate is the confidence column: the share of the item's baskets that hold the other category.

    \b
    Example:
      fpcore attach-rates orders.csv --basket order_id --item sku \\
          --categories-file products.csv --min-count 20 -o rates.xlsx

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    if source.categories.by_category:
        raise ArgumentError("--by-category leaves no items to set against the categories. Use it with fpcore pairs.")
    return plan_mining(source, fpcore.Baskets.attach_rates, threshold.given() | limits.given(), output)


@Command
def avoided_pairs(wanted: AvoidedPairs, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Find the pairs that meet less often than by chance.

    Within a category these are likely substitutes. Across categories they often just belong to different trips.

    \b
    Example:
      fpcore avoided-pairs orders.csv --basket order_id --item sku \\
          --categories-file products.csv --category-rule same

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    return plan_mining(source, fpcore.Baskets.avoided_pairs, wanted.given() | limits.given(), output)


@Command
def count(given: Sets, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Count the baskets that hold each of some given sets.

    \b
    Example:
      fpcore count orders.csv --basket order_id --item sku \\
          --set bread,jam --set bread,butter,jam

    {SOURCE}
    """
    from fpcore.cli.lookups import read_sets, split_set
    from fpcore.cli.plan import plan_mining

    if not given.given():
        raise ArgumentError("Give the sets to count, with --set or --sets-file.")
    files = [] if given.sets_file is None else [given.sets_file]
    sets = [split_set(each) for each in given.sets or ()] + [each for file in files for each in read_sets(file)]
    if not all(sets):
        raise ArgumentError("One of the sets has no item.")
    return plan_mining(source, fpcore.Baskets.count, {"sets": sets, **limits.given()}, output, other_inputs=files)


@Command
def compare(before: Before, wanted: Changes, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Find the pairs that differ between two periods or groups.

    It compares the baskets of --since and --until, or those of --where, with the ones that the --before options give.

    \b
    Examples:
      fpcore compare orders.csv --basket order_id --item sku \\
          --time ordered_on --since 2026-03-01 --min-count 20 --on support
      fpcore compare orders.csv --basket order_id --item sku --min-count 20 \\
          --where "store = 'north'" --before-where "store = 'south'"

    {SOURCE}
    """
    from fpcore.cli.delivery import Delivery
    from fpcore.cli.plan import CommandPlan
    from fpcore.cli.reading import STANDARD_INPUT, SourceReader

    reader = SourceReader(source, other_sql=before.before_where)
    period = _period_before(source, before)
    if before.before_where is not None and STANDARD_INPUT in reader.sources:
        raise ArgumentError("--before-where reads the source a second time, so it cannot be standard input.")
    arguments = wanted.given() | limits.given()
    delivery = Delivery(output, reader.files, reader.database)
    delivery.check_against(reader.sample("item").compare(reader.sample("item"), **arguments))

    def find_changes() -> fpcore.Result:
        rows = reader.read_all(source.sql.where)
        now = reader.narrow(rows, source.period, title="Now: ")
        if before.before_where is not None:
            rows = reader.read_all(before.before_where)
        earlier = reader.narrow(rows, period, title="Before: ")
        changes = now.compare(earlier, **arguments, progress=shows_progress())
        if not len(changes):
            say(worded("No pair passes. Lower the threshold, or raise --max-q."))
        return changes

    return CommandPlan(reader, find_changes, delivery)


def _period_before(source: SourceFlags, before: Before) -> Period:
    """Return the period of the baskets to compare with. Unless a condition tells them apart, it must not overlap."""
    now, given = source.period, Period(since=before.before_since, until=before.before_until)
    if given.given() and source.details.time is None:
        raise ArgumentError("--before-since and --before-until need --time, the column of the sales' times.")
    if given.since is not None and given.until is not None and not _is_in_order(given.since, given.until):
        raise ArgumentError("--before-since is later than --before-until. Swap them.")
    if before.before_where is not None:
        if source.sql.where is None:
            raise ArgumentError("--before-where needs --where, for the baskets to compare them with.")
        return given if given.given() else now
    if now.since is None and not given.given():
        raise ArgumentError("Say what to compare: give --time and --since, or --where and --before-where.")
    period = replace(given, until=given.until or now.since)
    if period.since is not None and period.until is not None and not _is_in_order(period.since, period.until):
        raise ArgumentError("--before-since is later than --since, where that period ends. Give --before-until too.")
    if not (_is_in_order(period.until, now.since) or _is_in_order(now.until, period.since)):
        raise ArgumentError("The two periods overlap. Give a --since that is not earlier than --before-until.")
    return period


def _is_in_order(earlier: date | None, later: date | None) -> bool:
    """Tell whether both bounds are given, and the first does not come after the second."""
    if earlier is None or later is None:
        return False
    first, second = (datetime.fromisoformat(each.isoformat()) for each in (earlier, later))
    if first.tzinfo is None or second.tzinfo is None:  # Only the baskets know the zone of a bound that has none.
        first, second = first.replace(tzinfo=None), second.replace(tzinfo=None)
    return first <= second
