"""`pairs()` on loaded baskets, against SciPy's `X.T @ X` on a loaded matrix."""

from functools import partial

import fpcore
from benchmarks import data, peers
from benchmarks.timing import geometric_mean, judge, race, row, table


def run():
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
