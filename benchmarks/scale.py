"""From a table to a pairs table at 1, 10 and 100 million rows. Each turn is a fresh process.

All sizes are loaded first and take turns, so that a slow spell of the machine does not pass for growth.
FPCORE_BENCH_ROWS=1e6,1e7 chooses other sizes, and FPCORE_BENCH_SHAPES=integer,text some of the shapes.
FPCORE_BENCH_PEER_ROWS=1e7 runs the peers only up to that size.
"""

import os
import resource
from collections import defaultdict
from contextlib import ExitStack
from typing import Any, NamedTuple

import pyarrow.compute as pc

import fpcore
from benchmarks import data, databases, peers
from benchmarks.main_job import warm_up
from benchmarks.timing import apart, beside, judge, measured, row, table

SIZES = [int(float(size)) for size in os.environ.get("FPCORE_BENCH_ROWS", "1e6,1e7,1e8").split(",")]
SHAPES = {
    "integer": {},
    "text, shuffled": {"text": True, "shuffle": True},
    "2M items": {"n_items": 2_000_000},
}
PEERS = {"Arrow script": peers.arrow_script, "DuckDB": peers.duckdb_script}
PEERS_UP_TO = float(os.environ.get("FPCORE_BENCH_PEER_ROWS", "inf"))
MEGABYTE = 1 << 20
PEER_MEMORY = 18 * 1024 * MEGABYTE
ROUNDS = 3
#: Above this many rows a peer takes a minute or more, and runs in the first round only.
PEERS_REPEAT_UP_TO = 2e7


class Turn(NamedTuple):
    outcome: Any
    seconds: float
    peak_bytes: int


def repeated(db, job):
    """The job's outcome, its best time in a few runs if it is short, and the first run's memory."""
    runs = []
    while len(runs) < 5 and sum(run.seconds for run in runs) < 2:
        db.drop_pairs()
        runs.append(Turn(*measured(job)))
    return runs[0]._replace(seconds=min(run.seconds for run in runs))


def ours(db, min_count):
    warm_up(db)

    def job():
        pairs = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku").pairs(min_count=min_count)
        pairs.to_sql(db.url, "item_pairs")
        return len(pairs), pairs.to_arrow().nbytes

    return repeated(db, job)


def theirs(peer, db, min_count):
    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
    try:
        return repeated(db, lambda: PEERS[peer](db, min_count))
    except MemoryError:
        return None


def load(both, size, shape):
    """Returns the bytes of the distinct keys and items."""
    lines = data.generate(size, **SHAPES[shape])
    for db in both:
        db.load(lines)
    return sum(pc.unique(column).nbytes for column in lines.columns)


def take_turns(dbs):
    """`dbs` has a database for each size. Returns each size's and contender's fastest run."""
    runs = defaultdict(list)
    for turn in range(ROUNDS):
        for size, db in dbs.items():
            min_count = max(size // 50_000, 2)
            runs[size, "fpcore"].append(mine := apart(ours, db, min_count))
            for peer in PEERS if size <= PEERS_UP_TO and (size <= PEERS_REPEAT_UP_TO or turn == 0) else ():
                if found := apart(theirs, peer, db, min_count, seconds=20 + 8 * mine.seconds):
                    runs[size, peer].append(found)
    return {key: min(found, key=lambda run: run.seconds) for key, found in runs.items()}


def report(shape, name, best, key_bytes):
    earlier = None
    for size in SIZES:
        case = f"{shape}, {size:,} rows, {name}"
        (n_pairs, result_bytes), seconds, peak = best[size, "fpcore"]
        growth = earlier and judge(f"growth, {case}", seconds / earlier, at_most=12)
        per_row = judge(f"bytes a row, {case}", (peak - key_bytes[size] - result_bytes) / size, at_most=20)
        cells = []
        for peer in PEERS if size <= PEERS_UP_TO else ():
            if found := best.get((size, peer)):
                assert found.outcome == n_pairs
                cells.append(
                    beside(f"{peer}, {case}", found.seconds, seconds, 2) + f", {found.peak_bytes // MEGABYTE:,}"
                )
            else:
                cells.append("gave up")
        row(
            shape, size, name, n_pairs, f"{seconds:.3g}, {peak // MEGABYTE:,}", growth, per_row.replace("x", ""), *cells
        )
        earlier = seconds


def run():
    table("Scale (seconds, peak MB)", "Keys", "Rows", "Database", "Pairs", "fpcore", "Growth", "Bytes a row", *PEERS)
    wanted = tuple(os.environ.get("FPCORE_BENCH_SHAPES", "").split(","))
    for shape in (shape for shape in SHAPES if shape.startswith(wanted)):
        with ExitStack() as stack:
            homes = {size: stack.enter_context(databases.both()) for size in SIZES}
            key_bytes = {size: apart(load, both, size, shape) for size, both in homes.items()}
            for dbs in zip(*homes.values(), strict=True):
                report(shape, dbs[0].name, take_turns(dict(zip(SIZES, dbs, strict=True))), key_bytes)
