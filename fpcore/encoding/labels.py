"""Finds each item's commonest name."""

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import Codes, as_arrow, first_of_each
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.ordering import order_by
from fpcore.encoding.canonical import CanonicalValues


class LabelVotes:
    """Counts the rows of each raw item and raw name."""

    def __init__(self) -> None:
        self._pairs = TupleCodes(2)
        self._votes = np.zeros(0, np.int32)

    def add(self, items: Codes, labels: Codes) -> None:
        pairs = self._pairs.encode([items, labels])
        if (needed := int(pairs.max(initial=-1)) + 1) > len(self._votes):
            self._votes = np.pad(self._votes, (0, 2 * needed - len(self._votes)))
        np.add.at(self._votes, pairs, np.int32(1))

    def winners(self, items: CanonicalValues, labels: CanonicalValues) -> pa.Array:
        """Each item's name, or NULL. Of equally common names the least wins."""
        raw_items, raw_labels = self._pairs.distinct()
        item, label = recode(raw_items, items.places), recode(raw_labels, labels.places)
        counted = (item >= 0) & (label >= 0)
        merged = TupleCodes(2)
        pairs = merged.encode([item[counted], label[counted]])
        votes = np.bincount(pairs, self._votes[: len(counted)][counted]).astype(np.int32)
        item, label = merged.distinct()
        order = order_by(item, ~votes, label)
        best = order[first_of_each(item[order], 1)]
        winners = np.full(len(items.values), -1, np.int32)
        winners[item[best]] = label[best]
        return labels.values.take(as_arrow(winners, present=winners >= 0))
