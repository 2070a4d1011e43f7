"""What earlier releases stored stays usable: their job runs over their tables, and leaves the same rows."""

import runpy
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.databases import not_on

RELEASED = Path(__file__).parents[1] / "released"
RELEASES = sorted(path.name.partition(".")[0] for path in RELEASED.glob("*.sqlite.sql"))
LOG = "fpcore_runs"
#: These have the measures of chance, whose fit stops within a tolerance.
FITTED = ("pairs", "avoided_pairs", "comparison")
N_TABLES = {"28f721d": 7, "325a19d": 8}


def load(db, release):
    if db.is_postgres:
        db.run((RELEASED / f"{release}.postgres.sql").read_text())
        return
    with closing(sqlite3.connect(db.engine.url.database)) as connection:
        connection.executescript((RELEASED / f"{release}.sqlite.sql").read_text())


def rows(db, table):
    """The table's rows in a fixed order. Ratios have 12 significant digits, and what comes from a fit has 8."""
    digits = 8 if table in FITTED else 12
    found = db.run(f"SELECT * FROM {table}")
    return sorted(
        ([f"{cell:.{digits}g}" if isinstance(cell, float) else cell for cell in row] for row in found), key=repr
    )


def columns(db):
    inspector = sa.inspect(db.engine)
    return {table: repr(inspector.get_columns(table)) for table in inspector.get_table_names()}


@not_on("duckdb", "mysql")
@pytest.mark.parametrize("release", RELEASES)
def test_the_released_job_runs_over_its_tables(db, release):
    load(db, release)
    shapes = columns(db)
    before = {table: rows(db, table) for table in shapes}
    results = before.keys() - {"order_lines", LOG}
    assert len(results) == N_TABLES[release]
    for table in results:  # Spoiling the rows shows that the job really writes them again.
        count = {"tree": "count", "offers": "score"}.get(table, "support_count")
        db.run(f"UPDATE {table} SET {count} = 0")

    runpy.run_path(RELEASED / f"{release}.job.py")["run"](db.url)

    assert columns(db) == shapes
    assert {table: rows(db, table) for table in results} == {table: before[table] for table in results}
    log = rows(db, LOG)
    assert [row for row in log if row in before[LOG]] == before[LOG]
    facts = "kind, source, target, rows_read, baskets, items, items_with_partners, rows_written"
    assert db.run(f"SELECT count(*) FROM {LOG} GROUP BY {facts}") == [(2,)] * len(before[LOG])
