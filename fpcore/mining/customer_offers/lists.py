"""Makes the lists of some customers, by a ranking's weights or by a baseline's order. `_lists.pyx` picks the offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.customer_offers._lists import SCORE_UNIT, Picker
from fpcore.mining.customer_offers.affinity import LINK, Links, find_links
from fpcore.mining.customer_offers.features import Features, customer_features, item_features, purchase_features
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.mining.partners._limits import ListLimits
from fpcore.model.sales import recent_ranks

OfferKind = Literal["again", "new", "any"]
Weights = Mapping[str, float]
#: The regressions that each kind of list needs.
PARTS: dict[str, tuple[str, ...]] = {"again": ("again",), "new": ("new",), "any": ("again", "new")}
#: The struct of the same name in _lists.pyx.
OFFER = np.dtype(
    [
        ("score", np.float64),
        ("by_basket", np.float64),
        ("by_customer", np.float64),
        ("item", np.int32),
        ("because", np.int32),
        ("purchase", np.int64),
    ]
)


@dataclass(frozen=True)
class Shoppers:
    """Those who get lists. One who has no basket in their segment has the history -1."""

    segments: Codes
    histories: Codes

    def __getitem__(self, chosen: slice | NDArray) -> "Shoppers":
        return Shoppers(self.segments[chosen], self.histories[chosen])


@dataclass(frozen=True)
class Lists:
    """List i is `offers[starts[i]:starts[i + 1]]`, best first."""

    starts: NDArray[np.int64]
    offers: NDArray[np.void]

    @cached_property
    def owners(self) -> Codes:
        return group_of_each(np.diff(self.starts))


class Shop:
    """All that the regressions know at one moment."""

    def __init__(self, purchases: Purchases, within_days: float, kind: str, threads: int | None) -> None:
        self.purchases, self.within_days = purchases, within_days
        self.items = item_features(purchases, within_days)
        self.links = find_links(purchases, threads) if "new" in PARTS[kind] else None


class ListMaker:
    """Makes lists of one kind, of the marked ranks. A subclass says how each offer scores."""

    def __init__(
        self,
        purchases: Purchases,
        kind: str,
        allowed: NDArray[np.bool_],
        item_scores: NDArray[np.float64],
        links: Links | None = None,
        new_weights: Weights | None = None,
    ) -> None:
        self.purchases, self._links, self._new_weights = purchases, links, new_weights or {}
        self._may_repeat, self._may_be_new = (allowed & (part in PARTS[kind]) for part in PARTS["any"])
        self._item_scores = np.where(self._may_be_new, item_scores, -np.inf)
        ranks, segments = np.flatnonzero(self._may_be_new), purchases.ranked.rank_segments
        self._sellers = ranks[np.lexsort((-item_scores[ranks], segments[ranks]))].astype(np.int32)
        self._seller_starts = ranks.searchsorted(purchases.ranked.segment_ranks)

    def scores(self, histories: Codes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """What each history adds to the score of a new item, and the score of each of their purchases."""
        raise NotImplementedError

    def sizes(self, shoppers: Shoppers, n: int) -> NDArray[np.int64]:
        """How long each one's list is."""
        bought = self.purchases.of(shoppers.histories)
        ranks = self.purchases.ranks[bought.places]
        n_new = np.diff(self._seller_starts)[shoppers.segments] - bought.sums(self._may_be_new[ranks])
        return np.minimum(n_new + bought.sums(self._may_repeat[ranks]), n).astype(np.int64)

    def lists(self, shoppers: Shoppers, sizes: NDArray[np.int64], limits: ListLimits | None = None) -> Lists:
        """A cap may leave a list shorter than its size. The rest of its offers then have the item -1."""
        bought, links = self.purchases.of(shoppers.histories), self._links
        ranks, starts = self.purchases.ranks[bought.places], starts_of(sizes)
        customer_scores, purchase_scores = self.scores(shoppers.histories)
        offers = np.empty(starts[-1], OFFER)
        Picker(
            item_scores=self._item_scores,
            sellers=self._sellers,
            seller_starts=self._seller_starts,
            link_starts=np.zeros(0, np.int64) if links is None else links.starts,
            links=np.zeros(0, LINK) if links is None else links.links,
            basket_weight=self._new_weights.get("by_basket", 0),
            customer_weight=self._new_weights.get("by_customer", 0),
            limits=limits or ListLimits(np.zeros(0, np.int32), None),
        ).pick(
            segments=shoppers.segments,
            customer_scores=customer_scores,
            starts=bought.starts,
            ranks=ranks,
            purchase_scores=np.where(self._may_repeat[ranks], purchase_scores, -np.inf),
            says=np.zeros(len(ranks), np.float32) if links is None else links.says[bought.places],
            offer_starts=starts,
            offers=offers,
        )
        offers["purchase"] = np.append(bought.places, -1)[offers["purchase"]]
        return Lists(starts, offers)


class ByProbability(ListMaker):
    """Its scores are log-odds. Every shopper must have a history."""

    def __init__(self, shop: Shop, kind: str, allowed: NDArray[np.bool_], weights: Mapping[str, Weights]) -> None:
        self._days, self._again, self._new = shop.within_days, weights.get("again"), weights.get("new", {})
        self._repeat_scores = weighed(shop.items, self._again or {})
        super().__init__(shop.purchases, kind, allowed, weighed(shop.items, self._new), shop.links, self._new)

    def scores(self, histories: Codes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        customers, bought = customer_features(self.purchases, histories, self._days), self.purchases.of(histories)
        scores = self._repeat_scores[self.purchases.ranks[bought.places]]
        if self._again is not None:
            scores += weighed(customers, self._again)[bought.owners]
            scores += weighed(purchase_features(self.purchases, histories, self._days), self._again)
        return weighed(customers, self._new), scores


class BySales(ListMaker):
    """The recent best sellers."""

    def __init__(self, purchases: Purchases, kind: str, allowed: NDArray[np.bool_]) -> None:
        order = recent_ranks(purchases.baskets)
        self._by_rank = np.zeros(0) if order is None else -inverse(order).astype(np.float64)
        super().__init__(purchases, kind, allowed, self._by_rank)

    def scores(self, histories: Codes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        return np.zeros(len(histories)), self._by_rank[self.purchases.ranks[self.purchases.of(histories).places]]


class ByHabit(ListMaker):
    """Each customer's own commonest items. Of two that were bought as often, the one that was bought later leads."""

    def __init__(self, purchases: Purchases, allowed: NDArray[np.bool_]) -> None:
        super().__init__(purchases, "again", allowed, np.zeros(len(allowed)))

    def scores(self, histories: Codes) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        purchases, places = self.purchases, self.purchases.of(histories).places
        order = order_by(~purchases.counts[places], purchases.steps_since[purchases.lasts[places]])
        return np.zeros(len(histories)), -inverse(order).astype(np.float64)


def weighed(features: Features, weights: Weights) -> NDArray[np.float64]:
    """Each row's sum of its features times their weights, in whole units of a score."""
    total = np.zeros(len(next(iter(features.values()))))
    for name, values in features.items():
        total += weights.get(name, 0) * values
    return np.rint(total / SCORE_UNIT) * SCORE_UNIT


def probabilities(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """The logistic function, in a form that cannot overflow."""
    return (1 + np.tanh(scores / 2)) / 2
