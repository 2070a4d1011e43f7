"""The course of `fpcore recommend` and `fpcore evaluate`."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import pyarrow as pa

import fpcore
from fpcore.baskets import Baskets
from fpcore.cli.advice import how_it_was_ranked
from fpcore.cli.delivery import Delivery
from fpcore.cli.job import rehearse
from fpcore.cli.lookups import Lookups
from fpcore.cli.messages import say
from fpcore.cli.options.mining import Limits
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import Source
from fpcore.cli.options.storefront import Offers, Trial
from fpcore.cli.options.values import ValueList
from fpcore.cli.parameters import Parameters
from fpcore.cli.reading import Reader
from fpcore.columnar.arrays import text_array
from fpcore.errors import ArgumentError, InputError
from fpcore.model.schema import Column, Role
from fpcore.result import Result, mined_table

DEFAULT_LAST, DEFAULT_SHARE = timedelta(days=14), 0.2
#: The column that tells apart the rows of rankings that are set side by side.
RANKING = "ranking"


def make_offers(offers: Offers, carts: Source, output: Output) -> None:
    if offers.cart is None:
        reader = Reader(carts)
        delivery = Delivery(output, [offers.result, *reader.files], reader.database)
        stored = fpcore.read_result(offers.result)
        found = stored.recommend(reader.read(), offers.n, offers.rank_by)
    else:
        delivery = Delivery(output, [offers.result, *offers.cart.files], None)
        stored = fpcore.read_result(offers.result)
        found = stored.recommend(_one_cart(offers.cart, carts, stored), offers.n, offers.rank_by)
    delivery.check_against(found.head(0))
    if not len(found):
        say(f"{offers.result} has nothing to offer for these items.")
    delivery.send(found)


def _one_cart(cart: ValueList, carts: Source, stored: Result) -> list[Any]:
    if carts.given().keys() - {"params"}:
        raise ArgumentError("Give one cart with --cart, or a source of carts and its options, but not both.")
    parameters = Parameters(carts.sql.params or {})
    parameters.refuse_unused(cart.query)
    mined_items = mined_table(stored).mined_items
    known = text_array([]) if mined_items is None else mined_items.items
    return Lookups([cart], None, parameters).rows(cart, ["item"], known)


def judge_stored(path: str, source: Source, trial: Trial, output: Output, limits: Limits) -> None:
    if limits.max_results is not None:
        raise ArgumentError("--max-results does not go with --result, which is mined already.")
    for unused in (trial.hold_out, trial.candidates):
        unused.refuse("does not go with --result, which is mined already")
    reader = Reader(source)
    delivery = Delivery(output, [path, *reader.files], reader.database)
    stored = fpcore.read_result(path)
    held_out = reader.read()
    rates = {name or "stored": stored.evaluate(held_out, trial.n, name) for name in trial.rank_by or [None]}
    _send_side_by_side(rates, delivery)


def judge_rankings(source: Source, trial: Trial, output: Output, limits: Limits) -> None:
    rankings = trial.rank_by or ["auto"]
    arguments = {"n": trial.candidates.partners or trial.n, **trial.candidates.rules.given(), **limits.given()}
    trial.candidates.rules.refuse_idle_tuning(rankings)
    default_split = {"share": DEFAULT_SHARE} if source.details.time is None else {"last": DEFAULT_LAST}
    split = trial.hold_out.given() or default_split
    reader = Reader(source, arguments)
    delivery = Delivery(output, reader.files, reader.database)
    rehearse(reader, Baskets.split, split)
    for ranking in rankings:
        rehearse(reader, Baskets.partners, _ranked_by(ranking, arguments))

    baskets = reader.read()
    past, held_out = baskets.split(**split)
    if not len(past):
        raise InputError(
            f"All {len(baskets):,} baskets are held out, so none is left to mine. Lower --last or --share."
        )
    say(f"Mining {len(past):,} baskets, and holding out {len(held_out):,}.")
    arguments = reader.with_lists(arguments, baskets)
    rates = {}
    for ranking in rankings:
        partners = past.partners(**_ranked_by(ranking, arguments), progress=sys.stderr.isatty())
        if ranking == "auto" and partners.run.ranking is not None:
            say(how_it_was_ranked(partners.run.ranking))
        rates[ranking] = partners.evaluate(held_out, trial.n)
    _send_side_by_side(rates, delivery)


def _ranked_by(ranking: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments of `partners` for one of the rankings. `--tune-for` is only for the one that is tuned."""
    return {**arguments, "rank_by": ranking, "tune_for": arguments.get("tune_for") if ranking == "auto" else None}


def _send_side_by_side(rates: Mapping[str, Result], delivery: Delivery) -> None:
    """Send the rankings' hit rates as one result, with a column that names the ranking."""
    first = mined_table(next(iter(rates.values())))
    schema = first.schema
    if RANKING in map(str.casefold, schema.by):
        raise ArgumentError(f"The --by column {RANKING!r} has the name of a result column. Rename it in the source.")
    place = len(schema.by)
    tables = [
        each.to_arrow().add_column(place, RANKING, text_array([name] * len(each))) for name, each in rates.items()
    ]
    columns = (*schema.columns[:place], Column(RANKING, Role.DETAIL), *schema.columns[place:])
    kind = replace(schema.kind, plain_form=f"{{{RANKING}}},{schema.kind.plain_form}")
    schema = replace(schema, kind=kind, columns=columns, key=(RANKING, *schema.key))
    # The run is the first ranking's, so what it says of that ranking alone is taken out.
    arguments = {name: value for name, value in first.run.arguments.items() if name not in ("ranking", "evidence")}
    run = replace(first.run, arguments=arguments | {"rank_by": list(rates)}, ranking=None)
    result = Result(replace(first, rows=pa.concat_tables(tables), schema=schema, run=run))
    delivery.check_against(result.head(0))
    delivery.send(result)
