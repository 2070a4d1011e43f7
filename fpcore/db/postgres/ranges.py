"""Cuts a Postgres table into ranges of pages, which are read by their `ctid` with no index and no sort."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from sqlalchemy import BigInteger, Connection, bindparam, cast, func, select, text, true

from fpcore.db.base.plan import Packings, RangeBounds, packed, range_bounds
from fpcore.db.base.source import Source
from fpcore.db.base.sql import Prefixed, Query, TableName, run, sql_column

#: The fewest and the most 8 KB pages in a range. Small ranges keep a small job's memory small.
RANGE_PAGES = 160, 640
#: Within those bounds, a table is read in about this many ranges.
_USUAL_RANGES = 30
#: Before this version, each range would scan the whole table.
_FIRST_VERSION_WITH_RANGE_SCANS = (14,)
_LAST_PAGE = 2**32 - 1

# This gives no row unless `ctid` can be used: a view has none, column privileges do not cover it, and in a foreign
# table or under another access method it need not name a page.
_TABLE_SIZE = """
WITH RECURSIVE family(oid) AS (
    SELECT to_regclass(\0)::oid
    UNION ALL SELECT inhrelid FROM pg_catalog.pg_inherits JOIN family ON inhparent = family.oid
), pages AS (
    SELECT pg_relation_size(oid) / size AS n, pg_table_size(oid) / size AS with_toast
    FROM family, CAST(current_setting('block_size') AS int) AS size
)
SELECT (SELECT max(n) FROM pages), (SELECT sum(n)::bigint FROM pages), (SELECT sum(with_toast)::bigint FROM pages),
    relpersistence = 't' OR row_security_active(oid)
FROM pg_catalog.pg_class
WHERE oid = to_regclass(\0) AND relkind IN ('r', 'p', 'm') AND has_table_privilege(oid, 'SELECT')
    AND CAST(current_setting('enable_tidscan') AS bool)
    AND NOT EXISTS (
        SELECT FROM family JOIN pg_catalog.pg_class USING (oid) LEFT JOIN pg_catalog.pg_am am ON am.oid = relam
        WHERE relkind = 'f' OR amname <> 'heap')
"""


class _TableSize(NamedTuple):
    """The pages of a table and its partitions."""

    largest_partition: int
    total: int
    total_with_toast: int
    #: Whether the table is temporary or has row-level security, so that another session may see other rows.
    depends_on_session: bool


@dataclass(frozen=True)
class QueryPlan:
    """What EXPLAIN says of the source's query. That is the server's plan, from which we choose our `ReadPlan`."""

    root: dict[str, Any]

    @classmethod
    def of(cls, connection: Connection, source: Source, query: Query | None = None) -> Self:
        """Plan the source's query, or one around it. That also takes the read locks on its tables, and they stay."""
        explain = Prefixed("EXPLAIN (FORMAT JSON)", source.query if query is None else query)
        (explained,) = source.execute(connection, explain).scalar_one()
        return cls(explained["Plan"])

    @property
    def estimated_rows(self) -> float:
        return self.root["Plan Rows"]

    @property
    def sorts_or_hashes(self) -> bool:
        """Whether it sorts or hashes all of some rows, and does not only stream them."""
        return any(node["Node Type"] in ("Sort", "Hash") or node.get("Strategy") == "Hashed" for node in self._nodes())

    @property
    def is_plain_scan(self) -> bool:
        """Whether it only scans and filters. An index or a subquery would be worked through again for each range."""
        plain = ("Seq Scan", "Append", "Gather")
        return all(node["Node Type"] in plain and "Subplan Name" not in node for node in self._nodes())

    @property
    def uses_extension(self) -> bool:
        """Whether an extension supplies rows, as it does for compressed or distributed tables."""
        return any(node["Node Type"] == "Custom Scan" for node in self._nodes())

    @property
    def calls_functions(self) -> bool:
        """Whether a filter calls a function, such as now(), which may answer differently on another connection."""
        return any(re.search(r"[\w\"]\(|CURRENT_|LOCALTIME|USER", node.get("Filter", "")) for node in self._nodes())

    def _nodes(self) -> Iterator[dict[str, Any]]:
        waiting = [self.root]
        while waiting:
            yield (node := waiting.pop())
            waiting += node.get("Plans", [])


@dataclass(frozen=True)
class PageRanges:
    """Ranges that are numbered from 0. Each covers the same pages of every partition."""

    pages_each: int
    last: int
    is_shareable: bool

    def one_at_a_time(self) -> list[RangeBounds]:
        return [range_bounds(number, number) for number in range(self.last + 1)]

    def all_at_once(self) -> list[RangeBounds]:
        return [range_bounds(0, self.last)]

    def query(self, rows: Query, packings: Packings) -> Query:
        """Return the query that gives a chunk for each range from `fpcore_first` to `fpcore_last`."""
        start = f"fpcore_range * {self.pages_each}"
        # The last range is open, in case the table has grown since it was measured.
        end = f"CASE WHEN fpcore_range = {self.last} THEN {_LAST_PAGE} ELSE {start} + {self.pages_each} END"
        within = text(f"ctid >= {_start_of_page(start)} AND ctid < {_start_of_page(end)}")
        first, last = (cast(bindparam(name), BigInteger) for name in ("fpcore_first", "fpcore_last"))
        numbers = func.generate_series(first, last).alias("fpcore_range")
        chunk = packed(rows.where(within), packings).lateral("chunk")
        return select(sql_column("chunk.*")).select_from(numbers.join(chunk, true()))


def page_ranges(connection: Connection, source: Source, plan: QueryPlan, *, has_lists: bool) -> PageRanges | None:
    """Return the ranges in which to read the source, or None if it is better read by one plain statement."""
    if source.table is None or plan.uses_extension or (size := _table_size(connection, source.table)) is None:
        return None
    if (source.is_filtered or size.depends_on_session) and not plan.is_plain_scan:
        return None
    # Long lists are stored apart from their rows, and count towards a chunk's size all the same.
    total = max(size.total_with_toast if has_lists else size.total, 1)
    fewest, most = RANGE_PAGES
    pages_in_all_partitions = min(max(total // _USUAL_RANGES, fewest), most)
    pages_each = max(pages_in_all_partitions * size.largest_partition // total, 1)
    is_shareable = not (size.depends_on_session or plan.calls_functions)
    return PageRanges(pages_each, size.largest_partition // pages_each, is_shareable)


def _table_size(connection: Connection, table: TableName) -> _TableSize | None:
    if (connection.dialect.server_version_info or ()) < _FIRST_VERSION_WITH_RANGE_SCANS:
        return None
    row = run(connection, _TABLE_SIZE, table.sql, table.sql).first()
    return None if row is None else _TableSize(*row)


def _start_of_page(page: str) -> str:
    return f"CAST('(' || {page} || ',0)' AS tid)"
