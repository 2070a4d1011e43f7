"""From a table of order lines to a new pairs table."""

from functools import partial

import sqlalchemy as sa

import fpcore
from benchmarks import data, databases, peers
from benchmarks.timing import apart, beside, measured, race, row, table

#: The data, the minimum count, and the targets against the Arrow script, pandas and the self-join.
CASES = [("online_retail", 100, (2, 10, 25)), ("retail", 20, (2, 10, 25)), ("retail", 3, (1, 8, None))]
PEERS = {"Arrow script": peers.arrow_script, "pandas": peers.pandas_script, "self-join": peers.self_join}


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


def run():
    stages = []
    table("Table to table (seconds)", "Data, minimum count", "Rows", "Database", "Pairs", "fpcore", *PEERS)
    with databases.both() as both:
        for name, min_count, targets in CASES:
            for order, arrange in (("in order", lambda lines: lines), ("shuffled", data.shuffled)):
                for db in both:
                    db.load(arrange(data.lines(name)))
                    reports = []
                    contenders = {
                        "fpcore": lambda db=db, reports=reports, n=min_count: (
                            reports.append(job(db, n)) or reports[-1].rows_written
                        )
                    }
                    contenders |= {
                        peer: partial(PEERS[peer], db, min_count)
                        for peer, target in zip(PEERS, targets, strict=True)
                        if target
                    }
                    times = race(contenders, db.drop_pairs, rounds=9, seconds=3)
                    case = [f"{name}, {min_count}", order, db.name]
                    ratios = [
                        target and beside(f"{peer}, {case}", times[peer], times["fpcore"], target)
                        for peer, target in zip(PEERS, targets, strict=True)
                    ]
                    row(*case, reports[0].rows_written, times["fpcore"], *ratios)
                    db.drop_pairs()
                    peak = apart(peak_bytes, db, min_count)
                    rerun = race({"rerun": partial(rows_written, db, min_count)}, rounds=3)["rerun"]
                    best = min(reports, key=lambda report: sum(report.seconds.values()))
                    stages.append(
                        [
                            *case,
                            *(round(1000 * seconds) for seconds in best.seconds.values()),
                            round(1000 * rerun),
                            round(peak / 2**20),
                        ]
                    )
    table(
        "Where fpcore's time goes (milliseconds)",
        "Data, minimum count",
        "Rows",
        "Database",
        "Read",
        "Encode",
        "Build",
        "Mine",
        "Write",
        "Whole rerun",
        "Peak MB",
    )
    for cells in stages:
        row(*cells)
