"""`pairs()` on loaded baskets, against SciPy's `X.T @ X` on a loaded matrix."""

from functools import partial

import numpy as np
import pyarrow as pa

import fpcore
from benchmarks import data, peers
from benchmarks.timing import geometric_mean, judge, race, row, table

#: Items, baskets and the share of the items in a basket.
DENSE = [(100, 500_000, 0.4), (300, 200_000, 0.2), (1000, 100_000, 0.1), (2000, 50_000, 0.05), (2000, 20_000, 0.4)]


def dense():
    """NumPy is given its matrix ready, and only multiplies. fpcore lists the commonest 1% of the pairs."""
    table("Pairs of dense data (milliseconds)", "Items", "Baskets", "Density", "fpcore", "NumPy")
    ratios = []
    for n_items, n_baskets, density in DENSE:
        held = np.random.default_rng(0).random((n_baskets, n_items), np.float32) < density
        baskets = fpcore.from_frame(pa.table(np.nonzero(held), ["order_id", "sku"]), basket="order_id", item="sku")
        matrix = held.astype(np.float32)
        ours = partial(baskets.pairs, min_count=int(np.quantile(matrix.T @ matrix, 0.99)))
        times = race({"fpcore": lambda ours=ours: (ours(), None)[1], "NumPy": lambda x=matrix: (x.T @ x, None)[1]})
        ratios.append(times["NumPy"] / times["fpcore"])
        row(n_items, n_baskets, density, 1000 * times["fpcore"], f"{1000 * times['NumPy']:.0f} ({ratios[-1]:.1f}x)")
    geometric_mean("dense pairs against NumPy", ratios, 2)


def run():
    sparse()
    dense()


def sparse():
    table("Pairs from loaded baskets (milliseconds)", "Data", "Minimum count", "Pairs", "fpcore", "SciPy", "Ratio")
    ratios = []
    for name, (_, min_count) in data.THRESHOLDS.items():
        baskets = fpcore.from_frame(data.lines(name), basket="order_id", item="sku")
        matrix, _ = peers.basket_matrix(data.lines(name))
        ours, theirs = partial(baskets.pairs, min_count=min_count), partial(peers.scipy_counts, matrix, min_count)
        times = race(
            {"fpcore": lambda ours=ours: len(ours()), "SciPy": lambda theirs=theirs: len(theirs()[0])}, rounds=15
        )
        ratios.append(times["SciPy"] / times["fpcore"])
        row(
            name,
            min_count,
            len(ours()),
            1000 * times["fpcore"],
            1000 * times["SciPy"],
            judge(f"pairs on {name}", ratios[-1], 1),
        )
    geometric_mean("pairs against SciPy", ratios, 4)
