"""On two real executors, Spark gives exactly the one-machine rows, in a classic session and through Connect."""

import inspect
import random
import shutil
import sys
from importlib import import_module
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

pytestmark = [pytest.mark.spark, pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")]
JDBC_DRIVER = Path("/usr/share/java/postgresql.jar")


def order_lines():
    """Skewed baskets in seven stores. Some items have several names, and some no name or category."""
    rng = random.Random(2)
    numbers = [(n % 7, n // 7, int(60 ** rng.random())) for n in range(1500) for _ in range(rng.randint(1, 9))]
    lines = [
        (store, order, f"é{n}", f"name {n}{rng.choice('ab')}" if n % 9 else None, n % 4 or None)
        for store, order, n in numbers
    ]
    lines += [(None, 1, "é1", "name 1z", 3)] * 2000 + [(9, 9, None, None, None)]
    rng.shuffle(lines)  # This splits every basket across partitions.
    return pa.table(list(zip(*lines, strict=True)), ["store.no", "order.no", "sku", "name", "aisle"])


TABLE = order_lines()
PLAIN = {"basket": ["store.no", "order.no"], "item": "sku"}
BY_STORE = {"basket": "order.no", "item": "sku", "by": "store.no", "label": "name", "category": "aisle"}
IN_STOCK = [f"é{n}" for n in range(2, 60, 2)]
EDITS = {"pin": [("é1", "é58"), ("é40", "é3"), ("é40", "é41")], "block": [("é2", "é1"), ("é50", "é2")]}


@pytest.fixture(scope="module")
def connect_port():
    return servers.free_port()


@pytest.fixture(scope="module")
def spark(connect_port):
    """A classic session, whose driver is a Connect server too."""
    if not (find_spec("pyspark") and shutil.which("java")):
        unavailable("SPARK IS NOT TESTED: it needs Java and fpcore[spark]")
    settings = {
        "spark.sql.execution.arrow.maxRecordsPerBatch": "100",
        "spark.sql.shuffle.partitions": "2",
        "spark.driver.extraClassPath": str(JDBC_DRIVER),
        "spark.executor.extraClassPath": str(JDBC_DRIVER),
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": str(connect_port),
    }
    session = servers.spark_cluster(**settings)
    yield session
    session.stop()


@pytest.fixture
def serverless(spark, connect_port, monkeypatch):
    """A Connect session that refuses to cache, as serverless clusters do."""
    if not find_spec("grpc"):
        unavailable("SPARK CONNECT IS NOT TESTED: it needs pyspark[connect]")
    from pyspark.errors import AnalysisException
    from pyspark.sql.connect.dataframe import DataFrame
    from pyspark.sql.connect.session import SparkSession

    def refuse(*_):
        raise AnalysisException("Caching is not supported here.")

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    monkeypatch.setattr(DataFrame, "persist", refuse)
    monkeypatch.setattr(DataFrame, "unpersist", refuse)
    session = SparkSession.builder.remote(f"sc://127.0.0.1:{connect_port}").create()
    yield session
    session.stop()


@pytest.fixture(scope="module")
def baskets(spark):
    return fpcore.spark.from_frame(spark.createDataFrame(TABLE).repartition(3), **PLAIN, shards=3)


@pytest.fixture(scope="module")
def stores(spark):
    return fpcore.spark.from_frame(spark.createDataFrame(TABLE).repartition(2), **BY_STORE)


def assert_same(frame, result):
    assert frame.columns == result.columns
    assert sorted(map(tuple, frame.collect()), key=repr) == sorted(rows_of(result), key=repr)


def check(on_spark, roles, method, arguments):
    local = fpcore.from_frame(TABLE, **roles)
    expected = getattr(local, method)(**arguments)
    assert len(on_spark) == len(local)
    assert len(expected) or arguments == {"min_count": 5000}
    assert_same(getattr(on_spark, method)(**arguments), expected)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("pairs", {"min_support": 0.01, "directed": True, "min_confidence": 0.1, "measures": ["phi"]}),
        ("pairs", {"min_count": 5000}),
        ("pairs", {"top": 300, "orient": "value"}),
        ("pairs", {"min_count": 2, "per_item": 3, "rank_by": "log_likelihood", "min_lift": 1}),
        ("partners", {"n": 30, "rank_by": "cosine", "min_count": 3}),
        ("partners", {"rank_by": "size=1.25,popularity=0.1,prior=30"}),
        ("partners", {"n": 4, "rank_by": "size=1,popularity=0.3,prior=5", **EDITS}),
        ("itemsets", {"min_count": 4}),
        ("rules", {"min_count": 4, "min_confidence": 0, "min_lift": 1, "max_right_size": None, "non_redundant": True}),
        ("rules", {"min_count": 5, "min_confidence": 0, "right_only": ["é7", "é40"]}),
    ],
)
def test_the_one_machine_rows(baskets, method, arguments):
    check(baskets, PLAIN, method, arguments)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("pairs", {"top": 40, "category_rule": "same"}),
        ("partners", {"n": 4, "rank_by": "p_value", "category_rule": "different", "right_only": IN_STOCK}),
        ("partners", {"n": 4, "rank_by": "cosine", "min_count": 2, "max_per_category": 2, **EDITS}),
        ("itemsets", {"min_support": 0.014, "min_size": 2, "max_size": 3}),
        ("rules", {"min_count": 3, "top": 25, "rank_by": "confidence"}),
    ],
)
def test_segments_labels_and_categories(stores, method, arguments):
    check(stores, BY_STORE, method, arguments)


