"""Awkward inputs of a million lines: one huge basket, and very many segments.

The segments are timed against the last release, as in released.py.
"""

import os
from functools import partial

import numpy as np
import pyarrow as pa

import fpcore
from benchmarks import data
from benchmarks.analyst import discarding
from benchmarks.released import LEAST_RATIO, ROLES, segments_job, side_by_side
from benchmarks.timing import judge, race, row, table


def run_outlier():
    lines = data.generate(1_000_000, 50_000)
    catalogue = np.arange(50_000) + 10**5
    stocktaking = pa.table({"order_id": np.zeros_like(catalogue), "sku": catalogue})
    baskets = fpcore.from_frame(pa.concat_tables([lines, stocktaking]), **ROLES)
    jobs = {
        "partners()": baskets.partners,
        'partners(rank_by="p_value")': partial(baskets.partners, rank_by="p_value"),
        'pairs(top=100, measures=["q_value"])': partial(baskets.pairs, top=100, measures=["q_value"]),
    }
    times = race({name: partial(discarding, job) for name, job in jobs.items()}, seconds=6)
    table("With one basket of 50,000 items", "Job", "Seconds", "Against default partners")
    for name, seconds in times.items():
        row(f"`{name}`", seconds, judge(f"{name} with an outlier", seconds / times["partners()"], at_most=2))


def run_segments(release):
    table("In 10,000 segments (seconds)", "Job", "Release", "Now", "Times as fast")
    for method, arguments, target in [("rules", "top=100", 4), ("partners", "", LEAST_RATIO)]:
        before, now = side_by_side(release, segments_job, method, arguments, turns=1)
        row(f"`{method}({arguments})`", before, now, judge(f"{method} in segments", before / now, target))


def run():
    run_outlier()
    if release := os.environ.get("FPCORE_BENCH_RELEASE"):
        run_segments(release)
    else:
        print("\nSkipped the segments: set FPCORE_BENCH_RELEASE to the last release's folder.")
