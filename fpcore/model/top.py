"""Picks the best rows of a mined table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, as_mask, starts_of
from fpcore.errors import ArgumentError, suggest
from fpcore.model._measures import round_for_ties
from fpcore.model.measures import OF_VALUES, ROUNDED
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Schema


def top_rows(mined: MinedTable, n: int, rank_by: str | None = None, *, worst: bool = False) -> MinedTable:
    """The `n` best rows, best first, or the `n` worst. Ties keep the table's order."""
    rank_by = check_rank_by(mined.schema, rank_by)
    losses = _losses(mined, rank_by, worst)
    candidates = np.arange(len(losses))
    if n < len(losses):
        candidates = np.flatnonzero(~(losses > np.partition(losses, n)[n]))
    best = candidates[np.argsort(losses[candidates], kind="stable")[:n]]
    schema = replace(mined.schema, is_ranked=True, ranked_by=rank_by, is_worst_first=worst)
    arguments = {name: value for name, value in mined.run.arguments.items() if name != "worst"}
    run = replace(mined.run, arguments=arguments | {"sort": rank_by} | ({"worst": True} if worst else {}))
    if n < len(mined):
        run = run.with_cut(f"the {n:,} {'worst' if worst else 'best'} by {rank_by}")
    return replace(mined.with_rows(_take(mined.rows, best), best), schema=schema, run=run)


def best_first(mined: MinedTable, n: int) -> MinedTable:
    """The `n` rows to show. Trees, partner lists and rows that were ranked already keep their order."""
    return mined.head(n) if mined.schema.is_ranked else top_rows(mined, n)


def check_rank_by(schema: Schema, rank_by: str | None, argument: str = "rank_by") -> str:
    """The measure to rank by, which must be one of the table's columns."""
    name, measures = rank_by or schema.kind.main_measure, schema.names(Role.MEASURE)
    if name in measures:
        return name
    if schema.holds_lists:
        raise ArgumentError("Whole lists have no one measure to rank by. Rank the rows without as_lists.")
    if name not in schema.kind.optional_measures:
        fix = suggest(str(name), measures)
    elif name in OF_VALUES:
        fix = f"Read the baskets with value=, and mine with measures=[{name!r}] to add it."
    else:
        fix = f"Mine with measures=[{name!r}] to add it."
    raise ArgumentError(f"{argument}={name!r} is not a column of this result. {fix}")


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