def test_categories_from_a_frame(spark, baskets):
    categories = pa.table({"sku": ["new", *IN_STOCK], "aisle": [n % 3 for n in range(len(IN_STOCK) + 1)]})
    arguments = {"rank_by": "lift", "category_rule": "same"}
    expected = fpcore.from_frame(TABLE, **PLAIN).with_categories(categories).partners(3, **arguments)
    assert "new" in {row.left_item for row in expected}
    assert_same(baskets.with_categories(spark.createDataFrame(categories)).partners(3, **arguments), expected)
    with pytest.raises(fpcore.ArgumentError, match="not None"):
        baskets.with_categories(None)


@pytest.mark.parametrize(
    ("method", "arguments"),
    [
        ("pairs", {"top": 20}),
        ("partners", {"rank_by": "size=2,popularity=0.35", "left_only": IN_STOCK}),
        ("rules", {"min_count": 4, "min_confidence": 0.3}),
    ],
)
def test_through_connect_with_no_cache(serverless, method, arguments):
    on_spark = fpcore.spark.from_frame(serverless.createDataFrame(TABLE), **BY_STORE)
    check(on_spark, BY_STORE, method, arguments)
    on_spark.unpersist()


def test_errors_through_connect(serverless):
    from pyspark.sql import functions as sql

    with pytest.raises(fpcore.TooManyResults, match="max_results=5"):
        fpcore.spark.from_frame(serverless.createDataFrame(TABLE), **PLAIN).pairs(min_count=1, max_results=5)
    # These are other baskets each time that they are read.
    chance = sql.udf(lambda: random.randrange(50), "int").asNondeterministic()
    changing = serverless.range(500).select(sql.array(chance(), chance()).alias("items"))
    with pytest.raises(fpcore.TransientError, match="changed while they were mined"):
        fpcore.spark.from_frame(changing, item="items").pairs(min_count=1)


def test_one_signature_for_both_front_ends(spark):
    for method in ("pairs", "partners", "itemsets", "rules"):
        ours, local = (inspect.signature(getattr(each, method)) for each in (fpcore.spark.SparkBaskets, fpcore.Baskets))
        assert ours.parameters == local.parameters


def test_arrays_of_numbers(spark):
    lists = [[1.5, 0.0, 1.5], [-0.0, 1.5, float("nan"), None], [], None]
    frame = spark.createDataFrame([(items,) for items in lists], "items array<double>")
    expected = fpcore.from_lists([items or [] for items in lists]).itemsets(min_count=1)
    assert_same(fpcore.spark.from_frame(frame, item="items").itemsets(min_count=1), expected)


def test_no_baskets(spark):
    nothing = fpcore.spark.from_frame(spark.createDataFrame(TABLE).limit(0), **BY_STORE)
    assert len(nothing) == 0
    assert_same(nothing.partners(rank_by="size=1"), fpcore.from_frame(TABLE[:0], **BY_STORE).partners(rank_by="size=1"))


