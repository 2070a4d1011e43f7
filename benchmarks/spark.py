"""Against MLlib's FPGrowth and a Spark SQL self-join, from the same Parquet files on the same two executors."""

import os
import tempfile
import time
from functools import partial
from itertools import pairwise

from pyarrow import parquet
from pyspark.ml.fpm import FPGrowth
from pyspark.sql import functions as sql

import fpcore
from benchmarks import data
from benchmarks.timing import judge, row, table
from tests.support import servers

ROWS = int(float(os.environ.get("FPCORE_BENCH_SPARK_ROWS", "2e6")))
MIN_COUNT = 60
N_PARTNERS = 10
#: Each item's best partners by cosine, as a user of Spark SQL would find them.
SELF_JOIN = f"""
    WITH lines AS (SELECT DISTINCT order_id, sku FROM {{lines}}),
    items AS (SELECT sku, count(*) AS n FROM lines GROUP BY sku),
    pairs AS (
        SELECT a.sku AS left_item, b.sku AS right_item, count(*) AS support_count
        FROM lines a JOIN lines b ON a.order_id = b.order_id AND a.sku <> b.sku GROUP BY a.sku, b.sku),
    scored AS (
        SELECT pairs.*, support_count / sqrt(l.n * r.n) AS score
        FROM pairs JOIN items l ON l.sku = left_item JOIN items r ON r.sku = right_item),
    ranked AS (SELECT *, row_number() OVER (PARTITION BY left_item ORDER BY score DESC) AS rank FROM scored)
    SELECT * FROM ranked WHERE rank <= {N_PARTNERS}"""


def our_itemsets(lines, min_count):
    return fpcore.spark.from_frame(lines, basket="order_id", item="sku").itemsets(min_count=min_count).count()


def mllib(lines, min_count):
    baskets = lines.groupBy("order_id").agg(sql.collect_set("sku").alias("items")).select("items").cache()
    return FPGrowth(minSupport=(min_count - 0.5) / baskets.count(), numPartitions=8).fit(baskets).freqItemsets.count()


def our_partners(lines):
    baskets = fpcore.spark.from_frame(lines, basket="order_id", item="sku")
    return baskets.partners(N_PARTNERS, rank_by="cosine", fill=False).count()


def self_join(lines):
    return lines.sparkSession.sql(SELF_JOIN, lines=lines).count()


def shuffled_bytes(spark):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(False)
    return sum(executors.apply(n).totalShuffleWrite() for n in range(executors.size()))


def timed(spark, miner, *arguments):
    spark.catalog.clearCache()
    started = time.perf_counter()
    found = miner(*arguments)
    return found, time.perf_counter() - started


def contest(spark, ours, theirs, lines, *arguments):
    """The rows that both find, our seconds and theirs."""
    for miner in (ours, theirs):  # This warms the JVMs and the Python workers.
        miner(lines.where("order_id % 10 = 0"), *arguments)
    found, seconds = timed(spark, ours, lines, *arguments)
    their_found, their_seconds = timed(spark, theirs, lines, *arguments)
    assert found == their_found
    return found, seconds, their_seconds


def order_lines(spark, folder, size):
    path = f"{folder}/{size}.parquet"
    parquet.write_table(data.generate(size, shuffle=True), path, row_group_size=500_000)
    return spark.read.parquet(path)


def itemsets(spark, lines):
    table("Itemsets on Spark (seconds)", "Rows", "Minimum count", "Itemsets", "fpcore", "MLlib", "Ratio")
    found, ours, theirs = contest(spark, our_itemsets, mllib, lines, MIN_COUNT)
    row(ROWS, MIN_COUNT, found, ours, theirs, judge("Spark against MLlib", theirs / ours, 5))


def partners(spark, lines, ten_times_more):
    table("Partners on Spark (seconds)", "Rows", "Partners", "fpcore", "Self-join", "Ratio", "Growth")
    found, ours, theirs = contest(spark, our_partners, self_join, lines)
    row(ROWS, found, ours, theirs, judge("Spark's partners against a self-join", theirs / ours, 5), None)
    found, larger = timed(spark, our_partners, ten_times_more)
    row(10 * ROWS, found, larger, None, None, judge("growth of Spark's partners", larger / ours, at_most=12))


def shuffles(spark, lines):
    table("Bytes shuffled for each row read", "Shards", "Grouping the baskets", "Mining pairs", "Mining partners")
    for shards in (2, 16, 64):
        spark.catalog.clearCache()
        baskets = fpcore.spark.from_frame(lines, basket="order_id", item="sku", shards=shards)
        totals = [shuffled_bytes(spark)]
        for step in (
            baskets.__len__,
            partial(baskets.pairs, min_count=MIN_COUNT),
            partial(baskets.partners, rank_by="cosine"),
        ):
            step()
            totals.append(shuffled_bytes(spark))
        row(shards, *((after - before) / ROWS for before, after in pairwise(totals)))


def run():
    spark = servers.spark_cluster(6144, **{"spark.executor.extraJavaOptions": "-Xss64m"})
    try:
        with tempfile.TemporaryDirectory() as folder:
            lines = order_lines(spark, folder, ROWS)
            itemsets(spark, lines)
            partners(spark, lines, order_lines(spark, folder, 10 * ROWS))
            shuffles(spark, lines)
    finally:
        spark.stop()
