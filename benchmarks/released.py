"""The same jobs on this tree and on the last release, in turns.

FPCORE_BENCH_RELEASE names a folder that holds the release's `fpcore` package, built. Its dependencies must be installed
too. Run as a script, this file times one job with whichever fpcore it finds, and so uses only what both have.
"""

import compileall
import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

import fpcore

ROOT = Path(__file__).parents[1]
ROLES = {"basket": "order_id", "item": "sku"}
TURNS, SECONDS_A_TURN = 2, 0.7
CARTS = 20_000
#: No job may be slower than this share of the release's speed.
LEAST_RATIO = 0.9


def write_pairs(url, min_count, table):
    fpcore.read_sql(url, "order_lines", **ROLES).pairs(min_count=int(min_count)).to_sql(url, table)


def table_job(url, min_count):
    """Each run makes a table of its own, so that none pays for the dead rows of another."""
    return lambda: write_pairs(url, min_count, f"pairs_{time.time_ns()}")


def rerun_job(url, min_count):
    """The table is new for each turn, so that both sides meet as many dead rows."""
    job = partial(write_pairs, url, min_count, f"pairs_{time.time_ns()}")
    job()
    return job


def lists_job(name, method, arguments):
    from benchmarks import data

    lists, arguments = data.lists(name), eval(f"dict({arguments})")
    return lambda: getattr(fpcore.from_lists(lists), method)(**arguments)


def file_job(path, *columns):
    return lambda: fpcore.read_file(path, **dict(zip(ROLES, columns, strict=False))).pairs(min_count=100)


def command_job(path):
    command = [sys.executable, "-P", "-m", "fpcore", "pairs", path, "--min-count", "100"]
    return lambda: subprocess.run(command, capture_output=True, check=True)


def carts_job():
    """`head` gives a new result, so each run builds its index."""
    from benchmarks import data

    lists = data.lists("retail")
    rules, carts = fpcore.from_lists(lists).rules(min_count=9, min_confidence=0.5), lists[-CARTS:]
    return lambda: rules.head(len(rules)).recommend(fpcore.from_lists(carts))


def segments_job(method, arguments):
    """A million lines in 10,000 segments. Baskets have six lines, since the release refuses rules for long ones."""
    from benchmarks import data

    orders = np.arange(1_000_000) // 6
    lines = pa.table({"order_id": orders, "sku": data.generate(len(orders))["sku"], "store": orders % 10_000})
    return partial(getattr(fpcore.from_frame(lines, **ROLES, by="store"), method), **eval(f"dict({arguments})"))


def best_seconds(work):
    times = []
    while len(times) < 3 or sum(times) < SECONDS_A_TURN:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return min(times)


def side_by_side(release, job, *arguments, turns=TURNS):
    """The best seconds of the release, and of this tree."""
    from benchmarks.data import FOLDER

    command = [sys.executable, "-P", "-W", "ignore", __file__, job.__name__, *map(str, arguments)]
    times = {release: [], ROOT: []}
    for _ in range(turns):
        for folder, taken in times.items():
            environment = os.environ | {
                "PYTHONPATH": os.pathsep.join([str(folder), str(ROOT)]),
                "FPCORE_DATA": str(FOLDER),
            }
            taken.append(float(subprocess.run(command, env=environment, stdout=subprocess.PIPE, check=True).stdout))
    return min(times[release]), min(times[ROOT])


def run():
    from benchmarks import data, databases
    from benchmarks.timing import geometric_mean, judge, row, table

    if not (release := os.environ.get("FPCORE_BENCH_RELEASE")):
        print("\nSkipped the comparison with the last release: set FPCORE_BENCH_RELEASE to its folder.")
        return
    compileall.compile_dir(Path(release, "fpcore"), quiet=1)
    ratios = []

    def compare(title, job, *arguments):
        before, now = side_by_side(release, job, *arguments)
        ratios.append(before / now)
        row(title, 1000 * before, 1000 * now, judge(f"{title}, against the release", ratios[-1], LEAST_RATIO))

    table("Against the last release (milliseconds)", "Job", "Release", "Now", "Times as fast")
    with databases.both() as both:
        for db in both:
            for name, min_count in [("online_retail", 100), ("retail", 20), ("retail", 3)]:
                db.load(data.lines(name))
                compare(f"{db.name} table to table, {name} at {min_count}", table_job, db.url, min_count)
            compare(f"{db.name} rerun, retail at 3", rerun_job, db.url, 3)
    for name in ("chess", "retail", "online_retail"):
        count = f"min_count={data.THRESHOLDS[name][name != 'chess']}"
        compare(f"pairs, {name}", lists_job, name, "pairs", count)
        compare(f"counting, {name}", lists_job, name, "count_itemsets", count)
        for kind in ("all", "closed", "maximal"):
            compare(f"{kind} itemsets, {name}", lists_job, name, "itemsets", f"{count}, kind={kind!r}")
        compare(f"rules, {name}", lists_job, name, "rules", f"{count}, min_confidence=0.8")
    compare("CSV of order lines", file_job, data.public("online_retail.csv.gz"), "InvoiceNo", "StockCode")
    compare("one basket a line", file_job, data.public("fimi/retail.dat.gz"))
    compare("the command, cold", command_job, data.public("files/groceries.csv"))
    compare(f"{CARTS:,} carts against retail's rules", carts_job)
    geometric_mean("against the release", ratios, 1)


if __name__ == "__main__":
    print(best_seconds(globals()[sys.argv[1]](*sys.argv[2:])))
