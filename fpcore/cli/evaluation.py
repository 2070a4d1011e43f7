"""The plans of `fpcore evaluate`, which judges some rankings and sets their rows side by side."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pyarrow as pa

from fpcore.baskets import Baskets, encoded_baskets
from fpcore.cli.delivery import Delivery
from fpcore.cli.messages import say, shows_progress, worded
from fpcore.cli.options.output import Output
from fpcore.cli.options.source import SourceFlags
from fpcore.cli.plan import CommandPlan, how_it_was_ranked
from fpcore.cli.reading import SourceReader
from fpcore.columnar.arrays import text_array
from fpcore.errors import InputError
from fpcore.model.schema import Column, Role, check_names
from fpcore.result import Result, mined_table
from fpcore.stores import read_result

#: The column that tells apart the rows of rankings that are set side by side.
RANKING = "ranking"


def plan_trial(
    source: SourceFlags,
    method: Callable[..., Result],
    arguments: Mapping[str, Any],
    output: Output,
    *,
    split: Mapping[str, Any],
    rankings: Sequence[str],
    n: int,
) -> CommandPlan:
    """Plan to split the baskets, make lists from the past ones by each ranking, and judge them on the others."""
    reader = SourceReader(source, arguments)
    delivery = Delivery(output, reader.files, reader.database)
    for ranking in rankings:
        reader.rehearse(method, _ranked_by(ranking, arguments))
    reader.rehearse(Baskets.split, split)
    delivery.check_against(_sample_rates(reader, of_offers=method is Baskets.customer_offers))

    def judge() -> Result:
        baskets = reader.read()
        loaded = reader.with_lists(arguments, baskets)
        past, held_out = baskets.split(**split)
        if not len(past):
            raise InputError(
                f"All {len(baskets):,} baskets are held out, so none is left to mine. Lower --last or --share."
            )
        say(f"Mining {len(past):,} baskets, and holding out {len(held_out):,}.")
        rates = {}
        for ranking in dict.fromkeys(rankings):
            lists = method(past, **_ranked_by(ranking, loaded), progress=shows_progress())
            if ranking == "auto" and lists.run.ranking is not None:
                say(worded(how_it_was_ranked(lists.run.ranking)))
            rates[ranking] = lists.evaluate(held_out, n)
        return _side_by_side(rates, baskets)

    return CommandPlan(reader, judge, delivery)


def plan_stored(source: SourceFlags, path: str, output: Output, *, rankings: Sequence[Any], n: int) -> CommandPlan:
    """Plan to judge a stored result on all the baskets, by each of these measures or else by its own."""
    reader = SourceReader(source)
    delivery = Delivery(output, [path, *reader.files], reader.database)
    delivery.check_against(_sample_rates(reader, of_offers=False))

    def judge() -> Result:
        stored, baskets = read_result(path), reader.read()
        rates = {name or "stored": stored.evaluate(baskets, n, name) for name in rankings or [None]}
        return _side_by_side(rates, baskets)

    return CommandPlan(reader, judge, delivery)


def _ranked_by(ranking: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Return the method's arguments for one of the rankings. `--tune-for` is only for the one that is tuned."""
    others = {name: value for name, value in arguments.items() if name != "tune_for" or ranking == "auto"}
    return others | {"rank_by": ranking}


def _sample_rates(reader: SourceReader, *, of_offers: bool) -> Result:
    """Return a result with the columns that the real one will have. Nothing can be evaluated on no baskets."""
    past = reader.sample("a")
    with warnings.catch_warnings(action="ignore"):
        lists = past.customer_offers() if of_offers else past.partners(rank_by="cosine")
        return _side_by_side({"sample": lists.evaluate(reader.sample("a", "b", day="2000-01-02"))}, past)


def _side_by_side(rates: Mapping[str, Result], read: Baskets) -> Result:
    """Return the rankings' hit rates as one result, with a column that names the ranking."""
    first = mined_table(next(iter(rates.values())))
    schema = first.schema
    check_names([schema[name] for name in schema.by], reserved=[RANKING])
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
    times = encoded_baskets(read).catalog.times  # The feed's freshness is judged with the baskets that were held out.
    run = replace(run, has_times=times is not None, latest_basket=None if times is None else times.latest())
    return Result(replace(first, rows=pa.concat_tables(tables), schema=schema, run=run))
