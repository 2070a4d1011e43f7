"""Reads a mined table's rows as offers: "to a cart that holds these items, suggest that one".

They are filed under their triggers, once, so that a cart looks only at its own items' offers.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import (
    Codes,
    as_arrow,
    as_doubles,
    as_mask,
    as_numpy,
    group_of_each,
    inverse,
    list_offsets,
    starts_of,
)
from fpcore.columnar.ordering import order_by
from fpcore.errors import ArgumentError, Hinted
from fpcore.mining.partners._limits import ListLimits
from fpcore.mining.partners._recommender import OfferIndex, Recommender
from fpcore.mining.partners.fill import NO_CATEGORY, BestSellers
from fpcore.mining.partners.numbering import ItemNumbers
from fpcore.model.measures import DEFINITIONS, Counts, comparable
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.ranking import Ranking
from fpcore.model.schema import OfferForm, Role
from fpcore.model.top import check_rank_by

#: The measures that a recommendation from pairs or rules shows, besides the one that it is ranked by.
SHOWN_MEASURES = ("support_count", "confidence", "lift")
#: A sum of p-values means nothing. The other two may be infinite, which would drown every other score in a sum.
NEVER_SUMMED = ("p_value", "conviction", "odds_ratio")


@dataclass(frozen=True)
class Offers:
    """Parallel arrays, with an entry for each offer. Items go by their `ItemNumbers`."""

    triggers: Codes
    items: Codes
    #: The columns that a recommendation shows of its best offer.
    measures: Mapping[str, NDArray]
    #: Sort keys that put the best offer first.
    order_keys: tuple[NDArray, ...]
    #: The measure whose values are added up over a cart. If it is None, only an item's best offer counts.
    summed: str | None = None
    is_filled: NDArray[np.bool_] | None = None
    #: Each offer's place on its trigger's own page, where pins may put that out of the order of the keys.
    places: NDArray | None = None
    #: For rules, each offer's rule, and those rules' left sides as `conditions[condition_starts[i]:...]`.
    rules: Codes | None = None
    condition_starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    conditions: Codes = field(default_factory=lambda: np.zeros(0, np.int32))


def read_offers(mined: MinedTable, mined_items: MinedItems, numbers: ItemNumbers, rank_by: str | None) -> Offers:
    rows = mined.rows
    segments = mined_items.find_segments({name: rows[name].combine_chunks() for name in mined.schema.by}, len(rows), {})
    lefts, rights = (rows[name].combine_chunks() for name in mined.schema.names(Role.ITEM))
    if mined.schema.kind.offers is OfferForm.RULES:
        return _of_rules(mined, numbers, segments, lefts, rights, _checked(mined, rank_by))
    triggers, items = numbers.of_rows(segments, lefts), numbers.of_rows(segments, rights)
    if mined.schema.kind.offers is OfferForm.PAIRS:
        return _of_pairs(mined, triggers, items, _checked(mined, rank_by))
    if rank_by not in (None, "score"):
        raise ArgumentError(
            f"Partners are recommended by their score, not by {rank_by!r}. Give rank_by= when you mine them."
        )
    return _of_partners(mined, triggers, items)


def _checked(mined: MinedTable, rank_by: str | None) -> str:
    return check_rank_by(mined.schema, rank_by or "confidence")


def _numbers(mined: MinedTable, name: str) -> NDArray:
    """A column's values. NumPy has no decimals, so those stay as their bytes."""
    column = mined.rows[name].combine_chunks()
    if pa.types.is_decimal(column.type):
        return as_numpy(column, f"V{column.type.byte_width}")
    return as_numpy(column, np.int64 if pa.types.is_integer(column.type) else np.float64)


