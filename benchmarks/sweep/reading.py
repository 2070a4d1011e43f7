"""Each way to read."""

import csv
from functools import partial

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

import fpcore
from benchmarks import data, peers
from benchmarks.sweep import layouts
from benchmarks.sweep.cases import ITEMS, MIN_COUNT, ROLES, SEARCHES, SEED, report, with_pyfim

WORKBOOK_ROWS, LARGE_VIEW_ROWS = 200_000, 6_000_000
ARRAYS_TARGET, VIEW_TARGET = 2, 1.5


def fetch(db, query="SELECT order_id, sku FROM order_lines"):
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.execute(query)
        return cursor.fetch_arrow_table()


def pairs_through(interface, read, fetch, **options):
    report(
        ("pairs", interface),
        {
            "fpcore": lambda: len(read().pairs(min_count=MIN_COUNT)),
            "SciPy": lambda: len(peers.scipy_pairs(fetch(), MIN_COUNT)),
        },
        **options,
    )


def sources(lines, folder, both):
    """Each interface as fpcore reads it, and as a peer gets an Arrow table from it."""
    arrow_csv.write_csv(lines, text := folder / "lines.csv")
    parquet.write_table(lines, columnar := folder / "lines.parquet")
    frame, polars_frame = lines.to_pandas(), pl.from_arrow(lines)

    found = {
        "CSV": (partial(fpcore.read_file, text, **ROLES), partial(arrow_csv.read_csv, text)),
        "Parquet": (partial(fpcore.read_file, columnar, **ROLES), partial(parquet.read_table, columnar)),
        "pandas": (partial(fpcore.from_frame, frame, **ROLES), partial(pa.table, frame)),
        "Polars": (partial(fpcore.from_frame, polars_frame, **ROLES), polars_frame.to_arrow),
    }
    for db in both:
        db.load(lines)
        found[db.name] = partial(fpcore.read_sql, db.url, "order_lines", **ROLES), partial(fetch, db)
    return found


def order_lines(lines, folder, both):
    for interface, (read, fetch) in sources(lines, folder, both).items():
        pairs_through(interface, read, fetch)
        for feature, (method, ours, theirs) in SEARCHES.items():
            mine = {
                "fpcore": lambda read=read, method=method, ours=ours: len(
                    getattr(read(), method)(min_count=MIN_COUNT, **ours)
                )
            }
            report(
                (feature, interface), mine | with_pyfim(lambda fetch=fetch: data.to_lists(fetch()), theirs), seconds=0.8
            )


def whole_baskets(lines, folder):
    lists = data.to_lists(lines)
    path = folder / "baskets.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(lists)

    def parsed():
        with path.open(newline="") as file:
            return list(csv.reader(file))

    for interface, ours, theirs in (
        ("lists", partial(fpcore.from_lists, lists), lambda: lists),
        ("a basket file", partial(fpcore.read_file, path), parsed),
    ):
        report(
            ("itemsets", interface),
            {"fpcore": lambda ours=ours: len(ours().itemsets(min_count=MIN_COUNT))} | with_pyfim(theirs, {}),
        )


def arrays(lines, both):
    postgres = both[0]
    postgres.load(pa.table({"skus": data.to_lists(lines)}), "carts")

    def flattened():
        skus = fetch(postgres, "SELECT skus FROM carts")["skus"]
        return pa.table({"order_id": pc.list_parent_indices(skus), "sku": pc.list_flatten(skus)})

    ours = partial(fpcore.read_sql, postgres.url, "carts", item="skus")
    pairs_through("Postgres arrays", ours, flattened, target=ARRAYS_TARGET)


def workbook(lines, folder):
    pl.from_arrow(lines[:WORKBOOK_ROWS]).write_excel(path := folder / "lines.xlsx")
    ours = partial(fpcore.read_file, path, **ROLES)
    pairs_through(f".xlsx, {WORKBOOK_ROWS:,} rows", ours, lambda: pl.read_excel(path).to_arrow())


def large_views(both):
    """Too large to be packed as one chunk."""
    lines = data.generate(LARGE_VIEW_ROWS, ITEMS, seed=SEED, shuffle=True, text=True)
    for db in both:
        db.load(lines, "many_lines")
        db.run("CREATE VIEW large_view AS SELECT * FROM many_lines")
        pairs_through(
            f"a {db.name} view, {LARGE_VIEW_ROWS:,} rows",
            partial(fpcore.read_sql, db.url, "large_view", **ROLES),
            partial(fetch, db, "SELECT order_id, sku FROM large_view"),
            target=VIEW_TARGET,
            seconds=15,
        )


def run(lines, folder, both):
    order_lines(lines, folder, both)
    whole_baskets(lines, folder)
    arrays(lines, both)
    workbook(lines, folder)
    layouts.run(lines, folder)
    large_views(both)
