"""The driver's side: it holds the frequent items, and never a basket or a result."""

import uuid
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import ArrayType, AtomicType, DoubleType, FloatType, StructType

from fpcore.baskets import Items
from fpcore.columnar.arrays import as_numpy
from fpcore.columnar.ordering import order_by
from fpcore.columnar.values import optional_list
from fpcore.encoding.layouts.options import TableOptions
from fpcore.errors import ArgumentError, InputError, LimitExceeded, TooManyResults
from fpcore.frames.read import read_frame
from fpcore.mining.itemsets.options import ItemsetOptions
from fpcore.mining.job import Job
from fpcore.mining.pairs.options import PairOptions
from fpcore.mining.rules.options import RuleOptions
from fpcore.model import limits
from fpcore.model.columns import Names, Roles, find_columns
from fpcore.model.measures import measure_names
from fpcore.runtime.arguments import check_int
from fpcore.spark import shards

#: There is a shard for each core, and more if each would otherwise get over about this many rows.
ROWS_PER_SHARD = 20_000_000


def from_frame(frame: DataFrame, *, basket: Names = None, item: str, shards: int | None = None) -> "SparkBaskets":
    """Baskets from a Spark DataFrame of order lines or, without `basket`, of one array of items a row."""
    roles = Roles.of(basket, item)
    fields = {
        name: frame.schema[place] for name, place in find_columns(roles.names, frame.columns, "the frame").items()
    }
    columns = {name: frame["`" + field.name.replace("`", "``") + "`"] for name, field in fields.items()}
    item_type: Any = fields[item].dataType
    if isinstance(item_type, ArrayType) == bool(roles.basket):
        raise ArgumentError("Give basket= and a column of items, or only a column of arrays.")
    item_type = item_type if roles.basket else item_type.elementType
    if not isinstance(item_type, AtomicType) or getattr(item_type, "collation", "UTF8_BINARY") != "UTF8_BINARY":
        raise InputError(
            f"Items must be numbers, dates or text in the default collation, not {item_type.simpleString()}."
        )

    if roles.basket:
        keys = [_cleaned(columns[name], fields[name].dataType).alias(f"key{i}") for i, name in enumerate(roles.basket)]
        lines = frame.select(*keys, _cleaned(columns[item], item_type).alias("item"))
        key_names = lines.columns[:-1]
        lists = lines.dropna(subset=key_names).groupBy(*key_names).agg(sql.collect_list("item").alias("items"))
        items = lists["items"]
    else:
        cleaned = sql.transform(columns[item], lambda each: _cleaned(each, item_type))
        lists, items = frame, sql.coalesce(sql.array_compact(cleaned), sql.array())
    return SparkBaskets(
        lists.select(sql.array_distinct(items).alias("items")), None if shards is None else check_int("shards", shards)
    )


def _cleaned(values: Column, type: Any) -> Column:
    """NaN is missing, and the two zeros are one value."""
    return (
        sql.when(~sql.isnan(values), values + sql.lit(0).cast(type))
        if isinstance(type, FloatType | DoubleType)
        else values
    )


def _unlike_any_other(frame: DataFrame) -> DataFrame:
    """The same rows under a plan of their own.

    Spark answers a query from the cache of any earlier one with an equal plan, even if the source has changed since.
    """
    return frame.where(sql.lit(uuid.uuid4().hex).isNotNull())


