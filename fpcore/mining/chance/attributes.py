"""The chance model for a table of attributes, in which a basket holds at most one value of each column.

The model of baskets would let two values of one column meet, and so expect too little of every other pair. Here it says
only which cells are filled, with the columns as its items. Each filled cell then takes a value at random from those of
its column. With no blank cell, that is plain independence.
"""

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_numpy, list_sizes
from fpcore.columnar.codes import recode
from fpcore.columnar.equality import find
from fpcore.mining.chance.model import BasketModel, ChanceModel
from fpcore.mining.chance.significance import Floats, all_pairs_of
from fpcore.mining.job import Job
from fpcore.model.catalog import AttributeColumns
from fpcore.model.ranked import RankedBaskets, lay_out

#: `basket=` can join rows. Past this share of second values in a column, the baskets are no longer a table's rows.
MOST_SECOND_VALUES = 0.05
#: Baskets that were not read as a table are taken for one only if this share of its cells is filled,
LEAST_FILLED = 0.5
#: if it has this many more values than columns, since two pairs of substitutes are no table,
LEAST_FURTHER_VALUES = 3
#: and if it has this many rows, since among a few baskets many items never meet.
LEAST_ROWS = 100


def fit_chance(job: Job) -> ChanceModel:
    """The model that suits the job's baskets."""
    return _as_table(job, job.catalog.attributes) or _as_table(job, _columns_found(job)) or BasketModel(job, job.ranked)


class AttributeModel(ChanceModel):
    N_KEYS = 2

    def __init__(self, job: Job, filled: RankedBaskets, rank_columns: Codes) -> None:
        """`filled` has each basket's filled columns as its items, and `rank_columns` is each rank's column."""
        ranked = self._ranked = job.ranked
        self.classes = np.arange(len(rank_columns), dtype=np.int32)
        self._filled = BasketModel(job, filled)
        #: Each rank's column, as a rank of `filled`.
        self._columns = filled.ranks_of(ranked.rank_segments, rank_columns)
        #: The share of its column's filled cells that each rank has.
        self._shares = ranked.rank_counts / filled.rank_counts[self._columns]
        n_values = np.bincount(self._columns, minlength=len(filled.rank_counts))
        self.n_untested = np.bincount(filled.rank_segments, all_pairs_of(n_values), len(ranked.totals))

    def is_tested(self, lefts: Codes, rights: Codes) -> NDArray[np.bool_]:
        return self._columns.take(lefts) != self._columns.take(rights)

    def expected(self, lefts: Codes, rights: Codes) -> Floats:
        both_filled = self._filled.expected(self._columns.take(lefts), self._columns.take(rights))
        shares = self._shares.take(lefts) * self._shares.take(rights)
        return np.where(self.is_tested(lefts, rights), both_filled * shares, 0)

    def keys(self, lefts: Codes, rights: Codes) -> list[Codes]:
        return [np.maximum(lefts, rights), np.minimum(lefts, rights)]

    def pairs_of(self, keys: list[Codes]) -> tuple[Codes, Codes]:
        lefts, rights = keys
        return lefts, rights

    def partner_limits(self, least: float) -> NDArray[np.int64]:
        # A pair is expected at most the one item's share of the other's count.
        ranked = self._ranked
        span = int(ranked.rank_counts.max()) + 2
        needed = np.minimum(least / self._shares, span - 1).astype(np.int64)
        origins = ranked.rank_segments.astype(np.int64) * span
        ends = np.searchsorted(origins - ranked.rank_counts, origins - needed, side="right")
        return np.minimum(ends, np.arange(len(ends)))


def _as_table(job: Job, table: AttributeColumns | None) -> AttributeModel | None:
    """The model of this table, unless the baskets' items are others by now, or the baskets are not its rows."""
    ranked = job.ranked
    if table is None or not len(ranked.rank_items):
        return None
    rank_columns = recode(find(job.catalog.items, table.items), table.columns)[ranked.rank_items]
    if (rank_columns < 0).any():
        return None
    rows = table.values.take(as_arrow(table.places))
    paths, starts = lay_out(list_sizes(rows) - 1)
    paths[1:] = as_numpy(rows.flatten(), np.int32)
    filled = RankedBaskets.of(paths, starts, ranked.segment_baskets, int(table.columns.max()) + 1)
    if len(paths) - len(filled.paths) > MOST_SECOND_VALUES * filled.rank_counts.sum():
        return None
    return AttributeModel(job, filled, rank_columns)


def _columns_found(job: Job) -> AttributeColumns | None:
    """The columns of a table that came one-hot, or as lines or lists of items such as `colour=red`.

    A column's values are then neighbours in value order, so a column is a run of items of which no two ever meet.
    """
    ranked, n_items = job.ranked, len(job.catalog.items)
    n_rows = len(job.baskets)
    most_columns = ranked.rank_counts.sum() / (LEAST_FILLED * max(n_rows, 1))
    if n_rows < LEAST_ROWS or ranked.longest > most_columns:
        return None
    is_item = ranked.paths >= 0
    cells = ranked.cell_baskets()[is_item].astype(np.int64) * n_items + ranked.cell_items()[is_item]
    baskets, items = np.divmod(np.sort(cells), n_items)
    # For each item, this is the last one before it in value order that it meets.
    last_met = np.full(n_items, -1)
    np.maximum.at(last_met, items[1:], np.where(baskets[1:] == baskets[:-1], items[:-1], -1))

    sold = np.flatnonzero(job.baskets.item_counts)
    firsts = sold[:1].tolist()
    while firsts and len(next_firsts := np.flatnonzero(last_met >= firsts[-1])):
        firsts.append(int(next_firsts[0]))
        if len(firsts) > most_columns:
            return None
    columns = (np.searchsorted(firsts, np.arange(n_items), side="right") - 1).astype(np.int32)
    n_values = np.bincount(columns[sold])
    if len(firsts) < 2 or len(sold) - len(firsts) < LEAST_FURTHER_VALUES or np.mean(n_values > 1) <= 0.5:
        return None
    return AttributeColumns.of(ranked, job.catalog.items, columns)
