"""Packs a SQLite query in chunks with no sort, which would cost ten times the packing.

SQLite takes an expression over a table of one row to be in order already, and starts a new group whenever its value
changes. So grouping by a rare random event cuts the rows into chunks as they come. The catalog's first row serves as
that table.

This is how the planner behaves, and not what it promises. It is safe all the same, because any grouping packs every
row exactly once. Each function here asks for SQLite's plan and returns None unless it is the expected one, and the
reader then uses plain SQL.
"""

import re
from typing import Any

from sqlalchemy import Connection, Join, TableClause, text, true
from sqlalchemy.ext.compiler import compiles

from fpcore.db.base.plan import Packings, select_aggregates
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Query, run
from fpcore.db.sqlite.explain import instructions, plan_steps

_NO_LIMIT = 2**62
_TOP_LEVEL = 0


def streamed_chunks(connection: Connection, source: Source, rows: Query, packings: Packings, bits: int) -> Query | None:
    """Return a query in which the rows pass straight into chunks of about 2**bits, or None if they would not."""
    # Merged into a join, a condition such as random() > 0 would be tested once for all rows.
    if any(step.opcode.startswith("Function") for step in instructions(connection, source, rows)):
        return None
    return _grouped_at_random(connection, source, rows, packings, bits, unless="MATERIALIZE|CO-ROUTINE|COMPOUND")


def stored_chunks(connection: Connection, source: Source, rows: Query, packings: Packings, bits: int) -> Query | None:
    """Return a query that makes the chunks from a temporary copy of the rows, or None if it would sort them."""
    # A LIMIT keeps SQLite from merging the query into the join.
    return _grouped_at_random(connection, source, rows.limit(_NO_LIMIT), packings, bits)


def _grouped_at_random(
    connection: Connection, source: Source, rows: Query, packings: Packings, bits: int, unless: str | None = None
) -> Query | None:
    """Return the query, unless its plan has a sort for the groups or a step that matches `unless`."""
    if (first := run(connection, "SELECT min(rowid) FROM main.sqlite_master").scalar()) is None:
        return None
    catalog, mask = TableClause("sqlite_master", schema="main").alias("one"), 2**bits - 1
    query = (
        select_aggregates(packings)
        .select_from(_CrossJoin(catalog, rows.subquery("s"), true()))
        .where(text(f"one.rowid = {first}"))
        .group_by(text(f"random() & {mask} = one.rowid & {mask}"))
    )
    for step in plan_steps(connection, source, query):
        if (step.parent == _TOP_LEVEL and "FOR GROUP BY" in step.detail) or (unless and re.match(unless, step.detail)):
            return None
    return query


class _CrossJoin(Join):
    """SQLite keeps the left side of a CROSS JOIN as the outer loop."""

    inherit_cache = True


@compiles(_CrossJoin)
def _compile_cross_join(join: _CrossJoin, compiler: Any, **options: Any) -> str:
    options |= {"asfrom": True, "from_linter": None}
    return f"{compiler.process(join.left, **options)} CROSS JOIN {compiler.process(join.right, **options)}"
