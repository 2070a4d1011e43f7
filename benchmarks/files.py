"""From files and frames."""

import gzip
import subprocess
import sys
import tempfile
from pathlib import Path

import mlxtend.frequent_patterns as mlxtend
import pandas as pd
import pyarrow as pa
from mlxtend.preprocessing import TransactionEncoder
from pyarrow import csv as arrow_csv
from pyarrow import parquet

import fpcore
from benchmarks import data, peers
from benchmarks.timing import judge, race, row, table

COLUMNS = ["InvoiceNo", "StockCode"]
TYPES = dict.fromkeys(COLUMNS, pa.string())
MIN_COUNT = 100


def report(case, target, contenders):
    times = race(contenders, rounds=11)
    ours = times.pop("fpcore")
    best = min(times, key=times.get)
    row(
        case,
        1000 * ours,
        ", ".join(f"{peer} {1000 * seconds:.0f}" for peer, seconds in times.items()),
        judge(case, times[best] / ours, target),
    )


def from_file(case, path, target, read_with_arrow, duckdb_source):
    report(
        case,
        target,
        {
            "fpcore": lambda: len(
                fpcore.read_file(path, basket="InvoiceNo", item="StockCode").pairs(min_count=MIN_COUNT)
            ),
            "PyArrow + SciPy": lambda: len(
                peers.scipy_pairs(read_with_arrow().rename_columns(["order_id", "sku"]), MIN_COUNT)
            ),
            "DuckDB": lambda: len(
                peers.duckdb_pairs(f"(SELECT InvoiceNo AS order_id, StockCode AS sku FROM {duckdb_source})", MIN_COUNT)
            ),
        },
    )


def one_hot():
    lists = data.lists("groceries")
    encoder = TransactionEncoder().fit(lists)
    frame = pd.DataFrame(encoder.transform(lists), columns=encoder.columns_)
    support = 9.5 / len(frame)

    def theirs(miner):  # its confidence is a ratio of rounded supports, so its total differs slightly
        return lambda: (
            mlxtend.association_rules(miner(frame, support, use_colnames=True), min_threshold=0.5).empty or None
        )

    contenders = {
        "fpcore": lambda: len(
            fpcore.from_frame(frame).rules(min_support=support, min_confidence=0.5, max_right_size=None)
        )
    }
    report(
        "groceries, one-hot frame to rules",
        20,
        contenders | {"mlxtend fpgrowth": theirs(mlxtend.fpgrowth), "apriori": theirs(mlxtend.apriori)},
    )


def run():
    table("Files and frames (milliseconds)", "Case", "fpcore", "Peers", "Against the best")
    packed = data.public("online_retail.csv.gz")
    with tempfile.TemporaryDirectory() as folder:
        text, columnar = Path(folder, "lines.csv"), Path(folder, "lines.parquet")
        text.write_bytes(gzip.decompress(packed.read_bytes()))
        parquet.write_table(
            arrow_csv.read_csv(text, convert_options=arrow_csv.ConvertOptions(column_types=TYPES)), columnar
        )
        wanted = arrow_csv.ConvertOptions(column_types=TYPES, include_columns=COLUMNS)
        for case, path, target in (("CSV", text, 2), ("gzipped CSV", packed, 1)):
            source = f"read_csv('{path}', all_varchar = true)"
            from_file(
                f"online_retail, {case} to pairs",
                path,
                target,
                lambda path=path: arrow_csv.read_csv(path, convert_options=wanted),
                source,
            )
        from_file(
            "online_retail, Parquet to pairs",
            columnar,
            2,
            lambda: parquet.read_table(columnar, columns=COLUMNS),
            f"'{columnar}'",
        )

    for name, min_count in (("online_retail", MIN_COUNT), ("retail", 20)):
        frame = data.lines(name).to_pandas()
        contenders = {
            "fpcore": lambda frame=frame, n=min_count: len(
                fpcore.from_frame(frame, basket="order_id", item="sku").pairs(min_count=n).to_pandas()
            ),
            "fastapriori": lambda frame=frame, n=min_count: len(peers.fastapriori_pairs(frame, n)),
        }
        report(f"{name}, pandas frame to pairs", 3, contenders)
    one_hot()
    times = race(
        {
            "help": lambda: (
                subprocess.run([sys.executable, "-m", "fpcore", "--help"], capture_output=True, check=True) and None
            )
        }
    )
    row("`fpcore --help`", 1000 * times["help"], None, None)
