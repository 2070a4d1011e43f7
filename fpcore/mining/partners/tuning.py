"""Chooses the ranking for `partners`, by trying some on baskets that it holds out.

It climbs from a default ranking, a parameter at a time, but only where the evidence is clear. A trial gives the hit
rate as a sum of independent terms. Two rankings are then compared term by term, which shows a difference far sooner
than their two totals would. The best sellers that only fill a list are left out.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.mining.job import Job
from fpcore.mining.options import PartnerOptions
from fpcore.mining.partners._hits import FULL_SCORE, HitCounter, Task
from fpcore.mining.partners._recommender import OfferIndex
from fpcore.mining.partners._scorers import weigh_items
from fpcore.mining.partners.evaluate import score_baskets
from fpcore.mining.partners.evidence import PLAIN_SHARE, Scorings
from fpcore.mining.partners.numbering import Carts
from fpcore.mining.partners.offers import OFFER
from fpcore.mining.partners.top import PartnerLists, TopPartners
from fpcore.mining.partners.weighting import UNIT_WEIGHT
from fpcore.model import limits
from fpcore.model.ranking import OF_TIME, Evidence, Ranking
from fpcore.model.sampling import hashed_share, value_hashes

#: The share of the baskets that is held out.
HELD_OUT_SHARE = 0.1
#: At most about this many of those are scored for a product page, and this many of their order lines for carts.
MOST_SCORED_BASKETS = 200_000
MOST_SCORED_CART_LINES = 40_000
#: A trial for a product page counts this share of the pairs that mining does, but at least this many.
TRIAL_SHARE = 0.15
LEAST_TRIAL_PAIRS = 500_000
#: A trial for carts is judged by this many offers, from lists of this many partners.
CART_OFFERS = 10
TRIAL_NEIGHBOURS = 30
#: `category` is judged by the items with fewer baskets than this. In the whole hit rate, their gain would not show.
RARE_BASKETS = 50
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

    def __init__(
        self, job: Job, top: TopPartners, held_out: HoldOut, scorings: Scorings, judged: NDArray[np.bool_]
    ) -> None:
        """`judged` marks the ranks whose lists count."""
        self._job, self._top, self._scored, self._scorings = job, top, held_out.scored, scorings
        self._carts = Carts(job.ranked.paths, job.ranked.starts, job.ranked.basket_segments)
        chances = _chances_of_being_drawn(job, held_out, judged)
        draws = value_hashes(job.catalog.items)[job.ranked.rank_items] / 2.0**64
        self._lefts: Codes = np.flatnonzero(draws < chances).astype(np.int32)
        self._scales = 1 / (chances[self._lefts] * FULL_SCORE * len(self._scored))

    def __call__(self, ranking: Ranking) -> NDArray[np.float64]:
        index = _as_index(self._top.find(self._scorings.scoring(ranking), self._lefts))
        counter = HitCounter(index, np.zeros(index.n_items, np.uint8), limits.MAX_ITEMS)
        counter.count(Task.ITEM, *self._carts, self._scored, self._job.stop)
        return np.asarray(counter.by_item)[self._lefts] * self._scales


def _as_index(lists: PartnerLists) -> OfferIndex:
    offers = np.zeros(len(lists.candidates), OFFER)
    offers["score"], offers["item"] = lists.candidates["score"], lists.candidates["item"]
    return OfferIndex(offers, lists.starts, lists.starts[1:], adds_up=True)


def _chances_of_being_drawn(job: Job, held_out: HoldOut, judged: NDArray[np.bool_]) -> NDArray[np.float64]:
    """Each rank's chance, which follows its share of the held-out baskets over the root of what its list costs."""
    ranked, sizes = job.ranked, job.ranked.sizes().astype(np.int32)
    line_shares = np.zeros(len(sizes), np.int32)
    line_shares[held_out.scored] = np.maximum(UNIT_WEIGHT // sizes[held_out.scored], 1)
    held_out_shares = weigh_items(ranked.paths, ranked.starts, line_shares, len(ranked.rank_items))
    costs = weigh_items(ranked.paths, ranked.starts, sizes, len(ranked.rank_items))
    priorities = np.where(judged, held_out_shares / np.sqrt(costs), 0)
    # The costs count each pair from both its items, and mining counts it once.
    budget = max(TRIAL_SHARE * int(costs.sum()) / 2, LEAST_TRIAL_PAIRS)
    if costs[priorities > 0].sum() <= budget:
        return (priorities > 0).astype(np.float64)
    scale = budget / (priorities * costs).sum()
    for _ in range(_SIZING_ROUNDS):  # A chance cannot pass 1, so what it would have cost beyond that is shared out.
        scale *= budget / (np.minimum(scale * priorities, 1) * costs).sum()
    return np.minimum(scale * priorities, 1)


class CartTrial:
    """For carts. There is a term for each held-out basket.

    Pairs are counted only once. All rankings share the short lists of the first, and each fits weights of its own.
    """

    def __init__(self, job: Job, n: int, first: Ranking, held_out: HoldOut, scorings: Scorings) -> None:
        self._job, self._n, self._scored, self._scorings = job, n, held_out.scored, scorings
        ranked = job.ranked
        self._carts = Carts(ranked.paths, ranked.starts, ranked.basket_segments)
        is_scored = np.zeros(len(job.baskets), np.int32)
        is_scored[self._scored] = 1
        in_carts = weigh_items(ranked.paths, ranked.starts, is_scored, len(ranked.rank_items))
        lists = scorings.neighbours(
            first, TopPartners(job, TRIAL_NEIGHBOURS), np.flatnonzero(in_carts).astype(np.int32)
        )
        # A scan may find more lists than it is asked for.
        is_needed = in_carts > 0
        self._lists = PartnerLists(starts_of(lists.sizes * is_needed), lists.candidates[is_needed[lists.owners()]])
        self._fit = cache(lambda ranking: scorings.fit(ranking, self._lists).candidates["score"])

    def __call__(self, ranking: Ranking) -> NDArray[np.float64]:
        offers = self._lists.candidates.copy()
        offers["score"] = self._fit(replace(ranking, popularity=0)) + PLAIN_SHARE * offers["score"]
        offers["score"] *= self._scorings.weighting.boosts(ranking)[offers["item"]]
        lists = PartnerLists(self._lists.starts, offers)
        if self._n < TRIAL_NEIGHBOURS:
            best = np.lexsort((-offers["score"], lists.owners()))[lists.places() <= self._n]
            lists = PartnerLists(starts_of(np.minimum(lists.sizes, self._n)), offers[best])
        index = _as_index(lists)
        scores = score_baskets(index, self._carts, self._scored, Task.CART, CART_OFFERS, self._job.threads)
        return scores.shares / len(self._scored)


#: For each task, a ranking that did well on public data. What needs times or categories is left out if there are none.
DEFAULTS = {
    "item": Ranking.parse("size=1.25,prior=30,half_life=200,trend=0.25,recent_fill=1,category=10"),
    "cart": Ranking.parse("size=0.6,prior=10,half_life=200,trend=0.25,recent_fill=1,category=100,ridge=60"),
}
#: The values that a parameter may take, from no effect to the strongest. Every default is on a rung of each ladder.
Ladder = list[dict[str, Any]]
POPULARITY: Ladder = [{"popularity": power} for power in (0, 0.1, 0.2, 0.35, 0.5)]
SIZE: Ladder = [{"size": power} for power in (0, 0.6, 1.25, 2)]
CATEGORY: Ladder = [{"category": baskets} for baskets in (0, 10, 30, 100, 300)]
RECENCY: Ladder = [
    {"half_life": 0, "trend": 0},  # A half-life of 0 turns ageing off.
    {"half_life": 200, "trend": 0.25},
    {"half_life": 40, "trend": 0.5},
    {"half_life": 7, "trend": 0.5},
    {"half_life": 1, "trend": 0.5},
]
#: For carts, a step in `size` or `ridge` would need a new fit, and their defaults suit small shops and large alike.
LADDERS = {"item": [POPULARITY, SIZE], "cart": [POPULARITY]}

#: With fewer baskets to score, rankings cannot be told apart.
FEWEST_SCORED_BASKETS = 100
#: A step must gain this many standard errors, and this share of the hit rate. Otherwise chance would flip the choice.
STANDARD_ERRORS = 2
LEAST_GAIN = 0.01


def choose_ranking(job: Job, options: PartnerOptions, top: TopPartners) -> Ranking:
    assert options.tune_for is not None
    default = DEFAULTS[options.tune_for]
    if job.catalog.times is None:
        default = default.without(*OF_TIME)
    if job.catalog.categories is None or not len(job.catalog.categories.values):
        default = default.without("category")
    held_out = hold_out(job, for_carts=options.tune_for == "cart")
    n_scored = len(held_out.scored)
    if n_scored < FEWEST_SCORED_BASKETS:
        summary = f"This is the default ranking: {n_scored:,} held-out baskets are too few to tell rankings apart."
        return replace(default, evidence=Evidence(summary))

    scorings = Scorings(job, held_out.mined, fills=options.fill)
    ladders = LADDERS[options.tune_for] + ([RECENCY] if held_out.is_latest else [])
    tried: set[Ranking] = set()
    if options.tune_for == "cart":
        climb = Climb(CartTrial(job, options.n, default, held_out, scorings), default)
        climb.along(*ladders)
    else:
        lefts = job.allowed.lefts_among(job.ranked.rank_items)
        # The categories come last, since their baskets would be pooled anew for each step on another ladder.
        climb = Climb(ItemTrial(job, top, held_out, scorings, lefts), default.without("category"))
        climb.along(*ladders)
        if default.category:
            of_rare = ItemTrial(job, top, held_out, scorings, lefts & (job.ranked.rank_counts < RARE_BASKETS))
            for_rare = Climb(of_rare, replace(climb.best, category=default.category))
            for_rare.along(CATEGORY)
            climb.best, tried = for_rare.best, for_rare.tried
    baskets = f"{n_scored:,} of the latest baskets" if held_out.is_latest else f"{n_scored:,} held-out baskets"
    rate, default_rate = climb.hit_rate(climb.best), climb.hit_rate(default)
    n_tried = len(tried | climb.tried)
    if climb.best == default:
        summary = f"This is the default ranking: none of {n_tried - 1} others did clearly better on {baskets}."
    else:
        summary = (
            f"It was chosen from {n_tried} rankings on {baskets}, "
            f"with a hit rate of about {rate:.1%} against the default's {default_rate:.1%}."
        )
    return replace(climb.best, evidence=Evidence(summary, n_scored, n_tried, rate, default_rate))


class Climb:
    def __init__(self, trial: Trial, start: Ranking) -> None:
        self.best = start
        self._trial = trial
        self._terms: dict[Ranking, NDArray[np.float64]] = {}

    @property
    def tried(self) -> set[Ranking]:
        return set(self._terms)

    def hit_rate(self, ranking: Ranking) -> float:
        return _sum(self._terms_of(ranking))

    def along(self, *ladders: Ladder) -> None:
        for ladder in ladders:
            self._along(ladder)

    def _along(self, ladder: Ladder) -> None:
        """Try the rungs above the best ranking, and if none of them is better those below."""
        start = [replace(self.best, **rung) for rung in ladder].index(self.best)
        for rungs in (ladder[start + 1 :], ladder[:start][::-1]):
            before = latest = self.best
            for rung in rungs:
                # The walk goes on for as long as hits do not fall, since small gains may add up to a clear one.
                ranking = replace(before, **rung)
                if self.hit_rate(ranking) < self.hit_rate(latest):
                    break
                latest = ranking
                if self._is_clearly_better(ranking):
                    self.best = ranking
            if self.best != before:
                return

    def _is_clearly_better(self, ranking: Ranking) -> bool:
        gains = self._terms_of(ranking) - self._terms_of(self.best)
        error = math.sqrt(_sum(np.square(gains)))
        return _sum(gains) > max(STANDARD_ERRORS * error, LEAST_GAIN * self.hit_rate(self.best))

    def _terms_of(self, ranking: Ranking) -> NDArray[np.float64]:
        if ranking not in self._terms:
            self._terms[ranking] = self._trial(ranking)
        return self._terms[ranking]


def _sum(terms: NDArray[np.float64]) -> float:
    """Add up in sorted order, so that the order of the baskets does not matter."""
    return float(np.sort(terms).sum())
