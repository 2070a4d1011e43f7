"""Counts the customers behind given sets of items, and how much they repeat themselves."""

from collections.abc import Collection
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.mining.job import Job
from fpcore.mining.sets.trie import Occurrences, RankSets, count_sets, tally_sets
from fpcore.model.customers import Histories


class Buyers:
    """Who holds each item of a job's baskets. Any thread may ask about a batch of sets, and does that work itself.

    Pass `on_threads` for sets that are not one batch of many. `ranks` is those that the sets may hold: by default, the
    frequent ones.
    """

    def __init__(self, job: Job, purpose: str, ranks: Codes | None = None) -> None:
        self.job = job
        self.histories = Histories.of(job.baskets, purpose)
        self._occurrences = Occurrences.of(job.ranked, job.frequent_ranks() if ranks is None else ranks, self.histories)

    @classmethod
    def if_asked(cls, job: Job, measures: Collection[str]) -> Self | None:
        """The buyers, if the job has `min_customers`, or if `customers` is one of these measures."""
        if job.options.min_customers is not None:
            return cls(job, "min_customers=")
        return cls(job, "The measure 'customers'") if "customers" in measures else None

    @classmethod
    def if_known(cls, job: Job, ranks: Codes | None = None) -> Self | None:
        """The buyers, if the baskets were read with their customers."""
        return None if job.catalog.customers is None else cls(job, "q_value", ranks)

    def baskets(self, sets: RankSets) -> Codes:
        """How many baskets hold each set."""
        return count_sets(self.job, sets, self._occurrences)

    def customers(self, sets: RankSets, counts: NDArray[np.integer], on_threads: bool = False) -> NDArray[np.int64]:
        """How many customers have a basket that holds each set, given how many baskets do."""
        return counts - tally_sets(self.job, sets, self._occurrences, on_threads)["repeats"]

    def basket_pairs(self, sets: RankSets, on_threads: bool = False) -> NDArray[np.int64]:
        """For each set, how many pairs of the baskets that hold it are one customer's."""
        return np.ascontiguousarray(tally_sets(self.job, sets, self._occurrences, on_threads)["basket_pairs"])
