"""Each way to write. It is timed with the mining, since no one writes a result that they did not mine."""

import json
from functools import partial

import fim
import pandas as pd
import polars as pl
import pyarrow as pa
from pyarrow import parquet

import fpcore
from benchmarks import data, peers
from benchmarks.sweep.cases import MIN_COUNT, ROLES, SEARCHES, report

#: A low threshold gives many rows, so that the writing shows. The peers' workbooks and pages are too slow for it.
LOW_COUNT = 10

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
