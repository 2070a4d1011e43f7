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


def run(lines, folder, both):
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
