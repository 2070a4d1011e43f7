"""Against MLlib's FPGrowth, from the same Parquet files on the same two executors."""

import tempfile
import time

from pyarrow import parquet
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import functions as sql

import fpcore
from benchmarks import data
from benchmarks.timing import judge, row, table
from tests.support import servers

CASES = [(2_000_000, 60)]


def ours(lines, min_count):
    return fpcore.spark.from_frame(lines, basket="order_id", item="sku").itemsets(min_count=min_count).count()


def mllib(lines, min_count):
    baskets = lines.groupBy("order_id").agg(sql.collect_set("sku").alias("items")).select("items").cache()
    return FPGrowth(minSupport=(min_count - 0.5) / baskets.count(), numPartitions=8).fit(baskets).freqItemsets.count()


def shuffled_bytes(spark):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
    return sum(executors.apply(n).totalShuffleWrite() for n in range(executors.size()))


def timed(spark, miner, *arguments):
    spark.catalog.clearCache()
    before, started = shuffled_bytes(spark), time.perf_counter()
    found = miner(*arguments)
    return found, time.perf_counter() - started, shuffled_bytes(spark) - before


def run():
    table("Itemsets on Spark (seconds)", "Rows", "Minimum count", "Itemsets", "fpcore", "MLlib", "Ratio")
    spark = servers.spark_cluster(6144, **{"spark.executor.extraJavaOptions": "-Xss64m"})
    with tempfile.TemporaryDirectory() as folder:
        for size, min_count in CASES:
            parquet.write_table(data.generate(size, shuffle=True), f"{folder}/{size}.parquet", row_group_size=500_000)
            lines = spark.read.parquet(f"{folder}/{size}.parquet")
            for miner in (ours, mllib):  # warm the JVMs and the Python workers
                miner(lines.where("order_id % 10 = 0"), min_count)
            (found, seconds, _), (their_found, their_seconds, _) = (
                timed(spark, miner, lines, min_count) for miner in (ours, mllib)
            )
            assert found == their_found
            row(
                size, min_count, found, seconds, their_seconds, judge("Spark against MLlib", their_seconds / seconds, 5)
            )

        table("Bytes shuffled for each row read", "Shards", "Grouping the baskets", "Mining them")
        for shards in (2, 16, 64):
            baskets = fpcore.spark.from_frame(lines, basket="order_id", item="sku", shards=shards)
            before = shuffled_bytes(spark)
            len(baskets)
            grouped = shuffled_bytes(spark)
            baskets.pairs(min_count=min_count)
            row(shards, (grouped - before) / size, (shuffled_bytes(spark) - grouped) / size)
            spark.catalog.clearCache()
    spark.stop()
