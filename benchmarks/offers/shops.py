"""Shops whose customers are known, as tables of customer, basket, time and item."""

from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd

import fpcore
from benchmarks import data

MONTH, DAY = timedelta(days=28), timedelta(days=1)
#: What each set holds out. Where there are only order numbers, a day stands for an order, so that is the last basket.
WITHIN = {"online_retail": MONTH, "tafeng": DAY, "coop100": MONTH, "carbo": DAY, "groceries_members": MONTH}
_END = pd.Timestamp("2026-01-01")


@cache
def lines(name):
    if name == "online_retail":
        rows = pd.read_csv(data.public("online_retail.csv.gz"), dtype={"InvoiceNo": str, "StockCode": str})
        names = {"CustomerID": "customer", "InvoiceNo": "basket", "InvoiceDate": "time", "StockCode": "item"}
        rows = rows[(rows.Quantity > 0) & rows.CustomerID.notna()].rename(columns=names)
        rows["time"] = pd.to_datetime(rows.time).groupby(rows.basket).transform("min")
    else:
        rows = pd.read_csv(data.public(f"customers/{name}.csv.gz"))
        if "order_number" in rows:
            orders_ago = rows.groupby("customer").order_number.rank(method="dense", ascending=False) - 1
            rows["time"] = _END - pd.to_timedelta(orders_ago, "D")
        else:
            rows["time"] = pd.to_datetime(rows.date)
        rows["basket"] = rows.groupby(["customer", "basket" if "basket" in rows else "time"]).ngroup()
    numbered = {column: pd.factorize(rows[column], sort=True)[0] for column in ("customer", "basket", "item")}
    return pd.DataFrame(numbered | {"time": rows.time.to_numpy()}).drop_duplicates()


def generate(n_customers, lines_each=20, n_items=20_000):
    """A year of `data.generate`'s orders, among customers who take a third of their lines from six favourites."""
    rng, orders = np.random.default_rng(0), data.generate(n_customers * lines_each, n_items)
    items = (orders["sku"].to_numpy() - 10**5).astype(np.int32)
    # Its orders have ten lines on average, and each is cut in two.
    baskets = ((orders["order_id"].to_numpy() - 10**6) * 2 + rng.integers(2, size=len(items))).astype(np.int32)
    n_baskets = baskets.max() + 1
    customers = rng.permutation(np.arange(n_baskets, dtype=np.int32) % n_customers)[baskets]
    favourites = rng.choice(items, (n_customers, 6))[customers, rng.integers(6, size=len(items))]
    items = np.where(rng.random(len(items)) < 1 / 3, favourites, items)
    times = _END.to_datetime64() - rng.integers(365 * 86_400, size=n_baskets).astype("timedelta64[s]")
    return pd.DataFrame({"customer": customers, "basket": baskets, "item": items, "time": times[baskets]})


def baskets_of(rows):
    return fpcore.from_frame(rows, basket="basket", item="item", time="time", customer="customer")


def split(rows, within):
    is_late = rows.time > rows.time.max() - within
    return rows[~is_late], rows[is_late]
