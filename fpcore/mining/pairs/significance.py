"""Finds the `q_value` of pairs."""

import threading

import numpy as np

from fpcore.columnar.codes import TupleCounts
from fpcore.mining.chance.model import ChanceModel
from fpcore.mining.chance.significance import Floats, all_pairs_of, at_least, q_values
from fpcore.mining.job import Job
from fpcore.mining.pairs.scan import Pairs, PairSource, map_pairs


class UpperTailTests:
    """Tests every frequent pair for meeting more often than expected, so that no later filter changes a q-value.

    Pairs with the same expectation and the same count share a test, and only those tests are kept.
    """

    def __init__(self, job: Job, source: PairSource, model: ChanceModel) -> None:
        self._model = model
        self._tests = TupleCounts(model.N_KEYS + 1)
        self._lock = threading.Lock()
        map_pairs(job, source, self._add)
        *keys, counts = self._tests.codes.distinct()
        lefts, rights = model.pairs_of(keys)
        p_values = at_least(counts, model.expected(lefts, rights), job.threads_for(len(counts)))
        p_values[~model.is_tested(lefts, rights)] = 1
        n_tests = all_pairs_of(np.diff(job.ranked.segment_ranks)) - model.n_untested
        self._q_values = q_values(p_values, self._tests.counts, job.ranked.rank_segments.take(lefts), n_tests)

    def _add(self, pairs: Pairs) -> None:
        keys = self._model.keys(pairs.left, pairs.right)
        with self._lock:
            self._tests.add([*keys, pairs.both])

    def q_values(self, pairs: Pairs) -> Floats:
        """The q-value of each of these frequent pairs. Any thread may ask."""
        keys = self._model.keys(pairs.left, pairs.right)
        with self._lock:
            tests = self._tests.codes.encode([*keys, pairs.both])
        return self._q_values.take(tests)
