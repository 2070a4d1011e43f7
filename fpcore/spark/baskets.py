"""`SparkBaskets`: the mining methods of `Baskets`, for baskets that stay in a Spark cluster."""

import inspect
from collections.abc import Callable
from typing import Any, Concatenate, NoReturn, ParamSpec

from pyspark.sql import DataFrame

from fpcore.baskets import Baskets
from fpcore.columnar.arrays import Codes
from fpcore.errors import ArgumentError
from fpcore.mining.options import PAIR_ARGUMENTS, ItemsetOptions, PairOptions, PartnerOptions, RuleOptions
from fpcore.mining.partners.evidence import without_evidence
from fpcore.model.columns import Names, Roles
from fpcore.model.measures import DEFINITIONS, OF_PAIRS, check_measure
from fpcore.model.ranking import OF_TIME, Ranking
from fpcore.result import Result
from fpcore.runtime.arguments import check_int
from fpcore.runtime.progress import status
from fpcore.spark import driver
from fpcore.spark.grouping import GroupedBaskets
from fpcore.spark.shards import Options

Arguments = ParamSpec("Arguments")


def from_frame(
    frame: DataFrame,
    *,
    basket: Names = None,
    item: str,
    by: Names = None,
    label: str | None = None,
    category: str | None = None,
    customer: str | None = None,
    time: str | None = None,
    shards: int | None = None,
) -> "SparkBaskets":
    """Baskets from a Spark DataFrame of order lines or, without `basket`, of one array of items a row.

    The columns mean what they do for `fpcore.from_frame`. `shards` is how many parts the mining is cut into.
    """
    if customer is not None:
        _refuse("customer=", "To count customers, give their column as basket=")
    if time is not None:
        _refuse("time=", "Filter the frame by time first")
    n_shards = None if shards is None else check_int("shards", shards)
    return SparkBaskets(GroupedBaskets(frame, Roles.of(basket, item, by, label, category=category)), n_shards)


def _on_driver(table: Any) -> Any:
    return table.toArrow() if isinstance(table, DataFrame) else table


def _on_spark(
    method: Callable[Concatenate[Baskets, Arguments], Result], options_type: type[Options]
) -> Callable[Concatenate["SparkBaskets", Arguments], DataFrame]:
    """A method with the very signature of one of `Baskets`, so that the two front ends cannot drift apart."""
    signature = inspect.signature(method)

    def mine(self: "SparkBaskets", /, *positional: Arguments.args, **named: Arguments.kwargs) -> DataFrame:
        call = signature.bind(self, *positional, **named)
        call.apply_defaults()
        pairs = {name: _on_driver(value) for name, value in call.arguments.items() if name in PAIR_ARGUMENTS}
        with status("Mining on Spark", call.arguments["progress"]):
            return self._mine(options_type.of(call.arguments | pairs))

    mine.__name__ = method.__name__
    mine.__doc__ = f"Like `Baskets.{method.__name__}`, with the rows as a DataFrame."
    mine.__signature__ = signature.replace(return_annotation=DataFrame)  # type: ignore[attr-defined]
    return mine


class SparkBaskets:
    """Like `Baskets`, with the same arguments and exactly the same rows. A result is a DataFrame, in no order.

    Where the cluster allows it, results are cached, and so are the baskets from their first use until `unpersist`.
    """

    def __init__(self, grouped: GroupedBaskets, n_shards: int | None, categories: Any = None) -> None:
        self._grouped, self._n_shards, self._categories = grouped, n_shards, categories
        self._shard_keys: Codes | None = None

    def __len__(self) -> int:
        """The basket total, over all segments."""
        return int(self._grouped.totals.sum())

    def unpersist(self) -> None:
        """Free the cached baskets."""
        self._grouped.unpersist()

    def with_categories(self, categories: Any) -> "SparkBaskets":
        """Like `Baskets.with_categories`, which also takes a Spark DataFrame. They are checked when they are mined."""
        if categories is None:
            raise ArgumentError("with_categories takes a mapping or a frame of (item, category), not None.")
        return SparkBaskets(self._grouped, self._n_shards, _on_driver(categories))

    def roll_up(self, parents: Any) -> NoReturn:
        """Spark does not offer this."""
        _refuse("roll_up", "Join the order lines to their parents before from_frame")

    pairs = _on_spark(Baskets.pairs, PairOptions)
    partners = _on_spark(Baskets.partners, PartnerOptions)
    itemsets = _on_spark(Baskets.itemsets, ItemsetOptions)
    rules = _on_spark(Baskets.rules, RuleOptions)

    def customer_offers(self, *_: Any, **__: Any) -> NoReturn:
        """Refused, since Spark reads no customers and no times."""
        _refuse("customer_offers", "Use partners()")

    def compare(self, *_: Any, **__: Any) -> NoReturn:
        """Refused, since its tests need all the pairs of both sides at once."""
        _refuse("compare", "Join two results of pairs()")

    def followed_by(self, *_: Any, **__: Any) -> NoReturn:
        """Refused, since Spark reads no customers and no times."""
        _refuse("followed_by", "Use pairs()")

    def sequences(self, *_: Any, **__: Any) -> NoReturn:
        """Refused, since Spark reads no customers and no times."""
        _refuse("sequences", "Use Spark's own PrefixSpan")

    def _mine(self, options: Options) -> DataFrame:
        _check_offered(options)
        if self._shard_keys is None:
            self._shard_keys = driver.choose_shard_keys(self._grouped, self._n_shards)
        return driver.mine(self._grouped, driver.set_up(self._grouped, options, self._categories, self._shard_keys))


def _check_offered(options: Options) -> None:
    """Refuse whatever needs more of the baskets than one shard has."""
    if options.min_customers is not None:
        _refuse("min_customers=", "Use min_count=")
    if isinstance(options, PartnerOptions):
        _check_ranking(options.rank_by)
    elif isinstance(options, ItemsetOptions):
        if options.kind != "all":
            _refuse(f"kind={options.kind!r}", "Mine kind='all'")
        for name in options.measures or ():
            _refuse(f"the measure {name!r}", "Leave it out")
        if options.containing or options.top is not None:
            _refuse("containing= or top= for itemsets", "Filter or sort the result")
    else:
        for name in (*(options.measures or ()), options.rank_by):
            if check_measure("measures", name, OF_PAIRS) not in DEFINITIONS:
                _refuse(f"the measure {name!r}", "Use a measure of the four counts")
        if isinstance(options, PairOptions) and options.max_q is not None:
            _refuse("max_q=", "Use min_lift=")


def _check_ranking(ranking: Ranking | str) -> None:
    if not isinstance(ranking, Ranking):
        raise ArgumentError(
            "Spark does not tune a ranking. Give rank_by= a measure such as 'cosine', or the result.run.ranking of "
            "partners() on one machine, from a sample that was read without times or categories."
        )
    usable = without_evidence(ranking).without(*OF_TIME)
    if unusable := [name for name in (*OF_TIME, "category", "ridge") if getattr(ranking, name)]:
        raise ArgumentError(
            f"Spark cannot use a ranking's {', '.join(unusable)}, since it reads no times and no shard has all the "
            f"baskets. Give rank_by={str(usable)!r}."
        )


def _refuse(what: str, instead: str) -> NoReturn:
    raise ArgumentError(f"Spark does not offer {what}. {instead}, or mine on one machine.")
