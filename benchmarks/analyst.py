"""The analyst's methods: values against DuckDB's self-join, and the tests of chance against plain pairs."""

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

import fpcore
from benchmarks import data, databases
from benchmarks.timing import apart, beside, judge, measured, race, row, table

#: Each data set, with its minimum count.
CASES = {"online_retail": 100, "retail": 20, "T10I4D100K": 20}
VALUES = ["left_value", "right_value"]
SELF_JOIN = """
    WITH cells AS (SELECT order_id, sku, sum(cents) AS cents FROM lines GROUP BY ALL)
    SELECT a.sku, b.sku, count(*), sum(a.cents), sum(b.cents)
    FROM cells a JOIN cells b ON a.order_id = b.order_id AND a.sku < b.sku
    GROUP BY ALL HAVING count(*) >= ?
"""
#: The rows of the smaller of the two generated sets. The larger has ten times as many.
GENERATED_ROWS = 1_000_000
#: A smaller rise in resident memory says only that freed memory was used again.
LEAST_BYTES = 10**7


def with_cents(lines):
    """The lines with a made-up revenue: one of 500 prices for each item, times a small quantity."""
    rng = np.random.default_rng(0)
    items = np.asarray(lines["sku"].combine_chunks().dictionary_encode().indices)
    prices = rng.choice(rng.integers(10, 5000, 500), items.max() + 1)
    return lines.append_column("cents", pa.array(prices[items] * rng.geometric(0.5, len(items))))


def pairs_from_table(db, min_count, value=None):
    baskets = fpcore.read_sql(db.url, "order_lines", basket="order_id", item="sku", value=value)
    return len(baskets.pairs(min_count=min_count, measures=VALUES if value else None))


def self_join(db, min_count):
    with db.adbc() as connection, connection.cursor() as cursor, duckdb.connect() as duck:
        cursor.execute("SELECT order_id, sku, cents FROM order_lines")
        duck.register("lines", cursor.fetch_arrow_table())
        return len(pa.table(duck.sql(SELF_JOIN, params=[min_count])))


def run_values(cases):
    columns = "Data, minimum count", "Database", "With values", "Plain pairs", "Ratio", "ADBC + DuckDB"
    table("Pairs with values, from a table (seconds)", *columns)
    with databases.both() as both:
        for name, min_count in cases.items():
            for db in both:
                db.load(with_cents(data.lines(name)))
                contenders = {
                    "values": partial(pairs_from_table, db, min_count, "cents"),
                    "plain": partial(pairs_from_table, db, min_count),
                    "DuckDB": partial(self_join, db, min_count),
                }
                times, case = race(contenders), f"values on {name} from {db.name}"
                ratio = judge(f"{case}, against plain pairs", times["values"] / times["plain"], at_most=2)
                peer = beside(f"{case}, against DuckDB", times["DuckDB"], times["values"], 5)
                row(f"{name}, {min_count}", db.name, times["values"], times["plain"], ratio, peer)


def methods(lines, min_count):
    """Plain pairs and each tested method, on the same baskets. `compare` sets one half of them against the other."""
    baskets = fpcore.from_frame(lines, basket="order_id", item="sku")
    earlier, later = baskets.split(share=0.5)
    return {
        "plain": partial(baskets.pairs, min_count=min_count),
        "q_value": partial(baskets.pairs, min_count=min_count, measures=["q_value"]),
        "avoided_pairs": baskets.avoided_pairs,
        "compare": partial(later.compare, earlier, min_count=max(min_count // 2, 1)),
    }


def discarding(work):
    """The methods give different rows, so `race` has nothing to check."""
    work()


def run_chance(cases):
    tested = ["q_value", "avoided_pairs", "compare"]
    table("Tests of chance on loaded baskets (milliseconds)", "Data, minimum count", "Plain pairs", *tested)
    for name, min_count in cases.items():
        times = race(
            {method: partial(discarding, work) for method, work in methods(data.lines(name), min_count).items()}
        )
        ratios = {method: judge(f"{method} on {name}", times[method] / times["plain"], at_most=3) for method in tested}
        cells = [f"{1000 * times[method]:.3g} ({ratios[method]})" for method in tested]
        row(f"{name}, {min_count}", 1000 * times["plain"], *cells)


def seconds_and_bytes(n_rows, method):
    methods(data.generate(1000), 1)[method]()  # This imports SciPy before the measurement.
    _, seconds, n_bytes = measured(methods(data.generate(n_rows), max(n_rows // 50_000, 2))[method])
    return seconds, n_bytes


def run_growth(n_rows):
    columns = "Method", f"Seconds at {n_rows:,} rows", "At ten times the rows", "MB", "At ten times the rows"
    table("Growth with the rows", *columns)
    for method in "q_value", "avoided_pairs", "compare":
        (seconds, n_bytes), (more_seconds, more_bytes) = (
            apart(seconds_and_bytes, n, method) for n in (n_rows, 10 * n_rows)
        )
        # The larger set outgrows the processor's cache, so each of its rows costs somewhat more.
        slower = judge(f"the time of {method} at ten times the rows", more_seconds / seconds, at_most=15)
        larger = judge(
            f"the memory of {method} at ten times the rows", more_bytes / max(n_bytes, LEAST_BYTES), at_most=15
        )
        row(method, seconds, slower, n_bytes / 1e6, larger)


def run():
    run_values(CASES)
    run_chance(CASES)
    run_growth(GENERATED_ROWS)
