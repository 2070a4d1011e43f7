"""From a table to a pairs table at 1, 10 and 100 million rows. Each run is a fresh process.

FPCORE_BENCH_ROWS=1e6,1e7 chooses other sizes, and FPCORE_BENCH_SHAPES=integer,text some of the shapes.
FPCORE_BENCH_PEER_ROWS=1e7 runs the peers only up to that size.
"""

import os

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
PEER_MEMORY = 18 << 30


def ours(db, min_count):
    warm_up(db)

    def job():
        pairs = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku").pairs(min_count=min_count)
        pairs.to_sql(db.url, "item_pairs")
        return len(pairs), pairs.to_arrow().nbytes

    return measured(job)


def theirs(peer, db, min_count):
    import resource

    resource.setrlimit(resource.RLIMIT_DATA, (PEER_MEMORY, PEER_MEMORY))
    db.drop_pairs()
    try:
        return measured(lambda: PEERS[peer](db, min_count))
    except MemoryError:
        return None


def load(both, size, shape):
    """Returns the bytes of the distinct keys and items."""
    lines = data.generate(size, **SHAPES[shape])
    for db in both:
        db.load(lines)
    return sum(pc.unique(column).nbytes for column in lines.columns)


def run():
    table("Scale (seconds, peak MB)", "Keys", "Rows", "Database", "Pairs", "fpcore", "Growth", "Bytes a row", *PEERS)
    wanted = os.environ.get("FPCORE_BENCH_SHAPES", "").split(",")
    with databases.both() as both:
        for shape in (shape for shape in SHAPES if shape.startswith(tuple(wanted))):
            earlier = {}
            for size in SIZES:
                key_bytes, min_count = apart(load, both, size, shape), max(size // 50_000, 2)
                for db in both:
                    case = f"{shape}, {size:,} rows, {db.name}"
                    (n_pairs, result_bytes), seconds, peak = min(
                        (apart(ours, db, min_count) for _ in range(1 if size > 2e7 else 3)), key=lambda run: run[1]
                    )
                    growth = db.name in earlier and judge(f"growth, {case}", seconds / earlier[db.name], at_most=12)
                    per_row = judge(
                        f"bytes a row, {case}", (peak - key_bytes - result_bytes) / size, at_most=20
                    ).replace("x", "")
                    earlier[db.name] = seconds
                    cells = []
                    for peer in PEERS if size <= PEERS_UP_TO else ():
                        if found := apart(theirs, peer, db, min_count, seconds=10 + 6 * seconds):
                            assert found[0] == n_pairs
                            cells.append(beside(f"{peer}, {case}", found[1], seconds, 2) + f", {found[2] >> 20:,}")
                        else:
                            cells.append("gave up")
                    row(
                        shape, size, db.name, n_pairs, f"{seconds:.3g}, {peak >> 20:,}", growth or None, per_row, *cells
                    )
