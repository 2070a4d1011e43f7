"""Random conditions keep the same baskets in a text file, a Parquet file and a SQLite table, in any machine zone."""

import csv
import os
import random
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fpcore

N_CONDITIONS = 40
START = datetime(2026, 1, 30)
COLUMNS = {
    "qty": (lambda rng: rng.randint(-2, 12), "INTEGER"),
    "price": (lambda rng: Decimal(rng.randint(0, 48)) / 4, "REAL"),
    "code": (lambda rng: 12345678901234560 + rng.randrange(9), "INTEGER"),
    "shop": (lambda rng: rng.choice(["north", "south", "10", "9"]), "TEXT"),
    "day": (lambda rng: START.date() + timedelta(rng.randrange(4)), "TEXT"),
    "sold": (lambda rng: START + timedelta(hours=rng.randrange(96), minutes=30), "TEXT"),
    "paid": (lambda rng: START.replace(tzinfo=UTC) + timedelta(hours=rng.randrange(96)), "TEXT"),
}


def spelled(value, rng):
    """One of the ways in which a file or a bound may write a value."""
    if isinstance(value, datetime) and value.tzinfo:
        return value.astimezone(timezone(timedelta(hours=rng.choice([-5, 0, 5.5])))).isoformat()
    if isinstance(value, datetime):
        return value.isoformat(rng.choice("T "))
    if isinstance(value, Decimal):
        return rng.choice([f"{value}", f"{value:.2f}", f"{value:+}", f"{value:e}", f"{value:.2f}".lstrip("0")])
    return str(value)


def write_sources(folder, rng):
    rows = [
        {"n": n, "sku": f"s{n}"}
        | {name: draw(rng) if rng.random() > 0.1 else None for name, (draw, _) in COLUMNS.items()}
        for n in range(80)
    ]
    pq.write_table(pa.Table.from_pylist(rows), folder / "lines.parquet", row_group_size=50)
    with open(folder / "lines.csv", "w", newline="") as file:
        cells = [["" if value is None else spelled(value, rng) for value in row.values()] for row in rows]
        csv.writer(file).writerows([list(rows[0]), *cells])
    with closing(sqlite3.connect(folder / "lines.db")) as db, db:
        types = ", ".join(f"{name} {sql_type}" for name, (_, sql_type) in COLUMNS.items())
        db.execute(f"CREATE TABLE lines (n INTEGER, sku TEXT, {types})")
        cells = [[None if value is None else str(value) for value in row.values()] for row in rows]
        db.executemany(f"INSERT INTO lines VALUES ({', '.join('?' * len(rows[0]))})", cells)


def comparison(rng):
    """A comparison for a file, and the same for SQLite, which compares times only through a function."""
    name = rng.choice(list(COLUMNS))
    values = [COLUMNS[name][0](rng) for _ in range(2)]
    is_time = isinstance(values[0], date)
    form = rng.choice(["{} < {}", "{} <= {}", "{} > {}", "{1} <= {0}", "{} BETWEEN {} AND {}"] * 2 + ["{} IS NULL"])
    is_quoted = is_time or name == "shop" or rng.random() < 0.5
    if name == "shop" or (not is_quoted and rng.random() < 0.5):
        form = rng.choice(["{} = {}", "{} <> {}", "{} IN ({}, {})", "{} NOT IN ({}, {})", "{} > {}"])
    if name == "shop" and ">" in form.split():
        name = rng.choice([name, "CAST(shop AS TEXT)"])
        values = ["north", "south"]
    if is_time and rng.random() < 0.4:
        values = [COLUMNS["day"][0](rng) for _ in values]
    if name in ("qty", "price") and not is_quoted:
        name = rng.choice([name, "qty * price", f"{name} + 0.25", f"coalesce({name}, 0)"])
    operands = [name, *(f"'{spelled(value, rng)}'" if is_quoted else spelled(value, rng) for value in values)]
    return form.format(*operands), form.format(*(f"julianday({each})" if is_time else each for each in operands))


def condition(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return comparison(rng)
    form = rng.choice(["({} AND {})", "({} OR {})", "(NOT ({}) OR {})"])
    return tuple(map(form.format, condition(rng, depth - 1), condition(rng, depth - 1)))


def kept(read, *source, where):
    baskets = read(*source, basket="n", item="sku", where=where)
    return {row.items[0] for row in baskets.itemsets(min_count=1, max_size=1)}


def check_agreement(folder, seed):
    rng = random.Random(seed)
    write_sources(folder, rng)
    n_answers = n_telling = 0
    for _ in range(N_CONDITIONS):
        for_files, for_sqlite = condition(rng)
        expected = kept(fpcore.read_sql, f"sqlite:///{folder / 'lines.db'}", "lines", where=for_sqlite)
        n_telling += 0 < len(expected) < 80
        for name in "lines.csv", "lines.parquet":
            with suppress(fpcore.ArgumentError):
                assert kept(fpcore.read_file, folder / name, where=for_files) == expected, (name, for_files)
                n_answers += 1
    assert n_answers > 0.8 * 2 * N_CONDITIONS and n_telling > 0.7 * N_CONDITIONS, (n_answers, n_telling)


@pytest.mark.parametrize(("seed", "zone"), [(0, "America/Los_Angeles"), (1, "Asia/Kolkata")])
def test_sources_agree(tmp_path, seed, zone):
    # DuckDB looks the machine's zone up once, so each zone needs a process of its own.
    run = subprocess.run([sys.executable, "-P", __file__, tmp_path, str(seed)], env=os.environ | {"TZ": zone})
    assert run.returncode == 0


if __name__ == "__main__":
    check_agreement(Path(sys.argv[1]), int(sys.argv[2]))
