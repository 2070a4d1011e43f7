"""Finds each item's commonest label or category."""

import numpy as np

from fpcore.columnar.arrays import Codes, first_of_each
from fpcore.columnar.codes import TupleCodes, TupleCounts, recode
from fpcore.columnar.ordering import order_by
from fpcore.encoding.canonical import CanonicalValues


class Votes:
    """Counts the rows that give each raw item each raw value of another column. Each row is one vote."""

    def __init__(self) -> None:
        self._pairs = TupleCounts(2)

    def add(self, items: Codes, choices: Codes) -> None:
        self._pairs.add([items, choices])

    def winners(self, items: CanonicalValues, choices: CanonicalValues) -> Codes:
        """Each item's commonest choice, or -1 if it has none. Of equally common choices, the least wins."""
        raw_items, raw_choices = self._pairs.codes.distinct()
        item, choice = recode(raw_items, items.places), recode(raw_choices, choices.places)
        counted = (item >= 0) & (choice >= 0)
        # Raw values that turned out to be the same pool their votes.
        merged = TupleCodes(2)
        pairs = merged.encode([item[counted], choice[counted]])
        votes = np.bincount(pairs, self._pairs.counts[counted]).astype(np.int32)
        item, choice = merged.distinct()
        order = order_by(item, ~votes, choice)
        best = order[first_of_each(item[order], 1)]
        winners = np.full(len(items.values), -1, np.int32)
        winners[item[best]] = choice[best]
        return winners
