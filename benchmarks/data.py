"""The public data sets, and a seeded generator of order lines."""

import csv
import gzip
import os
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

FOLDER = Path(os.environ.get("FPCORE_DATA", Path(__file__).parents[2] / "shared" / "data"))

#: A high and a low minimum count for each public set.
THRESHOLDS = {
    "chess": (2200, 1600),
    "mushroom": (1600, 400),
    "connect": (60_000, 48_000),
    "retail": (100, 5),
    "T10I4D100K": (500, 20),
    "BMS-WebView-1": (60, 36),
    "groceries": (10, 3),
    "online_retail": (200, 80),
}


def public(name):
    if not (FOLDER / name).exists():
        sys.exit(f"This suite needs {name} in {FOLDER}. Set FPCORE_DATA: see docs/benchmarks.md.")
    return FOLDER / name


@cache
def lines(name):
    """A public set as a table of order_id and sku, in basket order."""
    if name == "online_retail":
        options = arrow_csv.ConvertOptions(
            column_types={"InvoiceNo": pa.string()}, include_columns=["InvoiceNo", "StockCode"]
        )
        return arrow_csv.read_csv(public("online_retail.csv.gz"), convert_options=options).rename_columns(
            ["order_id", "sku"]
        )
    baskets = pa.array(lists(name))
    return pa.table({"order_id": pc.list_parent_indices(baskets), "sku": baskets.flatten()})


def lists(name):
    """A public set as Python lists."""
    if name == "online_retail":
        return to_lists(lines(name))
    if name == "groceries":
        with public("files/groceries.csv").open() as file:
            return [[item.strip() for item in basket] for basket in csv.reader(file)]
    with gzip.open(public(f"fimi/{name}.dat.gz"), "rt") as file:
        return [list(map(int, line.split())) for line in file]


def to_lists(table):
    return table.group_by("order_id", use_threads=False).aggregate([("sku", "distinct")])["sku_distinct"].to_pylist()


def shuffled(table):
    return table.take(np.random.default_rng(0).permutation(len(table)))


def generate(n_rows, n_items=50_000, *, seed=0, shuffle=False, text=False):
    """Order lines with long-tailed items, purchases that go together, and a few wholesale orders.

    Each order has a theme, and takes about half of its lines from that theme's eight items.
    """
    rng = np.random.default_rng(seed)
    sizes = rng.geometric(0.1, n_rows // 8 + 10)
    sizes[rng.random(len(sizes)) < 1e-4] = 800
    sizes = sizes[: np.searchsorted(np.cumsum(sizes), n_rows) + 1]
    orders = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[:n_rows]

    def long_tailed(n, size):  # rank r has a chance proportional to 1 / (r + 20)
        return (20 * (1 + n / 20) ** rng.random(size, np.float32) - 20).astype(np.int32).clip(0, n - 1)

    themes = long_tailed(n_items, 8 * max(n_items // 10, 1))
    from_theme = themes[
        8 * long_tailed(len(themes) // 8, len(sizes))[orders] + rng.integers(8, size=n_rows, dtype=np.int32)
    ]
    items = np.where(rng.random(n_rows, np.float32) < 0.5, from_theme, long_tailed(n_items, n_rows))
    order = rng.permutation(n_rows) if shuffle else slice(None)
    columns = {
        "order_id": orders[order].astype(np.int64) + 10**6,
        "sku": rng.permutation(n_items)[items[order]] + 10**5,
    }
    table = pa.table(columns)
    return as_text(table) if text else table


def as_text(table):
    prefixed = (
        pc.binary_join_element_wise(prefix, column.cast(pa.string()), "")
        for prefix, column in zip(("ORD-", "SKU-"), table.columns, strict=True)
    )
    return pa.table(list(prefixed), table.column_names)
