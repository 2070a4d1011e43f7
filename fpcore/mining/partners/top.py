"""Finds each item's N best partners without listing its other pairs, on threads. `_top.pyx` explains the method."""

from dataclasses import dataclass
from functools import cache, cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.dense import pair_table
from fpcore.mining.job import Job
from fpcore.mining.partners._limits import ListLimits
from fpcore.mining.partners._scorers import weigh_items
from fpcore.mining.partners._top import LOWEST_FLOOR, PairGate, TopScan, sort_lists
from fpcore.mining.partners.scorers import Scoring
from fpcore.mining.partners.twins import FewerTwins
from fpcore.runtime import parallel

#: The struct of the same name in _heap.pxd.
CANDIDATE = np.dtype([("score", np.float64), ("count", np.int32), ("item", np.int32)])
#: Each thread has a list for every item. Fewer threads are used if together their lists could pass this size.
LISTS_BUDGET_BYTES = 1 << 30
#: Counting all of an item's partners counts each pair twice. It pays if the left items have under this share of the
#: pairs to count.
FEW_LEFTS_SHARE = 0.4
#: It also pays if there are fewer pairs to count than this for each place in a list. Most of the work is then in the
#: lists, and one that is filled from a single row stays in the cache.
FEW_PAIRS_PER_PLACE = 300


@dataclass(frozen=True)
class PartnerLists:
    """A list for each rank, best first. List i is `candidates[starts[i]:starts[i + 1]]`."""

    starts: NDArray[np.int64]
    #: Each has the partner's rank as its `item`, the pair's `count`, and its `score`.
    candidates: NDArray[np.void]

    @property
    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts)

    def part(self, first: int, last: int) -> "PartnerLists":
        """Lists [first, last), numbered from 0."""
        starts = self.starts[first : last + 1]
        return PartnerLists(starts - starts[0], self.candidates[starts[0] : starts[-1]])

    def take(self, picks: Codes) -> "PartnerLists":
        sizes = self.sizes[picks]
        starts = starts_of(sizes)
        shifts = np.repeat(self.starts[picks] - starts[:-1], sizes)
        return PartnerLists(starts, self.candidates.take(np.arange(starts[-1]) + shifts))

    def owners(self) -> Codes:
        """For each candidate, the number of the list that it is in."""
        return group_of_each(self.sizes)

    def places(self) -> NDArray[np.int64]:
        """For each candidate, its place in its list, from 1."""
        return np.arange(1, len(self.candidates) + 1) - np.repeat(self.starts[:-1], self.sizes)


