"""Has the server group a query's rows by basket before it packs them.

A basket's key, time and customer then travel once, and the server can join in the order of an index, with no hash table
and no sort. Rows of one basket that disagree in time or customer make several groups, so no value is lost.
"""

from collections.abc import Mapping

from sqlalchemy import column, select

from fpcore.db.base import plan
from fpcore.db.base.source import Source, column_label
from fpcore.db.base.sql import Query, sql_column
from fpcore.db.postgres.packing import PostgresPacking


def basket_groups(source: Source, rows: Query, packings: Mapping[str, PostgresPacking]) -> Query | None:
    """Return a row for each group, with its other columns packed. None means that grouping could change a value."""
    keys, packed_lines = [], []
    for place, (name, packing) in enumerate(packings.items()):
        label = column_label(place)
        if name not in _basket_columns(source):
            joined, _count = packing.aggregates(label)
            # A giant basket's lines are withheld, since they would not fit in a chunk.
            packed_lines.append(
                sql_column(f"CASE WHEN count(*) <= {plan.ONE_CHUNK_ROWS} THEN {joined} END").label(label)
            )
        elif packing.can_group:
            keys.append(sql_column(label))
        else:
            return None
    size = sql_column("CAST(count(*) AS int)").label("size")
    return select(*keys, *packed_lines, size).select_from(rows.subquery("given")).group_by(*keys)


def grouped_plan(source: Source, groups: Query, packings: Mapping[str, PostgresPacking], bits: int) -> plan.ReadPlan:
    """Plan to pack whole groups into chunks of about 2**bits rows."""
    aggregates, once_a_group = [], _basket_columns(source)
    for place, (name, packing) in enumerate(packings.items()):
        label = column_label(place)
        rejoined = [f"string_agg({label}, {packing.separator})", "sum(size)"]
        aggregates += packing.aggregates(label) if name in once_a_group else rejoined
    aggregates += ["string_agg(to_hex(size), ',')", "count(*)"]
    chunk = sql_column(f"sum(size) OVER (ROWS UNBOUNDED PRECEDING) >> {bits}").label("chunk")
    numbered = select(groups.subquery("grouped"), chunk).order_by(chunk).subquery("s")
    query = plan.select_sql(aggregates).select_from(numbered).group_by(column("chunk")).order_by(column("chunk"))
    return plan.ReadPlan(
        packings=packings, query=query, is_streamed=True, once_a_group=once_a_group, row_limit=plan.ONE_CHUNK_ROWS
    )


def _basket_columns(source: Source) -> frozenset[str]:
    return frozenset(source.roles.per_basket) - {source.roles.item}
