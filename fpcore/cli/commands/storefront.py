"""The commands that make, use and judge lists: "also bought" for each item, and offers for each customer."""

import inspect
import warnings
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import click

import fpcore
from fpcore.cli.messages import say
from fpcore.cli.options.declare import Command, IdleOption, Options, Runnable, argument, flag, option, value_list
from fpcore.cli.options.mining import WHAT_TO_FIND, CategoryRule, Limits, Threads
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import SourceFlags
from fpcore.cli.options.values import ValueList, duration, number
from fpcore.errors import ArgumentError

RANKINGS = "auto, a measure such as cosine, or the text that an earlier run printed"
DEFAULT_LAST, DEFAULT_SHARE, DEFAULT_WITHIN = timedelta(days=14), 0.2, timedelta(days=28)
KINDS = click.Choice(["again", "new", "any"])


def _cap_option() -> Any:
    return option("--max-per-category", type=int, metavar="N", help="Put at most N items of one category in a list.")


class ListRules(Options, heading=WHAT_TO_FIND):
    tune_for: str | None = option(
        "--tune-for",
        type=click.Choice(["item", "cart"]),
        help="Tune the ranking for a product's page (the default), or for offers to a cart.",
    )
    min_count: float | None = option(
        "--min-count", type=number, metavar="N", help="A partner must share at least N baskets. Default: 1."
    )
    left_only: ValueList | None = value_list("--left-only", "ITEM", "Give lists only to these items.")
    right_only: ValueList | None = value_list("--right-only", "ITEM", "Offer only these items, such as those in stock.")
    category_rule: CategoryRule
    pin: ValueList | None = value_list("--pin", "ITEM,PARTNER", "Put this partner first in the item's list.")
    block: ValueList | None = value_list("--block", "ITEM,PARTNER", "Never offer this partner with the item.")
    max_per_category: int | None = _cap_option()
    fill: bool | None = flag("--fill/--no-fill", "Complete a short list with best sellers. Default: fill.")

    def refuse_idle_tuning(self, rankings: Sequence[str]) -> None:
        if self.tune_for is not None and "auto" not in rankings:
            raise IdleOption.of("tune_for", "needs --rank-by auto, since no other ranking is tuned")


class Partners(Options, heading=WHAT_TO_FIND):
    n: int | None = option("-n", "--n", type=int, metavar="N", help="List N partners for each item. Default: 10.")
    rank_by: str | None = option("--rank-by", metavar="RANKING", help=f"One of {RANKINGS}. Default: auto.")
    rules: ListRules


class Audience(Options, heading=WHAT_TO_FIND):
    within: timedelta | None = option(
        "--within", type=duration, metavar="TIME", help="Predict this long after the latest basket. Default: 28d."
    )
    for_customers: ValueList | None = value_list("--for-customers", "CUSTOMER", "Give lists only to these customers.")


class CustomerOffers(Options, heading=WHAT_TO_FIND):
    n: int | None = option("-n", "--n", type=int, metavar="N", help="Offer each customer N items. Default: 10.")
    kind: str | None = option("--kind", type=KINDS, help="Offer what they have bought, or have not. Default: any.")
    rank_by: str | None = option(
        "--rank-by", metavar="RANKING", help="auto, or the text that an earlier run printed. Default: auto."
    )
    right_only: ValueList | None = value_list("--right-only", "ITEM", "Offer only these items, such as those in stock.")
    max_per_category: int | None = _cap_option()
    audience: Audience


class OfferFlags(Options, heading="What to offer"):
    #: The path of the stored result.
    result: str = argument()
    cart: ValueList | None = value_list("--cart", "ITEM", "An item in the one cart, in place of a SOURCE of carts.")
    n: int = option("-n", "--n", type=click.IntRange(1), default=5, metavar="N", help="Offer N items. Default: 5.")
    max_per_category: int | None = _cap_option()
    #: The library checks that it names a measure.
    rank_by: Any = option(
        "--rank-by", metavar="MEASURE", help="For pairs and rules, the column that ranks offers. Default: confidence."
    )