class TopPartners:
    """Finds the best partners among a job's baskets. It builds the FP-tree once, however many rankings are tried."""

    def __init__(self, job: Job, per_item: int, *, min_confidence: float = 0, min_lift: float = 0) -> None:
        self._job, self._per_item = job, per_item
        self._frequent = job.frequent_ranks()
        codes, allowed = job.ranked.rank_items, job.allowed
        self._may_be_left = allowed.lefts_among(codes)
        blocks = allowed.blocks.numbered(job.ranked.rank_segments, codes, job.ranked.ranks_of)
        self._limits = ListLimits(allowed.categories_of(codes), allowed.max_per_category, *blocks)
        self._fewer_twins = FewerTwins.of(job, per_item, *blocks)
        # The paths are not merged, so that each node is one basket. Data that merging would shrink suits a table.
        self._forest_of = cache(partial(Job.build_forest, merge_paths=False))
        self._gate = None
        if not allowed.allows_all or min_confidence or min_lift:
            self._gate = PairGate(
                self._may_be_left.view(np.uint8),
                allowed.rights_among(codes).view(np.uint8),
                allowed.categories_of(codes),
                allows_same=allowed.category_rule != "different",
                allows_other=allowed.category_rule != "same",
                min_confidence=min_confidence,
                min_lift=min_lift,
            )

    def find(self, scoring: Scoring, lefts: Codes | None = None) -> PartnerLists:
        """Find every allowed item's list or, given `lefts`, at least those ranks' lists. They have no pins."""
        fewer = self._fewer_twins
        if fewer is None or scoring.needs_all_partners:  # Such a score has addends, which may tell twins apart.
            return self._find_in(self._job, scoring, lefts)
        lists = self._find_in(fewer.job, scoring, None if lefts is None else np.unique(fewer.stand_ins[lefts]))
        self._check_room(lists.sizes[fewer.stand_ins])
        return lists.take(fewer.stand_ins)

    def _find_in(self, job: Job, scoring: Scoring, lefts: Codes | None) -> PartnerLists:
        ranked, weights = job.ranked, scoring.weights
        lefts = self._frequent if lefts is None else lefts[lefts < job.frequent_limits[ranked.rank_segments[lefts]]]
        lefts = lefts[self._may_be_left[lefts]]
        n_lines = int(ranked.rank_counts[self._frequent].sum())
        are_few = len(lefts) < len(self._frequent) and self._have_few_pairs(lefts)
        # An item's scan counts either all of its partners, or only the commoner ones and offers each pair both ways.
        # A shard can count only for its own left items.
        all_partners = are_few or scoring.needs_all_partners or not ranked.has_all_baskets
        table = pair_table(job) if weights is None and not all_partners else None
        if table is None and n_lines * self._basket_size_per_line < FEW_PAIRS_PER_PLACE * len(lefts) * self._per_item:
            all_partners = True
        scanned = lefts if all_partners else self._frequent
        if scoring.favours_rare and not all_partners:  # A list that meets its best partners early turns away the rest.
            scanned = scanned[order_by(ranked.rank_counts[scanned])]
        forest = self._forest_of(job) if table is None else None
        weighted_paths = None
        if weights is not None:
            weighted_paths = ranked.paths.copy()
            # A weight is complemented and not negated, so that one of 0 still ends the path before it.
            weighted_paths[ranked.starts[:-1] - 1] = ~weights
        floors = np.full(len(ranked.rank_items), LOWEST_FLOOR, np.float32)
        next_item = np.zeros(1, np.int64)

        def scan_share(_: int) -> TopScan:
            scan = TopScan(
                forest=forest,
                table=table,
                limits=job.frequent_limits,
                scorer=scoring.make_scorer(),
                gate=self._gate,
                list_limits=self._limits,
                weighted_paths=weighted_paths,
                rank_segments=ranked.rank_segments,
                segment_ranks=ranked.segment_ranks,
                totals=ranked.totals,
                min_counts=job.min_counts,
                floors=floors,
                per_item=self._per_item,
                all_partners=all_partners,
            )
            scan.scan(scanned, next_item, job.max_results, job.stop)
            return scan

        threads = self._threads()
        return self._merge(parallel.run(scan_share, range(threads), threads, job.stop_if_long))

    def _have_few_pairs(self, lefts: Codes) -> bool:
        return bool(self._row_costs[lefts].sum() < FEW_LEFTS_SHARE * self._row_costs[self._frequent].sum())

    @cached_property
    def _row_costs(self) -> NDArray[np.int64]:
        """For each rank, the sum of its baskets' sizes."""
        ranked = self._job.ranked
        return weigh_items(ranked.paths, ranked.starts, ranked.sizes().astype(np.int32), len(ranked.rank_items))

    @cached_property
    def _basket_size_per_line(self) -> float:
        """The mean size of the basket that an order line is in. Large baskets have more lines, so they count more."""
        sizes = self._job.ranked.sizes().astype(np.float64)
        return float(np.square(sizes).sum() / max(sizes.sum(), 1))

    def _threads(self) -> int:
        n_items = len(self._frequent)
        lists_bytes = n_items * min(self._per_item, n_items) * CANDIDATE.itemsize
        threads = self._job.threads_for(len(self._job.ranked.paths))
        return max(min(threads, LISTS_BUDGET_BYTES // max(lists_bytes, 1)), 1)

    def _check_room(self, sizes: NDArray[np.int64]) -> None:
        job = self._job
        if sizes.sum() > job.max_results:
            job.refuse(int(np.bincount(job.ranked.rank_segments, sizes).argmax()), "ask for shorter lists")

    def _merge(self, scans: list[TopScan]) -> PartnerLists:
        job = self._job
        by_scan = [scan.list_sizes() for scan in scans]
        sizes = np.minimum(np.sum(by_scan, axis=0), self._per_item)
        # Under a cap, lists may lose some of their candidates as they merge.
        self._check_room(np.max(by_scan, axis=0) if self._limits.has_cap else sizes)
        starts = starts_of(sizes)
        merged, heap_sizes = np.empty(starts[-1], CANDIDATE), np.zeros(len(sizes), np.int32)

        def merge_ranks(ranks: tuple[int, int]) -> None:
            first, last = ranks
            for scan in scans:
                scan.merge_into(starts, heap_sizes, merged, first, last)
            sort_lists(starts[first:last], heap_sizes[first:last], merged)

        threads = job.threads_for(len(merged))
        parallel.run(merge_ranks, parallel.split_evenly(starts, threads), threads)
        lists = PartnerLists(starts, merged)
        if heap_sizes.sum() == len(merged):
            return lists
        return PartnerLists(starts_of(heap_sizes), merged[lists.places() <= np.repeat(heap_sizes, sizes)])
