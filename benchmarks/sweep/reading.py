"""The sources that `features.py` lacks: other frames, Parquet, whole baskets, arrays, views and joins."""

import csv
from functools import partial
from pathlib import Path

import fim
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa
from pyarrow import parquet

import fpcore
from benchmarks import data, databases, shop_job
from benchmarks.sweep import scripts
from benchmarks.sweep.cases import COLUMNS, ROLES, SEED, each_size, order_lines, report

ARRAYS_TARGET, VIEW_TARGET = 2, 1.5
#: A view has this many times the rows, so that the large one cannot be packed as one chunk.
VIEW_TIMES = 4


def pairs_through(source, size, read, fetch, **options):
    n = size.min_count
    contenders = {"fpcore": lambda: len(read().pairs(min_count=n)), "SciPy": lambda: len(scripts.pairs(fetch(), n))}
    report(f"pairs from {source}", size, contenders, **options)


def columnar(lines, size):
    parquet.write_table(lines, path := "lines.parquet")
    frame = pl.from_arrow(lines)
    pairs_through("Parquet", size, partial(fpcore.read_file, path, **ROLES), partial(parquet.read_table, path))
    pairs_through("Arrow", size, partial(fpcore.from_frame, lines, **ROLES), lambda: lines)
    pairs_through("Polars", size, partial(fpcore.from_frame, frame, **ROLES), frame.to_arrow)


def whole_baskets(lists, size):
    with (path := Path("baskets.csv")).open("w", newline="") as file:
        csv.writer(file).writerows(lists)
    sources = {
        "lists": (partial(fpcore.from_lists, lists), lambda: lists),
        "a basket file": (partial(fpcore.read_file, path), lambda: list(csv.reader(path.read_text().splitlines()))),
    }
    for source, (ours, theirs) in sources.items():
        contenders = {
            "fpcore": lambda ours=ours: len(ours().itemsets(min_count=size.min_count)),
            "pyfim": lambda theirs=theirs: len(fim.fpgrowth(theirs(), supp=-size.min_count)),
        }
        report(f"itemsets from {source}", size, contenders)


def arrays(lists, size, postgres):
    postgres.load(pa.table({"skus": lists}), "carts")

    def flattened():
        skus = scripts.fetch(postgres.url, "SELECT skus FROM carts")["skus"]
        return pa.table({"order_id": pc.list_parent_indices(skus), "sku": pc.list_flatten(skus)})

    ours = partial(fpcore.read_sql, postgres.url, "carts", item="skus")
    pairs_through("Postgres arrays", size, ours, flattened, target=size.target(ARRAYS_TARGET))


def queries(size, db):
    shop_job.load(db, data.generate(size.rows, size.items, seed=SEED))
    ours = partial(fpcore.read_sql, db.url, sa.text(shop_job.JOIN), **ROLES, time="ordered_at")
    pairs_through(f"a {db.name} join", size, ours, partial(scripts.fetch, db.url, shop_job.JOIN))
    db.load(order_lines(size._replace(rows=VIEW_TIMES * size.rows)), "many_lines")
    db.run("CREATE VIEW large_view AS SELECT * FROM many_lines")
    pairs_through(
        f"a {db.name} view of {VIEW_TIMES} times the rows",
        size,
        partial(fpcore.read_sql, db.url, "large_view", **ROLES),
        partial(scripts.fetch, db.url, "SELECT order_id, sku FROM large_view"),
        target=size.target(VIEW_TARGET),
    )
    db.run("DROP VIEW large_view")


def run():
    with databases.both() as (postgres, sqlite):
        for size in each_size("Sources", *COLUMNS):
            lines = order_lines(size)
            lists = data.to_lists(lines)
            columnar(lines, size)
            whole_baskets(lists, size)
            arrays(lists, size, postgres)
            queries(size, postgres)
            queries(size, sqlite)
