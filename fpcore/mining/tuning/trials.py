"""Scores a ranking on held-out baskets, from lists that were mined without them.

A trial gives the hit rate as a sum of independent terms. Two rankings are then compared term by term, which shows a
difference far sooner than their two totals would. Filled rows are left out, since no ranking changes them.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes
from fpcore.mining.evaluate._hits import Task
from fpcore.mining.evaluate.hit_rates import score_baskets
from fpcore.mining.job import Job
from fpcore.mining.partners._weights import weigh_items
from fpcore.mining.partners.weighting import UNIT_WEIGHT, Weighting
from fpcore.mining.recommend._index import OfferIndex
from fpcore.mining.recommend.index import OFFER
from fpcore.mining.recommend.numbering import Carts
from fpcore.mining.top_partners.scan import TopPartners
from fpcore.mining.tuning._item_hits import FULL_SCORE, hits_by_item
from fpcore.model.ranking import Ranking
from fpcore.model.sampling import hashed_share, value_hashes

#: The share of the baskets that is held out.
HELD_OUT_SHARE = 0.1
#: At most about this many of those are scored for a product page, and this many of their order lines for carts.
MOST_SCORED_BASKETS = 200_000
MOST_SCORED_CART_LINES = 40_000
#: A trial for a product page counts this share of the pairs that mining does, but at least this many.
TRIAL_SHARE = 0.15
LEAST_TRIAL_PAIRS = 500_000
#: A trial for carts is judged by this many offers.
CART_OFFERS = 10
#: How many times the search for the sample's size narrows it.
_SIZING_ROUNDS = 4


@dataclass(frozen=True)
class HoldOut:
    #: Marks the baskets that the trials' lists are mined from.
    mined: NDArray[np.bool_]
    #: The held-out baskets that have two items or more, or a hashed sample of them.
    scored: NDArray[np.int64]
    #: Whether they are the latest baskets, and not a hashed share.
    is_latest: bool


def hold_out(job: Job, for_carts: bool) -> HoldOut:
    times, sizes = job.catalog.times, job.ranked.sizes()
    is_held = np.zeros(len(sizes), np.bool_)
    if times is not None and times.present.any():
        # Baskets of one moment stay together, so with coarse times the latest may be far from a tenth.
        cut = np.quantile(times.micros[times.present], 1 - HELD_OUT_SHARE, method="lower")
        is_held = times.present & (times.micros > cut)
        if not is_held.any():
            is_held = times.present & (times.micros == cut)
    is_latest = 0 < int(np.count_nonzero(is_held)) <= len(sizes) // 2
    if not is_latest:
        is_held = hashed_share(job.baskets, HELD_OUT_SHARE, "tuning")
    is_scored = is_held & (sizes >= 2)
    if for_carts:
        kept_share = MOST_SCORED_CART_LINES / max(int(sizes[is_scored].sum()), 1)
    else:
        kept_share = MOST_SCORED_BASKETS / max(int(np.count_nonzero(is_scored)), 1)
    if kept_share < 1:
        is_scored &= hashed_share(job.baskets, kept_share, "scoring")
    return HoldOut(~is_held, np.flatnonzero(is_scored), is_latest)


class Trial(Protocol):
    def __call__(self, ranking: Ranking) -> NDArray[np.float64]:
        """The terms that add up to the ranking's hit rate."""


class ItemTrial:
    """For a product page. There is a term for each of a sample of the left items, divided by its chance of being
    drawn, so that their sum estimates the whole (Horvitz and Thompson, 1952).
    """

    def __init__(self, job: Job, top: TopPartners, held_out: HoldOut) -> None:
        self._ranked, self._top, self._scored = job.ranked, top, held_out.scored
        self._weighting = Weighting(job.baskets, held_out.mined)
        chances = _chances_of_being_drawn(job, held_out)
        draws = value_hashes(job.catalog.items)[job.ranked.rank_items] / 2.0**64
        self._lefts: Codes = np.flatnonzero(draws < chances).astype(np.int32)
        self._scales = 1 / (chances[self._lefts] * FULL_SCORE * len(self._scored))

    def __call__(self, ranking: Ranking) -> NDArray[np.float64]:
        lists = self._top.find(self._weighting.scoring(ranking), self._lefts)
        hits = hits_by_item(self._ranked.paths, self._ranked.starts, self._scored, lists.starts, lists.candidates)
        return hits[self._lefts] * self._scales


def _chances_of_being_drawn(job: Job, held_out: HoldOut) -> NDArray[np.float64]:
    """Each rank's chance, which follows its share of the held-out baskets over the root of what its list costs."""
    ranked, sizes = job.ranked, job.ranked.sizes().astype(np.int32)
    line_shares = np.zeros(len(sizes), np.int32)
    line_shares[held_out.scored] = np.maximum(UNIT_WEIGHT // sizes[held_out.scored], 1)
    held_out_shares = weigh_items(ranked.paths, ranked.starts, line_shares, len(ranked.rank_items))
    costs = weigh_items(ranked.paths, ranked.starts, sizes, len(ranked.rank_items))
    priorities = np.where(job.allowed.lefts_among(ranked.rank_items), held_out_shares / np.sqrt(costs), 0)
    # The costs count each pair from both its items, and mining counts it once.
    budget = max(TRIAL_SHARE * int(costs.sum()) / 2, LEAST_TRIAL_PAIRS)
    if costs[priorities > 0].sum() <= budget:
        return (priorities > 0).astype(np.float64)
    scale = budget / (priorities * costs).sum()
    for _ in range(_SIZING_ROUNDS):  # A chance cannot pass 1, so what it would have cost beyond that is shared out.
        scale *= budget / (np.minimum(scale * priorities, 1) * costs).sum()
    return np.minimum(scale * priorities, 1)


class CartTrial:
    """For carts. There is a term for each held-out basket."""

    def __init__(self, job: Job, top: TopPartners, held_out: HoldOut) -> None:
        self._job, self._top, self._scored = job, top, held_out.scored
        self._weighting = Weighting(job.baskets, held_out.mined)
        ranked = job.ranked
        self._carts = Carts(ranked.paths, ranked.starts, ranked.basket_segments)
        is_scored = np.zeros(len(job.baskets), np.int32)
        is_scored[self._scored] = 1
        in_carts = weigh_items(ranked.paths, ranked.starts, is_scored, len(ranked.rank_items))
        self._lefts: Codes = np.flatnonzero(in_carts).astype(np.int32)

    def __call__(self, ranking: Ranking) -> NDArray[np.float64]:
        lists = self._top.find(self._weighting.scoring(ranking), self._lefts)
        offers = np.zeros(len(lists.candidates), OFFER)
        offers["score"], offers["item"] = lists.candidates["score"], lists.candidates["item"]
        index = OfferIndex(offers, lists.starts, lists.starts[1:], adds_up=True)
        scores = score_baskets(index, self._carts, self._scored, Task.CART, CART_OFFERS, self._job.threads)
        return scores.shares / len(self._scored)
