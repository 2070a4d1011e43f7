"""Adds to a weighted score what the item's category, and the rest of a cart, say of a partner.

With `category`, an item has that many more baskets, which hold each partner as often as its category's baskets do:

    score(a → b) = (N(a, b) + prior * share(b) + category * share(b | a's category)) / (N(a) + 30 + category) * boost(b)

`weighting.py` defines the other terms. With `ridge`, the score is a hundredth of that, plus fitted(a → b) * boost(b).
The fitted weights come from a ridge regression of b on the other items of the baskets, as in EASE (Steck, 2019), so
that two items which say the same of b share one weight. EASE inverts a matrix of all items by all items. Here b is
regressed only on the items that have it among their nearest partners, and no weight is negative, as in SLIM (Ning and
Karypis, 2011). Those are the weights that a table of partners can hold.

Neither kind of evidence depends on a list's length or limits.
"""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.job import Job
from fpcore.mining.options import MiningOptions
from fpcore.mining.partners._evidence import ONE, ItemBaskets
from fpcore.mining.partners._scorers import AddendScorer
from fpcore.mining.partners.scorers import Scoring, factor_table
from fpcore.mining.partners.top import CANDIDATE, PartnerLists, TopPartners
from fpcore.mining.partners.weighting import SHRINKAGE, Weighting, Weights
from fpcore.model import limits
from fpcore.model.ranking import Ranking
from fpcore.runtime import parallel

#: An item has fitted weights for this many partners, which are the best at this `popularity`.
NEIGHBOURS = 100
NEIGHBOUR_POPULARITY = 0.35
#: How many times each weight is fitted in its turn. More change little in the hit rate.
SWEEPS = 2
#: An item's penalty is `ridge`, plus this share of its own baskets, so that best sellers are held back too.
OWN_PENALTY = 0.25
#: Beside fitted weights, this share of the plain score orders the partners that have none.
PLAIN_SHARE = 0.01
#: A category lends its items this many partners.
CATEGORY_PARTNERS = 200
#: A category counts as having this many more baskets, which are empty, so that a small one lends little.
CATEGORY_SHRINKAGE = 100


def without_evidence(ranking: Ranking) -> Ranking:
    """The nearest plain ranking. Without fitted weights, only `popularity` holds the best sellers back."""
    plain = ranking.without("category", "ridge")
    return replace(plain, popularity=NEIGHBOUR_POPULARITY) if ranking.ridge else plain


def _as_left(ranking: Ranking, of_items: NDArray[np.float64]) -> NDArray[np.float64]:
    return (PLAIN_SHARE if ranking.ridge else 1) / (of_items + SHRINKAGE + ranking.category)


