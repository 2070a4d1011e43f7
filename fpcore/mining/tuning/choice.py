"""Climbs from a default ranking to a better one, a parameter at a time, but only where the evidence is clear."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.job import Job
from fpcore.mining.partners.miner import mine_partners
from fpcore.mining.partners.options import PartnerOptions
from fpcore.mining.top_partners.scan import TopPartners
from fpcore.mining.tuning.trials import CartTrial, ItemTrial, Trial, hold_out
from fpcore.model.mined import MinedTable
from fpcore.model.ranking import Evidence, Ranking

#: For each task, a ranking that did well on all the public data sets. Without times, age and trend are left out.
DEFAULTS = {
    "item": Ranking(size=1.25, popularity=0.1, prior=30, half_life=40, trend=0.25),
    "cart": Ranking(size=1.25, popularity=0.35, prior=10, half_life=40, trend=0.25),
}
#: The values that a parameter may take, from no effect to the strongest. Every default is on a rung of each ladder.
Ladder = list[dict[str, Any]]
POPULARITY: Ladder = [{"popularity": power} for power in (0, 0.1, 0.2, 0.35, 0.5)]
SIZE: Ladder = [{"size": power} for power in (0, 0.6, 1.25, 2)]
#: A half-life of 0 turns ageing off.
NO_RECENCY: dict[str, Any] = {"half_life": 0, "trend": 0}
RECENCY: Ladder = [
    NO_RECENCY,
    {"half_life": 40, "trend": 0.25},
    {"half_life": 7, "trend": 0.5},
    {"half_life": 1, "trend": 0.5},
]

#: With fewer baskets to score, rankings cannot be told apart.
FEWEST_SCORED_BASKETS = 100
#: A step must gain this many standard errors, and this share of the hit rate. Otherwise chance would flip the choice.
STANDARD_ERRORS = 2
LEAST_GAIN = 0.01


def mine_tuned_partners(job: Job, options: PartnerOptions) -> MinedTable:
    """Each item's partners, by the ranking that the options pin, or else by the one that does best."""
    top = TopPartners(job, options.n)
    ranking = options.rank_by if isinstance(options.rank_by, Ranking) else choose_ranking(job, options, top)
    return mine_partners(job, options, top, ranking)


def choose_ranking(job: Job, options: PartnerOptions, top: TopPartners) -> Ranking:
    assert options.tune_for is not None
    default = DEFAULTS[options.tune_for]
    if job.catalog.times is None:
        default = replace(default, **NO_RECENCY)
    held_out = hold_out(job, for_carts=options.tune_for == "cart")
    n_scored = len(held_out.scored)
    if n_scored < FEWEST_SCORED_BASKETS:
        summary = f"This is the default ranking: {n_scored:,} held-out baskets are too few to tell rankings apart."
        return replace(default, evidence=Evidence(summary))

    climb = Climb((ItemTrial if options.tune_for == "item" else CartTrial)(job, top, held_out), default)
    for ladder in (POPULARITY, SIZE, RECENCY) if held_out.is_latest else (POPULARITY, SIZE):
        climb.along(ladder)
    baskets = f"{n_scored:,} of the latest baskets" if held_out.is_latest else f"{n_scored:,} held-out baskets"
    rate, default_rate = climb.hit_rate(climb.best), climb.hit_rate(default)
    if climb.best == default:
        summary = f"This is the default ranking: none of {climb.n_tried - 1} others did clearly better on {baskets}."
    else:
        summary = (
            f"It was chosen from {climb.n_tried} rankings on {baskets}, "
            f"with a hit rate of about {rate:.1%} against the default's {default_rate:.1%}."
        )
    return replace(climb.best, evidence=Evidence(summary, n_scored, climb.n_tried, rate, default_rate))


class Climb:
    def __init__(self, trial: Trial, start: Ranking) -> None:
        self.best = start
        self._trial = trial
        self._terms: dict[Ranking, NDArray[np.float64]] = {}

    @property
    def n_tried(self) -> int:
        return len(self._terms)

    def hit_rate(self, ranking: Ranking) -> float:
        return _sum(self._terms_of(ranking))

    def along(self, ladder: Ladder) -> None:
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
