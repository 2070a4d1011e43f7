"""Cuts a SQLite source into chunks with no sort, which would cost ten times the packing.

A table is read by ranges of rowids. For a query, SQLite takes an expression over a table of one row to be in order
already, and starts a new group whenever its value changes. So grouping by a rare random event cuts the rows into chunks
as they come. The catalog's first row serves as that table.

This is how the planner behaves, and not what it promises. It is safe all the same, because any grouping packs every
row exactly once. Each function here asks for SQLite's plan and returns None unless it is the expected one, and the
reader then uses plain SQL.
"""

import re
import sqlite3
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Join, TableClause, text, true
from sqlalchemy.ext.compiler import compiles

from fpcore.db.base.plan import Packings, RangeBounds, packed, range_bounds, select_aggregates
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Prefixed, Query, TableName, run


class Instruction(NamedTuple):
    """A row of EXPLAIN. For a function call, `p4` starts with the function's name."""

    address: int
    opcode: str
    p1: int
    p2: int
    p3: int
    p4: Any
    p5: int
    comment: str | None


class PlanStep(NamedTuple):
    """A row of EXPLAIN QUERY PLAN."""

    id: int
    parent: int
    unused: int
    detail: str


def instructions(connection: Connection, source: Source, query: Query) -> list[Instruction]:
    return [Instruction(*row) for row in source.execute(connection, Prefixed("EXPLAIN", query))]


def plan_steps(connection: Connection, source: Source, query: Query) -> list[PlanStep]:
    return [PlanStep(*row) for row in source.execute(connection, Prefixed("EXPLAIN QUERY PLAN", query))]


#: The fewest and the most rows in a range. Small ranges keep a small job's memory small.
RANGE_ROWS = 20_000, 100_000
#: Within those bounds, a table is read in about this many ranges.
_USUAL_RANGES = 40
_FIRST_VERSION_WITH_TABLE_LIST = (3, 37)
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_LEAST_ROWID, _END_ROWID = -(2**63), 2**63
# Rowids count as dense if, in some short runs of them spread over the table, at least this share is in use.
_SAMPLED_RUNS, _RUN_LENGTH, _DENSE_SHARE = 32, 256, 1 / 8


@dataclass(frozen=True)
class RowidRanges:
    #: A name for the rowid that no column of the table has taken.
    rowid: str
    #: The rowid at which each range starts, after the first.
    cuts: Sequence[int]
    is_shareable: bool

    def one_at_a_time(self) -> list[RangeBounds]:
        bounds = pairwise([_LEAST_ROWID, *self.cuts, _END_ROWID])
        return [range_bounds(first, end - 1) for first, end in bounds]

    def query(self, rows: Query, packings: Packings) -> Query:
        """Return the query that packs the rows from `fpcore_first` to `fpcore_last` into a chunk."""
        return packed(rows.where(text(f"{self.rowid} BETWEEN :fpcore_first AND :fpcore_last")), packings)


def rowid_ranges(connection: Connection, source: Source, column_names: Collection[str]) -> RowidRanges | None:
    """Return the ranges in which to read the source, or None if it is better read by one statement."""
    rowid = next((name for name in _ROWID_NAMES if name not in column_names), None)
    if source.table is None or rowid is None or (schema := _schema_of_rowid_table(connection, source.table)) is None:
        return None
    if source.is_filtered and not _is_plain_scan(connection, source):
        return None
    # Another connection has other attached databases, and its functions may answer differently.
    calls_functions = source.is_filtered and re.search(r"(?i)\w\(|current_", str(source.query.whereclause))
    return RowidRanges(rowid, _cuts(connection, source.table.sql, rowid), schema == "main" and not calls_functions)


def _schema_of_rowid_table(connection: Connection, table: TableName) -> str | None:
    """Return the table's schema, or None unless the name means exactly one ordinary table that has rowids."""
    if sqlite3.sqlite_version_info < _FIRST_VERSION_WITH_TABLE_LIST:
        return None
    sql = "SELECT schema, type = 'table' AND NOT wr AS has_rowids FROM pragma_table_list(\0)"
    matches = [row for row in run(connection, sql, table.name) if table.schema in (None, row.schema)]
    return matches[0].schema if len(matches) == 1 and matches[0].has_rowids else None


def _is_plain_scan(connection: Connection, source: Source) -> bool:
    """An index or a subquery would be worked through again for each range."""
    first, *others = plan_steps(connection, source, source.query)
    return first.detail.startswith("SCAN") and not others


def _cuts(connection: Connection, table: str, rowid: str) -> Sequence[int]:
    fewest, most = RANGE_ROWS
    ends = f"SELECT (SELECT min({rowid}) FROM {table}), (SELECT max({rowid}) FROM {table})"
    low, high = run(connection, ends).one()
    if low is None or high - low < fewest:
        return []
    if _are_dense(connection, table, rowid, low, high):
        size = min(max((high - low) // _USUAL_RANGES, fewest), most)
        return range(low + size, high, size)
    cuts = []
    next_cut = f"SELECT {rowid} FROM {table} WHERE {rowid} >= \0 ORDER BY {rowid} LIMIT 1 OFFSET {fewest}"
    while (low := run(connection, next_cut, low).scalar()) is not None:
        cuts.append(low)
    return cuts


def _are_dense(connection: Connection, table: str, rowid: str, low: int, high: int) -> bool:
    """Judge by a sample, since counting all the rows would take a scan."""
    starts = range(low, high, (high - low) // _SAMPLED_RUNS + 1)
    runs = (f"(SELECT count(*) FROM {table} WHERE {rowid} BETWEEN {at} AND {at + _RUN_LENGTH - 1})" for at in starts)
    return run(connection, f"SELECT {' + '.join(runs)}").scalar() >= len(starts) * _RUN_LENGTH * _DENSE_SHARE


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
