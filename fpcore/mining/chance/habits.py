"""How far repeat buyers spread a pair's count beyond a Poisson one.

A pair's *dispersion* is the variance of its count over the mean. It is 1 if no customer comes back. Where each of them
buys the pair ten times, it is 10, and the count is worth only a tenth as much evidence.
"""

import numpy as np

from fpcore.columnar.arrays import Codes, group_sums
from fpcore.mining.chance.significance import Floats, Integers
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets


def seen_dispersions(counts: Integers, basket_pairs: Integers) -> Floats:
    """For pairs that meet: the sum of the squares of the customers' own counts, over the sum of those counts."""
    return 1 + 2 * (basket_pairs / np.maximum(counts, 1))


class Loyalties:
    """The dispersion of pairs that may never meet, from how their items keep to some customers.

    An item's *loyalty* is how many times as often two of its baskets are one customer's as they would be by chance.
    Two loyal items meet often if they happen to share a customer, and otherwise never.
    """

    def __init__(self, buyers: Buyers, ranks: Codes) -> None:
        """`ranks` is those that the pairs may hold."""
        ranked, histories = buyers.job.ranked, buyers.histories
        sizes = ranked.sizes()[histories.baskets].astype(np.int64)
        others = np.repeat(group_sums(sizes, histories.starts), np.diff(histories.starts)) - sizes
        n_lines = np.maximum(group_sums(sizes, ranked.segment_baskets), 1).astype(np.float64)
        #: For each rank, the chance that two lines of its segment are in different baskets of one customer.
        self._same_customer = (group_sums(sizes * others, ranked.segment_baskets) / n_lines**2)[ranked.rank_segments]
        by_chance = self._same_customer[ranks] * np.square(ranked.rank_counts[ranks], dtype=np.float64)
        seen = 2.0 * buyers.basket_pairs(RankSets(np.arange(len(ranks) + 1, dtype=np.int64), ranks), on_threads=True)
        self._loyalties = np.ones(len(ranked.rank_counts))
        self._loyalties[ranks] = np.divide(seen, by_chance, out=np.ones(len(ranks)), where=seen > by_chance)

    def dispersions(self, lefts: Codes, rights: Codes, expected: Floats) -> Floats:
        excess = self._loyalties.take(lefts) * self._loyalties.take(rights) - 1
        return 1 + expected * self._same_customer.take(lefts) * excess
