"""What the sweep's parts share: the sizes, the order lines, and how a case is timed and shown."""

import os
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks import data
from benchmarks.timing import judge, race, row, table

SEED = int(os.environ.get("FPCORE_BENCH_SEED", 7))
ROLES = {"basket": "order_id", "item": "sku"}
#: The headings of the rows that `report` prints.
COLUMNS = ("Case", "fpcore", "Best peer", "Ratio")
ORDERS_PER_CUSTOMER, STORES, CATEGORIES = 5, 100, 50


class Size(NamedTuple):
    rows: int
    items: int
    min_count: int

    def target(self, when_large):
        """A small job is mostly fixed costs, so it need only win."""
        return when_large if self == SIZES["large"] else 1


SIZES = {"small": Size(20_000, 1_000, 5), "large": Size(1_500_000, 8_000, 60)}


def each_size(title, *columns, extra=()):
    """Yield each size under a table's heading. The working folder is then a new one, for the cases' files."""
    chosen = os.environ.get("FPCORE_BENCH_SIZE")
    for size in [*extra, *([SIZES[chosen]] if chosen else SIZES.values())]:
        table(f"{title}: {size.rows:,} rows (milliseconds)", *columns)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            yield size


def order_lines(size):
    return data.generate(size.rows, size.items, seed=SEED, shuffle=True, text=True)


def shop_lines(size):
    """The order lines with a column for every role. Each order has its own minute of 2025."""
    lines, rng = order_lines(size), np.random.default_rng(SEED)
    orders, items = (lines[name].combine_chunks().dictionary_encode().indices.to_numpy() for name in ROLES.values())
    n_orders = orders.max() + 1
    minutes = rng.integers(365 * 24 * 60, size=n_orders).astype("timedelta64[m]")
    more = {
        "customer": rng.integers(1, n_orders // ORDERS_PER_CUSTOMER + 2, n_orders)[orders],
        "ordered_at": (np.datetime64("2025-01-01", "us") + minutes)[orders],
        "store": rng.integers(STORES, size=n_orders)[orders],
        "category": items % CATEGORIES,
        "price": rng.integers(10, 5000, size.items)[items],
        "name": pc.binary_join_element_wise("The product called", lines["sku"], " "),
    }
    return pa.table({name: lines[name] for name in ROLES.values()} | more)


def best_times(contenders, size, **options):
    """A quick case gets many turns, and a slow one may get only one."""
    if size != SIZES["large"]:  # The imports of a first turn could use up all of a small case's time.
        race(contenders, **options | {"rounds": 1})
    return race(contenders, **{"rounds": 15, "seconds": 0.5} | options)


def report(case, size, contenders, target=1, **options):
    times = best_times(contenders, size, **options)
    ours = times.pop("fpcore")
    peer = min(times, key=times.get)
    ratio = judge(f"{case}, {size.rows:,} rows", times[peer] / ours, target)
    row(case, 1000 * ours, f"{peer} {1000 * times[peer]:,.1f}", ratio)


def _process(module, arguments):
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def contender():
        command = [sys.executable, "-m", module, *map(str, arguments)]
        ended = subprocess.run(command, capture_output=True, env=environment, check=False)
        assert not ended.returncode, f"{command}: {ended.stderr.decode()}"

    return contender


def command(*arguments):
    """A contender that runs `fpcore` in a new process."""
    return _process("fpcore", arguments)


def script(source, columns, min_count, *peers):
    """A contender that runs some functions of `scripts.py` in a new process."""
    names = [peer.__name__ for peer in peers]
    return _process("benchmarks.sweep.scripts", [source, ",".join(columns), min_count, *names])


def flags(options):
    return [word for name, value in options.items() for word in (f"--{name}", value)]