class SparkBaskets:
    """Like `Baskets`, with the same thresholds, meanings and columns. Results are cached DataFrames, in no order.

    The baskets are cached on first use too, until `unpersist`.
    """

    def __init__(self, lists: DataFrame, n_shards: int | None) -> None:
        self._lists = _unlike_any_other(lists).persist()
        self._n_shards = n_shards
        self._size: tuple[int, int] | None = None

    def __len__(self) -> int:
        return self._baskets_and_rows()[0]

    def _baskets_and_rows(self) -> tuple[int, int]:
        if self._size is None:
            ((baskets, rows),) = self._lists.agg(sql.count("*"), sql.sum(sql.size("items"))).collect()
            limits.check_limit(baskets, limits.MAX_BASKETS, "baskets")
            self._size = baskets, rows or 0
        return self._size

    def unpersist(self) -> None:
        self._lists.unpersist()

    def pairs(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        min_confidence: float | None = None,
        min_lift: float | None = None,
        directed: bool = False,
        orient: Literal["rarer", "value"] = "rarer",
        right_only: Items = None,
        measures: Iterable[str] | None = None,
        max_results: int = limits.DEFAULT_MAX_RESULTS,
    ) -> DataFrame:
        measures = optional_list("measures", measures)
        measure_names(measures)  # A shard sees only part of each basket, so it can give only the measures of counts.
        return self._mine(
            PairOptions(
                min_count=min_count,
                min_support=min_support,
                max_results=max_results,
                min_confidence=min_confidence,
                min_lift=min_lift,
                directed=directed,
                orient=orient,
                right_only=optional_list("right_only", right_only),
                measures=measures,
            )
        )

    def itemsets(
        self,
        *,
        min_count: int | None = None,
        min_support: float | None = None,
        kind: Literal["all"] = "all",
        min_size: int = 1,
        max_size: int | None = None,
        max_results: int = limits.DEFAULT_MAX_RESULTS,
    ) -> DataFrame:
        if kind != "all":
            raise ArgumentError(f"Spark mines kind='all' only, not {kind!r}.")
        return self._mine(
            ItemsetOptions(
                min_count=min_count,
                min_support=min_support,
                max_results=max_results,
                min_size=min_size,
                max_size=max_size,
            )
        )

    def rules(
        self,
        *,
        min_confidence: float | None = None,
        min_count: int | None = None,
        min_support: float | None = None,
        min_lift: float | None = None,
        max_size: int | None = None,
        max_right_size: int | None = 1,
        left_only: Items = None,
        right_only: Items = None,
        non_redundant: bool = False,
        measures: Iterable[str] | None = None,
        max_results: int = limits.DEFAULT_MAX_RESULTS,
    ) -> DataFrame:
        return self._mine(
            RuleOptions(
                min_count=min_count,
                min_support=min_support,
                max_results=max_results,
                min_confidence=min_confidence,
                min_lift=min_lift,
                max_size=max_size,
                max_right_size=max_right_size,
                non_redundant=non_redundant,
                left_only=optional_list("left_only", left_only),
                right_only=optional_list("right_only", right_only),
                measures=optional_list("measures", measures),
            )
        )

    def _mine(self, options: shards.Options) -> DataFrame:
        # Mining nothing checks the arguments, and gives the result's columns.
        empty = shards.mine(
            Job(read_frame(self._lists.limit(0).toArrow(), TableOptions(Roles((), "items"), ("items",))), options),
            options,
        )
        schema: StructType = from_arrow_schema(empty.rows.schema, prefer_timestamp_ntz=True)
        setup = self._set_up(options)
        shared = self._lists.sparkSession.sparkContext.broadcast(setup)

        def on_shards(rows: DataFrame, mine: Callable[..., shards.Batches], columns: StructType | str) -> DataFrame:
            placed = rows.repartition(len(setup.shard_keys), "shard")
            return placed.mapInArrow(lambda batches: shards.each_shard(mine, shared.value, batches), columns)

        paths = self._lists.mapInArrow(
            lambda batches: shards.cut_into_shards(shared.value, batches), shards.PATHS_SCHEMA
        )
        if not isinstance(options, RuleOptions):
            return _materialised(on_shards(paths, shards.mine_shard, schema), options.max_results)
        itemsets = on_shards(paths, shards.itemsets_for_rules, shards.ITEMSETS_SCHEMA).persist()
        try:
            rests = itemsets.select(sql.col("items").alias("rest"), sql.col("count").alias("rest_count"))
            rules = on_shards(itemsets.join(rests, "rest", "left"), shards.rules_of_shard, schema)
            return _materialised(rules, options.max_results)
        finally:
            itemsets.unpersist()

    def _set_up(self, options: shards.Options) -> shards.Setup:
        spark = self._lists.sparkSession
        total, n_rows = self._baskets_and_rows()
        least = int(options.min_counts(np.array([total]))[0])
        counted = self._lists.select(sql.explode("items").alias("item")).groupBy("item").count()
        frequent = counted.where(sql.col("count") >= least).toArrow().sort_by("item")
        counts = as_numpy(frequent["count"].combine_chunks(), np.int64).astype(np.int32)
        rank_items = order_by(~counts).astype(np.int32)

        n = self._n_shards or max(spark.sparkContext.defaultParallelism, n_rows // ROWS_PER_SHARD)
        candidates = spark.range(0, 40 * n, numPartitions=1).select(sql.col("id").cast("int").alias("key"))
        keys = {row[0]: row[1] for row in candidates.select(sql.pmod(sql.hash("key"), sql.lit(n)), "key").collect()}
        threads = int(spark.sparkContext.getConf().get("spark.task.cpus", "1"))
        return shards.Setup(
            replace(options, threads=threads), frequent["item"].combine_chunks(), rank_items, counts[rank_items],
            total, np.array(sorted(keys.values()), np.int32), shards.MOST_CELLS,
        )  # fmt: skip


def _materialised(result: DataFrame, max_results: int) -> DataFrame:
    try:
        if result.persist().count() <= max_results:
            return result
    except PySparkException as error:
        if TooManyResults.__name__ not in str(error):
            result.unpersist()
            if shards.SHARD_TOO_LARGE in str(error):
                raise LimitExceeded(shards.SHARD_TOO_LARGE) from None
            raise
    result.unpersist()
    raise TooManyResults(
        f"The result, or the itemsets that it rests on, would exceed max_results={max_results:,} rows. Raise "
        "min_count= or min_support=, drop the largest baskets, set max_size= for itemsets and "
        "rules, or raise max_results=."
    )
