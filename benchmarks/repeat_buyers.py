"""Counting customers: its cost beside plain pairs, its growth, and whether q-values are calibrated."""

import resource
from functools import partial

import numpy as np
import pyarrow as pa

import fpcore
from benchmarks import data, databases
from benchmarks.timing import apart, judge, measured, race, row, table
from tests.support.relabelling import ROLES, findings, public_lines, relabelled

#: Each data set, with its minimum count.
CASES = {"online_retail": 20, "tafeng": 10, "coop100": 20}
CALIBRATED = ["online_retail", "tafeng", "coop100", "carbo"]
RELABELLINGS, MOST_WITH_A_FLUKE = 20, 2
LINES_PER_CUSTOMER, MOST_CUSTOMERS = 20, 1_000_000
PLAIN = {"basket": "order_id", "item": "sku"}


def lines_of(name):
    data.public("customers")
    return public_lines(data.FOLDER, name)


def pairs_from_table(db, min_count, roles, measures=None):
    return len(fpcore.read_sql(db.url, "order_lines", **roles).pairs(min_count=min_count, measures=measures))


def run_cost(cases):
    columns = "Data, minimum count", "Database", "With customers", "Plain pairs", "Ratio"
    table("Pairs with their customers, from a table (seconds)", *columns)
    with databases.both() as both:
        for name, min_count in cases.items():
            for db in both:
                db.load(lines_of(name).drop_columns("is_later"))
                mine = partial(pairs_from_table, db, min_count)
                times = race({"customers": partial(mine, ROLES, ["customers"]), "plain": partial(mine, PLAIN)})
                ratio = judge(f"customers on {name} from {db.name}", times["customers"] / times["plain"], at_most=1.7)
                row(f"{name}, {min_count}", db.name, times["customers"], times["plain"], ratio)


def with_customers(lines, n_customers):
    """Generated lines, with each order given to a customer at random."""
    orders = np.asarray(lines["order_id"]) - lines["order_id"].to_numpy().min()
    return lines.append_column(
        "customer", pa.array(np.random.default_rng(0).integers(1, n_customers + 1, orders.max() + 1)[orders])
    )


def seconds_and_peak(n_customers):
    """The peak is the whole process's, with the lines themselves."""
    lines = with_customers(data.generate(LINES_PER_CUSTOMER * n_customers), n_customers)
    least = max(n_customers // 20_000, 2)
    _, seconds, _ = measured(lambda: fpcore.from_frame(lines, **ROLES).pairs(min_customers=least, max_q=0.05))
    return seconds, 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def run_growth(n_customers):
    table("Pairs with min_customers and max_q", "Customers", "Seconds", "At ten times as many", "Times as long", "GB")
    (seconds, _), (more_seconds, peak) = (apart(seconds_and_peak, n) for n in (n_customers // 10, n_customers))
    slower = judge("the time of ten times the customers", more_seconds / seconds, at_most=15)
    judge("gigabytes for the most customers", peak / 1e9, at_most=3)
    row(n_customers // 10, seconds, more_seconds, slower, peak / 1e9)


def run_calibration(names):
    columns = "Real, plain", "Real, with customers", "Relabelled, plain", f"Of {RELABELLINGS} relabellings, with any"
    table("Pairs at max_q=0.05", "Data", "Method", *columns)
    plain, known = partial(fpcore.from_frame, **PLAIN), partial(fpcore.from_frame, **ROLES)
    for name in names:
        lines = lines_of(name)
        counts = findings(lines, plain), findings(lines, known), findings(relabelled(lines, 0), plain)
        nulls = [findings(relabelled(lines, seed), known) for seed in range(RELABELLINGS)]
        for method in counts[0]:
            n_flukes = len([null for null in nulls if null[method]])
            judge(f"relabellings of {name} with a finding of {method}", n_flukes, at_most=MOST_WITH_A_FLUKE)
            row(name, method, *(each[method] for each in counts), n_flukes)


def run():
    run_cost(CASES)
    run_growth(MOST_CUSTOMERS)
    run_calibration(CALIBRATED)
