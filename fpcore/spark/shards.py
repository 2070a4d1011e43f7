"""Cuts the baskets into shards, and puts each shard together again as a job for the one-machine miners.

Each rank belongs to one shard. For pairs, itemsets and rules, a shard mines the sets whose rarest item is its own, so
it needs each basket only up to its last item there. For lists of partners, it makes those of its own items, and needs
their baskets whole.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyspark import TaskContext

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    as_numpy,
    group_of_each,
    group_sums,
    list_offsets,
    starts_of,
    string_buffers,
    strings_from,
)
from fpcore.columnar.ordering import order_by
from fpcore.errors import LimitExceeded, TransientError
from fpcore.mining.job import Job
from fpcore.mining.options import ItemsetOptions, PairOptions, PartnerOptions, RuleOptions
from fpcore.model._ranking import rank_baskets
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.pair_filter import PairFilter
from fpcore.model.ranked import lay_out
from fpcore.runtime import parallel
from fpcore.spark.grouping import ROWS_CHANGED
from fpcore.spark.ranking import SizeWeights, codes_of

Batches: TypeAlias = Iterable[pa.RecordBatch]
Options: TypeAlias = PairOptions | ItemsetOptions | RuleOptions | PartnerOptions

PATHS_SCHEMA = "shard int, paths binary"
#: Baskets are gathered until there are this many, so that each row that is shuffled is large.
BASKETS_AT_ONCE = 100_000
#: Long baskets are cut fewer at a time, so that all their copies together have about this many cells.
CELLS_AT_ONCE = 1 << 24
#: The kernels find a path by an unsigned 32-bit offset.
MOST_CELLS = 2**32 - 2
#: The cell before each path holds its weight, negated. Each path here is one basket.
PATH_START = -1
CELL_BYTES = 4


def makes_lists(options: Options) -> bool:
    """Whether the result is a list of partners for each item."""
    return isinstance(options, PartnerOptions) or (isinstance(options, PairOptions) and options.per_item is not None)


@dataclass(frozen=True)
class Setup:
    """What every executor is told. It grows with the frequent items, and not with the baskets."""

    options: Options
    #: The ranks and the catalog, with no basket.
    baskets: EncodedBaskets
    allowed: PairFilter
    #: For each shard, a key that Spark hashes to a partition of its own.
    shard_keys: Codes
    most_cells: int
    #: The baskets' weights, if the ranking has any.
    weights: SizeWeights | None = None

    @cached_property
    def item_shards(self) -> NDArray[np.int64]:
        """For lists of partners, each item code's shard. Dealing them out from the commonest evens the work."""
        shards = np.empty(len(self.baskets.catalog.items), np.int64)
        shards[order_by(~self.baskets.item_counts)] = np.arange(len(shards)) % len(self.shard_keys)
        return shards

    @cached_property
    def rank_shards(self) -> NDArray[np.int64]:
        rank_items = self.baskets.ranked.rank_items
        if makes_lists(self.options):
            return self.item_shards[rank_items]
        return np.arange(len(rank_items), dtype=np.int64) % len(self.shard_keys)


