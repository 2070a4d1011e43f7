"""Chooses a ranking by trying some on baskets that are held out of the mined ones."""

from typing import Any
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.evaluate._hits import Task
from fpcore.mining.evaluate.hit_rates import mean_and_error, score_baskets
from fpcore.mining.job import Job
from fpcore.mining.partners.miner import mine_partners
from fpcore.mining.partners.options import PartnerOptions
from fpcore.mining.partners.weighting import Weighting
from fpcore.mining.recommend._index import OfferIndex
from fpcore.mining.recommend.index import OFFER
from fpcore.mining.recommend.numbering import Carts
from fpcore.mining.top_partners.scan import TopPartners
from fpcore.model.mined import MinedTable
from fpcore.model.ranking import Evidence, Ranking
from fpcore.model.sampling import hashed_share

DEFAULT = Ranking(size=1, popularity=0.15)
CHOICES: dict[str, Any] = {"popularity": (0, 0.15, 0.3, 0.5), "size": (0, 0.5, 1, 1.5), "half_life": (0, 60)}
HELD_OUT_SHARE = 0.1
FEWEST_BASKETS = 200
CART_OFFERS = 10


def mine_tuned_partners(job: Job, options: PartnerOptions) -> MinedTable:
    """Each item's partners, by the ranking that the options pin or else by the one that does best."""
    top = TopPartners(job, options.n)
    ranking = options.rank_by if isinstance(options.rank_by, Ranking) else choose_ranking(job, options, top)
    return mine_partners(job, options, top, ranking)


def choose_ranking(job: Job, options: PartnerOptions, top: TopPartners) -> Ranking:
    ranked = job.ranked
    held_out = _held_out(job)
    scored = np.flatnonzero(held_out & (ranked.sizes() >= 2))
    if len(scored) < FEWEST_BASKETS:
        return replace(
            DEFAULT, evidence=Evidence("There are too few baskets to tell rankings apart, so this is the default.")
        )
    weighting = Weighting(job.baskets, ~held_out)
    carts = Carts(ranked.paths, ranked.starts, np.repeat(np.arange(len(ranked.totals), dtype=np.int32), ranked.totals))
    no_sellers = np.full(len(ranked.rank_items), -1, np.int32)
    task, n = (Task.ITEM, options.n) if options.tune_for == "item" else (Task.CART, CART_OFFERS)

    def shares(ranking: Ranking) -> NDArray[np.float64]:
        lists = top.find(*weighting.apply(ranking))
        offers = np.zeros(len(lists.candidates), OFFER)
        offers["score"], offers["item"] = lists.candidates["score"], lists.candidates["item"]
        index = OfferIndex(offers, lists.starts, lists.starts[1:], adds_up=True)
        return score_baskets(index, no_sellers, carts, scored, task, n, job.threads).shares

    best, tried = DEFAULT, {DEFAULT: shares(DEFAULT)}
    for name, values in CHOICES.items():
        for value in values:
            ranking = replace(best, **{name: value})
            if ranking not in tried and (job.catalog.times or not ranking.needs_times):
                tried[ranking] = shares(ranking)
                gain, error = mean_and_error(tried[ranking] - tried[best])
                if gain > error:
                    best = ranking
    summary = f"It did best of {len(tried)} rankings on {len(scored):,} held-out baskets."
    return replace(best, evidence=Evidence(summary, len(scored), len(tried)))


def _held_out(job: Job) -> NDArray[np.bool_]:
    times = job.catalog.times
    if times is None or not times.present.any():
        return hashed_share(job.baskets, HELD_OUT_SHARE, "tuning")
    return times.present & (times.micros > np.quantile(times.micros[times.present], 1 - HELD_OUT_SHARE, method="lower"))
