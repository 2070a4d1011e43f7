"""What Spark's executors run: cut baskets into shards, and mine each with the one-machine kernels.

Shard g mines the sets whose rarest item has a rank of g modulo the number of shards. For that it needs,
of each basket, the part up to the last such item.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fpcore.columnar._take import take_runs
from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    as_mask,
    as_numpy,
    inverse,
    list_offsets,
    starts_of,
    string_buffers,
    strings_from,
)
from fpcore.columnar.codes import ColumnCodes
from fpcore.errors import LimitExceeded
from fpcore.mining.itemsets.miner import mine_itemsets
from fpcore.mining.itemsets.options import ItemsetOptions
from fpcore.mining.itemsets.recording import Itemsets
from fpcore.mining.job import Job
from fpcore.mining.pairs.miner import mine_pairs
from fpcore.mining.pairs.options import PairOptions
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.miner import RuleTable, mine_rules
from fpcore.mining.rules.options import RuleOptions
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import RuleMaker
from fpcore.model._ranking import rank_baskets
from fpcore.model.catalog import Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined import MinedTable
from fpcore.model.ranked import RankedBaskets, lay_out

Converted = TypeVar("Converted")
Batches = Iterable[pa.RecordBatch]
Options = PairOptions | ItemsetOptions | RuleOptions

PATHS_SCHEMA = "shard int, paths binary"
ITEMSETS_SCHEMA = "shard int, items binary, count int, rest binary"
BASKETS_AT_ONCE = 100_000
#: The kernels find a path by a 32-bit offset.
MOST_CELLS = 2**32 - 2
SHARD_TOO_LARGE = "One shard has more rows than the 4 billion that it can hold. Give from_frame a higher shards=."


@dataclass(frozen=True)
class Setup:
    """What every executor is told. It grows with the frequent items, not with the baskets."""

    options: Options
    #: The frequent items, in value order.
    items: pa.Array
    rank_items: Codes
    rank_counts: Codes
    total: int
    #: For each shard, a key that Spark hashes to a partition of its own.
    shard_keys: Codes
    most_cells: int

    @cached_property
    def item_ranks(self) -> Codes:
        return inverse(self.rank_items)


@dataclass(frozen=True)
class ShardBaskets(RankedBaskets):
    """Some baskets' first parts, with the ranks, counts and total of all the baskets."""

    total: int

    @cached_property
    def totals(self) -> NDArray[np.int64]:
        return np.array([self.total], np.int64)


class ShardJob(Job):
    def __init__(self, setup: Setup, key: int, paths: Codes) -> None:
        paths = np.append(paths, np.int32(-1))
        starts = (np.flatnonzero(paths < 0) + 1).astype(np.uint32)
        bounds = [np.array([0, n], np.int64) for n in (len(starts) - 1, len(setup.items))]
        ranked = ShardBaskets(paths, starts, bounds[0], bounds[1], setup.rank_items, setup.rank_counts, setup.total)
        super().__init__(EncodedBaskets(ranked, Catalog(setup.items, {}, "Spark", 0)), setup.options)
        self._own = slice(setup.shard_keys.tolist().index(key), None, len(setup.shard_keys))

    def frequent_ranks(self) -> Codes:
        return super().frequent_ranks()[self._own].copy()


def cut_into_shards(setup: Setup, batches: Batches) -> Iterator[pa.RecordBatch]:
    """From lists of distinct items to one packed run of paths for each shard."""
    waiting: list[pa.Array] = []
    for batch in batches:
        waiting.append(batch[0])
        if sum(map(len, waiting)) >= BASKETS_AT_ONCE:
            yield _cut(setup, pa.concat_arrays(waiting))
            waiting = []
    if waiting:
        yield _cut(setup, pa.concat_arrays(waiting))


def _cut(setup: Setup, baskets: pa.ListArray) -> pa.RecordBatch:
    found = pc.index_in(baskets.flatten(), setup.items)
    sizes = np.diff(starts_of(as_mask(found.is_valid()))[list_offsets(baskets)])
    paths, starts = lay_out(sizes)
    basket_of = np.repeat(np.arange(len(sizes)), sizes)
    cells = np.arange(len(basket_of)) + basket_of + 1
    paths[cells] = as_numpy(found.drop_null(), np.int32)
    rank_baskets(paths, starts, setup.item_ranks)

    n_shards = len(setup.shard_keys)
    wanted, from_the_end = np.unique(
        (paths[cells] % n_shards * np.int64(len(sizes)) + basket_of)[::-1], return_index=True
    )
    shard, basket = np.divmod(wanted, max(len(sizes), 1))
    bounds = np.column_stack((starts[basket] - 1, cells[::-1][from_the_end] + 1)).astype(np.int64).ravel()
    offsets, prefixes = take_runs(bounds, paths, np.arange(0, len(bounds), 2, dtype=np.int32))
    packed = _as_binary(offsets[np.searchsorted(shard, np.arange(n_shards + 1))], prefixes)
    return pa.record_batch([as_arrow(setup.shard_keys), packed], ["shard", "paths"])


