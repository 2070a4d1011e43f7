"""`Baskets.count`: the support of each set that a user gives, in each segment."""

from collections.abc import Iterable, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import (
    Codes,
    as_mask,
    group_of_each,
    group_sums,
    is_list,
    list_sizes,
    new_rows,
    starts_of,
)
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.conversion import convert
from fpcore.columnar.ordering import order_by
from fpcore.columnar.values import Named, as_list, as_named
from fpcore.errors import ArgumentError, TooManyResults
from fpcore.mining.job import Job
from fpcore.mining.kinds import COUNTS
from fpcore.mining.layout import ItemLists, Layout, in_batches, measure_columns
from fpcore.mining.options import MiningOptions
from fpcore.mining.sets.trie import RankSets, count_sets
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

COLUMNS = (Column("items", Role.ITEM, label="labels"), *measure_columns(["size", "support_count", "support"]))


def count_given(baskets: EncodedBaskets, given: Any, options: MiningOptions) -> MinedTable:
    """A row for each segment and each given set, in the order given. Items that were never sold are shown too."""
    sizes, named = _flatten(given)
    items = _as_items(baskets, named)
    job = Job(baskets.with_items(items), options)
    sets = _without_repeats(sizes, job.catalog.find_items(items))
    layout = Layout(job.catalog, COUNTS, COLUMNS, is_ranked=True)

    n_segments = len(job.ranked.totals)
    if len(sizes) * n_segments > job.max_results:
        raise TooManyResults(
            f"{len(sizes):,} sets in {n_segments:,} segments give more than max_results={job.max_results:,} rows. "
            "Count fewer sets at a time, or raise max_results=."
        )
    segments = np.repeat(np.arange(n_segments, dtype=np.int32), len(sizes))
    rows = ItemLists(*take_runs(sets.offsets, sets.codes, np.tile(np.arange(len(sizes), dtype=np.int32), n_segments)))
    counts = _support_counts(job, segments, rows)
    columns = {
        "items": rows,
        "size": np.diff(rows.offsets).astype(np.int64),
        "support_count": counts,
        "support": counts / np.maximum(job.ranked.totals[segments], 1),
    }
    return job.finish(layout.schema, in_batches(job, layout, segments, columns))


def _flatten(given: Any) -> tuple[np.ndarray, Named]:
    """Each set's size, and all their items end to end."""
    sets = as_named("sets", given)
    if isinstance(sets, pa.Array) and is_list(sets.type) and not sets.null_count:
        return list_sizes(sets), sets.flatten()
    listed = []
    for each in as_list(sets):
        if isinstance(each, str | bytes | Mapping) or not isinstance(each, Iterable):
            raise ArgumentError(
                f"count takes sets of items, such as [['tea', 'jam'], ['tea']], and {each!r} is not one."
            )
        listed.append(list(each))
    return np.fromiter(map(len, listed), np.int64), list(chain.from_iterable(listed))


def _as_items(baskets: EncodedBaskets, named: Named) -> pa.Array:
    """The named items in the type of the baskets' own. Those that match no item get one warning."""
    items = convert(named, baskets.catalog.items.type)
    if items.null_count:
        first = int(np.argmax(as_mask(items.is_null())))
        raise ArgumentError(
            f"sets= must hold items of type {items.type}, not {as_list(named[first : first + 1])[0]!r}."
        )
    column = ColumnCodes("sets")
    column.encode(items)
    if len(column):
        baskets.catalog.item_codes("sets", column.distinct())
    return items


def _without_repeats(sizes: np.ndarray, codes: Codes) -> ItemLists:
    """Sets of item codes, each in value order and with no item twice."""
    owners = group_of_each(sizes)
    order = order_by(owners, codes)
    codes = codes[order]
    is_first = new_rows(owners, codes)
    offsets = starts_of(np.bincount(owners[is_first], minlength=len(sizes)))
    return ItemLists(offsets.astype(np.int32), codes[is_first])


def _support_counts(job: Job, segments: Codes, sets: ItemLists) -> np.ndarray:
    sizes = np.diff(sets.offsets)
    ranks = job.ranked.ranks_of(np.repeat(segments, sizes), sets.codes)
    lacks_an_item = group_sums(ranks < 0, sets.offsets) > 0
    counted = (sizes > 0) & ~lacks_an_item
    # Every basket holds the empty set.
    counts = np.where(sizes == 0, job.ranked.totals[segments], 0)
    counts[counted] = count_sets(job, RankSets(starts_of(sizes[counted]), ranks[np.repeat(counted, sizes)]))
    return counts
