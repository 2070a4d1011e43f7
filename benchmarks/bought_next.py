"""`followed_by` against DuckDB's self-join, `sequences` against effspm, and both on ten times the customers."""

import gzip
import time
from datetime import timedelta
from functools import cache, partial

import duckdb
import effspm
import numpy as np
import pyarrow as pa

import fpcore
from benchmarks import data
from benchmarks.timing import apart, geometric_mean, judge, measured, race, row, table

ROLES = {"item": "sku", "customer": "who", "time": "seen"}
MONTH = timedelta(days=30)
#: Each set's purchases, as `who`, `seen` and `sku`, and its threshold.
SHOPS = {
    "online_retail": (
        "online_retail.csv.gz",
        "SELECT CustomerID who, InvoiceDate::TIMESTAMP seen, StockCode sku FROM lines "
        "WHERE Quantity > 0 AND CustomerID IS NOT NULL",
        10,
    ),
    "tafeng": (
        "customers/tafeng.csv.gz",
        "SELECT customer who, TIMESTAMP '2001-01-01' + to_days(7 * order_number::INT) seen, item sku FROM lines",
        10,
    ),
}
#: A high and a low number of customers for each set.
THRESHOLDS = {"sign": (200, 100), "leviathan": (292, 150), "bms1": (60, 45), "quest_c10t2.5": (4000, 2500)}
#: The sixth, LargePrefixProjection, finds no pattern in these lists.
MINERS = ("HTMiner", "LargeHTMiner", "BTMiner", "LargeBTMiner", "PrefixProjection")
MOST_PEER_SECONDS = 20


def self_join(lines, within, least):
    """The counts alone, with no reverse count, median or chance."""
    limit = f"AND b.seen <= a.seen + INTERVAL {within.days} DAY" if within else ""
    query = f"""
        WITH bought AS (SELECT DISTINCT who, seen, sku FROM lines)
        SELECT a.sku, b.sku, count(DISTINCT a.who) AS customers
        FROM bought a JOIN bought b ON a.who = b.who AND b.seen > a.seen {limit}
        GROUP BY ALL HAVING customers >= {least}"""
    return len(duckdb.from_arrow(lines).query("lines", query).to_arrow_table())


def shop_lines(name):
    file, query, _ = SHOPS[name]
    return duckdb.read_csv(str(data.public(file)), sample_size=-1).query("lines", query).to_arrow_table()


def followers():
    table("followed_by (milliseconds)", "Data", "Within", "Rows", "fpcore", "DuckDB", "Ratio")
    ratios = []
    for name, (_, _, least) in SHOPS.items():
        lines = shop_lines(name)
        baskets = fpcore.from_frame(lines, **ROLES)
        for within in (MONTH, None):
            ours = partial(baskets.followed_by, within=within, min_customers=least)
            times = race({"fpcore": lambda ours=ours: len(ours()), "DuckDB": partial(self_join, lines, within, least)})
            ratios.append(times["DuckDB"] / times["fpcore"])
            limit = "30 days" if within else "no limit"
            row(name, limit, len(ours()), 1000 * times["fpcore"], 1000 * times["DuckDB"], f"{ratios[-1]:.1f}x")
    geometric_mean("followed_by against DuckDB", ratios, 20)


def calibration():
    """The items are shuffled among the lines, so that nothing follows anything but by chance."""
    columns = ("Data", "Median lift", "Of the 100 most expected", "Shuffles of 20 with a finding")
    table("followed_by within 30 days on shuffled items, among the pairs that are expected 10 times", *columns)
    for name in SHOPS:
        lines = shop_lines(name).sort_by([(column, "ascending") for column in ROLES.values()])
        medians, n_with_findings = [], 0
        for seed in range(20):
            skus = lines["sku"].take(np.random.default_rng(seed).permutation(len(lines)))
            baskets = fpcore.from_frame(lines.drop_columns("sku").append_column("sku", skus), **ROLES)
            found = baskets.followed_by(within=MONTH, min_customers=3).to_arrow()
            lifts = found["adjusted_lift"].to_numpy()
            expected = found["customers"].to_numpy() / lifts
            medians.append([np.median(lifts[expected >= 10]), np.median(lifts[np.argsort(-expected)[:100]])])
            n_with_findings += bool(found["q_value"].to_numpy().min() <= 0.05)
        spans = (f"{min(each):.3f} to {max(each):.3f}" for each in zip(*medians, strict=True))
        row(name, *spans, str(n_with_findings))