def test_a_task_that_fails_once(baskets, monkeypatch, tmp_path):
    mark = tmp_path / "failed"

    def fail_midway(*arguments):
        from pyspark import TaskContext

        from fpcore.spark import workers

        yield from workers.mine_shard(*arguments)
        if TaskContext.get().partitionId() == 1 and TaskContext.get().attemptNumber() == 0:
            mark.touch()
            raise RuntimeError("lost after sending its rows")

    monkeypatch.setattr(fpcore.spark.workers, "mine_shard", fail_midway)
    assert_same(baskets.itemsets(min_count=6), fpcore.from_frame(TABLE, **PLAIN).itemsets(min_count=6))
    assert mark.exists()


def test_customers_are_refused_by_name():
    with pytest.raises(fpcore.ArgumentError, match="Spark does not offer customer="):
        fpcore.spark.from_frame(None, item="sku", customer="who")
    with pytest.raises(fpcore.ArgumentError, match="Spark does not offer time="):
        fpcore.spark.from_frame(None, item="sku", time="at")
    with pytest.raises(fpcore.ArgumentError, match="Spark does not offer the measure 'value'"):
        fpcore.spark.SparkBaskets(None, None).itemsets(min_count=1, measures=["value"])
    for method in ("customer_offers", "followed_by", "sequences", "compare"):
        with pytest.raises(fpcore.ArgumentError, match=f"Spark does not offer {method}"):
            getattr(fpcore.spark.SparkBaskets(None, None), method)(within=None)


def test_too_many_rows_in_all_the_shards_together(baskets):
    total = len(fpcore.from_frame(TABLE, **PLAIN).pairs(min_count=9))
    with pytest.raises(fpcore.TooManyResults):
        baskets.pairs(min_count=9, max_results=total - 1)


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("pairs", {"min_support": 10}, "min_count"),
        ("pairs", {"min_count": 1, "measures": ["q_value"]}, "does not offer the measure 'q_value'"),
        ("pairs", {"min_count": 1, "per_item": 1, "rank_by": "adjusted_lift"}, "does not offer the measure"),
        ("pairs", {"min_customers": 2}, "does not offer min_customers="),
        ("rules", {"top": 1, "rank_by": "customers"}, "does not offer the measure 'customers'"),
        ("itemsets", {"min_count": 1, "measures": ["customers"]}, "does not offer the measure 'customers'"),
        ("pairs", {"min_count": 1, "max_q": 0.05}, "does not offer max_q="),
        ("rules", {"top": 1, "measures": ["q_value"]}, "Use 'p_value' in its place"),
        ("partners", {}, "does not tune"),
        ("partners", {"rank_by": "cosine", "tune_for": "cart"}, "no effect on a pinned ranking"),
        ("partners", {"rank_by": "half_life=30"}, "reads no times"),
        ("partners", {"rank_by": "size=1,category=9,ridge=60"}, "category, ridge, .* rank_by='size=1,popularity=0.35'"),
        ("itemsets", {"min_count": 1, "kind": "closed"}, "kind='closed'"),
        ("itemsets", {"top": 3}, "top= for itemsets"),
    ],
)
def test_what_spark_refuses(baskets, method, arguments, message):
    with pytest.raises(fpcore.ArgumentError, match=message):
        getattr(baskets, method)(**arguments)


def test_a_misspelt_column(spark):
    with pytest.raises(fpcore.InputError, match="Did you mean 'sku'"):
        fpcore.spark.from_frame(spark.createDataFrame(TABLE), basket="store.no", item="skus")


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
    code = "".join(code for code, _ in test_docs.examples(test_docs.ROOT / "docs" / "scale-and-spark.md", "python"))
    code = code.replace("//db/shop", f"//{url.host}:{url.port or 5432}/{url.database}?password={url.password or ''}")
    exec(code.replace('"etl"', repr(url.username)), {"spark": spark})
    expected = fpcore.read_sql(pg.url, "order_lines", basket="order_id", item="sku").pairs(min_count=5)
    assert sorted(pg.run("SELECT * FROM item_pairs_staging")) == sorted(rows_of(expected))


def test_an_old_spark_is_refused_by_its_version(monkeypatch):
    monkeypatch.setattr(pytest.importorskip("pyspark"), "__version__", "3.5.2")
    monkeypatch.delitem(sys.modules, "fpcore.spark", raising=False)
    with pytest.raises(fpcore.MissingExtra, match=r"Spark 4\.0 or later, and this is PySpark 3\.5\.2"):
        import_module("fpcore.spark")
