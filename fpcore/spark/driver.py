"""Runs one mining job on the cluster. It uses the DataFrame API alone, so that Spark Connect serves too."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import Column, DataFrame, SparkSession, Window
from pyspark.sql import functions as sql
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from fpcore import errors
from fpcore.columnar.arrays import Codes
from fpcore.encoding.categories import with_categories
from fpcore.mining.options import FilterOptions, PairOptions, PartnerOptions, RuleOptions
from fpcore.model.ranking import Ranking
from fpcore.spark import shards, workers
from fpcore.spark.grouping import GroupedBaskets, cache, integers, named
from fpcore.spark.ranking import SizeWeights, rank_items
from fpcore.spark.shards import Options, Setup

#: There is a shard for each core, and more if each would otherwise get over about this many rows.
ROWS_PER_SHARD = 20_000_000
#: A range of this many numbers has some in each of its partitions, on any cluster.
PROBE_ROWS = 100_000
#: Among this many keys for each shard, some key is all but certain to hash to each partition.
KEYS_PER_SHARD = 40


def choose_shard_keys(grouped: GroupedBaskets, n_shards: int | None) -> Codes:
    """A key for each shard. Spark hashes each to a partition of its own, so that no task gets two shards."""
    spark = grouped.spark
    n_shards = n_shards or max(_count_cores(spark), grouped.n_rows // ROWS_PER_SHARD)
    keys = spark.range(0, KEYS_PER_SHARD * n_shards, numPartitions=1).select(sql.col("id").cast("int").alias("key"))
    hashed = keys.withColumn("partition", sql.pmod(sql.hash("key"), sql.lit(n_shards))).toArrow()
    _, first_rows = np.unique(integers(hashed["partition"]), return_index=True)
    return integers(hashed["key"])[first_rows].astype(np.int32)


def _count_cores(spark: SparkSession) -> int:
    """Connect does not say how many cores there are, but a range has a partition for each."""
    ((last_partition,),) = (
        spark.range(PROBE_ROWS).select(sql.spark_partition_id().alias("n")).agg(sql.max("n")).collect()
    )
    return int(last_partition) + 1


def set_up(grouped: GroupedBaskets, options: Options, categories: Any, shard_keys: Codes) -> Setup:
    """Rank the items, and work out all else that the executors need to know."""
    min_counts = options.min_counts(grouped.totals)
    names_items = isinstance(options, FilterOptions) and (options.left_only, options.right_only) != (None, None)
    if isinstance(options, PartnerOptions) or names_items or categories is not None:
        # A rare item gets a list of partners too, and one that a user names must not pass for an unknown one.
        min_counts = np.ones_like(min_counts)
    baskets = rank_items(grouped, min_counts)
    if categories is not None:
        baskets = with_categories(baskets, categories)
    weights = None
    if isinstance(options, PartnerOptions) and isinstance(options.rank_by, Ranking) and not options.rank_by.measure:
        weights = SizeWeights.of(grouped, baskets, options.rank_by)
    return Setup(options, baskets, options.pair_filter(baskets.catalog), shard_keys, shards.MOST_CELLS, weights)


def mine(grouped: GroupedBaskets, setup: Setup) -> DataFrame:
    """The job's result, which has been checked against `max_results`, and cached if the cluster allows that."""
    options = setup.options
    schema = from_arrow_schema(workers.result_schema(setup), prefer_timestamp_ntz=True)
    paths = grouped.numbered.mapInArrow(partial(shards.cut_into_shards, setup), shards.PATHS_SCHEMA)
    # An empty run for each shard makes it check its counts, even if it is sent no basket.
    empty_runs = pa.table({"shard": setup.shard_keys, "paths": [b""] * len(setup.shard_keys)})
    paths = paths.unionByName(grouped.spark.createDataFrame(empty_runs).coalesce(1))
    if not isinstance(options, RuleOptions):
        return _finished(_on_shards(setup, paths, workers.mine_shard, schema), grouped, options)

    unions = _on_shards(setup, paths, workers.list_unions, workers.ITEMSETS_SCHEMA)
    is_cached = cache(unions)
    try:
        rests = unions.select(sql.col("itemset").alias("rest"), sql.col("count").alias("rest_count"))
        rules = _on_shards(setup, unions.join(rests, "rest", "left"), workers.make_rules, schema)
        return _finished(rules, grouped, options)
    finally:
        if is_cached:
            unions.unpersist()


def _on_shards(setup: Setup, rows: DataFrame, worker: workers.Worker, schema: StructType | str) -> DataFrame:
    placed = rows.repartition(len(setup.shard_keys), "shard")
    return placed.mapInArrow(partial(workers.each_shard, worker, setup), schema)


def _finished(result: DataFrame, grouped: GroupedBaskets, options: Options) -> DataFrame:
    if isinstance(options, PairOptions | RuleOptions) and options.top is not None:
        # Each shard gave its own best, so the best of all are among those.
        by_segment = Window.partitionBy(*map(named, grouped.roles.by) if grouped.roles.by else [sql.lit(0)])
        place = sql.row_number().over(by_segment.orderBy(*_best_first(options)))
        result = result.withColumn("(place)", place).where(named("(place)") <= options.top)
        result = result.drop("(place)", workers.SCORE_COLUMN)
    is_cached = cache(result)
    try:
        with _our_errors(options):
            if result.count() > options.max_results:
                raise _too_many_results(options)
    except BaseException:
        if is_cached:
            result.unpersist()
        raise
    return result


def _best_first(options: PairOptions | RuleOptions) -> list[Column | str]:
    """The order in which one machine keeps its top rows."""
    if isinstance(options, PairOptions):
        return [sql.desc("support_count"), sql.desc("left_count"), "left_item", sql.desc("right_count"), "right_item"]
    size = sql.size("left_items") + sql.size("right_items")
    return [named(workers.SCORE_COLUMN).desc(), sql.desc("support_count"), size, "left_items", "right_items"]


@contextmanager
def _our_errors(options: Options) -> Iterator[None]:
    """Raise an executor's error again as itself. Spark passes on only its traceback, as text."""
    try:
        yield
    except PySparkException as error:
        if not (raised := re.search(r"^\s*fpcore\.errors\.(\w+): (.*)$", str(error), re.MULTILINE)):
            raise
        name, message = raised.groups()
        if name == errors.TooManyResults.__name__:  # Its message speaks of one shard's baskets.
            raise _too_many_results(options) from None
        raise getattr(errors, name)(message) from None


def _too_many_results(options: Options) -> errors.TooManyResults:
    return errors.TooManyResults(
        f"The result, or the itemsets that it rests on, would exceed max_results={options.max_results:,} rows. Raise "
        "the threshold, drop the largest baskets, ask for shorter lists, set max_size= for itemsets and rules, or "
        "raise max_results=."
    )
