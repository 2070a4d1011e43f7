"""Ranks, fills and lays out each item's list of partners."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, starts_of
from fpcore.errors import ArgumentError
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.kinds import PARTNERS
from fpcore.mining.layout import PAIR_COLUMNS, Layout
from fpcore.mining.options import PartnerOptions
from fpcore.mining.partners.fill import BestSellers
from fpcore.mining.partners.scorers import Scoring, scoring_by
from fpcore.mining.partners.top import CANDIDATE, PartnerLists, TopPartners
from fpcore.mining.partners.tuning import choose_ranking
from fpcore.mining.partners.weighting import Weighting
from fpcore.mining.sets.trie import RankSets, count_sets
from fpcore.model.measures import DEFINITIONS, Counts
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.ranking import Ranking
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel


@dataclass(frozen=True)
class LeftItems:
    """The items that get lists, in the result's order: in each segment the best sellers first, and the unsold last."""

    segments: Codes
    codes: Codes
    #: Each one's rank. For an item that its segment never sold, this is the number of ranks.
    ranks: Codes


def mine_partners(job: Job, options: PartnerOptions, scoring: Scoring | None = None) -> MinedTable:
    """Each item's partners, by the ranking that the options pin, or else by the one that does best.

    Give the ranking's `scoring` if it cannot be worked out from the job's baskets, as in a shard of them.
    """
    top = TopPartners(job, options.n)
    ranking = options.rank_by if isinstance(options.rank_by, Ranking) else choose_ranking(job, options, top)
    layout = _layout(job, ranking)
    found = _find(job, top, ranking) if scoring is None else top.find(scoring)
    mined_items = MinedItems.of(job.baskets, job.allowed, fills=options.fill)
    lefts = _left_items(job, options.fill)
    # The unsold items all have the rank after the last, so that rank gets an empty list.
    found = PartnerLists(np.append(found.starts, found.starts[-1]), found.candidates)
    n_found = found.sizes[lefts.ranks]
    if options.fill:
        lists = _filled(job, options.n, mined_items, lefts, found)
    else:
        lists = PartnerLists(starts_of(n_found), found.candidates)
    rank_counts = np.append(job.ranked.rank_counts.astype(np.int64), 0)
    left_counts = rank_counts[lefts.ranks]

    def make_batch(part: tuple[int, int]) -> pa.RecordBatch:
        first, last = part
        some = lists.part(first, last)
        places, sizes = some.places(), some.sizes

        def for_each_row(of_lefts: NDArray) -> NDArray:
            return np.repeat(of_lefts[first:last], sizes)

        segments, is_filled = for_each_row(lefts.segments), places > for_each_row(n_found)
        right_ranks, counts = some.candidates["item"].astype(np.intp), some.candidates["count"].astype(np.int64)
        if ranking.measure is None:
            scores = some.candidates["score"].copy()
        else:  # The kernel's scores are then only sort keys, so show the measure itself.
            totals = job.totals_of(segments)
            four_counts = Counts(counts, for_each_row(left_counts), rank_counts.take(right_ranks), totals)
            scores = np.where(is_filled, 0.0, DEFINITIONS[ranking.measure](four_counts))
        values = {
            "left_item": for_each_row(lefts.codes),
            "rank": places,
            "right_item": job.ranked.rank_items.take(right_ranks),
            "score": scores,
            "support_count": counts,
            "filled": as_arrow(is_filled.view(np.uint8)).cast(pa.bool_()),
        }
        return layout.batch(segments, values)

    parts = parallel.split_evenly(lists.starts, 1 + len(lists.candidates) // BATCH_ROWS) or [(0, 0)]
    mined = job.finish(
        layout.schema,
        parallel.run(make_batch, parts, job.threads_for(len(lists.candidates))),
        int(np.count_nonzero(n_found)),
    )
    arguments = mined.run.arguments | {"ranking": str(ranking)}
    if ranking.evidence is not None:
        arguments["evidence"] = ranking.evidence.summary
    return replace(mined, run=replace(mined.run, ranking=ranking, arguments=arguments), mined_items=mined_items)


def _layout(job: Job, ranking: Ranking) -> Layout:
    left, right = PAIR_COLUMNS
    columns = [
        left,
        Column("rank", Role.RANK),
        right,
        Column("score", Role.MEASURE, measure=ranking.measure),
        Column("support_count", Role.MEASURE),
        Column("filled", Role.FILLED),
    ]
    return Layout(job.catalog, PARTNERS, columns, key=("left_item", "rank"), is_ranked=True)


def _find(job: Job, top: TopPartners, ranking: Ranking) -> PartnerLists:
    if ranking.measure is not None:
        return top.find(scoring_by(ranking.measure, job.ranked))
    if ranking.needs_times and job.catalog.times is None:
        raise ArgumentError(f"The ranking {str(ranking)!r} weighs baskets by their age, so read them with time=.")
    return top.find(Weighting(job.baskets).scoring(ranking))


def _left_items(job: Job, with_unsold: bool) -> LeftItems:
    ranked, known = job.ranked, job.catalog.known
    ranks = np.flatnonzero(job.allowed.lefts_among(ranked.rank_items)).astype(np.int32)
    segments, codes = ranked.rank_segments[ranks], ranked.rank_items[ranks]
    if known is None or not with_unsold:
        return LeftItems(segments, codes, ranks)

    known_codes = np.flatnonzero(known).astype(np.int32)
    known_codes = known_codes[job.allowed.lefts_among(known_codes)]
    if len(ranked.totals) * len(known_codes) > job.max_results:
        job.refuse(0, "give fewer items lists with left_only=")
    is_unsold = np.ones((len(ranked.totals), len(known_codes)), np.bool_)
    is_unsold[segments[known[codes]], np.searchsorted(known_codes, codes[known[codes]])] = False
    unsold_segments, places = np.nonzero(is_unsold)
    segments = np.append(segments, unsold_segments.astype(np.int32))
    ranks = np.append(ranks, np.full(len(places), len(ranked.rank_items), np.int32))
    order = np.argsort(segments, kind="stable")
    return LeftItems(segments[order], np.append(codes, known_codes[places])[order], ranks[order])


def _filled(job: Job, n: int, mined_items: MinedItems, lefts: LeftItems, found: PartnerLists) -> PartnerLists:
    """The left items' lists, each as long as `n` or as the best sellers allow."""
    sellers, is_sold = BestSellers(mined_items), lefts.ranks < len(mined_items.rank_items)
    sources = sellers.sources_for(lefts.segments, job.allowed.categories_of(lefts.codes))
    n_others = np.where(is_sold & job.allowed.allows(lefts.codes, lefts.codes), sources.sizes - 1, sources.sizes)
    starts = starts_of(np.minimum(n_others, n))
    if starts[-1] > job.max_results:
        job.refuse(int(lefts.segments[0]), "ask for shorter lists")
    lists = PartnerLists(starts, np.empty(starts[-1], CANDIDATE))
    sellers.kernel.fill(
        lefts.ranks, sources.pools, sources.barred_categories, found.starts, found.candidates, starts, lists.candidates
    )
    if (job.min_counts > 1).any():  # A best seller may then share some baskets with the left item, though too few.
        owners = lists.owners()
        rows = np.flatnonzero(is_sold[owners] & (lists.places() > found.sizes[lefts.ranks][owners]))
        pairs = RankSets.of_pairs(lefts.ranks[owners[rows]], lists.candidates["item"][rows])
        lists.candidates["count"][rows] = count_sets(job, pairs)
    return lists
