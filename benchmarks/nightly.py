"""Times what real schemas and reruns cost, against the plain job."""

from functools import partial

import numpy as np
import pyarrow as pa
import sqlalchemy as sa

import fpcore
from benchmarks import data, databases
from benchmarks.main_job import job
from benchmarks.timing import judge, race, row, table

JOIN = "SELECT order_id, sku FROM order_lines JOIN orders USING (order_id) WHERE store >= 0"
MIN_COUNT = 20


def prepare(db):
    lines = data.lines("retail")
    orders = lines["order_id"].to_numpy()
    db.load(lines)
    distinct = np.unique(orders)
    db.load(pa.table({"order_id": distinct, "store": distinct % 1000}), "orders")
    db.load(pa.table({"store": orders % 1000, "receipt": orders // 1000, "sku": lines["sku"]}), "receipts")
    uuid = (
        "CAST(md5(CAST(order_id AS text)) AS uuid)"
        if db.name == "Postgres"
        else "printf('%08x%024x', order_id * 2654435761 % 4294967296, order_id)"
    )
    db.run(
        "CREATE UNIQUE INDEX orders_key ON orders (order_id)",
        "CREATE VIEW plain_view AS SELECT * FROM order_lines",
        f"CREATE TABLE uuid_lines AS SELECT {uuid} AS order_id, sku FROM order_lines",
    )
    db.settle("uuid_lines")


def unchecked(work):
    """A contender that returns nothing, so that the race does not compare its number of rows with the others'."""

    def contender():
        work()

    return contender


def own_time(db, query):
    """A contender that has the server make the query's rows and throw them away."""
    return partial(db.run, f"SELECT count(order_id), count(sku) FROM ({query}) q")


def schemas(db):
    def mined(min_count=MIN_COUNT, **options):
        return unchecked(partial(job, db, min_count, **options))

    segmented = {"source": "receipts", "basket": "receipt", "by": "store"}
    db.drop_pairs()
    rows = job(db, 5, **segmented).rows_written
    baskets = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku")
    like_count = baskets.pairs(top=rows).to_arrow()["support_count"][-1].as_py()
    times = race(
        {
            "plain": mined(),
            "view": mined(source="plain_view"),
            "view alone": own_time(db, "SELECT * FROM plain_view"),
            "join": mined(source=sa.text(JOIN)),
            "join alone": own_time(db, JOIN),
            "uuid keys": mined(source="uuid_lines"),
            "composite keys": mined(source="receipts", basket=["store", "receipt"]),
            "1,000 segments": mined(5, **segmented),
            "as many pairs": mined(like_count),
        },
        db.drop_pairs,
    )
    for name in ("view", "join"):
        ratio = (times[name] - times[f"{name} alone"]) / times["plain"]
        row(
            db.name,
            f"{name}, less the query's own {times[f'{name} alone']:.2f}",
            times[name],
            times["plain"],
            judge(f"{db.name} {name}", ratio, at_most=2),
        )
    for name, base in (("uuid keys", "plain"), ("composite keys", "plain"), ("1,000 segments", "as many pairs")):
        row(db.name, name, times[name], times[base], judge(f"{db.name} {name}", times[name] / times[base], at_most=2))


def rerun(db, min_count):
    """Time a rerun against reading and mining, plus a DELETE and ADBC's bulk load of a ready table."""

    def mine():
        return fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku").pairs(min_count=min_count)

    pairs = mine().to_arrow()

    def bare():
        mine()
        with db.adbc() as connection, connection.cursor() as cursor:
            cursor.execute("DELETE FROM item_pairs")
            cursor.adbc_ingest("item_pairs", pairs, mode="append")
            connection.commit()

    def fresh_table():
        db.drop_pairs()
        job(db, min_count)

    times = race({"fpcore": unchecked(partial(job, db, min_count)), "bare": bare}, fresh_table, rounds=5, seconds=6)
    row(
        db.name,
        f"rerun of {len(pairs):,} pairs",
        times["fpcore"],
        times["bare"],
        judge(f"{db.name} rerun", times["fpcore"] / times["bare"], at_most=1.3),
    )


def run():
    table("Real schemas and reruns, on retail (seconds)", "Database", "Case", "fpcore", "Baseline", "Cost")
    with databases.both() as both:
        for db in both:
            prepare(db)
            schemas(db)
            rerun(db, 20)
            rerun(db, 3)
