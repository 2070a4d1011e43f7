"""What the sweep's cases share."""

import os

import fim

from benchmarks.timing import judge, race, row

SEED = int(os.environ.get("FPCORE_BENCH_SEED", 7))
ROWS, ITEMS, MIN_COUNT = 1_500_000, 8_000, 60
ROLES = {"basket": "order_id", "item": "sku"}

#: Each feature as fpcore's method and arguments, and as pyfim's arguments.
SEARCHES = {
    "itemsets": ("itemsets", {}, {"target": "s"}),
    "closed": ("itemsets", {"kind": "closed"}, {"target": "c"}),
    "maximal": ("itemsets", {"kind": "maximal"}, {"target": "m"}),
    "rules": (
        "rules",
        {"min_confidence": 0.5},
        {"target": "r", "conf": 50, "mode": "o", "zmin": 2, "report": "abhscl"},
    ),
}


def report(case, contenders, target=1, **options):
    times = race(contenders, **{"rounds": 3, "seconds": 1.5} | options)
    ours = times.pop("fpcore")
    peer = min(times, key=times.get)
    ratio = judge(" through ".join(case), times[peer] / ours, target)
    row(*case, 1000 * ours, f"{peer} {1000 * times[peer]:.0f}", ratio)


def with_pyfim(lists, arguments):
    return {
        f"pyfim {variant.__name__}": lambda variant=variant: len(variant(lists(), supp=-MIN_COUNT, **arguments))
        for variant in (fim.fpgrowth, fim.eclat)
    }
