"""Links the items that a customer has bought to those that they have not, through each item's partners.

A customer's affinity for an item is the weighted mean of the scores that their own items give it. There is one from the
items that share baskets, and one from those that share customers. Each is near 1 for the average customer.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import first_of_each, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.customer_offers.features import decayed
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.partners.top import PartnerLists, TopPartners
from fpcore.mining.partners.weighting import Weighting
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, lay_out
from fpcore.model.ranking import Ranking

#: The struct of the same name in _lists.pyx.
LINK = np.dtype([("item", np.int32), ("by_basket", np.float32), ("by_customer", np.float32)])
AFFINITIES = ("by_basket", "by_customer")
PARTNERS_PER_ITEM = 50
BY_BASKET = Ranking(size=0.6, popularity=0.35, half_life=7, trend=0.25)
BY_CUSTOMER = Ranking(size=1, popularity=0.7, trend=0.25)
#: Only so many of a customer's latest items speak for them, which bounds the work for the largest buyers.
MOST_ITEMS = 300
#: An item's say halves with every so many steps since the customer last bought it, down to the least.
HALF_LIFE_STEPS, LEAST_SAY = 5, 0.1
#: A customer counts as having this many more items, which link to nothing. One item then says less than many.
PRIOR_ITEMS = 6
#: An item's scores are divided by their mean over the customers, plus this share of that of a typical sale's item.
SHRINKAGE = 1.0


@dataclass(frozen=True)
class Links:
    #: Each rank's partners are `links[starts[rank]:starts[rank + 1]]`.
    starts: NDArray[np.int64]
    links: NDArray[np.void]
    #: Each purchase's weight in its customer's affinities.
    says: NDArray[np.float32]


def find_links(purchases: Purchases, threads: int | None) -> Links:
    ranked, says = purchases.ranked, _says(purchases)
    n_ranks = len(ranked.rank_items)
    of_customers = _one_basket_each(purchases, says > 0)
    own_ranks = ranked.ranks_of(of_customers.ranked.rank_segments, of_customers.ranked.rank_items)
    by_basket, by_customer = (
        _partners(purchases.baskets, BY_BASKET, threads),
        _partners(of_customers, BY_CUSTOMER, threads),
    )
    sides = [
        (by_basket.owners(), by_basket.candidates["item"], by_basket.candidates["score"]),
        (own_ranks[by_customer.owners()], own_ranks[by_customer.candidates["item"]], by_customer.candidates["score"]),
    ]
    all_lefts, all_rights, _ = map(np.concatenate, zip(*sides, strict=True))
    order = order_by(all_lefts, all_rights)
    is_first = first_of_each(all_lefts[order], 1) | first_of_each(all_rights[order], 1)
    places = np.empty(len(order), np.int64)
    places[order] = np.cumsum(is_first) - 1
    links = np.zeros(np.count_nonzero(is_first), LINK)
    links["item"][places] = all_rights

    segments = ranked.rank_segments
    mean_says = np.bincount(purchases.ranks, says, n_ranks) / np.diff(purchases.histories.segment_starts)[segments]
    for name, (lefts, rights, scores), own in zip(
        AFFINITIES, sides, np.split(places, [len(by_basket.candidates)]), strict=True
    ):
        means = np.bincount(rights, mean_says[lefts] * scores, n_ranks)
        typical = np.bincount(segments, means * ranked.rank_counts) / np.maximum(
            np.bincount(segments, ranked.rank_counts), 1
        )
        links[name][own] = scores / (means + SHRINKAGE * typical[segments] + np.finfo(np.float32).tiny)[rights]
    return Links(starts_of(np.bincount(all_lefts[order[is_first]], minlength=n_ranks)), links, says)


def _says(purchases: Purchases) -> NDArray[np.float32]:
    owners, steps = purchases.owners, purchases.steps_since[purchases.lasts]
    says = (decayed(np.arange(steps.max(initial=0) + 1), HALF_LIFE_STEPS) + LEAST_SAY)[steps] * np.sqrt(
        purchases.counts
    )
    crowded = purchases.of(np.flatnonzero(np.diff(purchases.starts) > MOST_ITEMS))
    latest_first = crowded.places[order_by(crowded.owners, steps[crowded.places])]
    says[latest_first[~first_of_each(crowded.owners, MOST_ITEMS)]] = 0
    says /= (np.bincount(owners, says) + PRIOR_ITEMS)[owners]
    return (np.rint(says * 2**24) / 2**24).astype(np.float32)


def _one_basket_each(purchases: Purchases, kept: NDArray[np.bool_]) -> EncodedBaskets:
    """A basket for each history, which holds the marked purchases and has the time of the history's last basket."""
    histories, catalog = purchases.histories, purchases.baskets.catalog
    owners = purchases.owners[kept]
    paths, starts = lay_out(np.bincount(owners, minlength=len(histories)))
    paths[np.arange(1, len(owners) + 1) + owners] = purchases.ranked.rank_items[purchases.ranks[kept]]
    ranked = RankedBaskets.of(paths, starts, histories.segment_starts, len(catalog.items))
    lasts = histories.baskets[histories.starts[1:] - 1].astype(np.int64)
    return EncodedBaskets(ranked, replace(catalog.of_baskets(lasts), unit="customers"))


def _partners(baskets: EncodedBaskets, ranking: Ranking, threads: int | None) -> PartnerLists:
    job = Job(baskets, MiningOptions(threads=threads, max_results=limits.MAX_RESULTS))
    return TopPartners(job, PARTNERS_PER_ITEM).find(Weighting(baskets).scoring(ranking))
