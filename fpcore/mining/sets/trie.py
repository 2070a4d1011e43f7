"""Builds a trie of given sets, and counts it on several threads. `_count.pyx` explains the method."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, inverse, marks_of, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import Job
from fpcore.mining.layout import ItemLists
from fpcore.mining.sets._count import TrieCounter, list_cells, list_cells_by_history, number_prefixes
from fpcore.model.amounts import Limbs
from fpcore.model.customers import Histories
from fpcore.model.ranked import RankedBaskets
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
#: How often the baskets that hold a set have the same buyer.
TALLY = np.dtype(
    [
        # How many of them come after their customer's first.
        ("repeats", np.int64),
        # How many pairs of them are one customer's.
        ("basket_pairs", np.int64),
        # The last history that was seen to hold the set, and in how many baskets so far.
        ("history", np.uint32),
        ("run", np.uint32),
    ]
)
#: Tops differ widely in their work, so each thread takes several runs of them.
_RUNS_PER_THREAD = 4
_NO_AMOUNTS = np.zeros((0, 1), np.int64)
_NO_TALLIES = np.zeros(0, TALLY)


@dataclass(frozen=True)
class RankSets:
    """Set i is `ranks[offsets[i]:offsets[i + 1]]`. No set is empty, repeats a rank or mixes segments."""

    offsets: NDArray[np.int64]
    ranks: Codes

    @classmethod
    def of_pairs(cls, lefts: Codes, rights: Codes) -> "RankSets":
        return cls(np.arange(0, 2 * len(lefts) + 1, 2, dtype=np.int64), np.column_stack((lefts, rights)).ravel())

    @classmethod
    def of_items(cls, ranked: RankedBaskets, segments: Codes, sets: ItemLists) -> "RankSets":
        """From lists of item codes, each of which its segment has."""
        ranks = ranked.ranks_of(np.repeat(segments, np.diff(sets.offsets)), sets.codes)
        return cls(sets.offsets.astype(np.int64), ranks)


class Occurrences(NamedTuple):
    """Where some ranks are in the baskets: rank r is in `cells[starts[r]:starts[r + 1]]`."""

    starts: NDArray[np.int64]
    cells: NDArray[np.uint32]
    #: Each cell's history, where they are in that order. Otherwise it is empty.
    histories: NDArray[np.uint32]

    @classmethod
    def of(cls, ranked: RankedBaskets, ranks: Codes, histories: Histories | None = None) -> Self:
        is_listed = marks_of(ranks, len(ranked.rank_counts))
        starts = starts_of(np.where(is_listed, ranked.rank_counts, 0))
        next_places, cells = np.where(is_listed, starts[:-1], -1), np.empty(starts[-1], np.uint32)
        if histories is None:
            list_cells(ranked.paths, next_places, cells)
            return cls(starts, cells, cells[:0])
        owners = np.empty_like(cells)
        list_cells_by_history(
            ranked.paths, ranked.starts, histories.baskets, histories.starts, next_places, cells, owners
        )
        return cls(starts, cells, owners)


def count_sets(job: Job, sets: RankSets, in_batch: Occurrences | None = None) -> Codes:
    """How many baskets hold each set. To count one batch of many, on this thread, give the items' occurrences."""
    trie = _Trie(job, sets)
    trie.count(in_batch, on_threads=in_batch is None)
    return trie.nodes["count"][trie.set_nodes]


def tally_sets(job: Job, sets: RankSets, by_history: Occurrences, on_threads: bool) -> NDArray[np.void]:
    """A `TALLY` for each set."""
    trie = _Trie(job, sets)
    tallies = np.zeros(len(trie.nodes), TALLY)
    trie.count(by_history, on_threads=on_threads, tallies=tallies)
    return tallies.take(trie.set_nodes)


def sum_sets(job: Job, sets: RankSets, amounts: Limbs, on_threads: bool = True) -> Limbs:
    """For each element of each set, the sum of its item's amounts over the baskets that hold the whole set."""
    trie = _Trie(job, sets)
    sizes = np.zeros(len(trie.nodes), np.int64)
    sizes[trie.set_nodes] = trie.set_sizes
    first_sums = starts_of(sizes)
    trie.nodes["first_sum"] = np.where(sizes > 0, first_sums[:-1], -1)
    sums = np.zeros((first_sums[-1], amounts.shape[1]), np.int64)
    trie.count(on_threads=on_threads, amounts=amounts, sums=sums)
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

    def count(
        self,
        occurrences: Occurrences | None = None,
        *,
        on_threads: bool = True,
        amounts: Limbs = _NO_AMOUNTS,
        sums: Limbs = _NO_AMOUNTS,
        tallies: NDArray[np.void] = _NO_TALLIES,
    ) -> None:
        """Fill in the sums or the tallies or, if there are neither, each node's count."""
        job, ranked = self._job, self._job.ranked
        top_ranks = self.nodes["rank"][: self._n_tops]
        starts, cells, histories = occurrences or Occurrences.of(ranked, top_ranks)
        largest_set = int(self.set_sizes.max(initial=0))

        def count_tops(tops: tuple[int, int]) -> None:
            counter = TrieCounter(
                ranked.paths, amounts, self.nodes, sums, tallies, self._n_ranks, largest_set, job.stop
            )
            counter.count(*tops, starts, cells, histories)

        if not on_threads:
            count_tops((0, self._n_tops))
            return
        work = starts_of(ranked.rank_counts[top_ranks])
        threads = job.threads_for(int(work[-1]) + len(self.nodes))
        runs = parallel.split_evenly(work, 1 if threads == 1 else _RUNS_PER_THREAD * threads)
        parallel.run(count_tops, runs, threads, job.stop)
