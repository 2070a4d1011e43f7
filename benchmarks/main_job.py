"""Times the main job, from a table of order lines to a new pairs table, on Postgres and SQLite."""

from functools import partial
from itertools import product

import sqlalchemy as sa

import fpcore
from benchmarks import data, databases, peers
from benchmarks.timing import apart, beside, geometric_mean, measured, race, row, table

#: Each case is the data, the minimum count, and the target against each of `PEERS`. None leaves that peer out.
CASES = [("online_retail", 100, (2, 10, 25)), ("retail", 20, (2, 10, 25)), ("retail", 3, (1, 8, None))]
PEERS = {"Arrow script": peers.arrow_script, "pandas": peers.pandas_script, "self-join": peers.self_join}
ORDERS = {"in order": lambda lines: lines, "shuffled": data.shuffled}
#: The mean against the Arrow script covers the cases with at most this many pairs. Beyond it, writing is most of a job.
FEW_PAIRS = 100_000
CASE_COLUMNS = ["Data, minimum count", "Rows", "Database"]


def job(db, min_count, source="order_lines", basket="order_id", **options):
    baskets = fpcore.read_sql(db.url, source, basket=basket, item="sku", **options)
    return baskets.pairs(min_count=min_count).to_sql(db.url, "item_pairs")


def rows_written(*arguments, **options):
    return job(*arguments, **options).rows_written


def warm_up(db):
    """Import and connect, so that a fresh process measures only the job."""
    db.drop_pairs()
    job(db, 1, source=sa.text("SELECT * FROM order_lines LIMIT 200"))
    db.drop_pairs()


def peak_bytes(db, min_count):
    warm_up(db)
    return measured(lambda: job(db, min_count))[2]


def race_peers(db, case, min_count, targets):
    """Print the case's row against the peers, and return the report of fpcore's quickest run, and everyone's times."""
    reports = []

    def ours():
        reports.append(job(db, min_count))
        return reports[-1].rows_written

    target_of = dict(zip(PEERS, targets, strict=True))
    rivals = {peer: partial(script, db, min_count) for peer, script in PEERS.items() if target_of[peer]}
    times = race({"fpcore": ours, **rivals}, db.drop_pairs, rounds=9, seconds=3)
    ratios = [
        beside(f"{peer}, {case}", times[peer], times["fpcore"], target) if target else None
        for peer, target in target_of.items()
    ]
    row(*case, reports[0].rows_written, times["fpcore"], *ratios)
    return min(reports, key=lambda report: sum(report.seconds.values())), times


def costs(db, min_count, report):
    """The milliseconds of each stage and of a rerun over the existing table, and then the peak memory in MB."""
    db.drop_pairs()
    peak = apart(peak_bytes, db, min_count)
    rerun = race({"rerun": partial(rows_written, db, min_count)}, rounds=3)["rerun"]
    return [*(round(1000 * seconds) for seconds in (*report.seconds.values(), rerun)), round(peak / 2**20)]


def run():
    cost_rows, ratios = [], []
    table("Table to table (seconds)", *CASE_COLUMNS, "Pairs", "fpcore", *PEERS)
    with databases.both() as both:
        for (name, min_count, targets), (order, arrange), db in product(CASES, ORDERS.items(), both):
            db.load(arrange(data.lines(name)))
            case = [f"{name}, {min_count}", order, db.name]
            quickest, times = race_peers(db, case, min_count, targets)
            if quickest.rows_written <= FEW_PAIRS:
                ratios.append(times["Arrow script"] / times["fpcore"])
            cost_rows.append([*case, *costs(db, min_count, quickest)])
    geometric_mean(f"up to {FEW_PAIRS:,} pairs against the Arrow script", ratios, 3)
    stages = ["Read", "Encode", "Build", "Mine", "Write"]
    table("Where fpcore's time goes (milliseconds)", *CASE_COLUMNS, *stages, "Whole rerun", "Peak MB")
    for cells in cost_rows:
        row(*cells)
