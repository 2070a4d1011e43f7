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
        self._tests = TupleCounts(2)
        self._lock = threading.Lock()
        map_pairs(job, source, self._add)
        entries, counts = self._tests.codes.distinct()
        p_values = at_least(counts, model.table[entries], job.threads_for(len(counts)))
        n_tests = all_pairs_of(np.diff(job.ranked.segment_ranks))
        self._q_values = q_values(p_values, self._tests.counts, model.segments_of(entries), n_tests)

    def _add(self, pairs: Pairs) -> None:
        entries = self._model.entries(pairs.left, pairs.right)
        with self._lock:
            self._tests.add([entries, pairs.both])

    def q_values(self, pairs: Pairs) -> Floats:
        """The q-value of each of these frequent pairs. Any thread may ask."""
        entries = self._model.entries(pairs.left, pairs.right)
        with self._lock:
            tests = self._tests.codes.encode([entries, pairs.both])
        return self._q_values.take(tests)
