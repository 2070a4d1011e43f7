"""Picks the best rows of a mined table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, as_mask, is_list, list_sizes, starts_of
from fpcore.columnar.codes import ColumnCodes, TupleCodes
from fpcore.errors import ArgumentError, suggest
from fpcore.model._measures import round_for_ties
from fpcore.model.measures import OF_VALUES, ROUNDED
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Schema

#: The run's record of a cut to distinct rows ends in these words.
NO_SHARED_ITEM = "that share no item"
#: Distinct rows are looked for among this many times as many of the best, and so on until there are enough.
CANDIDATE_GROWTH = 32
#: The reader's argument that each of these measures needs.
READ_WITH = dict.fromkeys(OF_VALUES, "value") | {"customers": "customer"}


def top_rows(
    mined: MinedTable, n: int, rank_by: str | None = None, *, worst: bool = False, distinct: bool = False
) -> MinedTable:
    """The `n` best rows, best first, or the `n` worst. Ties keep the table's order."""
    rank_by = check_rank_by(mined.schema, rank_by)
    losses = _losses(mined, rank_by, worst)
    best = _lowest_distinct(mined, losses, n) if distinct else _lowest(losses, n)
    schema = replace(mined.schema, is_ranked=True, ranked_by=rank_by, is_worst_first=worst)
    arguments = {name: value for name, value in mined.run.arguments.items() if name != "worst"}
    run = replace(mined.run, arguments=arguments | {"sort": rank_by} | ({"worst": True} if worst else {}))
    if len(best) < len(mined):
        kept = f"the {len(best):,} {'worst' if worst else 'best'} by {rank_by}"
        run = run.with_cut(f"{kept} {NO_SHARED_ITEM}" if distinct else kept)
    return replace(mined.with_rows(_take(mined.rows, best), best), schema=schema, run=run)


def best_first(mined: MinedTable, n: int) -> MinedTable:
    """The `n` rows to show. Trees, partner lists and rows that were ranked already keep their order."""
    return mined.head(n) if mined.schema.is_ranked else top_rows(mined, n, shown_by(mined))


def shown_by(mined: MinedTable) -> str:
    """The measure by which rows are shown, unless the user names one.

    Rows that passed `max_q` were chosen for their link, so they go by its strength, and not by their count.
    """
    schema, arguments, main = mined.schema, mined.run.arguments, mined.schema.kind.main_measure
    if "max_q" not in arguments or "top" in arguments or schema.is_ranked or main != schema.kind.counting.whole:
        return main
    return schema.first_measure("adjusted_lift", "lift") or main


def check_rank_by(schema: Schema, rank_by: str | None, argument: str = "rank_by") -> str:
    """The measure to rank by, which must be one of the table's columns."""
    name, measures = rank_by or schema.kind.main_measure, schema.names(Role.MEASURE)
    if name in measures:
        return name
    if schema.holds_lists:
        raise ArgumentError("Whole lists have no one measure to rank by. Rank the rows without as_lists.")
    if name not in schema.kind.optional_measures:
        fix = suggest(str(name), measures)
    elif role := READ_WITH.get(name):
        fix = f"Read the baskets with {role}=, and mine with measures=[{name!r}] to add it."
    else:
        fix = f"Mine with measures=[{name!r}] to add it."
    raise ArgumentError(f"{argument}={name!r} is not a column of this result. {fix}")


def _lowest(losses: NDArray[np.float64], n: int) -> NDArray[np.int64]:
    candidates = np.arange(len(losses))
    if n < len(losses):
        candidates = np.flatnonzero(~(losses > np.partition(losses, n)[n]))
    return candidates[np.argsort(losses[candidates], kind="stable")[:n]]


def _lowest_distinct(mined: MinedTable, losses: NDArray[np.float64], n: int) -> NDArray[np.int64]:
    """The first `n` rows by their losses, skipping each that shares an item with a kept one of its segment."""
    schema = mined.schema
    if not schema.names(Role.ITEM):
        raise ArgumentError(f"distinct= skips rows that share an item, and {schema.kind.row_noun} have none.")
    keys = mined.rows.select(schema.names(Role.SEGMENT, Role.ITEM))
    best, n_candidates = np.zeros(0, np.int64), n
    while len(best) < min(n, len(losses)):
        n_candidates *= CANDIDATE_GROWTH
        candidates = _lowest(losses, n_candidates)
        best = candidates[_are_distinct(_take(keys, candidates), schema)]
        if n_candidates >= len(losses):
            break
    return best[:n]


def _are_distinct(rows: pa.Table, schema: Schema) -> NDArray[np.bool_]:
    from fpcore.model._distinct import mark_distinct

    items, owner_parts, code_parts = ColumnCodes("item"), [], []
    for name in schema.names(Role.ITEM):
        owners, column = np.arange(len(rows)), rows[name].combine_chunks()
        while is_list(column.type):
            owners, column = np.repeat(owners, list_sizes(column)), column.flatten()
        owner_parts.append(owners)
        code_parts.append(items.encode(column))
    owners = np.concatenate(owner_parts)
    columns = [ColumnCodes(name).encode(rows[name].combine_chunks())[owners] for name in schema.by]
    columns.append(np.concatenate(code_parts))
    # An item has a code of its own in each segment. Adding 1 makes NULL, whose code is -1, a value like any other.
    codes = TupleCodes(len(columns)).encode([column + 1 for column in columns])
    return mark_distinct(starts_of(np.bincount(owners, minlength=len(rows))), codes[np.argsort(owners, kind="stable")])


def _losses(mined: MinedTable, name: str, worst: bool) -> NDArray[np.float64]:
    """A measure's column as doubles, signed so that the rows to come first are the lowest.

    A NULL and a filled row are neither good nor bad. They become NaN, which NumPy sorts last.
    """
    column = mined.rows[name].combine_chunks()
    values = np.ascontiguousarray(as_doubles(column))
    if mined.schema[name].measure_name in ROUNDED:
        values = round_for_ties(values)
    losses = values.copy() if mined.schema.is_lowest_first(name) != worst else -values
    if column.null_count:
        losses[as_mask(column.is_null())] = np.nan
    if (filled := mined.filled()) is not None:
        losses[filled] = np.nan
    return losses


def _take(table: pa.Table, rows: NDArray[np.int64]) -> pa.Table:
    """Take rows chunk by chunk, because `Table.take` would first copy all the chunks into one."""
    order = np.argsort(rows)
    batches = table.to_batches()
    starts = starts_of(np.array([len(batch) for batch in batches]))
    parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [batch.take(as_arrow(part - start)) for batch, part, start in zip(batches, parts, starts, strict=False)]
    return pa.Table.from_batches(taken, table.schema).take(as_arrow(np.argsort(order)))