class HoldOutFlags(Options, heading="Baskets to hold out"):
    last: timedelta | None = option(
        "--last", type=duration, metavar="TIME", help="Hold out the last 14d, 2w or 12h, say. Default with --time: 14d."
    )
    share: float | None = option(
        "--share", type=number, metavar="SHARE", help="Hold out this share of the baskets. Default without --time: 0.2."
    )


class Candidates(Options, heading=WHAT_TO_FIND):
    """The options for the lists that `evaluate` mines itself."""

    partners: int | None = option(
        "--partners", type=click.IntRange(1), metavar="N", help="List N partners for each item. Default: as for -n."
    )
    rules: ListRules
    audience: Audience


class EvaluationFlags(Options, heading="What to judge"):
    n: int = option(
        "-n", "--n", type=click.IntRange(1), default=10, metavar="N", help="Count hits among the first N. Default: 10."
    )
    rank_by: tuple[Any, ...] | None = option(
        "--rank-by",
        multiple=True,
        metavar="RANKING",
        help=f"One of {RANKINGS}. Repeat it to set several side by side. Default: auto.",
    )
    result: str | None = option(
        "--result", metavar="FILE", help="Judge this stored Parquet result on all of SOURCE, and mine nothing."
    )
    kind: str | None = option("--kind", type=KINDS, help="Judge customers' offers of this kind, and not partners.")
    hold_out: HoldOutFlags
    candidates: Candidates


