"""Makes the lists that ship from each item's ranked partners: pins first, within blocks and caps, and then filled."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, marks_of, starts_of
from fpcore.mining.job import Job
from fpcore.mining.partners._fill import Filler
from fpcore.mining.partners._limits import ListLimits, score_pairs
from fpcore.mining.partners.evidence import Scorings
from fpcore.mining.partners.fill import BestSellers
from fpcore.mining.partners.scorers import Scoring
from fpcore.mining.partners.top import CANDIDATE, PartnerLists
from fpcore.model.mined_items import MinedItems
from fpcore.model.ranking import Ranking


@dataclass(frozen=True)
class LeftItems:
    """The items that get lists, in the result's order: in each segment the best sellers first, and the unsold last."""

    segments: Codes
    codes: Codes
    #: Each one's rank. For an item that its segment never sold, this is the number of ranks.
    ranks: Codes


@dataclass(frozen=True)
class FinalLists:
    lefts: LeftItems
    #: A list for each left item. A candidate's `item` is a place in `right_codes`.
    lists: PartnerLists
    #: Each rank's item code, and then every code, for the pinned items that their segments never sold.
    right_codes: Codes
    #: Marks the rows that are not pinned, and whose items share too few baskets to be partners.
    is_filled: NDArray[np.bool_]


def final_lists(
    job: Job,
    n: int,
    mined_items: MinedItems,
    found: PartnerLists,
    ranking: Ranking,
    scoring: Scoring,
    scorings: Scorings,
) -> FinalLists:
    """`found` has each rank's partners, best first. It may have more than `n`, and some that the limits bar."""
    ranked, allowed = job.ranked, job.allowed
    lefts, n_ranks = _left_items(job, mined_items.fills), len(ranked.rank_items)
    right_codes = np.append(ranked.rank_items, np.arange(len(job.catalog.items), dtype=np.int32))
    pin_starts, pinned = allowed.pins.rights_of(lefts.codes)
    pin_ranks = ranked.ranks_of(np.repeat(lefts.segments, np.diff(pin_starts)), pinned)
    blocks = allowed.blocks.numbered(lefts.segments, lefts.codes, ranked.ranks_of)
    limits = ListLimits(allowed.categories_of(right_codes), allowed.max_per_category, *blocks)
    # The unsold left items all have the rank after the last, so that rank gets an empty list.
    found, found_lists = PartnerLists(np.append(found.starts, found.starts[-1]), found.candidates), lefts.ranks
    if ranking.category and mined_items.fills:
        groups, lent = scorings.lent_lists(ranking, lefts.segments, lefts.codes)
        is_lent = (groups >= 0) & (lefts.ranks >= job.frequent_limits[lefts.segments])
        found_lists = np.where(is_lent, len(found.sizes) + groups, found_lists)
        found = PartnerLists(
            starts_of(np.append(found.sizes, lent.sizes)), np.append(found.candidates, lent.candidates)
        )
    sellers = BestSellers(mined_items, recent=bool(ranking.recent_fill))
    sources = sellers.sources_for(lefts.segments, allowed.categories_of(lefts.codes))
    n = min(n, int(np.diff(ranked.segment_ranks).max(initial=0) + np.diff(pin_starts).max(initial=0)))
    most_rows = n * len(lefts.codes) if mined_items.fills else len(found.candidates) + len(pinned)
    # The room that the lists do not use is never touched, and so takes no memory.
    candidates = np.empty(min(most_rows, job.max_results) + n, CANDIDATE)
    sizes = Filler(sellers.kernel, limits).make_lists(
        lefts=lefts.ranks,
        pin_starts=pin_starts,
        pins=np.where(pin_ranks >= 0, pin_ranks, n_ranks + pinned),
        found_lists=found_lists,
        found_starts=found.starts,
        found=found.candidates,
        pools=sources.pools,
        barred_categories=sources.barred_categories,
        n=n,
        lists=candidates,
    )
    if sizes.sum() > job.max_results:
        job.refuse(int(lefts.segments[0]), "ask for shorter lists")
    lists = PartnerLists(starts_of(sizes), candidates[: sizes.sum()])
    is_filled = lists.candidates["count"] == 0
    if len(pinned):
        pin_rows = np.flatnonzero(lists.places() <= np.repeat(np.diff(pin_starts), sizes))
        is_filled[pin_rows] = False
        rows, scored = _score_rows(job, scoring, lefts, lists, pin_rows)
        lists.candidates[rows] = scored
    if (job.min_counts > 1).any():
        # A filled row's item may then share some baskets with the left item, though too few.
        rows, scored = _score_rows(job, scoring, lefts, lists, np.flatnonzero(is_filled))
        lists.candidates["count"][rows] = scored["count"]
    return FinalLists(lefts, lists, right_codes, is_filled)


def _left_items(job: Job, fills: bool) -> LeftItems:
    """An item that a segment never sold gets a list there if it has pins, or is known and can be filled."""
    ranked, known = job.ranked, job.catalog.known
    ranks = np.flatnonzero(job.allowed.lefts_among(ranked.rank_items)).astype(np.int32)
    segments, codes = ranked.rank_segments[ranks], ranked.rank_items[ranks]
    everywhere = marks_of(job.allowed.pins.lefts, len(job.catalog.items))
    if fills and known is not None:
        everywhere |= known
    extra = np.flatnonzero(everywhere).astype(np.int32)
    extra = extra[job.allowed.lefts_among(extra)]
    if not len(extra):
        return LeftItems(segments, codes, ranks)

    if len(ranked.totals) * len(extra) > job.max_results:
        job.refuse(0, "give fewer items lists with left_only=")
    is_unsold = np.ones((len(ranked.totals), len(extra)), np.bool_)
    is_unsold[segments[everywhere[codes]], np.searchsorted(extra, codes[everywhere[codes]])] = False
    unsold_segments, places = np.nonzero(is_unsold)
    segments = np.append(segments, unsold_segments.astype(np.int32))
    ranks = np.append(ranks, np.full(len(places), len(ranked.rank_items), np.int32))
    order = np.argsort(segments, kind="stable")
    return LeftItems(segments[order], np.append(codes, extra[places])[order], ranks[order])


def _score_rows(
    job: Job, scoring: Scoring, lefts: LeftItems, lists: PartnerLists, rows: NDArray[np.int64]
) -> tuple[NDArray[np.int64], NDArray[np.void]]:
    """Those of these rows whose items were both sold, and their candidates, counted and scored."""
    ranked, n_ranks = job.ranked, len(job.ranked.rank_items)
    owners = lists.owners()[rows]
    are_sold = (lefts.ranks[owners] < n_ranks) & (lists.candidates["item"][rows] < n_ranks)
    pairs = lists.candidates[rows[are_sold]]
    pair_starts = starts_of(np.bincount(lefts.ranks[owners[are_sold]], minlength=n_ranks))
    totals = ranked.totals[ranked.rank_segments]
    score_pairs(scoring.make_scorer(), ranked.paths, ranked.starts, scoring.weights, totals, pair_starts, pairs)
    return rows[are_sold], pairs
