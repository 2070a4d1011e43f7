"""Builds a trie of given sets, and counts it on several threads. `_count.pyx` explains the method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import Job
from fpcore.mining.sets._count import TrieCounter, list_cells, number_prefixes
from fpcore.model.amounts import Limbs
from fpcore.runtime import parallel

#: A node stands for the set of the ranks on the way down to it.
NODE = np.dtype(
    [
        ("rank", np.int32),
        # A node's children are the nodes from `first_child` up to `end_child`. The root's come first.
        ("first_child", np.int32),
        ("end_child", np.int32),
        # How many baskets hold the set.
        ("count", np.int32),
        # Where the sums of the set's items start, rarest first, or -1 if they are not wanted.
        ("first_sum", np.int64),
    ]
)
#: Tops differ widely in their work, so each thread takes several runs of them.
_RUNS_PER_THREAD = 4
_NO_AMOUNTS = np.zeros((0, 1), np.int64)


@dataclass(frozen=True)
class RankSets:
    """Set i is `ranks[offsets[i]:offsets[i + 1]]`. No set is empty, repeats a rank or mixes segments."""

    offsets: NDArray[np.int64]
    ranks: Codes

    @classmethod
    def of_pairs(cls, lefts: Codes, rights: Codes) -> "RankSets":
        return cls(np.arange(0, 2 * len(lefts) + 1, 2, dtype=np.int64), np.column_stack((lefts, rights)).ravel())


def count_sets(job: Job, sets: RankSets) -> Codes:
    """How many baskets hold each set."""
    trie = _Trie(job, sets)
    trie.count(_NO_AMOUNTS, _NO_AMOUNTS)
    return trie.nodes["count"][trie.set_nodes]


def sum_sets(job: Job, sets: RankSets, amounts: Limbs) -> Limbs:
    """For each element of each set, the sum of its item's amounts over the baskets that hold the whole set."""
    trie = _Trie(job, sets)
    sizes = np.zeros(len(trie.nodes), np.int64)
    sizes[trie.set_nodes] = trie.set_sizes
    first_sums = starts_of(sizes)
    trie.nodes["first_sum"] = np.where(sizes > 0, first_sums[:-1], -1)
    sums = np.zeros((first_sums[-1], amounts.shape[1]), np.int64)
    trie.count(amounts, sums)
    return sums.take(np.repeat(first_sums[trie.set_nodes], trie.set_sizes) + trie.depths, axis=0)


class _Trie:
    def __init__(self, job: Job, sets: RankSets) -> None:
        self._job = job
        self._n_ranks = len(job.ranked.rank_items)
        parents, ranks, set_prefixes, self.depths = number_prefixes(sets.offsets, sets.ranks, self._n_ranks)
        # Nodes go in order of their parents, which puts each one's children side by side.
        order = order_by(parents)
        child_starts = starts_of(np.bincount(parents + 1, minlength=len(parents) + 1))
        self._n_tops = int(child_starts[1])
        self.nodes = np.zeros(len(order), NODE)
        self.nodes["rank"] = ranks[order]
        self.nodes["first_child"], self.nodes["end_child"] = child_starts[order + 1], child_starts[order + 2]
        self.nodes["first_sum"] = -1
        self.set_nodes = inverse(order)[set_prefixes]
        self.set_sizes = np.diff(sets.offsets)

    def count(self, amounts: Limbs, sums: Limbs) -> None:
        """Fill in the sums of the nodes that have them or, if there are none, each node's count."""
        job, ranked = self._job, self._job.ranked
        top_ranks = self.nodes["rank"][: self._n_tops]
        starts = starts_of(ranked.rank_counts[top_ranks])
        cells = np.empty(starts[-1], np.uint32)
        next_places = np.full(self._n_ranks, -1, np.int64)
        next_places[top_ranks] = starts[:-1]
        list_cells(ranked.paths, next_places, cells)
        largest_set = int(self.set_sizes.max(initial=0))

        def count_tops(tops: tuple[int, int]) -> None:
            counter = TrieCounter(ranked.paths, amounts, self.nodes, sums, self._n_ranks, largest_set, job.stop)
            counter.count(*tops, starts, cells)

        threads = job.threads_for(len(cells) + len(self.nodes))
        runs = parallel.split_evenly(starts, 1 if threads == 1 else _RUNS_PER_THREAD * threads)
        parallel.run(count_tops, runs, threads, job.stop)
