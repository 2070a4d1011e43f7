"""Each way to write. It is timed with the mining, since no one writes a result that they did not mine."""

import json
from datetime import datetime, timedelta
from functools import partial

import fim
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import parquet

import fpcore
from benchmarks import data, peers
from benchmarks.sweep.cases import MIN_COUNT, ROLES, ROWS, SEARCHES, SEED, report

#: A low threshold gives many rows, so that the writing shows. The peers' workbooks and pages are too slow for it.
LOW_COUNT = 10
LISTED_ITEMS = 66_000
#: The checks may make a write take this many times as long, and whole lists must be this many times as quick as rows.
MOST_COST, LISTS_GAIN = 1.4, 4

#: For each ending, the threshold and the peer's writer.
FILES = {
    "csv": (LOW_COUNT, lambda pairs, path: pl.from_arrow(pairs).write_csv(path)),
    "jsonl": (LOW_COUNT, lambda pairs, path: pl.from_arrow(pairs).write_ndjson(path)),
    "parquet": (LOW_COUNT, parquet.write_table),
    "xlsx": (MIN_COUNT, lambda pairs, path: pl.from_arrow(pairs).write_excel(path)),
    "html": (MIN_COUNT, lambda pairs, path: pairs.to_pandas().to_html(path)),
}


def run(lines, folder, both):
    for ending, (min_count, write) in FILES.items():
        _to_file(lines, folder / f"out.{ending}", min_count, write)
    for db in both:
        contenders = {"fpcore": partial(_our_rules, lines, db), "pyfim + ADBC": partial(_their_rules, lines, db)}
        report(("rules", f"to {db.name}"), contenders, before=db.drop_pairs)
    checks_and_lists(both)


def checks_and_lists(both):
    """Some 630,000 partners, in place of last night's. The peer is our own write of those rows, with no check."""
    lines = data.generate(ROWS, LISTED_ITEMS, seed=SEED, text=True)
    lines = lines.append_column("ordered_at", pa.repeat(datetime.now(), len(lines)))
    partners = fpcore.from_frame(lines, **ROLES, time="ordered_at").partners(10)
    every_check = fpcore.Checks(max_drop=0.3, max_churn=0.6, max_filled=0.9, fresh_within=timedelta(days=1))

    def write(result, db, table, checks):
        result.to_sql(db.url, table, log="fpcore_runs", checks=checks)

    for db in both:
        unchecked = partial(write, partners, db, "also_bought", False)
        checked = partial(write, partners, db, "also_bought", every_check)
        lists = partial(write, partners.as_lists(), db, "also_bought_lists", False)
        unchecked()
        lists()
        options = {"seconds": 6, "before": partial(db.run, *["VACUUM"] if db.name == "Postgres" else [])}
        report(("all checks", f"to {db.name}"), {"fpcore": checked, "none": unchecked}, 1 / MOST_COST, **options)
        report(("as_lists", f"to {db.name}"), {"fpcore": lists, "rows": unchecked}, LISTS_GAIN, **options)


def _to_file(lines, path, min_count, write):
    def ours():
        fpcore.from_frame(lines, **ROLES).pairs(min_count=min_count).to_file(path)

    def theirs():
        write(peers.scipy_pairs(lines, min_count), path)

    report(("pairs", f"to {path.suffix}"), {"fpcore": ours, "SciPy": theirs})


def _our_rules(lines, db):
    rules = fpcore.from_frame(lines, **ROLES).rules(min_count=MIN_COUNT, min_confidence=0.5)
    return rules.to_sql(db.url, "item_pairs").rows_written


def _their_rules(lines, db):
    *_, pyfim_arguments = SEARCHES["rules"]
    rules = pd.DataFrame(fim.fpgrowth(data.to_lists(lines), supp=-MIN_COUNT, **pyfim_arguments))
    left_side = 1  # pyfim gives the right item first.
    rules[left_side] = rules[left_side].map(json.dumps)
    with db.adbc() as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("item_pairs", pa.table(rules))
        connection.commit()
    return len(rules)