class Scorings:
    """Gives the scoring of any weighted ranking, from the counted baskets."""

    def __init__(self, job: Job, counted: NDArray[np.bool_] | None = None, *, fills: bool) -> None:
        self._job, self._counted, self._fills = job, counted, fills
        self._pooled: dict[Ranking, PartnerLists] = {}

    @cached_property
    def weighting(self) -> Weighting:
        return Weighting(self._job.baskets, self._counted)

    def scoring(self, ranking: Ranking) -> Scoring:
        if not ranking.category and not ranking.ridge:
            return self.weighting.scoring(ranking)
        ranked, weights, boosts = self._job.ranked, self.weighting.weights(ranking), self.weighting.boosts(ranking)
        fitted = lent = PartnerLists(np.zeros(len(boosts) + 1, np.int64), np.empty(0, CANDIDATE))
        groups = np.full(len(boosts), -1, np.int32)
        if ranking.ridge:
            unlimited = Job(self._job.baskets, MiningOptions(threads=self._job.threads, max_results=limits.MAX_RESULTS))
            fitted = self.fit(ranking, self.neighbours(ranking, TopPartners(unlimited, NEIGHBOURS)))
        if ranking.category:
            groups, lent = self._groups_of(ranked.rank_segments, ranked.rank_items), self._pool(ranking)
        as_left = _as_left(ranking, weights.of_items)
        factors = factor_table(as_left / weights.units, boosts, ranking.prior * weights.shares * weights.units)
        make_scorer = partial(
            AddendScorer,
            ranked.rank_counts,
            factors,
            fitted.starts,
            fitted.candidates,
            lent.starts,
            lent.candidates,
            groups,
            (ranking.category * as_left).astype(np.float32),
            self._fills,
        )
        return Scoring(make_scorer, weights.of_baskets, needs_all_partners=True)

    def neighbours(self, ranking: Ranking, top: TopPartners, lefts: Codes | None = None) -> PartnerLists:
        """The partners that get fitted weights."""
        return top.find(self.weighting.scoring(without_evidence(ranking)), lefts)

    def fit(self, ranking: Ranking, neighbours: PartnerLists) -> PartnerLists:
        """The same lists, with fitted weights in place of their scores, and so in no order."""
        weights, targets = self.weighting.weights(ranking), neighbours.candidates["item"]
        baskets, by_target = self._item_baskets(weights), order_by(targets)
        penalties = (ranking.ridge + OWN_PENALTY * weights.of_items) * weights.units
        fitted = np.zeros(len(targets), np.int32)
        regress = partial(
            baskets.regress,
            source_starts=starts_of(np.bincount(targets, minlength=len(penalties))),
            sources=neighbours.owners()[by_target],
            penalties=np.ceil(penalties).astype(np.int64),
            sweeps=SWEEPS,
            fitted=fitted,
            next_target=np.zeros(1, np.int64),
        )
        self._on_threads(regress)
        candidates = neighbours.candidates.copy()
        candidates["score"][by_target] = fitted / ONE
        return PartnerLists(neighbours.starts, candidates)

    def _pool(self, ranking: Ranking) -> PartnerLists:
        """Each group's partners, in no order. A score is the partner's share of the group's baskets times its boost."""
        ranking = replace(ranking, category=0)
        if ranking not in self._pooled:
            ranked, weights, n_groups = self._job.ranked, self.weighting.weights(ranking), len(self._group_keys)
            groups = self._groups_of(ranked.rank_segments, ranked.rank_items)
            members = np.flatnonzero(groups >= 0).astype(np.int32)
            is_frequent = np.arange(len(groups)) < self._job.frequent_limits[ranked.rank_segments]
            most = min(CATEGORY_PARTNERS, int(self._job.n_frequent.max(initial=0)))
            best, sizes = np.empty((n_groups, most), CANDIDATE), np.zeros(n_groups, np.int64)
            members = members[order_by(groups[members])]
            member_starts = starts_of(np.bincount(groups[members], minlength=n_groups))
            units = weights.units[members[member_starts[:-1]]]
            pool = partial(
                self._item_baskets(weights).pool,
                member_starts=member_starts,
                members=members,
                extra_weights=np.ceil(CATEGORY_SHRINKAGE * units).astype(np.int64),
                factors=np.where(is_frequent, self.weighting.boosts(ranking), 0.0).astype(np.float64),
                most=most,
                best=best.reshape(-1),
                sizes=sizes,
                next_group=np.zeros(1, np.int64),
            )
            self._on_threads(pool)
            self._pooled[ranking] = PartnerLists(starts_of(sizes), best[np.arange(most) < sizes[:, None]])
        return self._pooled[ranking]

    def lent_lists(self, ranking: Ranking, segments: Codes, codes: Codes) -> tuple[Codes, PartnerLists]:
        """For items with no baskets to go by, the number of each one's list or -1, and those lists."""
        lent, allowed, rank_items = self._pool(ranking), self._job.allowed, self._job.ranked.rank_items
        groups, owners, partners = self._groups_of(segments, codes), lent.owners(), lent.candidates.copy()
        priors = ranking.prior * self.weighting.weights(ranking).shares * self.weighting.boosts(ranking)
        scores = ranking.category * partners["score"] + priors[partners["item"]]
        partners["score"] = (scores * _as_left(ranking, np.zeros(1))).astype(np.float32)
        # The limits are the same for all the left items of a group, so any one of them stands for it.
        lefts = np.full(len(self._group_keys), -1, np.int32)
        lefts[groups[groups >= 0]] = codes[groups >= 0]
        kept = np.flatnonzero((lefts[owners] >= 0) & allowed.allows(lefts[owners], rank_items[partners["item"]]))
        kept = kept[np.lexsort((partners["item"][kept], -partners["score"][kept], owners[kept]))]
        return groups, PartnerLists(starts_of(np.bincount(owners[kept], minlength=len(lefts))), partners[kept])

    @cached_property
    def _group_keys(self) -> NDArray[np.int64]:
        """A *group* is the items that one segment sold of one category."""
        keys = self._keys_of(self._job.ranked.rank_segments, self._job.ranked.rank_items)
        return np.unique(keys[keys >= 0])

    def _keys_of(self, segments: Codes, codes: Codes) -> NDArray[np.int64]:
        categories = self._job.catalog.require_categories("A ranking with category=")
        own = categories.codes[codes]
        return np.where(own >= 0, segments.astype(np.int64) * len(categories.values) + own, -1)

    def _groups_of(self, segments: Codes, codes: Codes) -> Codes:
        keys = self._keys_of(segments, codes)
        return np.where(np.isin(keys, self._group_keys), np.searchsorted(self._group_keys, keys), -1).astype(np.int32)

    def _item_baskets(self, weights: Weights) -> ItemBaskets:
        ranked = self._job.ranked
        return ItemBaskets(ranked.paths, ranked.starts, weights.of_baskets, starts_of(ranked.rank_counts))

    def _on_threads(self, work: partial[None]) -> None:
        job = self._job
        threads = job.threads_for(len(job.ranked.paths))
        parallel.run(lambda _: work(stop=job.stop), range(threads), threads, job.stop_if_long)
