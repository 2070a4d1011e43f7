"""Links the items that a customer has bought to those that they have not, through each item's partners.

A customer's affinity for an item is the weighted mean of the scores that their own items give it. There is one from the
items that share baskets, and one from those that share customers. Each is near 1 for the average customer.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, first_of_each, starts_of
from fpcore.columnar.ordering import distinct_rows, order_by
from fpcore.mining.customer_offers.features import decayed
from fpcore.mining.customer_offers.purchases import Purchases
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.partners.top import TopPartners
from fpcore.mining.partners.weighting import Weighting
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets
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
#: A say is a multiple of this, so that a float holds it exactly and no sum depends on its terms' order.
SAY_UNIT = 2.0**-24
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


class _ScoredPairs(NamedTuple):
    lefts: Codes
    rights: Codes
    scores: NDArray[np.float64]


def find_links(purchases: Purchases, threads: int | None) -> Links:
    ranked, says = purchases.ranked, _says(purchases)
    n_ranks = len(ranked.rank_items)
    of_customers = _one_basket_each(purchases, says > 0)
    own_ranks = ranked.ranks_of(of_customers.ranked.rank_segments, of_customers.ranked.rank_items)
    by_basket = _partners(purchases.baskets, BY_BASKET, threads)
    lefts, rights, scores = _partners(of_customers, BY_CUSTOMER, threads)
    by_customer = _ScoredPairs(own_ranks[lefts], own_ranks[rights], scores)
    all_lefts = np.append(by_basket.lefts, by_customer.lefts)
    all_rights = np.append(by_basket.rights, by_customer.rights)
    firsts, places = distinct_rows(all_lefts, all_rights)
    links = np.zeros(len(firsts), LINK)
    links["item"] = all_rights[firsts]

    segments, sales = ranked.rank_segments, ranked.rank_counts
    mean_says = np.bincount(purchases.ranks, says, n_ranks) / np.diff(purchases.histories.segment_starts)[segments]

    def relative_scores(pairs: _ScoredPairs) -> NDArray[np.float64]:
        means = np.bincount(pairs.rights, mean_says[pairs.lefts] * pairs.scores, n_ranks)
        typical = np.bincount(segments, means * sales) / np.maximum(np.bincount(segments, sales), 1)
        return pairs.scores / (means + SHRINKAGE * typical[segments] + np.finfo(np.float32).tiny)[pairs.rights]

    links["by_basket"][places[: len(by_basket.lefts)]] = relative_scores(by_basket)
    links["by_customer"][places[len(by_basket.lefts) :]] = relative_scores(by_customer)
    return Links(starts_of(np.bincount(all_lefts[firsts], minlength=n_ranks)), links, says)


def _says(purchases: Purchases) -> NDArray[np.float32]:
    owners, steps = purchases.owners, purchases.steps_since[purchases.lasts]
    by_steps = decayed(np.arange(steps.max(initial=0) + 1), HALF_LIFE_STEPS) + LEAST_SAY
    says = by_steps[steps] * np.sqrt(purchases.counts)
    crowded = purchases.of(np.flatnonzero(np.diff(purchases.starts) > MOST_ITEMS))
    latest_first = crowded.places[order_by(crowded.owners, steps[crowded.places])]
    says[latest_first[~first_of_each(crowded.owners, MOST_ITEMS)]] = 0
    says /= (np.bincount(owners, says) + PRIOR_ITEMS)[owners]
    return (np.rint(says / SAY_UNIT) * SAY_UNIT).astype(np.float32)


def _one_basket_each(purchases: Purchases, kept: NDArray[np.bool_]) -> EncodedBaskets:
    """A basket for each history, which holds the marked purchases and has the time of the history's last basket."""
    histories, catalog = purchases.histories, purchases.baskets.catalog
    sizes = np.bincount(purchases.owners[kept], minlength=len(histories))
    codes = purchases.ranked.rank_items[purchases.ranks[kept]]
    ranked = RankedBaskets.of_lists(sizes, codes, histories.segment_starts, len(catalog.items))
    lasts = histories.baskets[histories.starts[1:] - 1].astype(np.int64)
    return EncodedBaskets(ranked, replace(catalog.of_baskets(lasts), unit="customers"))


def _partners(baskets: EncodedBaskets, ranking: Ranking, threads: int | None) -> _ScoredPairs:
    job = Job(baskets, MiningOptions(threads=threads, max_results=limits.MAX_RESULTS))
    lists = TopPartners(job, PARTNERS_PER_ITEM).find(Weighting(baskets).scoring(ranking))
    return _ScoredPairs(lists.owners(), lists.candidates["item"], lists.candidates["score"])
