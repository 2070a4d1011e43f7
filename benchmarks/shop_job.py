"""Times the nightly job as shops run it: from orders joined to their lines, over last night's keyed table."""

from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import sqlalchemy as sa

import fpcore
from benchmarks import data, databases, peers
from benchmarks.storefront.lists import N, matrices, with_similaripy
from benchmarks.sweep.cases import COLUMNS, SIZES
from benchmarks.sweep.writing import checks_and_lists
from benchmarks.timing import beside, geometric_mean, race, row, table

JOIN = "SELECT o.id AS order_id, o.ordered_at, l.sku FROM orders o JOIN order_lines l ON l.order_id = o.id"
#: The minimum count for each number of lines, which leaves up to 100,000 pairs.
MIN_COUNTS = {1_500_000: 10, 9_000_000: 60}
#: The target for each job's mean, and for its worst case.
TARGETS = {"pairs": (2, 1.5), "partners": (1.5, 1.1)}
YEAR_SECONDS = 365 * 24 * 3600


def load(db, lines):
    """A year of orders with a primary key, and their lines with text codes and an index on the order."""
    ids = np.unique(lines["order_id"].to_numpy())
    times = pa.array(np.datetime64("2025-01-01", "s") + np.arange(len(ids)) * YEAR_SECONDS // len(ids))
    key_type, time_type = ("bigint", pa.timestamp("us")) if db.name == "Postgres" else ("integer", pa.string())
    db.run("DROP TABLE IF EXISTS orders", f"CREATE TABLE orders (id {key_type} PRIMARY KEY, ordered_at timestamp)")
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("orders", pa.table({"id": ids, "ordered_at": times.cast(time_type)}), mode="append")
        connection.commit()
    db.load(lines.set_column(1, "sku", data.as_text(lines)["sku"]))
    db.run("CREATE INDEX lines_of_order ON order_lines (order_id)")
    db.settle("orders")


def read(db):
    return fpcore.read_sql(db.url, sa.text(JOIN), basket="order_id", item="sku", time="ordered_at")


def similaripy_partners(lines):
    """Each item's best partners, ranked and in key order. No list is filled."""
    by_item, by_basket, items = matrices(lines)
    best = with_similaripy("cosine", by_item, by_basket).tocoo()
    others = (best.row != best.col) & (best.data > 0)
    left, right, score = best.row[others], best.col[others], best.data[others].astype(np.float64)
    order = np.lexsort((-score, pc.rank(items).to_numpy()[left]))
    left, right, score = left[order], right[order], score[order]
    starts = np.flatnonzero(np.diff(left, prepend=-1))
    rank = np.arange(1, len(left) + 1) - np.repeat(starts, np.diff(starts, append=len(left)))
    sizes = np.diff(by_item.indptr).astype(np.float64)
    columns = {"left_item": items.take(left), "rank": rank.astype(np.int32), "right_item": items.take(right)}
    columns |= {"score": score, "support_count": np.rint(score * np.sqrt(sizes[left] * sizes[right])).astype(np.int64)}
    return pa.table(columns | {"filled": np.zeros(len(left), np.bool_)}).filter(rank <= N)


def script(db, mine):
    """ADBC in, and then DELETE and ADBC's bulk load in one transaction. Like fpcore, it finds the latest time."""
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.execute(JOIN)
        lines = cursor.fetch_arrow_table()
        assert pc.max(lines["ordered_at"]).is_valid
        result = mine(lines)
        cursor.execute("DELETE FROM theirs")
        types = cursor.connection.adbc_get_table_schema("theirs") if db.name == "Postgres" else result.schema
        cursor.adbc_ingest("theirs", result.cast(types), mode="append")
        connection.commit()
    return len(result)


def tidy(db, *names):
    """Clear last night's dead rows away, as autovacuum does by the next night."""
    if db.name == "Postgres":
        db.run(f"VACUUM {', '.join(names)}")


def race_script(db, job, ours, theirs):
    """Return fpcore's rows, and its seconds and the script's. Both write over tables that fpcore made."""
    result = ours(read(db))
    for name in ("ours", "theirs"):
        db.run(f"DROP TABLE IF EXISTS {name}")
        result.to_sql(db.url, name)

    def checked(n_rows):
        return n_rows if job == "pairs" else None  # Only fpcore fills short lists.

    contenders = {
        "fpcore": lambda: checked(ours(read(db)).to_sql(db.url, "ours").rows_written),
        "script": lambda: checked(script(db, theirs)),
    }
    times = race(contenders, partial(tidy, db, "ours", "theirs"), rounds=3, seconds=6)
    return len(result), times["fpcore"], times["script"]


def run():
    ratios = {job: [] for job in TARGETS}
    table("From a join, over a keyed table (seconds)", "Job", "Lines", "Database", "Rows", "fpcore", "ADBC script")
    with databases.both() as both:
        for n_lines, min_count in MIN_COUNTS.items():
            lines = data.generate(n_lines)
            jobs = {
                "pairs": (
                    partial(fpcore.Baskets.pairs, min_count=min_count),
                    partial(peers.scipy_pairs, min_count=min_count),
                ),
                "partners": (partial(fpcore.Baskets.partners, n=N, rank_by="cosine"), similaripy_partners),
            }
            for db in both:
                load(db, lines)
                for job, miners in jobs.items():
                    n_rows, ours, theirs = race_script(db, job, *miners)
                    ratios[job].append(theirs / ours)
                    _, worst = TARGETS[job]
                    row(
                        job,
                        n_lines,
                        db.name,
                        n_rows,
                        ours,
                        beside(f"{job}, {n_lines:,}, {db.name}", theirs, ours, worst),
                    )
        for job, (mean, _) in TARGETS.items():
            print(f"\n{job.capitalize()}:", end="")
            geometric_mean(f"{job} from a join", ratios[job], mean)
        table("The write alone (milliseconds)", *COLUMNS)
        checks_and_lists(SIZES["large"], both)
