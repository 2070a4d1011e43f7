"""The course of a mining command: check the options, read, mine, and deliver the result."""

import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from fpcore.baskets import Baskets
from fpcore.cli.advice import how_it_was_ranked, why_empty
from fpcore.cli.delivery import Delivery
from fpcore.cli.messages import say
from fpcore.cli.options.mining import Itemsets, Limits
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source
from fpcore.cli.options.values import ValueList
from fpcore.cli.printing import print_counts
from fpcore.cli.reading import Reader
from fpcore.errors import ArgumentError
from fpcore.result import Result, mined_table

Found = TypeVar("Found")


def mine(
    source: Source,
    method: Callable[..., Result],
    arguments: Mapping[str, Any],
    output: Output,
    other_inputs: Sequence[str] = (),
) -> None:
    """Call a method of `Baskets` on the source. All that can be refused without reading is refused first."""
    if output.order.worst and "top" in arguments:
        raise ArgumentError("--top finds only the best rows. For --worst, give a threshold and --limit instead.")
    reader = Reader(source, arguments)
    delivery = Delivery(output, [*reader.files, *other_inputs], reader.database)
    delivery.check_against(rehearse(reader, method, arguments))
    baskets = reader.read()
    result = method(baskets, **reader.with_lists(arguments, baskets), progress=sys.stderr.isatty())
    if result.run.ranking is not None:
        say(how_it_was_ranked(result.run.ranking))
    if not mined_table(result).has_findings:
        say(why_empty(baskets, result))
    delivery.send(result)


def count_itemsets(source: Source, wanted: Itemsets, output: Output, limits: Limits) -> None:
    for unused in (wanted.choice, output.order, output.files, output.table, output.safeguards):
        unused.refuse("does not go with --count")
    if limits.max_results is not None or output.printing.format is not None:
        raise ArgumentError("--count prints only a count for each size, so it takes no --format or --max-results.")
    arguments = {**wanted.threshold.given(), "max_size": wanted.max_size, **limits.given()}
    reader = Reader(source)
    rehearse(reader, Baskets.count_itemsets, arguments)
    counts = reader.read().count_itemsets(**arguments, progress=sys.stderr.isatty())
    print_counts(counts, bool(output.printing.as_json))


def rehearse(reader: Reader, method: Callable[..., Found], arguments: Mapping[str, Any]) -> Found:
    """Call the method on no baskets, so that a bad argument is refused now and not after a long read."""
    without_items: dict[str, Any] = {
        name: [] if isinstance(value, ValueList) else value for name, value in arguments.items()
    }
    with warnings.catch_warnings(action="ignore"):
        return method(reader.no_baskets(), **without_items)