@cache
def histories(name):
    """Each customer's steps, each a list of items."""
    with gzip.open(data.public(f"sequences/{name}.spmf.gz"), "rt") as file:
        steps = (line.split("-2")[0].split("-1") for line in file)
        return [[sorted({int(item) + 1 for item in step.split()}) for step in each if step.split()] for each in steps]


def with_effspm(miner, name, least):
    """The seconds, and how many patterns of two items or more it found. A negative item opens a step."""
    lists = [[item if i else -item for step in each for i, item in enumerate(step)] for each in histories(name)]
    started = time.perf_counter()
    found = getattr(effspm, miner)(lists, least)["patterns"]
    return time.perf_counter() - started, sum(len(pattern) > 1 for pattern in found)


def patterns():
    table("sequences (milliseconds)", "Data", "Customers", "Patterns", "fpcore", "effspm's best", "Ratio")
    ratios = []
    for name, thresholds in THRESHOLDS.items():
        steps = ((who, day, step) for who, each in enumerate(histories(name), 1) for day, step in enumerate(each))
        who, days, items = zip(*steps, strict=True)
        lines = pa.table({"who": who, "seen": pa.array(days, pa.date32()), "sku": items})
        baskets = fpcore.from_frame(lines, **ROLES)
        for least in thresholds:
            ours = partial(baskets.sequences, min_customers=least, min_size=2)
            seconds, n_rows = race({"fpcore": lambda ours=ours: len(ours())}, seconds=1)["fpcore"], len(ours())
            best, fastest = MOST_PEER_SECONDS, "over"
            for miner in MINERS:  # One that is slower than the best so far is stopped, once it has loaded its data.
                outcome = apart(with_effspm, miner, name, least, seconds=best + 1, start="fork")
                assert not outcome or outcome[1] == n_rows, f"{miner} found {outcome[1]} patterns, and fpcore {n_rows}"
                if outcome and outcome[0] < best:
                    best, fastest = outcome[0], miner
            ratios.append(best / seconds)
            ratio = judge(f"sequences on {name} at {least}", ratios[-1], 1.5)
            row(name, least, n_rows, 1000 * seconds, f"{fastest} {1000 * best:,.0f}", ratio)
    geometric_mean("sequences against effspm", ratios, 3)


def with_customers(lines):
    """Generated order lines, in which a customer has about five orders in a year."""
    orders = lines["order_id"].combine_chunks().dictionary_encode().indices.to_numpy()
    rng, n_orders = np.random.default_rng(0), orders.max() + 1
    who, minutes = rng.integers(1, n_orders // 5 + 2, n_orders), rng.integers(365 * 24 * 60, size=n_orders)
    seen = (np.datetime64("2025-01-01", "us") + minutes.astype("timedelta64[m]"))[orders]
    return lines.append_column("who", pa.array(who[orders])).append_column("seen", pa.array(seen))


def at_scale(method, n_rows):
    baskets = fpcore.from_frame(with_customers(data.generate(n_rows, 5000)), basket="order_id", **ROLES)
    mine = partial(getattr(baskets, method), within=MONTH, min_customers=n_rows // 25_000)
    getattr(baskets.split(share=0.001)[1], method)(min_customers=3)  # This loads the modules.
    _, _, memory = measured(mine)
    return race({"fpcore": lambda: len(mine())}, rounds=3)["fpcore"], memory


def scaling():
    table("Ten times the customers: 500,000 and 5,000,000 lines", "Method", "Seconds", "Ratio", "MB", "Ratio")
    for method in ("followed_by", "sequences"):
        (seconds, memory), (more_seconds, more_memory) = (apart(at_scale, method, n) for n in (500_000, 5_000_000))
        row(
            method,
            f"{seconds:.2f}, {more_seconds:.2f}",
            judge(f"time of {method} at scale", more_seconds / seconds, at_most=12),
            f"{memory >> 20}, {more_memory >> 20}",
            judge(f"memory of {method} at scale", more_memory / memory, at_most=12),
        )


def run():
    followers()
    calibration()
    patterns()
    scaling()
