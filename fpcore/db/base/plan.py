"""The plan of one try at a read, and the packing queries that any dialect can build it from."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import column, func, select

from fpcore.db.base.packing import Packing
from fpcore.db.base.source import column_label
from fpcore.db.base.sql import Query, sql_column

#: Where chunks would cost the database a sort, a query with up to this many rows is packed whole.
ONE_CHUNK_ROWS = 4_000_000

#: The values of a query's own parameters for one run of it, such as the first and last page of a table's range.
RangeBounds = Mapping[str, int]
#: Each column's packing by its name, in the order of `Source.names`.
Packings = Mapping[str, Packing]


@dataclass(frozen=True, kw_only=True)
class ReadPlan:
    packings: Packings
    #: Each row of this query is a chunk: the aggregates of every packing, over some rows of the source.
    query: Query
    #: The query is run once for each of these, and the runs together cover the source.
    ranges: Sequence[RangeBounds] = ({},)
    #: Whether other connections on the same snapshot would find the same rows in a range.
    is_shareable: bool = False
    #: Whether one run gives many chunks, which must then be fetched one at a time.
    is_streamed: bool = False
    #: If the rows come in groups, the columns that have one value for each. A chunk then ends with the groups' sizes,
    #: in hexadecimal between commas, and their number.
    once_a_group: frozenset[str] = frozenset()
    #: A chunk or a group with more rows than this was cut short, and the read must start again.
    row_limit: float = math.inf


def range_bounds(first: int, last: int) -> RangeBounds:
    """Return the values of `fpcore_first` and `fpcore_last`, by which every dialect's query names its range."""
    return {"fpcore_first": first, "fpcore_last": last}


def select_aggregates(packings: Packings) -> Query:
    """Return a select() of every packing's aggregates, which has no FROM yet."""
    labelled = ((column_label(place), packing) for place, packing in enumerate(packings.values()))
    return select_sql([aggregate for label, packing in labelled for aggregate in packing.aggregates(label)])


def select_sql(aggregates: Sequence[str]) -> Query:
    return select(*(sql_column(aggregate).label(f"packed{place}") for place, aggregate in enumerate(aggregates)))


def packed(rows: Query, packings: Packings) -> Query:
    """Return the query that packs all of `rows` into one chunk."""
    return select_aggregates(packings).select_from(rows.subquery("s"))


def fits_one_chunk(n_rows: float) -> bool:
    return n_rows <= ONE_CHUNK_ROWS


def one_chunk_plan(rows: Query, packings: Packings) -> ReadPlan:
    """Plan to pack any query whole, provided that it is not too long."""
    query = packed(rows.limit(ONE_CHUNK_ROWS + 1), packings)
    return ReadPlan(packings=packings, query=query, row_limit=ONE_CHUNK_ROWS)


def sorted_chunks_plan(rows: Query, packings: Packings, chunk_bits: int, *, keep_order: bool) -> ReadPlan:
    """Plan to pack any query in chunks of 2**chunk_bits rows, by their row numbers."""
    row_number = func.row_number().over()
    chunk = row_number.op(">>")(sql_column(str(chunk_bits))).label("chunk")
    # Without the ORDER BY, Postgres would hash the rows and spill them over and over.
    numbered = rows.add_columns(chunk).order_by(chunk)
    if keep_order:
        numbered = numbered.order_by(row_number)
    query = packed(numbered, packings).group_by(column("chunk")).order_by(column("chunk"))
    return ReadPlan(packings=packings, query=query, is_streamed=True)
