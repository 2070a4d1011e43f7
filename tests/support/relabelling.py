"""Order lines with customers, and a null for them that keeps every habit and removes every link across customers."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

#: Items are swapped only with others of this many that have neighbouring counts.
RUN = 50
ROLES = {"basket": "order_id", "item": "sku", "customer": "customer"}


def codes_of(column):
    """Each value's place in sorted order."""
    return pc.rank(column, tiebreaker="dense").to_numpy().astype(np.int64) - 1


def public_lines(folder, name):
    """A public set's known customers, as integers. `is_later` marks about the later half of the lines."""
    if name == "online_retail":
        options = csv.ConvertOptions(column_types={"InvoiceNo": pa.string()})
        rows = csv.read_csv(folder / "online_retail.csv.gz", convert_options=options)
        rows = rows.filter((pc.field("Quantity") > 0) & pc.field("CustomerID").is_valid())
        customer, item, order = (codes_of(rows[column]) for column in ("CustomerID", "StockCode", "InvoiceNo"))
    else:
        rows = csv.read_csv(folder / "customers" / f"{name}.csv.gz")
        customer, item, order = (codes_of(column) for column in (rows["customer"], rows["item"], rows.columns[1]))
    keys = customer * (order.max() + 1) + order
    return pa.table({"order_id": keys, "sku": item, "customer": customer, "is_later": order > np.median(order)})


def relabelled(lines, seed):
    """The lines, with the items shuffled within their runs, anew for each customer."""
    items, customers = lines["sku"].to_numpy(), lines["customer"].to_numpy()
    by_count = np.argsort(-np.bincount(items), kind="stable")
    runs, places = np.divmod(np.argsort(by_count)[items], RUN)
    n_runs = runs.max() + 1
    shuffles, shuffle_of_line = np.unique(customers * n_runs + runs, return_inverse=True)
    keys = np.random.default_rng(seed).random((len(shuffles), RUN), np.float32)
    keys[(shuffles % n_runs * RUN)[:, None] + np.arange(RUN) >= len(by_count)] = np.inf  # The last run is short.
    return lines.set_column(1, "sku", pa.array(by_count[runs * RUN + np.argsort(keys)[shuffle_of_line, places]]))


def findings(lines, read, min_count=10):
    """How many pairs each method gives at `max_q=0.05`. `read` makes baskets of some lines."""
    baskets, is_later = read(lines), pc.field("is_later")
    changes = read(lines.filter(is_later)).compare(read(lines.filter(~is_later)), min_count=min_count, max_q=0.05)
    return {
        "pairs": len(baskets.pairs(min_count=min_count, max_q=0.05)),
        "avoided_pairs": len(baskets.avoided_pairs()),
        "compare": len(changes),
    }
