"""Every feature through every interface, on generated order lines, beside the best peer for it.

The large input runs in a warm process. The small one, of 100 rows, is a whole new process each time.
FPCORE_BENCH_SEED chooses other data.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import duckdb
import fim
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv
from pyarrow import parquet

import fpcore
from benchmarks import data, databases, peers
from benchmarks.timing import judge, race, row, table

SEED = int(os.environ.get("FPCORE_BENCH_SEED", 7))
ROWS, ITEMS, MIN_COUNT = 1_500_000, 8_000, 60
ROLES = {"basket": "order_id", "item": "sku"}

#: Each feature as fpcore's method and arguments, and as pyfim's arguments.
SEARCHES = {
    "itemsets": ("itemsets", {}, {"target": "s"}),
    "closed": ("itemsets", {"kind": "closed"}, {"target": "c"}),
    "maximal": ("itemsets", {"kind": "maximal"}, {"target": "m"}),
    "rules": (
        "rules",
        {"min_confidence": 0.5},
        {"target": "r", "conf": 50, "mode": "o", "zmin": 2, "report": "abhscl"},
    ),
}
BEST_PARTNERS = """
    SELECT * FROM (SELECT left_item, right_item, lift FROM pairs
        UNION ALL SELECT right_item, left_item, lift FROM pairs)
    QUALIFY row_number() OVER (PARTITION BY left_item ORDER BY lift DESC) <= 5"""


def report(case, contenders, **options):
    times = race(contenders, **{"rounds": 3, "seconds": 1.5} | options)
    ours = times.pop("fpcore")
    peer = min(times, key=times.get)
    row(*case, 1000 * ours, f"{peer} {1000 * times[peer]:.0f}", judge(" through ".join(case), times[peer] / ours, 1))


def sources(lines, folder, both):
    """Each interface as fpcore reads it, and as a peer gets an Arrow table from it."""
    arrow_csv.write_csv(lines, text := folder / "lines.csv")
    parquet.write_table(lines, columnar := folder / "lines.parquet")
    frame, polars_frame = lines.to_pandas(), pl.from_arrow(lines)

    def fetch(db):
        with db.adbc() as connection, connection.cursor() as cursor:
            cursor.execute("SELECT order_id, sku FROM order_lines")
            return cursor.fetch_arrow_table()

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


def with_pyfim(lists, arguments):
    return {
        f"pyfim {variant.__name__}": lambda variant=variant: len(variant(lists(), supp=-MIN_COUNT, **arguments))
        for variant in (fim.fpgrowth, fim.eclat)
    }


def reading(interfaces):
    for interface, (read, fetch) in interfaces.items():
        pairs = {"fpcore": lambda read=read: len(read().pairs(min_count=MIN_COUNT))}
        report(("pairs", interface), pairs | {"SciPy": lambda fetch=fetch: len(peers.scipy_pairs(fetch(), MIN_COUNT))})
        for feature, (method, ours, theirs) in SEARCHES.items():
            mine = {
                "fpcore": lambda read=read, method=method, ours=ours: len(
                    getattr(read(), method)(min_count=MIN_COUNT, **ours)
                )
            }
            report(
                (feature, interface), mine | with_pyfim(lambda fetch=fetch: data.to_lists(fetch()), theirs), seconds=0.8
            )


def features(lines, folder):
    read, lists = partial(fpcore.from_frame, lines, **ROLES), data.to_lists(lines)
    counts = partial(peers.scipy_pairs, lines, MIN_COUNT)
    report(
        ("per_item", "Arrow"),
        {
            "fpcore": lambda: len(read().pairs(min_count=MIN_COUNT, per_item=5, rank_by="lift")),
            "SciPy + DuckDB": lambda: len(duckdb.from_arrow(counts()).query("pairs", BEST_PARTNERS).to_arrow_table()),
        },
    )
    report(
        ("top pairs", "Arrow"),
        {
            "fpcore": lambda: len(read().pairs(top=100)),
            "SciPy": lambda: len(counts().sort_by([("support_count", "descending")])[:100]),
        },
    )
    report(
        ("summary", "Arrow"),
        {"fpcore": lambda: read().summary() and None, "SciPy": lambda: peers.scipy_pairs(lines, 2) and None},
    )
    sizes = lines.group_by("order_id").aggregate([("sku", "count_distinct")])
    report(
        ("filter, pairs", "Arrow"),
        {
            "fpcore": lambda: len(read().filter(max_basket_size=50).pairs(min_count=MIN_COUNT)),
            "SciPy": lambda: len(
                peers.scipy_pairs(
                    lines.join(sizes.filter(pc.field("sku_count_distinct") <= 50), "order_id", join_type="left semi"),
                    MIN_COUNT,
                )
            ),
        },
    )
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


def writing(lines, folder, both):
    """Writing is timed with the mining, since no one writes a result that they did not mine."""
    read = partial(fpcore.from_frame, lines, **ROLES)
    writers = {
        "csv": lambda pairs, path: pl.from_arrow(pairs).write_csv(path),
        "jsonl": lambda pairs, path: pl.from_arrow(pairs).write_ndjson(path),
        "parquet": parquet.write_table,
    }
    for ending, write in writers.items():
        path = folder / f"out.{ending}"
        ours = {"fpcore": lambda path=path: read().pairs(min_count=10).to_file(path)}
        report(
            ("pairs", f"to .{ending}"),
            ours | {"SciPy": lambda write=write, path=path: write(peers.scipy_pairs(lines, 10), path)},
        )
    path = folder / "out.xlsx"
    report(
        ("pairs", "to .xlsx"),
        {
            "fpcore": lambda: read().pairs(min_count=MIN_COUNT).to_file(path),
            "SciPy": lambda: pl.from_arrow(peers.scipy_pairs(lines, MIN_COUNT)).write_excel(path) and None,
        },
    )

    def their_rules(db):
        rules = pd.DataFrame(fim.fpgrowth(data.to_lists(lines), supp=-MIN_COUNT, **SEARCHES["rules"][2]))
        rules[1] = rules[1].map(json.dumps)
        with db.adbc() as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("item_pairs", pa.table(rules))
            connection.commit()
        return len(rules)

    for db in both:
        ours = {
            "fpcore": lambda db=db: (
                read().rules(min_count=MIN_COUNT, min_confidence=0.5).to_sql(db.url, "item_pairs").rows_written
            )
        }
        report(("rules", f"to {db.name}"), ours | {"pyfim + ADBC": partial(their_rules, db)}, before=db.drop_pairs)


# A peer's script imports only what it uses. All take the source as their argument.
SCIPY = """
b, i = (lines[name].dictionary_encode().combine_chunks() for name in ("order_id", "sku"))
X = sparse.csr_array((np.ones(len(lines), np.int32), (b.indices.to_numpy(), i.indices.to_numpy()))); X.data[:] = 1
C = (X.T @ X).tocoo(); keep = (C.data >= {n}) & (C.row > C.col)
pairs = pa.table([i.dictionary.take(C.row[keep]), i.dictionary.take(C.col[keep]), C.data[keep]], ["a", "b", "n"])
"""
IMPORTS = "import sys, numpy as np, pyarrow as pa; from scipy import sparse\n"
FILE_SCRIPT = (
    IMPORTS
    + "from pyarrow import csv; lines = csv.read_csv(sys.argv[1])"
    + SCIPY
    + "csv.write_csv(pairs, sys.stdout.buffer)"
)
TABLE_SCRIPT = (
    IMPORTS + "import adbc_driver_{driver}.dbapi as adbc\n"
    "db = adbc.connect(sys.argv[1].removeprefix('sqlite:///')); cursor = db.cursor()\n"
    "cursor.execute('SELECT order_id, sku FROM order_lines'); lines = cursor.fetch_arrow_table()"
    + SCIPY + "cursor.adbc_ingest('item_pairs', pairs); db.commit(); cursor.close(); db.close()"
)  # fmt: skip
PYFIM_SCRIPT = """
import csv, sys, fim
baskets = {{}}
for order, item in list(csv.reader(open(sys.argv[1])))[1:]: baskets.setdefault(order, []).append(item)
csv.writer(sys.stdout).writerows(fim.fpgrowth(baskets.values(), supp=-{n}, **{arguments}))
"""


def process(*arguments):
    return lambda: subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True) and None


def commands(size, lines, folder, both, n):
    arrow_csv.write_csv(lines, path := folder / "command.csv")
    options = ["--basket", "order_id", "--item", "sku", "--min-count", n]
    command = partial(process, "-m", "fpcore")
    report(
        (f"pairs, {size}", "the command, CSV"),
        {"fpcore": command("pairs", path, *options), "SciPy": process("-c", FILE_SCRIPT.format(n=n), path)},
    )
    script = PYFIM_SCRIPT.format(n=n, arguments=SEARCHES["rules"][2])
    report(
        (f"rules, {size}", "the command, CSV"),
        {"fpcore": command("rules", path, *options, "--min-confidence", 0.5), "pyfim": process("-c", script, path)},
    )
    for db in both:
        db.load(lines)
        script = TABLE_SCRIPT.format(n=n, driver="sqlite" if db.name == "SQLite" else "postgresql")
        ours = command("pairs", db.url, "--table", "order_lines", "--into", "item_pairs", *options)
        report(
            (f"pairs, {size}", f"the command, {db.name}"),
            {"fpcore": ours, "Arrow script": process("-c", script, db.url)},
            before=db.drop_pairs,
            seconds=3,
        )


def run():
    table(f"The sweep: {ROWS:,} generated rows (milliseconds)", "Feature", "Through", "fpcore", "Best peer", "Ratio")
    lines = data.generate(ROWS, ITEMS, seed=SEED, shuffle=True, text=True)
    with databases.both() as both, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reading(sources(lines, folder, both))
        features(lines, folder)
        writing(lines, folder, both)
        commands("cold", lines, folder, both, MIN_COUNT)
        commands("100 rows, cold", data.generate(100, 30, seed=SEED, text=True), folder, both, 3)
