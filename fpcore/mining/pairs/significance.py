"""Finds the `q_value` of pairs."""

import threading

import numpy as np

from fpcore.columnar.arrays import Codes
from fpcore.columnar.codes import TupleCounts
from fpcore.mining.chance.habits import seen_dispersions
from fpcore.mining.chance.model import ChanceModel
from fpcore.mining.chance.significance import Floats, Observed, all_pairs_of, at_least, q_values
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.pairs._scan import PairScan
from fpcore.mining.pairs.scan import Pairs, PairSource, share_out, start_scan
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets
from fpcore.runtime import parallel

#: With customers, a test has two more keys: the halves of its 64-bit number of pairs of baskets with one buyer.
_HALVES = 2


class UpperTailTests:
    """Tests every frequent pair for meeting more often than expected, so that no later filter changes a q-value.

    Pairs with the same expectation, count and repeats share a test, and only those tests are kept.
    """

    def __init__(self, job: Job, source: PairSource, model: ChanceModel, buyers: Buyers | None) -> None:
        self._model, self._buyers = model, buyers
        self._tests = TupleCounts(model.N_KEYS + 1 + (_HALVES if buyers else 0))
        self._lock = threading.Lock()
        parallel.run(
            lambda ranks: self._add(start_scan(job, source, ranks, model.classes)),
            share_out(job),
            job.threads_for(len(job.ranked.paths)),
            job.stop_if_long,
        )
        keys = self._tests.codes.distinct()
        lefts, rights = model.pairs_of(keys[: model.N_KEYS])
        counts, *halves = keys[model.N_KEYS :]
        dispersions = seen_dispersions(counts, np.column_stack(halves).view(np.int64).ravel()) if buyers else 1.0
        p_values = at_least(Observed(counts, model.expected(lefts, rights), dispersions), job.threads_for(len(counts)))
        p_values[~model.is_tested(lefts, rights)] = 1
        n_tests = all_pairs_of(np.diff(job.ranked.segment_ranks)) - model.n_untested
        self._q_values = q_values(p_values, self._tests.counts, job.ranked.rank_segments.take(lefts), n_tests)

    def _keys(self, pairs: Pairs, on_threads: bool = False) -> list[Codes]:
        keys = [*self._model.keys(pairs.left, pairs.right), pairs.both]
        if self._buyers:
            basket_pairs = self._buyers.basket_pairs(RankSets.of_pairs(pairs.left, pairs.right), on_threads)
            keys += list(basket_pairs.view(np.int32).reshape(-1, _HALVES).T)
        return keys

    def _add(self, scan: PairScan) -> None:
        while batch := scan.next_batch(BATCH_ROWS):
            keys = self._keys(Pairs(*batch))
            with self._lock:
                self._tests.add(keys, scan.repeats())

    def q_values(self, pairs: Pairs, on_threads: bool = False) -> Floats:
        """The q-value of each of these frequent pairs. Any thread may ask."""
        keys = self._keys(pairs, on_threads)
        with self._lock:
            tests = self._tests.codes.encode(keys)
        return self._q_values.take(tests)
