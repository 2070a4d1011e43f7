"""`Baskets.attach_rates`: one sparse product of the baskets' items with their categories."""

from typing import TYPE_CHECKING

import numpy as np

from fpcore.columnar.arrays import Codes, starts_of, take_or_null
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import Job
from fpcore.mining.kinds import ATTACH_RATES
from fpcore.mining.layout import Layout, Values, in_batches, measure_columns
from fpcore.mining.pairs.scan import Pairs, share_out
from fpcore.model.measures import DEFINITIONS, USUAL
from fpcore.model.mined import MinedTable
from fpcore.model.ranked import RankedBaskets
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Items are multiplied this many at a time, so that the counts below the threshold never all exist at once.
_ITEMS_AT_ONCE = 4096


def mine_attach_rates(job: Job) -> MinedTable:
    """A row for each item and each category but its own that are together often enough, commonest first."""
    ranked, categories = job.ranked, job.catalog.require_categories("An attach rate")
    own_columns = Column("item", Role.ITEM, label="label"), Column("category", Role.CATEGORY, categories.sql_type)
    layout = Layout(job.catalog, ATTACH_RATES, [*own_columns, *measure_columns(USUAL)], key=("item", "category"))
    grouped = ranked.recoded(np.ones(len(job.baskets), np.bool_), categories.codes, len(categories.values))
    pairs = _count(job, grouped, categories.codes[ranked.rank_items])
    pairs = pairs.take(order_by(ranked.rank_segments[pairs.left], ~pairs.both, pairs.left, pairs.right))

    segments = ranked.rank_segments[pairs.left]
    counts = job.counts(segments, pairs.both, ranked.rank_counts[pairs.left], grouped.rank_counts[pairs.right])
    columns: dict[str, Values] = {
        "item": ranked.rank_items[pairs.left],
        "category": take_or_null(categories.values, grouped.rank_items[pairs.right]),
        **{name: DEFINITIONS[name](counts) for name in USUAL},
    }
    return job.finish(layout.schema, in_batches(job, layout, segments, columns))


def _count(job: Job, grouped: RankedBaskets, own_categories: Codes) -> Pairs:
    """The frequent pairs of an item's rank and a category's rank in `grouped`."""
    baskets_of_items, categories_of_baskets = _incidence(job.ranked).T.tocsr(), _incidence(grouped)

    def multiply(ranks: Codes) -> Pairs:
        product = (baskets_of_items[ranks] @ categories_of_baskets).tocoo()
        pairs = Pairs(ranks[product.row], product.col.astype(np.int32), product.data)
        segments = job.ranked.rank_segments[pairs.left]
        is_other = own_categories[pairs.left] != grouped.rank_items[pairs.right]
        pairs = pairs.take(is_other & (pairs.both >= job.min_counts[segments]))
        if len(pairs.left):
            job.spend(len(pairs.left), segments[-1], "use broader categories")
        return pairs

    runs = [
        run[first : first + _ITEMS_AT_ONCE] for run in share_out(job) for first in range(0, len(run), _ITEMS_AT_ONCE)
    ]
    return Pairs.join(parallel.run(multiply, runs, job.threads_for(len(job.ranked.paths))))


def _incidence(ranked: RankedBaskets) -> "csr_array":
    """A matrix with a row for each basket and a column for each rank, and a 1 where the basket holds the rank."""
    from scipy.sparse import csr_array

    ranks = ranked.paths[ranked.paths >= 0]
    shape = len(ranked.starts) - 1, len(ranked.rank_items)
    return csr_array((np.ones(len(ranks), np.int32), ranks, starts_of(ranked.sizes()).astype(np.int32)), shape)
