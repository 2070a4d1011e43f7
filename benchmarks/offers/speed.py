"""The time to fit and make every customer's list, and how it grows."""

import numpy as np

from benchmarks import timing
from benchmarks.offers import peers, shops

N, CUSTOMERS, MOST_CUSTOMERS = 10, 100_000, 1_000_000
#: TIFU-KNN makes only this share of the lists, and the time for those is scaled up.
TIFU_SHARE = 0.02
MOST_GB = 3
#: Ten times the customers may take this many times as long.
MOST_GROWTH = 13


def ours(rows):
    return shops.baskets_of(rows).customer_offers(N)


def als(rows, shape):
    past = peers.Past(rows, shape)
    peers.fitted_als(past, factors=32, regularization=20).recommend(np.arange(shape[0]), past.owned, N)


def tifu_seconds(rows, shape):
    scores, fitting, _ = timing.measured(lambda: peers.tifu_knn(peers.Past(rows, shape), 300, 0.9, 0.7, 0.5))
    _, listing, _ = timing.measured(lambda: peers.lists_of(scores, np.arange(int(shape[0] * TIFU_SHARE)), N))
    return fitting + listing / TIFU_SHARE


def at_scale(n_customers):
    rows = shops.generate(n_customers)
    offers, seconds, memory = timing.measured(lambda: ours(rows))
    return len(rows), len(offers), seconds, memory / 1e9


def run():
    rows = shops.generate(CUSTOMERS)
    shape = CUSTOMERS, rows.item.max() + 1
    times = timing.race({"ours": lambda: ours(rows) and None, "als": lambda: als(rows, shape)}, seconds=4)
    timing.table(f"Seconds to fit and make {CUSTOMERS:,} customers' lists", "fpcore", "TIFU-KNN", "ALS")
    timing.row(
        times["ours"],
        timing.beside("offers against TIFU-KNN", tifu_seconds(rows, shape), times["ours"], 20),
        timing.beside("offers against ALS", times["als"], times["ours"], 2),
    )
    n_lines, n_offers, seconds, gigabytes = timing.apart(at_scale, MOST_CUSTOMERS)
    timing.table(f"{MOST_CUSTOMERS:,} customers", "Lines", "Offers", "Seconds", "Over a tenth's", "GB", "Of the limit")
    growth = timing.judge("growth of the time for offers", seconds / times["ours"], at_most=MOST_GROWTH)
    memory = timing.judge("memory for offers", gigabytes / MOST_GB, at_most=1)
    timing.row(n_lines, n_offers, seconds, growth, gigabytes, memory)
