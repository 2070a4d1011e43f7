"""On two real executors, Spark gives exactly the one-machine rows."""

import random
import shutil
from importlib.util import find_spec
from pathlib import Path

import pyarrow as pa
import pytest
import sqlalchemy as sa
from pyarrow import parquet

import fpcore
from tests.support import servers
from tests.support.oracle import rows_of
from tests.support.servers import unavailable
from tests.system import test_docs

pytestmark = pytest.mark.spark

RANDOM = random.Random(2)
LINES = [(n % 7, n // 7, f"é{int(60 ** RANDOM.random())}") for n in range(1500) for _ in range(RANDOM.randint(1, 9))]
LINES += [(None, 1, "é1"), (9, 9, None)]
RANDOM.shuffle(LINES)  # so that every basket is split across partitions
TABLE = pa.table(list(zip(*LINES, strict=True)), ["store", "order.no", "sku"])
JDBC_DRIVER = Path("/usr/share/java/postgresql.jar")
ROLES = {"basket": ["store", "order.no"], "item": "sku"}


@pytest.fixture(scope="module")
def spark():
    if not (find_spec("pyspark") and shutil.which("java")):
        unavailable("SPARK IS NOT TESTED: it needs Java and fpcore[spark]")
    settings = {"spark.sql.execution.arrow.maxRecordsPerBatch": "100"}
    session = servers.spark_cluster(
        **settings, **{f"spark.{side}.extraClassPath": str(JDBC_DRIVER) for side in ("driver", "executor")}
    )
    yield session
    session.stop()


@pytest.fixture(scope="module")
def baskets(spark):
    return fpcore.spark.from_frame(spark.createDataFrame(TABLE).repartition(5), **ROLES, shards=3)


def assert_same(frame, result):
    assert frame.columns == result.columns
    assert sorted(map(tuple, frame.collect())) == sorted(rows_of(result))


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("pairs", {"min_count": 3}),
        ("pairs", {"min_support": 0.01, "directed": True, "min_confidence": 0.1, "measures": ["phi"]}),
        ("pairs", {"min_count": 5000}),
        ("itemsets", {"min_count": 4}),
        ("itemsets", {"min_support": 0.004, "min_size": 2, "max_size": 3}),
        ("rules", {"min_count": 5, "min_confidence": 0.2}),
        (
            "rules",
            {"min_count": 4, "min_confidence": 0.1, "min_lift": 1, "max_right_size": None, "non_redundant": True},
        ),
        ("rules", {"min_count": 5, "min_confidence": 0, "right_only": ["é7", "é40"]}),
    ],
)
def test_the_one_machine_rows(baskets, method, arguments):
    local = fpcore.from_frame(TABLE, **ROLES)
    expected = getattr(local, method)(**arguments)
    assert len(baskets) == len(local)
    assert len(expected) or arguments == {"min_count": 5000}
    assert_same(getattr(baskets, method)(**arguments), expected)


def test_arrays_of_numbers(spark):
    lists = [[1.5, 0.0, 1.5], [-0.0, 1.5, float("nan"), None], [], None]
    frame = spark.createDataFrame([(items,) for items in lists], "items array<double>")
    expected = fpcore.from_lists([items or [] for items in lists]).itemsets(min_count=1)
    assert_same(fpcore.spark.from_frame(frame, item="items").itemsets(min_count=1), expected)


def test_a_task_that_fails_once(baskets, monkeypatch, tmp_path):
    mark = tmp_path / "failed"

    def fail_midway(*arguments):
        from pyspark import TaskContext

        from fpcore.spark import shards

        yield from shards.mine_shard(*arguments)
        if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() == 0:
            mark.touch()
            raise RuntimeError("lost after sending its rows")

    monkeypatch.setattr(fpcore.spark.shards, "mine_shard", fail_midway)
    assert_same(baskets.itemsets(min_count=6), fpcore.from_frame(TABLE, **ROLES).itemsets(min_count=6))
    assert mark.exists()


def test_refusals(spark, baskets):
    total = len(fpcore.from_frame(TABLE, **ROLES).pairs(min_count=9))
    for max_results in (5, total - 1):  # in one shard, and only in all together
        with pytest.raises(fpcore.TooManyResults):
            baskets.pairs(min_count=9, max_results=max_results)
    with pytest.raises(fpcore.ArgumentError, match="min_count"):
        baskets.pairs(min_support=10)
    with pytest.raises(fpcore.InputError, match="Did you mean 'sku'"):
        fpcore.spark.from_frame(spark.createDataFrame(TABLE), basket="store", item="skus")


def test_a_second_read_sees_new_files(spark, tmp_path):
    for n_files in (1, 2):
        parquet.write_table(pa.table({"items": [[1, 2]]}), tmp_path / f"{n_files}.parquet")
        pairs = fpcore.spark.from_frame(spark.read.parquet(str(tmp_path)), item="items").pairs(min_count=1)
        assert [pair.support_count for pair in pairs.collect()] == [n_files]


def test_a_shard_past_the_kernels_offsets_is_refused(baskets, monkeypatch):
    monkeypatch.setattr("fpcore.spark.shards.MOST_CELLS", 100)
    with pytest.raises(fpcore.LimitExceeded, match="higher shards="):
        baskets.pairs(min_count=3)


@pytest.mark.parametrize("pg", ["psycopg"], indirect=True)
def test_the_manuals_example(spark, pg, tmp_path, monkeypatch):
    if not JDBC_DRIVER.exists():
        unavailable(f"Postgres' JDBC driver is not at {JDBC_DRIVER}")
    monkeypatch.chdir(tmp_path)
    test_docs.set_up_shop(pg)
    url = sa.make_url(pg.url)
    ((code, _),) = test_docs.examples(test_docs.ROOT / "docs" / "scale-and-spark.md", "python")
    code = code.replace("//db/shop", f"//{url.host}:{url.port or 5432}/{url.database}?password={url.password or ''}")
    exec(code.replace('"etl"', repr(url.username)), {"spark": spark})
    expected = fpcore.read_sql(pg.url, "order_lines", basket="order_id", item="sku").pairs(min_count=5)
    assert sorted(pg.run("SELECT * FROM item_pairs_staging")) == sorted(rows_of(expected))
