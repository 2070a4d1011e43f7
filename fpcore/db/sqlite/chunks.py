"""Cuts a SQLite source into chunks with no sort, which would cost ten times the packing.

A table is read by ranges of rowids, and so is a join that starts from the table whose rowid is the basket key.

For any other query, SQLite takes an expression over a table of one row to be in order
already, and starts a new group whenever its value changes. So grouping by a rare random event cuts the rows into chunks
as they come. The catalog's first row serves as that table.

This is how the planner behaves, and not what it promises. It is safe all the same, because any grouping packs every
row exactly once. Each function here asks for SQLite's plan and returns None unless it is the expected one, and the
reader then uses plain SQL.
"""

import re
import sqlite3
from collections.abc import Collection, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from sqlalchemy import Connection, Join, TableClause, TextClause, select, text, true
from sqlalchemy.ext.compiler import compiles

from fpcore.db.base.plan import (
    Packings,
    RangeBounds,
    ReadPlan,
    packed,
    range_bounds,
    select_aggregates,
)
from fpcore.db.base.source import Source, column_label
from fpcore.db.base.sql import Prefixed, Query, TableName, run, sql_column
from fpcore.db.sqlite.packing import declared_types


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
_FIRST_VERSION_SHOWING_OUTER_JOINS = (3, 39)
#: Any number will do that the user's own query is unlikely to hold.
_PROBE_ROWID = 1_357_924_680
_MAIN_DATABASE = 0
#: The parent of the steps of a query's plan that are in no subquery.
_TOP_LEVEL = 0
_NO_LIMIT = 2**62
#: SQLite runs these operators as functions.
_OPERATORS = {"like", "glob"}
_ROWID_NAMES = ("rowid", "_rowid_", "oid")
_LEAST_ROWID, _END_ROWID = -(2**63), 2**63
#: Rowids count as dense if, in some short runs of them spread over the table, at least this share is in use.
_SAMPLED_RUNS, _RUN_LENGTH, _DENSE_SHARE = 32, 256, 1 / 8


def table_plan(connection: Connection, source: Source, packings: Packings) -> ReadPlan | None:
    """Plan to read a table by ranges of its rowids, or return None if it is better read in another way."""
    table, rowid = source.table, _rowid_name(declared_types(connection, source.table))
    if table is None or rowid is None or not _is_rowid_table(connection, table):
        return None
    if source.is_filtered and not _is_plain_scan(connection, source):
        return None
    return ReadPlan(
        packings=packings,
        query=packed(source.query.where(_in_range(rowid)), packings),
        ranges=_bounds(_cuts(connection, table.sql, rowid)),
        is_shareable=_is_shareable(instructions(connection, source, source.query)),
    )


def join_plan(connection: Connection, source: Source, packings: Packings, bits: int) -> ReadPlan | None:
    """Plan to share a join among connections by ranges of its basket key, if SQLite would seek each one by rowid."""
    if sqlite3.sqlite_version_info < _FIRST_VERSION_SHOWING_OUTER_JOINS or not source.roles.basket:
        return None
    key = column_label(source.names.index(source.roles.basket[0]))
    rows = select(source.query.subquery("joined"))
    probe = rows.where(text(f"{key} BETWEEN {_PROBE_ROWID} AND {_PROBE_ROWID + 1}"))
    if not _seeks_in_same_plan(plan_steps(connection, source, rows), plan_steps(connection, source, probe)):
        return None
    program = instructions(connection, source, probe)
    if not _is_shareable(program) or (table := _table_sought(connection, program)) is None:
        return None
    rowid = _rowid_name(declared_types(connection, table))
    if rowid is None or not (cuts := _cuts(connection, table.sql, rowid)):
        return None
    # A range can hold any number of lines, so it is cut into chunks too.
    query = streamed_chunks(connection, source, without_affinity(rows.where(_in_range(key))), packings, bits)
    if query is None:
        return None
    return ReadPlan(packings=packings, query=query, ranges=_bounds(cuts), is_shareable=True, is_streamed=True)