def _best_first(rank_by: str, values: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Integer sort keys for the best value first, and then the highest count."""
    return ~np.unique(comparable(rank_by, values), return_inverse=True)[1], ~counts


def _ranked_by(
    mined: MinedTable, triggers: Codes, items: Codes, measures: Mapping[str, NDArray], rank_by: str
) -> Offers:
    values = as_doubles(as_arrow(measures[rank_by], mined.rows[rank_by].type))
    return Offers(triggers, items, measures, _best_first(rank_by, values, measures["support_count"]))


def _of_pairs(mined: MinedTable, lefts: Codes, rights: Codes, rank_by: str) -> Offers:
    measures = {name: _numbers(mined, name) for name in (*SHOWN_MEASURES, rank_by)}
    if mined.schema.is_directed:
        return _ranked_by(mined, lefts, rights, measures, rank_by)

    # Each row stands for the opposite direction too, if that is confident enough.
    if rank_by not in DEFINITIONS:
        raise ArgumentError(f"To recommend by {rank_by!r}, mine the pairs with directed=True.")
    both = measures["support_count"]
    # This total is exact, because the support is the nearest double to a ratio of integers below 2**31.
    totals = np.rint(both / _numbers(mined, "support")).astype(np.int64)
    turned = Counts(both, _numbers(mined, "right_count"), _numbers(mined, "left_count"), totals)
    kept = DEFINITIONS["confidence"](turned) >= float(mined.run.arguments.get("min_confidence", 0))
    measures = {name: np.append(values, DEFINITIONS[name](turned)[kept]) for name, values in measures.items()}
    return _ranked_by(mined, np.append(lefts, rights[kept]), np.append(rights, lefts[kept]), measures, rank_by)


def _of_rules(
    mined: MinedTable, numbers: ItemNumbers, segments: Codes, lefts: pa.Array, rights: pa.Array, rank_by: str
) -> Offers:
    """A rule offers each item on its right. Its trigger is its rarest left item, which the fewest carts hold."""
    left_starts, right_sizes = list_offsets(lefts).astype(np.int64), np.diff(list_offsets(rights))
    conditions = numbers.of_rows(np.repeat(segments, np.diff(left_starts)), lefts.flatten())
    rules = group_of_each(right_sizes)
    triggers = np.maximum.reduceat(conditions, left_starts[:-1])[rules]
    measures = {name: _numbers(mined, name)[rules] for name in (*SHOWN_MEASURES, rank_by)}
    offers = _ranked_by(mined, triggers, numbers.of_rows(segments[rules], rights.flatten()), measures, rank_by)
    return replace(offers, rules=rules, condition_starts=left_starts, conditions=conditions)


def _of_partners(mined: MinedTable, lefts: Codes, rights: Codes) -> Offers:
    scores, measure = _numbers(mined, "score"), mined.schema["score"].measure_name
    # A filled row that has a score came from the item's category, and is an offer like any other.
    is_filled = as_mask(mined.rows["filled"].combine_chunks()) & (scores == 0)
    if measure not in NEVER_SUMMED:
        return Offers(
            lefts, rights, {"score": scores}, order_keys=(_numbers(mined, "rank"),), summed="score", is_filled=is_filled
        )
    by_score, by_count = _best_first(measure, scores, _numbers(mined, "support_count"))
    keys = is_filled.view(np.uint8), by_score, np.where(is_filled, 0, by_count), rights
    return Offers(
        lefts, rights, {"score": scores}, order_keys=keys, is_filled=is_filled, places=_numbers(mined, "rank")
    )


#: The struct of the same name in _recommender.pxd.
OFFER = np.dtype([("score", np.float64), ("item", np.int32), ("rule", np.int32)])
#: The kernel's score for a best seller that only fills up a cart's list.
FILLED_PRIORITY = 0


class Index:
    """A mined table, made ready to recommend by one measure. Threads may share it."""

    def __init__(self, mined: MinedTable, rank_by: str | None, max_per_category: int | None = None) -> None:
        if mined.schema.kind.offers is None:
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

        self.limits = self._limits(max_per_category)
        self.kernel = self._file_offers()
        if self.has_conditions:
            self.kernel.set_conditions(offers.condition_starts, offers.conditions)
        if self.mined_items.fills:
            self._set_fill()
        self._idle: list[Recommender] = []

    def _limits(self, max_per_category: int | None) -> ListLimits:
        """The blocks that the table was mined with, and its cap unless another is given."""
        allowed, numbers = self.mined_items.allowed, self.numbers
        if max_per_category is not None and allowed.categories is None:
            raise ArgumentError(
                Hinted(
                    "max_per_category= needs each item's category, and this result has none. Mine it again,",
                    python="from baskets that were read with category= or given with_categories().",
                    command="with --category, --categories-file or --categories-query.",
                )
            )
        blocks = allowed.blocks.numbered(numbers.segments, numbers.codes, numbers.own_numbers)
        return ListLimits(numbers.categories(), max_per_category or allowed.max_per_category, *blocks)

    def pages(self) -> OfferIndex:
        """The offers in the order in which each item's own page shows them."""
        offers = self._offers
        if offers.places is None:
            return self.kernel
        return self._filed(order_by(offers.triggers, offers.places), offers.measures["score"])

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
        return self._filed(order, scores)

    def _filed(self, order: NDArray[np.int64], scores: NDArray) -> OfferIndex:
        offers, filed = self._offers, np.zeros(len(order), OFFER)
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
        ranking, n_segments = self.mined.run.ranking, self.mined_items.n_segments
        sellers = BestSellers(self.mined_items, recent=isinstance(ranking, Ranking) and bool(ranking.recent_fill))
        known = sellers.sources_for(self.numbers.segments, self.numbers.categories())
        unknown = sellers.sources_for(np.arange(n_segments), np.full(n_segments, NO_CATEGORY, np.int32))
        self.kernel.set_fill(sellers.kernel, known.pools, known.barred_categories, unknown.pools)

    def borrow_recommender(self) -> Recommender:
        """A recommender that no other thread is using. Making one costs time in the number of items."""
        try:
            return self._idle.pop()
        except IndexError:
            return Recommender(self.kernel, self.limits)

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