@Command
def partners(wanted: Partners, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """List each item's best partners: the "also bought" table.

    By default, the ranking is tuned on your latest baskets.

    \b
    Examples:
      fpcore partners orders.csv --basket order_id --item sku --label name \\
          -n 5 -o also_bought.html
      fpcore partners shop.db --table order_lines --basket order_id --item sku \\
          --time ordered_on --into also_bought \\
          --right-only-query "SELECT sku FROM products WHERE in_stock"

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    wanted.rules.refuse_idle_tuning([wanted.rank_by or "auto"])
    return plan_mining(source, fpcore.Baskets.partners, wanted.given() | limits.given(), output)


@Command
def customer_offers(wanted: CustomerOffers, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """List what each customer is most likely to buy next.

    It needs --customer and --time. The probabilities are fitted on your own latest stretch of --within.

    \b
    Examples:
      fpcore customer-offers orders.csv --basket order_id --item sku \\
          --customer customer_id --time ordered_on -o offers.csv
      fpcore customer-offers shop.db --table order_lines --basket order_id \\
          --item sku --customer customer_id --time ordered_on \\
          --kind again -n 5 --into buy_again

    {SOURCE}
    """
    from fpcore.cli.plan import plan_mining

    return plan_mining(source, fpcore.Baskets.customer_offers, wanted.given() | limits.given(), output)


@Command
def recommend(offers: OfferFlags, carts: SourceFlags, output: Output, _: Threads) -> Runnable:
    """Suggest items for one cart, or for many.

    RESULT is a Parquet file of partners, pairs or rules that fpcore wrote. Name one cart's items with --cart, or
    read many carts from SOURCE, as any other baskets are read.

    \b
    Examples:
      fpcore recommend lists.parquet --cart pasta --cart basil -n 3
      fpcore recommend lists.parquet shop.db --table order_lines \\
          --basket order_id --item sku --into offers
    """
    from fpcore.cli.delivery import Delivery
    from fpcore.cli.plan import CommandPlan
    from fpcore.cli.reading import SourceReader

    source = offers.cart or SourceReader(carts)
    reader = source if isinstance(source, SourceReader) else None
    delivery = Delivery(output, [offers.result, *source.files], reader.database if reader else None)
    stored = fpcore.read_result(offers.result)
    with warnings.catch_warnings(action="ignore"):
        delivery.check_against(
            stored.recommend(
                _no_carts(stored) if reader else [], offers.n, offers.rank_by, max_per_category=offers.max_per_category
            )
        )

    def make_offers() -> fpcore.Result:
        wanted = source.read() if isinstance(source, SourceReader) else _one_cart(source, carts, stored)
        found = stored.recommend(wanted, offers.n, offers.rank_by, max_per_category=offers.max_per_category)
        if not len(found):
            say(f"{offers.result} has nothing to offer for these items.")
        return found

    return CommandPlan(reader, make_offers, delivery)


def _no_carts(stored: "fpcore.Result") -> "fpcore.Baskets":
    """Return empty baskets to rehearse on, since the offers for many carts have a rank and those for one do not."""
    import pyarrow as pa

    from fpcore.result import mined_table

    by, nothing = list(mined_table(stored).schema.by), pa.nulls(0, pa.string())
    columns = {name: stored.to_arrow()[name][:0] for name in by} | {"(cart)": nothing, "item": nothing}
    return fpcore.from_frame(pa.table(columns), basket="(cart)", item="item", by=by)


def _one_cart(cart: ValueList, carts: SourceFlags, stored: "fpcore.Result") -> list[Any]:
    from fpcore.cli.lookups import Lookups
    from fpcore.cli.parameters import Parameters
    from fpcore.columnar.arrays import text_array
    from fpcore.result import mined_table

    if carts.given().keys() - {"params"}:
        raise ArgumentError("Give one cart with --cart, or a source of carts and its options, but not both.")
    parameters = Parameters(carts.sql.params or {})
    parameters.refuse_unused(cart.query)
    mined_items = mined_table(stored).mined_items
    known = text_array([]) if mined_items is None else mined_items.items
    return Lookups([cart], None, parameters).rows(cart, ["item"], known)


@Command
def evaluate(trial: EvaluationFlags, source: SourceFlags, output: Output, limits: Limits) -> Runnable:
    """Measure how well lists predict held-out baskets.

    It holds out some of SOURCE's baskets, mines partners from the rest, and gives their hit rate beside that of the
    best sellers. A hit rate favours popular items, and is no measure of extra sales.

    With --kind it judges each customer's offers instead, by default on the last stretch of --within.

    \b
    Examples:
      fpcore evaluate orders.csv --basket order_id --item sku \\
          --time ordered_on -n 3 --rank-by auto --rank-by lift
      fpcore evaluate orders.csv --basket order_id --item sku \\
          --time ordered_on --customer customer_id --kind again
    """
    from fpcore.cli.evaluation import plan_stored, plan_trial

    rankings, candidates = trial.rank_by or ["auto"], trial.candidates
    if trial.kind is not None:
        method, arguments = fpcore.Baskets.customer_offers, trial.given() | limits.given()
        reason = "does not go with --kind, which judges each customer's offers on their later baskets"
        for name in sorted(arguments.keys() - {"last", *inspect.signature(method).parameters}):
            raise IdleOption.of(name, reason)
        split = {"last": arguments.pop("last", arguments.get("within", DEFAULT_WITHIN))}
        return plan_trial(source, method, arguments, output, split=split, rankings=rankings, n=trial.n)
    candidates.audience.refuse("needs --kind, since it is for customers' offers")
    if trial.result is not None:
        if limits.max_results is not None:
            raise ArgumentError("--max-results does not go with --result, which is mined already.")
        for unused in (trial.hold_out, candidates):
            unused.refuse("does not go with --result, which is mined already")
        return plan_stored(source, trial.result, output, rankings=trial.rank_by or (), n=trial.n)
    candidates.rules.refuse_idle_tuning(rankings)
    arguments = {"n": candidates.partners or trial.n, **candidates.rules.given(), **limits.given()}
    has_times = source.details.time is not None and not source.joining.by_customer
    split = trial.hold_out.given() or ({"last": DEFAULT_LAST} if has_times else {"share": DEFAULT_SHARE})
    return plan_trial(source, fpcore.Baskets.partners, arguments, output, split=split, rankings=rankings, n=trial.n)