def cut_into_shards(setup: Setup, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Turn baskets into one packed run of paths for each shard."""
    for baskets in _gathered(batches):
        sizes = np.diff(list_offsets(baskets["items"])).astype(np.int64)
        cells_before = starts_of((sizes + 1) * np.minimum(sizes, len(setup.shard_keys)) + 1)
        for first, last in parallel.split_evenly(cells_before, 1 + int(cells_before[-1]) // CELLS_AT_ONCE):
            yield _cut(setup, *_ranked_paths(setup, baskets.slice(first, last - first)))


def _gathered(batches: Batches) -> Iterator[pa.RecordBatch]:
    waiting: list[pa.RecordBatch] = []
    for batch in batches:
        waiting.append(batch)
        is_large = sum(each.nbytes for each in waiting) >= CELLS_AT_ONCE * CELL_BYTES
        if is_large or sum(map(len, waiting)) >= BASKETS_AT_ONCE:
            yield from pa.Table.from_batches(waiting).combine_chunks().to_batches()
            waiting = []
    if waiting:
        yield from pa.Table.from_batches(waiting).combine_chunks().to_batches()


def _ranked_paths(setup: Setup, baskets: pa.RecordBatch) -> tuple[Codes, NDArray[np.uint32]]:
    """The `paths` and `starts` of these baskets, without the items that have no rank."""
    offsets = list_offsets(baskets["items"])
    segments = np.repeat(as_numpy(baskets["segment"], np.int32), np.diff(offsets))
    ranks = setup.baskets.ranked.ranks_of(segments, codes_of(baskets["items"].flatten(), setup.baskets.catalog.items))
    has_rank = ranks >= 0
    paths, starts = lay_out(group_sums(has_rank, offsets))
    holds_item = np.ones(len(paths), np.bool_)
    holds_item[starts - 1] = False
    paths[holds_item] = ranks[has_rank]
    rank_baskets(paths, starts, np.arange(len(setup.rank_shards), dtype=np.int32))  # This only sorts each basket.
    return paths, starts


def _cut(setup: Setup, paths: Codes, starts: NDArray[np.uint32]) -> pa.RecordBatch:
    cells = np.flatnonzero(paths != PATH_START)
    baskets = group_of_each(np.diff(starts) - 1)
    shards = setup.rank_shards[paths[cells]]
    order = order_by(shards)
    cells, baskets, shards = cells[order], baskets[order], shards[order]
    # A shard gets one copy of a basket, for its last item there.
    is_last = np.ones(len(cells), np.bool_)
    is_last[:-1] = (baskets[1:] != baskets[:-1]) | (shards[1:] != shards[:-1])
    cells, baskets, shards = cells[is_last], baskets[is_last], shards[is_last]

    ends = starts[baskets + 1] - 1 if makes_lists(setup.options) else cells + 1
    # These bounds alternate between a copy's start and its end, so the even runs are the copies.
    bounds = np.column_stack((starts[baskets] - 1, ends)).astype(np.int64).ravel()
    offsets, copies = take_runs(bounds, paths, np.arange(0, len(bounds), 2, dtype=np.int32))
    first_copies = np.searchsorted(shards, np.arange(len(setup.shard_keys) + 1))
    return pa.record_batch([as_arrow(setup.shard_keys), pack(offsets[first_copies], copies)], ["shard", "paths"])


def pack(offsets: NDArray, cells: Codes) -> pa.Array:
    """Runs of cells as binary values, which Spark moves and compares far faster than arrays."""
    return strings_from(CELL_BYTES * offsets.astype(np.int64), cells.view(np.uint8)).cast(pa.binary())


def unpack(runs: pa.Array) -> tuple[Codes, Codes]:
    """The offsets and cells of packed runs."""
    offsets, data = string_buffers(runs)
    return ((offsets - offsets[0]) // CELL_BYTES).astype(np.int32), data[offsets[0] : offsets[-1]].view(np.int32)


class ShardJob(Job):
    """One shard's part of a job. A `shard` of None owns no item, and so gives just the result's columns."""

    def __init__(self, setup: Setup, shard: int | None, baskets: EncodedBaskets) -> None:
        allowed = setup.allowed
        #: Marks the ranks that this shard mines as the rarest of a set. For lists, it has them all.
        self._mines = setup.rank_shards == shard
        if makes_lists(setup.options):
            may_be_left = allowed.lefts_among(np.arange(len(setup.item_shards), dtype=np.int32))
            allowed = replace(allowed, may_be_left=may_be_left & (setup.item_shards == shard))
            self._mines[:] = True
        task = TaskContext.get()
        threads = setup.options.threads or (task.cpus() if task else 1)
        super().__init__(baskets, replace(setup.options, threads=threads), allowed)

    def frequent_ranks(self) -> Codes:
        ranks = super().frequent_ranks()
        return ranks[self._mines[ranks]]


def shard_baskets(setup: Setup, shard: int, packed: pa.ChunkedArray) -> EncodedBaskets:
    """The baskets that a shard was sent."""
    runs = [unpack(chunk)[1] for chunk in packed.chunks]
    if sum(map(len, runs)) > setup.most_cells:
        raise LimitExceeded(f"A shard has more than {setup.most_cells:,} rows. Give from_frame a higher shards=.")
    _check_counts(setup, shard, runs)
    ranked = setup.baskets.ranked
    segment_baskets = np.zeros(len(ranked.totals) + 1, np.int64)
    paths = np.concatenate([*runs, np.array([PATH_START], np.int32)])
    starts = np.flatnonzero(paths == PATH_START) + 1
    segments = ranked.rank_segments[paths[starts[:-1]]]
    np.cumsum(np.bincount(segments, minlength=len(ranked.totals)), out=segment_baskets[1:])
    if len(ranked.totals) > 1:
        paths, starts = _reordered(paths, starts, order_by(segments))
    ranked = replace(ranked, paths=paths, starts=starts.astype(np.uint32), segment_baskets=segment_baskets)
    return replace(setup.baskets, ranked=ranked)


def _reordered(paths: Codes, starts: NDArray[np.int64], order: NDArray[np.int64]) -> tuple[Codes, NDArray[np.int64]]:
    """The same baskets in another order. They are taken in parts, since one call takes under 2**31 cells."""
    new_starts = starts_of(np.diff(starts)[order]) + 1
    parts = parallel.split_evenly(new_starts, 1 + len(paths) // CELLS_AT_ONCE)
    runs = [take_runs(starts, paths, order[first:last].astype(np.int32))[1] for first, last in parts]
    return np.concatenate([paths[:1], *runs]), new_starts


def _check_counts(setup: Setup, shard: int, runs: list[Codes]) -> None:
    """A shard has every basket of its own items. Unless those are cached, Spark has read them anew since it counted."""
    rank_counts = setup.baskets.ranked.rank_counts
    counts = np.zeros(len(rank_counts), np.int64)
    for run in runs:
        np.add.at(counts, run[run != PATH_START], 1)
    if (counts != rank_counts)[setup.rank_shards == shard].any():
        raise TransientError(ROWS_CHANGED)
