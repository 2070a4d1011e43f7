"""Every feature through every interface, on generated order lines, beside the best peer for it.

The large input runs in a warm process. The small one, of 100 rows, is a whole new process each time.
FPCORE_BENCH_SEED chooses other data.
"""

import tempfile
from pathlib import Path

from benchmarks import data, databases
from benchmarks.sweep import commands, features, reading, writing
from benchmarks.sweep.cases import ITEMS, MIN_COUNT, ROWS, SEED
from benchmarks.timing import table


def run():
    table(f"The sweep: {ROWS:,} generated rows (milliseconds)", "Feature", "Through", "fpcore", "Best peer", "Ratio")
    lines = data.generate(ROWS, ITEMS, seed=SEED, shuffle=True, text=True)
    with databases.both() as both, tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        reading.run(lines, folder, both)
        features.run(lines)
        writing.run(lines, folder, both)
        commands.run("cold", lines, folder, both, MIN_COUNT)
        commands.run("100 rows, cold", data.generate(100, 30, seed=SEED, text=True), folder, both, 3)