def _seeks_in_same_plan(whole: list[PlanStep], ranged: list[PlanStep]) -> bool:
    """Whether a range only narrows the first table's scan. Other changes could drop an outer join's rows."""
    (scan, *lookups), (seek, *ranged_lookups) = ([step.detail for step in steps] for steps in (whole, ranged))
    narrowed = f"SEARCH {scan.removeprefix('SCAN ')} USING INTEGER PRIMARY KEY (rowid>? AND rowid<?)"
    # An automatic index or a subquery would be made again for each range.
    are_indexed = all(re.match("SEARCH .* USING (?!AUTOMATIC)", lookup) for lookup in lookups)
    return seek == narrowed and ranged_lookups == lookups and are_indexed


def _table_sought(connection: Connection, program: list[Instruction]) -> TableName | None:
    """Return the first table of the program, if that is where `_PROBE_ROWID` is sought."""
    opened = next(step for step in program if step.opcode == "OpenRead")
    cursor, root_page = opened.p1, opened.p2
    registers = {step.p2 for step in program if step.opcode == "Integer" and step.p1 == _PROBE_ROWID}
    is_sought = any(step.opcode == "SeekGE" and step.p1 == cursor and step.p3 in registers for step in program)
    name = run(connection, "SELECT name FROM main.sqlite_master WHERE rootpage = \0", root_page).scalar()
    return TableName("main", name) if name and is_sought else None


def _is_shareable(program: list[Instruction]) -> bool:
    """Another connection has other attached databases, and its functions may answer differently."""
    databases = {step.p3 for step in program if step.opcode == "OpenRead"}
    return databases == {_MAIN_DATABASE} and _functions_in(program) <= _OPERATORS


def _functions_in(program: list[Instruction]) -> set[str]:
    return {str(step.p4).partition("(")[0] for step in program if step.opcode.startswith("Function")}


def _rowid_name(column_names: Collection[str]) -> str | None:
    """Return a name for the rowid that no column has taken."""
    return next((name for name in _ROWID_NAMES if name not in column_names), None)


def _in_range(rowid: str) -> TextClause:
    return text(f"{rowid} BETWEEN :fpcore_first AND :fpcore_last").bindparams(**range_bounds(0, 0))


def _bounds(cuts: Sequence[int]) -> list[RangeBounds]:
    return [range_bounds(first, end - 1) for first, end in pairwise([_LEAST_ROWID, *cuts, _END_ROWID])]


def _is_rowid_table(connection: Connection, table: TableName) -> bool:
    """Whether the name means exactly one ordinary table that has rowids."""
    if sqlite3.sqlite_version_info < _FIRST_VERSION_WITH_TABLE_LIST:
        return False
    sql = "SELECT schema, type = 'table' AND NOT wr AS has_rowids FROM pragma_table_list(\0)"
    matches = [row for row in run(connection, sql, table.name) if table.schema in (None, row.schema)]
    return len(matches) == 1 and bool(matches[0].has_rowids)


def _is_plain_scan(connection: Connection, source: Source) -> bool:
    """An index or a subquery would be worked through again for each range."""
    first, *others = plan_steps(connection, source, source.query)
    return first.detail.startswith("SCAN") and not others


def _cuts(connection: Connection, table: str, rowid: str) -> Sequence[int]:
    """Return the rowid at which each range starts, after the first."""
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


def without_affinity(rows: Query) -> Query:
    """A plus keeps outer queries from converting values, such as '007' in a UNION with an integer column."""
    given = rows.subquery("given")
    return select(*(sql_column(f"+{column.name}").label(column.name) for column in given.c)).select_from(given)


def streamed_chunks(connection: Connection, source: Source, rows: Query, packings: Packings, bits: int) -> Query | None:
    """Return a query in which the rows pass straight into chunks of about 2**bits, or None if they would not."""
    # Merged into a join, a condition such as random() > 0 would be tested once for all rows.
    if _functions_in(instructions(connection, source, rows)):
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
