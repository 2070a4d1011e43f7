"""Files a mined table's offers under their triggers, once, so that a cart looks only at its own items' offers."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.errors import ArgumentError
from fpcore.mining.partners.fill import NO_CATEGORY, BestSellers
from fpcore.mining.recommend._index import OfferIndex
from fpcore.mining.recommend._recommender import Recommender
from fpcore.mining.recommend.numbering import ItemNumbers
from fpcore.mining.recommend.offers import read_offers
from fpcore.model.mined import MinedTable

#: The struct of the same name in _index.pxd.
OFFER = np.dtype([("score", np.float64), ("item", np.int32), ("rule", np.int32)])
#: The kernel's score for a best seller that only fills up a cart's list.
FILLED_PRIORITY = 0


class Index:
    """A mined table, made ready to recommend by one measure. Threads may share it."""

    def __init__(self, mined: MinedTable, rank_by: str | None) -> None:
        if not mined.schema.kind.makes_offers:
            raise ArgumentError(f"Only partners, pairs and rules can recommend, not {mined.schema.kind.row_noun}.")
        if mined.mined_items is None:
            raise ArgumentError(
                "The file that this result came from does not say how it was mined, which recommending needs. "
                "Mine it again."
            )
        self.mined, self.mined_items = mined, mined.mined_items
        self.numbers = ItemNumbers(self.mined_items)
        self._offers = offers = read_offers(mined, self.mined_items, self.numbers, rank_by)
        self.measure_names = tuple(offers.measures)
        self._types = {name: mined.rows[name].type for name in self.measure_names}
        self.has_conditions = offers.rules is not None

        self.kernel = self._file_offers()
        if self.has_conditions:
            self.kernel.set_conditions(offers.condition_starts, offers.conditions)
        if self.mined_items.fills:
            self._set_fill()
        self._idle: list[Recommender] = []

    def _file_offers(self) -> OfferIndex:
        """Sort the offers by trigger, with each trigger's best first.

        Where offers are not added up, the kernel's score is a *priority*: 1 for the worst offer, and so on up. The
        highest priority then names the offer that won, and `measures_of` looks that offer up.
        """
        offers = self._offers
        if offers.summed is None:
            self._by_priority = order_by(*offers.order_keys)[::-1]
            scores = inverse(self._by_priority) + 1
            order = order_by(offers.triggers, ~scores)
        else:
            scores, order = offers.measures[offers.summed], order_by(offers.triggers, *offers.order_keys)
        filed = np.zeros(len(order), OFFER)
        filed["score"], filed["item"] = scores.take(order), offers.items.take(order)
        if offers.rules is not None:
            filed["rule"] = offers.rules.take(order)
        n_items = len(self.numbers.codes)
        starts = starts_of(np.bincount(offers.triggers, minlength=n_items))
        filled_starts = starts[1:]
        if offers.is_filled is not None:
            filled_starts = filled_starts - np.bincount(offers.triggers[offers.is_filled], minlength=n_items)
        return OfferIndex(filed, starts, filled_starts, adds_up=offers.summed is not None)

    def _set_fill(self) -> None:
        sellers, n_segments = BestSellers(self.mined_items), self.mined_items.n_segments
        known = sellers.draw_for(self.numbers.segments, self.numbers.categories())
        unknown = sellers.draw_for(np.arange(n_segments), np.full(n_segments, NO_CATEGORY, np.int32))
        self.kernel.set_fill(sellers.kernel, known.pools, known.barred_categories, unknown.pools)

    def borrow_recommender(self) -> Recommender:
        """A recommender that no other thread is using. Making one costs time in the number of items."""
        try:
            return self._idle.pop()
        except IndexError:
            return Recommender(self.kernel)

    def give_back(self, recommender: Recommender) -> None:
        self._idle.append(recommender)

    def measures_of(self, scores: NDArray[np.float64]) -> dict[str, pa.Array]:
        """The columns to show for recommendations that the kernel gave these scores."""
        if self._offers.summed is not None:
            return {self._offers.summed: as_arrow(scores)}
        priorities = scores.astype(np.int64)
        is_offer = priorities != FILLED_PRIORITY
        winners = self._by_priority[priorities[is_offer] - 1]
        columns = {}
        for name, values in self._offers.measures.items():
            column = np.zeros(len(scores), values.dtype)
            column[is_offer] = values[winners]
            columns[name] = as_arrow(column, self._types[name])
        return columns