def _as_binary(offsets: NDArray, codes: Codes) -> pa.Array:
    return strings_from(4 * offsets.astype(np.int64), codes.view(np.uint8)).cast(pa.binary())


def _from_binary(lists: pa.Array) -> tuple[NDArray, Codes]:
    offsets, data = string_buffers(lists)
    return (offsets - offsets[0]) // 4, data[offsets[0] : offsets[-1]].view(np.int32)


def each_shard(
    mine: Callable[[Setup, int, pa.Table], Batches], setup: Setup, batches: Batches
) -> Iterator[pa.RecordBatch]:
    """Run `mine` on each shard of a partition, which normally has just one."""
    if received := list(batches):
        rows = pa.Table.from_batches(received)
        keys = rows["shard"].unique().to_pylist()
        for key in keys:
            yield from mine(setup, key, rows if len(keys) == 1 else rows.filter(pc.field("shard") == key))


def _job(setup: Setup, key: int, rows: pa.Table) -> ShardJob:
    runs = [_from_binary(chunk)[1] for chunk in rows["paths"].chunks]
    if sum(map(len, runs)) > setup.most_cells:
        raise LimitExceeded(SHARD_TOO_LARGE)
    return ShardJob(setup, key, np.concatenate(runs))


def mine(job: Job, options: Options) -> MinedTable:
    if isinstance(options, PairOptions):
        return mine_pairs(job, options)
    return mine_rules(job, options) if isinstance(options, RuleOptions) else mine_itemsets(job, options)


@dataclass(frozen=True)
class ListedItemsets:
    batches: list[Itemsets]

    @property
    def n_rows(self) -> int:
        return sum(len(batch.counts) for batch in self.batches)

    def map_batches(self, convert: Callable[[Itemsets], Converted]) -> list[Converted]:
        return [convert(batch) for batch in self.batches]


def mine_shard(setup: Setup, key: int, rows: pa.Table) -> Batches:
    job = _job(setup, key, rows)
    return mine(job, setup.options).rows.to_batches()


def itemsets_for_rules(setup: Setup, key: int, rows: pa.Table) -> Batches:
    """Each itemset, and its `rest` without its rarest item: the one subset whose count the shard lacks."""
    assert isinstance(setup.options, RuleOptions)
    # Other shards need the counts of these itemsets, so only the size limit may prune them.
    unpruned = replace(setup.options, left_only=None, right_only=None, min_lift=None, non_redundant=False)
    job = _job(replace(setup, options=unpruned), key, rows)
    unions = RuleSearch(job, RuleFilter.of(job, unpruned)).record(job.min_counts).unions
    for offsets, codes, counts, _ in unions.map_batches(lambda batch: batch):
        ranks = setup.item_ranks[codes]
        is_rest = ranks != np.repeat(np.maximum.reduceat(ranks, offsets[:-1]), np.diff(offsets))
        rests = _as_binary(offsets - np.arange(len(offsets)), codes[is_rest])
        columns = [as_arrow(np.full(len(counts), key, np.int32)), _as_binary(offsets, codes), as_arrow(counts), rests]
        yield pa.record_batch(columns, ["shard", "items", "count", "rest"])


def rules_of_shard(setup: Setup, key: int, rows: pa.Table) -> Batches:
    """A subset of one of the shard's itemsets is another of them or, without the rarest item, another's rest."""
    distinct = ColumnCodes("items")

    def new_itemsets(table: pa.Table) -> ListedItemsets:
        batches = []
        for lists, counts in (batch.columns for batch in table.to_batches()):
            known = len(distinct)
            codes, first = np.unique(distinct.encode(lists), return_index=True)
            if len(new := first[codes >= known]):
                offsets, items = _from_binary(lists.take(as_arrow(new)))
                segments = np.zeros(len(new), np.int32)
                batches.append(Itemsets(offsets.astype(np.int32), items, as_numpy(counts, np.int32)[new], segments))
        return ListedItemsets(batches)

    unions = new_itemsets(rows.select(["items", "count"]))
    rests = new_itemsets(rows.select(["rest", "rest_count"]).drop_null())
    job, options = ShardJob(setup, key, np.empty(0, np.int32)), setup.options
    assert isinstance(options, RuleOptions)
    maker = RuleMaker(job, RuleFilter.of(job, options), unions, rests)
    return RuleTable(job, options).of(maker).rows.to_batches()
