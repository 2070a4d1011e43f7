"""Picks the best rows of a mined table."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_numpy, starts_of
from fpcore.errors import ArgumentError, suggest
from fpcore.model.measures import DEFINITIONS, comparable
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Role, Schema


def top_rows(mined: MinedTable, n: int, rank_by: str | None = None) -> MinedTable:
    """The `n` best rows, best first. Ties keep the table's order."""
    losses = losses_of(mined.rows, check_rank_by(mined.schema, rank_by))
    candidates = np.arange(len(losses))
    if n < len(losses):
        candidates = np.flatnonzero(losses <= np.partition(losses, n)[n])
    best = candidates[np.argsort(losses[candidates], kind="stable")[:n]]
    return replace(mined, rows=_take(mined.rows, best), schema=replace(mined.schema, is_ranked=True))


def best_first(mined: MinedTable, n: int) -> MinedTable:
    """The `n` rows to show. Trees, partner lists and rows that were ranked already keep their order."""
    return mined.head(n) if mined.schema.is_ranked else top_rows(mined, n)


def check_rank_by(schema: Schema, rank_by: str | None) -> str:
    """The measure to rank by, which must be one of the table's columns."""
    name, measures = rank_by or schema.kind.main_measure, schema.names(Role.MEASURE)
    if name not in measures:
        fix = f"Mine with measures=[{name!r}] to add it." if name in DEFINITIONS else suggest(str(name), measures)
        raise ArgumentError(f"rank_by={name!r} is not a column of this result. {fix}")
    return name


def losses_of(rows: pa.Table, measure: str) -> NDArray[np.float64]:
    """A measure's column as doubles, signed so that lower is better."""
    return -comparable(measure, as_numpy(rows[measure].combine_chunks().cast(pa.float64()), np.float64))


def _take(table: pa.Table, rows: NDArray[np.int64]) -> pa.Table:
    """Take rows chunk by chunk, because `Table.take` would first copy all the chunks into one."""
    order = np.argsort(rows)
    batches = table.to_batches()
    starts = starts_of(np.array([len(batch) for batch in batches]))
    parts = np.split(rows[order], np.searchsorted(rows[order], starts[1:-1]))
    taken = [batch.take(as_arrow(part - start)) for batch, part, start in zip(batches, parts, starts, strict=False)]
    return pa.Table.from_batches(taken, table.schema).take(as_arrow(np.argsort(order)))
