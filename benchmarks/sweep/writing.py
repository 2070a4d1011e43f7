"""Each way to write. It is timed with the mining, since no one writes a result that they did not mine."""

import json
from datetime import datetime, timedelta
from functools import partial

import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import parquet

import fpcore
from benchmarks import data, databases
from benchmarks.sweep import scripts
from benchmarks.sweep.cases import COLUMNS, ROLES, SEED, each_size, order_lines, report

#: The threshold is divided by this to give many rows, so that the writing shows.
MANY_ROWS = 6
ROWS_PER_LISTED_ITEM = 23
#: The checks may make a write take this many times as long, and whole lists must be this many times as quick as rows.
MOST_COST, LISTS_GAIN = 1.4, 4

#: For each ending, what divides the threshold, and the peer's writer. Workbooks and pages are too slow for many rows.
FILES = {
    "csv": (MANY_ROWS, lambda pairs, path: pl.from_arrow(pairs).write_csv(path)),
    "jsonl": (MANY_ROWS, lambda pairs, path: pl.from_arrow(pairs).write_ndjson(path)),
    "parquet": (MANY_ROWS, parquet.write_table),
    "xlsx": (1, lambda pairs, path: pl.from_arrow(pairs).write_excel(path)),
    "html": (1, lambda pairs, path: pairs.to_pandas().to_html(path)),
}


def to_file(lines, path, min_count, write):
    def ours():
        fpcore.from_frame(lines, **ROLES).pairs(min_count=min_count).to_file(path)

    def theirs():
        write(scripts.pairs(lines, min_count), path)

    return {"fpcore": ours, "SciPy": theirs}


def to_table(lines, db, min_count):
    def ours():
        rules = fpcore.from_frame(lines, **ROLES).rules(min_count=min_count, min_confidence=0.5)
        return rules.to_sql(db.url, "item_pairs").rows_written

    def theirs():
        rules = pd.DataFrame(scripts.rules(lines, min_count))
        left_side = 1  # pyfim gives the right item first.
        rules[left_side] = rules[left_side].map(json.dumps)
        scripts.load(db.url, {"rules": pa.table(rules)})
        return len(rules)

    return {"fpcore": ours, "pyfim + ADBC": theirs}


def checks_and_lists(size, both):
    """Partners in place of last night's, 630,000 at the large size.

    The peer is our own write of those rows, with no check.
    """
    lines = data.generate(size.rows, size.rows // ROWS_PER_LISTED_ITEM, seed=SEED, text=True)
    lines = lines.append_column("ordered_at", pa.repeat(datetime.now(), len(lines)))
    partners = fpcore.from_frame(lines, **ROLES, time="ordered_at").partners(10)
    every_check = fpcore.Checks(max_drop=0.3, max_churn=0.6, max_filled=0.9, fresh_within=timedelta(days=1))

    def write(result, db, table, checks):
        result.to_sql(db.url, table, log="fpcore_runs", checks=checks)

    for db in both:
        unchecked = partial(write, partners, db, f"also_bought_{size.rows}", False)
        checked = partial(write, partners, db, f"also_bought_{size.rows}", every_check)
        lists = partial(write, partners.as_lists(), db, f"lists_{size.rows}", False)
        unchecked()
        lists()
        options = {"rounds": 3, "seconds": 4, "before": partial(db.run, *["VACUUM"] if db.name == "Postgres" else [])}
        report(f"all checks, to {db.name}", size, {"fpcore": checked, "none": unchecked}, 1 / MOST_COST, **options)
        report(
            f"as_lists, to {db.name}", size, {"fpcore": lists, "rows": unchecked}, size.target(LISTS_GAIN), **options
        )


def run():
    with databases.both() as both:
        for size in each_size("Writing", *COLUMNS):
            lines = order_lines(size)
            for ending, (divisor, write) in FILES.items():
                min_count = max(size.min_count // divisor, 2)
                report(f"pairs to .{ending}", size, to_file(lines, f"out.{ending}", min_count, write))
            for db in both:
                report(f"rules to {db.name}", size, to_table(lines, db, size.min_count), before=db.drop_pairs)
            checks_and_lists(size, both)
