"""A command's plan: what it reads, how it makes its result, and where that goes."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import ROUND_FLOOR, Context
from typing import Any

from fpcore.baskets import Baskets, encoded_baskets
from fpcore.cli.delivery import Delivery
from fpcore.cli.messages import say, shows_progress, voice, worded
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import SourceFlags
from fpcore.cli.reading import SourceReader
from fpcore.errors import ArgumentError
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.offer_ranking import OfferRanking
from fpcore.model.ranking import Ranking
from fpcore.result import Result, mined_table

#: A suggested share has two significant digits. It is rounded down, so that it still lets the commonest row pass.
SHARE_ROUNDING = Context(prec=2, rounding=ROUND_FLOOR)
#: The commonest of any larger sets could take far longer to find than the result did.
SET_NAMES = {1: "item", 2: "pair"}


@dataclass(frozen=True)
class CommandPlan:
    """A command whose options have been checked, and which has read nothing yet."""

    #: It is None for a command that reads no baskets.
    reader: SourceReader | None
    make: Callable[[], Result]
    delivery: Delivery

    def result(self) -> Result:
        """Make the result. Its inputs include the tables that its lists came from, so that it cannot replace one."""
        mined = mined_table(self.make())
        return Result(replace(mined, inputs=mined.inputs | self.reader.lookups.inputs) if self.reader else mined)

    def run(self) -> None:
        self.delivery.send(self.result())


def plan_mining(
    source: SourceFlags,
    method: Callable[..., Result],
    arguments: Mapping[str, Any],
    output: Output,
    other_inputs: Sequence[str] = (),
) -> CommandPlan:
    """Plan to call a method of `Baskets` on the source. All that can be refused without reading is refused now."""
    if output.order.worst and "top" in arguments:
        raise ArgumentError("--top finds only the best rows. For --worst, give a threshold and --limit instead.")
    reader = SourceReader(source, arguments)
    delivery = Delivery(output, [*reader.files, *other_inputs], reader.database)
    delivery.check_against(reader.rehearse(method, arguments))

    def mine() -> Result:
        baskets = reader.read()
        result = method(baskets, **reader.with_lists(arguments, baskets), progress=shows_progress())
        if result.run.ranking is not None:
            say(worded(how_it_was_ranked(result.run.ranking)))
        if not mined_table(result).has_findings:
            say(worded(_why_empty(baskets, result, "min_support" in inspect.signature(method).parameters)))
        return result

    return CommandPlan(reader, mine, delivery)


def how_it_was_ranked(ranking: Ranking | OfferRanking) -> str:
    if ranking.evidence is None:
        return f"Ranked by {ranking}."
    condition = ", with no --tune-for" if isinstance(ranking, Ranking) else ""
    pin = f"rank_by={str(ranking)!r}" if voice().job_options else f"--rank-by {ranking}"  # TOML needs the quotes.
    return f"{ranking.evidence.summary} To rank the same way again{condition}, pass {pin}"


def _why_empty(baskets: Baskets, result: Result, takes_share: bool) -> str:
    encoded = encoded_baskets(baskets)
    if not encoded.catalog.rows_read:
        return "No rows were read: the source is empty, or no row meets --where."
    if not len(baskets) or not encoded.n_items:
        return "No item is left, since every row was dropped. Check the columns, and the options that leave rows out."
    arguments, kind = result.run.arguments, mined_table(result).schema.kind
    none_pass = f"No {kind.row_noun} pass"
    if len(result):
        none_pass += ", so the lists hold only best sellers"
    size = kind.smallest_set and arguments.get("min_size", kind.smallest_set)
    # The commonest set of all says nothing about those of the chosen items.
    if size not in SET_NAMES or {"left_only", "right_only", "containing"} & arguments.keys():
        return f"{none_pass}. {kind.advice_if_empty}"
    # The miner gives the commonest set of each segment, and `top` then picks among those.
    commonest = next(iter(baskets.itemsets(top=1, min_size=size).top(1)), None)
    if commonest is None:
        return f"{none_pass} at any threshold, since no basket has two items. {_why_single_items(encoded)}"
    count, share = commonest.support_count, commonest.support
    if count >= arguments.get("min_count", 0) and share >= arguments.get("min_support", 0):
        return f"{none_pass}, though some are common enough. {kind.advice_if_empty}"
    threshold = f"--min-count {count}"
    if takes_share:
        threshold += f" (--min-support {SHARE_ROUNDING.create_decimal(repr(share)):f})"
    return (
        f"{none_pass}. The commonest {SET_NAMES[size]} is in {count:,} baskets, "
        f"so the threshold must go down to {threshold}."
    )


def _why_single_items(encoded: EncodedBaskets) -> str:
    if encoded.catalog.has_keys:
        return "Check that --basket names the order and not the line. If a cell holds several items, give --item-sep."
    if encoded.catalog.customers is not None and encoded.catalog.times is not None:
        return "Each row was read as an event. Give --basket the order's column, or the customer's and the date's."
    return "If a line holds several items, give the character between them with --sep."
