"""The course of `fpcore count` and `fpcore compare`."""

import sys
from dataclasses import replace
from datetime import date, datetime

import fpcore
from fpcore.baskets import Baskets
from fpcore.cli.delivery import Delivery
from fpcore.cli.job import mine
from fpcore.cli.lookups import read_sets, split_set
from fpcore.cli.messages import say
from fpcore.cli.options.analysis import Before, Changes, Sets
from fpcore.cli.options.mining import Limits
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Period, Source
from fpcore.cli.reading import STANDARD_INPUT, Reader
from fpcore.errors import ArgumentError


def count_sets(source: Source, given: Sets, output: Output, limits: Limits) -> None:
    if not given.given():
        raise ArgumentError("Give the sets to count, with --set or --sets-file.")
    files = [] if given.sets_file is None else [given.sets_file]
    sets = [split_set(each) for each in given.sets or ()] + [each for file in files for each in read_sets(file)]
    if not all(sets):
        raise ArgumentError("One of the sets has no item.")
    mine(source, Baskets.count, {"sets": sets, **limits.given()}, output, other_inputs=files)


def compare_baskets(source: Source, before: Before, wanted: Changes, output: Output, limits: Limits) -> None:
    reader = Reader(source, other_sql=before.before_where)
    period = _period_before(source, before)
    if before.before_where is not None and STANDARD_INPUT in reader.sources:
        raise ArgumentError("--before-where reads the source a second time, so it cannot be standard input.")
    arguments = wanted.given() | limits.given()
    delivery = Delivery(output, reader.files, reader.database)
    rehearsal = fpcore.from_lists([["item"]])  # Baskets with no item cannot be compared.
    delivery.check_against(rehearsal.compare(rehearsal, **arguments))

    rows = reader.read_all(source.sql.where)
    now = reader.narrow(rows, source.period, title="Now: ")
    if before.before_where is not None:
        rows = reader.read_all(before.before_where)
    earlier = reader.narrow(rows, period, title="Before: ")
    changes = now.compare(earlier, **arguments, progress=sys.stderr.isatty())
    if not len(changes):
        say("No pair passes. Lower the threshold, or raise --max-q.")
    delivery.send(changes)


def _period_before(source: Source, before: Before) -> Period:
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
