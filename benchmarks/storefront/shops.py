"""The shops that the storefront's benchmarks mine."""

from datetime import timedelta
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv as arrow_csv

import fpcore
from benchmarks import data

#: The sets that have no times are taken to span this many days, in the order of their lines.
DAYS = 150
HELD_OUT = timedelta(days=14)
TIMED = ["online_retail", "retail", "BMS-WebView-1"]


@cache
def timed_lines(name):
    """A public set as order_id, sku and time. Returns and free lines are left out of online_retail."""
    if name == "online_retail":
        options = arrow_csv.ConvertOptions(
            column_types={"InvoiceNo": pa.string(), "StockCode": pa.string()},
            timestamp_parsers=[arrow_csv.ISO8601, "%m/%d/%Y %H:%M"],
        )
        table = arrow_csv.read_csv(data.public("online_retail.csv.gz"), convert_options=options)
        sales = table.filter((pc.field("Quantity") > 0) & (pc.field("UnitPrice") > 0))
        return sales.select(["InvoiceNo", "StockCode", "InvoiceDate"]).rename_columns(["order_id", "sku", "time"])
    return with_times(data.lines(name))


def with_times(lines):
    orders = lines["order_id"].to_numpy()
    share = (orders - orders.min()) / (orders.max() - orders.min())
    return lines.append_column("time", pa.array((share * DAYS * 86_400).astype(np.int64), pa.timestamp("s")))


def baskets_of(lines):
    return fpcore.from_frame(
        lines, basket="order_id", item="sku", time="time" if "time" in lines.column_names else None
    )


@cache
def by_length():
    """Order lines in short, long and very long baskets. The very long ones are the short ones by household."""
    short = data.generate(1_500_000, 68_000, seed=3)
    households = short.set_column(0, "order_id", pa.array(short["order_id"].to_numpy() % 2500))
    return {"short": short, "long": data.lines("online_retail"), "very long": households}
