"""What an executor does with a shard. Each worker takes the setup, the shard's number and its rows."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_numpy
from fpcore.columnar.codes import ColumnCodes
from fpcore.mining.itemsets.miner import mine_itemsets
from fpcore.mining.itemsets.recording import Itemsets
from fpcore.mining.itemsets.widespread import Listed
from fpcore.mining.options import ItemsetOptions, PairOptions, RuleOptions
from fpcore.mining.pairs.miner import mine_pairs
from fpcore.mining.partners.miner import mine_partners
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.miner import RuleTable
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import RuleMaker
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.measures import comparable
from fpcore.model.pair_filter import PairFilter
from fpcore.spark.shards import Batches, Setup, ShardJob, pack, shard_baskets, unpack

Worker: TypeAlias = Callable[[Setup, int, pa.Table], Batches]

#: An itemset and its rest are packed runs of ranks, which also say what segment they are in.
ITEMSETS_SCHEMA = "shard int, itemset binary, count int, rest binary"
#: The top rules carry their score in the form that ties are judged in, until the best of all the shards are chosen.
SCORE_COLUMN = "(score)"


def each_shard(worker: Worker, setup: Setup, batches: Batches) -> Iterator[pa.RecordBatch]:
    """Run the worker on each shard of a partition, which normally has just one."""
    if received := list(batches):
        rows = pa.Table.from_batches(received)
        keys = rows["shard"].unique().to_pylist()
        for key in keys:
            shard_rows = rows if len(keys) == 1 else rows.filter(pc.field("shard") == key)
            yield from worker(setup, setup.shard_keys.tolist().index(key), shard_rows)


def result_schema(setup: Setup) -> pa.Schema:
    """The columns that the last worker gives. Mining nothing finds them, and checks the options against the items."""
    if isinstance(setup.options, RuleOptions):
        return _rules(setup, None, [], []).schema
    return _mine(setup, None, setup.baskets).schema


def mine_shard(setup: Setup, shard: int, rows: pa.Table) -> Batches:
    """The shard's pairs, itemsets or partners."""
    return _mine(setup, shard, shard_baskets(setup, shard, rows["paths"])).to_batches()


def _mine(setup: Setup, shard: int | None, baskets: EncodedBaskets) -> pa.Table:
    job, options = ShardJob(setup, shard, baskets), setup.options
    assert not isinstance(options, RuleOptions)
    if isinstance(options, PairOptions):
        return mine_pairs(job, options).rows
    if isinstance(options, ItemsetOptions):
        return mine_itemsets(job, options).rows
    scoring = None if setup.weights is None else setup.weights.scoring_of(job.ranked)
    return mine_partners(job, options, scoring).rows


def list_unions(setup: Setup, shard: int, rows: pa.Table) -> Batches:
    """Each of the shard's itemsets, and its *rest* without its rarest item, whose count another shard has."""
    assert isinstance(setup.options, RuleOptions)
    # Other shards need the counts of these itemsets, so only the size limit may prune them.
    options = replace(setup.options, min_lift=None, non_redundant=False)
    unpruned = replace(setup, options=options, allowed=PairFilter())
    job = ShardJob(unpruned, shard, shard_baskets(setup, shard, rows["paths"]))

    def with_rests(itemsets: Itemsets) -> pa.RecordBatch:
        offsets, sizes = itemsets.offsets, np.diff(itemsets.offsets)
        ranks = setup.baskets.ranked.ranks_of(np.repeat(itemsets.segments, sizes), itemsets.codes)
        is_in_rest = ranks != np.repeat(np.maximum.reduceat(ranks, offsets[:-1]), sizes)
        columns = {
            "shard": as_arrow(np.full(len(sizes), setup.shard_keys[shard])),
            "itemset": pack(offsets, ranks),
            "count": as_arrow(itemsets.counts),
            "rest": pack(offsets - np.arange(len(offsets)), ranks[is_in_rest]),
        }
        return pa.record_batch(columns)

    found = RuleSearch(job, RuleFilter.of(job, options)).record(job.min_counts)
    assert found is not None, "Only a search with give_up_at gives up."
    return found.unions.map_batches(with_rests)


def make_rules(setup: Setup, shard: int, rows: pa.Table) -> Batches:
    """The rules of the shard's itemsets. Each subset of one is another of them, or the rest of another."""
    ranked, seen = setup.baskets.ranked, ColumnCodes("itemset")

    def not_seen_yet(table: pa.Table) -> list[Itemsets]:
        batches = []
        for packed, counts in (batch.columns for batch in table.to_batches()):
            n_seen = len(seen)
            codes, first_rows = np.unique(seen.encode(packed), return_index=True)
            if len(new := first_rows[codes >= n_seen]):
                offsets, ranks = unpack(packed.take(as_arrow(new)))
                segments = ranked.rank_segments[ranks[offsets[:-1]]]
                batches.append(Itemsets(offsets, ranked.rank_items[ranks], as_numpy(counts, np.int32)[new], segments))
        return batches

    unions = not_seen_yet(rows.select(["itemset", "count"]))
    rests = not_seen_yet(rows.select(["rest", "rest_count"]).drop_null())
    return _rules(setup, shard, unions, rests).to_batches()


def _rules(setup: Setup, shard: int | None, unions: list[Itemsets], rests: list[Itemsets]) -> pa.Table:
    job, options = ShardJob(setup, shard, setup.baskets), setup.options
    assert isinstance(options, RuleOptions)
    maker = RuleMaker(job, RuleFilter.of(job, options), Listed(job, unions), Listed(job, rests))
    rows = RuleTable(job, options).of(maker).rows
    if options.top is None:
        return rows
    return rows.append_column(SCORE_COLUMN, as_arrow(comparable(options.rank_by, rows[options.rank_by].to_numpy())))
