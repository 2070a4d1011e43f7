"""Ranks, fills and lays out each item's list of partners."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_flags, group_sums
from fpcore.errors import ArgumentError
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.kinds import PARTNERS
from fpcore.mining.layout import PAIR_COLUMNS, Layout
from fpcore.mining.options import PartnerOptions
from fpcore.mining.partners.evidence import Scorings
from fpcore.mining.partners.lists import final_lists
from fpcore.mining.partners.scorers import Scoring, scoring_by
from fpcore.mining.partners.top import TopPartners
from fpcore.mining.partners.tuning import choose_ranking
from fpcore.model.measures import DEFINITIONS, Counts
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.ranking import Ranking
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel


def mine_partners(job: Job, options: PartnerOptions, scoring: Scoring | None = None) -> MinedTable:
    """Each item's partners, by the ranking that the options pin, or else by the one that does best.

    Give the ranking's `scoring` if it cannot be worked out from the job's baskets, as in a shard of them.
    """
    top = TopPartners(job, options.n)
    ranking = options.rank_by if isinstance(options.rank_by, Ranking) else choose_ranking(job, options, top)
    layout = _layout(job, ranking)
    scorings = Scorings(job, fills=options.fill)
    scoring = scoring or _scoring(job, ranking, scorings)
    found = top.find(scoring)
    mined_items = MinedItems.of(job.baskets, job.allowed, fills=options.fill)
    final = final_lists(job, options.n, mined_items, found, ranking, scoring, scorings)
    lefts, lists = final.lefts, final.lists
    # The items that a segment never sold come after its ranks, and count 0.
    rank_counts: NDArray[np.int64] = np.pad(job.ranked.rank_counts.astype(np.int64), (0, len(job.catalog.items)))
    left_counts = rank_counts[lefts.ranks]

    def make_batch(part: tuple[int, int]) -> pa.RecordBatch:
        first, last = part
        some = lists.part(first, last)
        places, sizes = some.places(), some.sizes

        def for_each_row(of_lefts: NDArray) -> NDArray:
            return np.repeat(of_lefts[first:last], sizes)

        segments, is_filled = for_each_row(lefts.segments), final.is_filled[lists.starts[first] : lists.starts[last]]
        right_ranks, counts = some.candidates["item"].astype(np.intp), some.candidates["count"].astype(np.int64)
        if ranking.measure is None or not scoring.is_sort_key:
            scores = some.candidates["score"].copy()
        else:
            totals = job.totals_of(segments)
            four_counts = Counts(counts, for_each_row(left_counts), rank_counts.take(right_ranks), totals)
            scores = DEFINITIONS[ranking.measure](four_counts)
            scores = np.where(is_filled | np.isnan(scores), 0.0, scores)  # A pin of an unsold item may have no value.
        values = {
            "left_item": for_each_row(lefts.codes),
            "rank": places,
            "right_item": final.right_codes.take(right_ranks),
            "score": scores,
            "support_count": counts,
            "filled": as_flags(is_filled),
        }
        return layout.batch(segments, values)

    parts = parallel.split_evenly(lists.starts, 1 + len(lists.candidates) // BATCH_ROWS) or [(0, 0)]
    batches = parallel.run(make_batch, parts, job.threads_for(len(lists.candidates)))
    n_partners = group_sums(found.candidates["count"] > 0, found.starts) if ranking.category else found.sizes
    mined = job.finish(layout.schema, batches, items_with_partners=int(np.count_nonzero(n_partners)))
    return replace(mined, run=mined.run.ranked(ranking), mined_items=mined_items)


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


def _scoring(job: Job, ranking: Ranking, scorings: Scorings) -> Scoring:
    if ranking.measure is not None:
        return scoring_by(ranking.measure, job.ranked)
    if ranking.needs_times and job.catalog.times is None:
        raise ArgumentError(f"The ranking {str(ranking)!r} goes by the baskets' age, so read them with time=.")
    return scorings.scoring(ranking)
