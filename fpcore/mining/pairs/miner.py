"""`Baskets.pairs`: all the pairs that pass, the K commonest, or each item's best partners."""

from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import as_arrow, as_doubles, first_of_each, places_in_groups
from fpcore.mining.chance.attributes import fit_chance
from fpcore.mining.chance.model import adjusted_lift
from fpcore.mining.job import Job
from fpcore.mining.kinds import PAIRS
from fpcore.mining.layout import PAIR_COLUMNS, Layout, Values, measure_columns
from fpcore.mining.options import PairOptions
from fpcore.mining.pairs.scan import Pairs, PairSource, collect_pairs, commonest_first, commonest_pairs, pair_source
from fpcore.mining.pairs.significance import UpperTailTests
from fpcore.mining.partners.scorers import scoring_by
from fpcore.mining.partners.top import TopPartners
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets
from fpcore.mining.sets.values import check_values, pair_values
from fpcore.model.measures import DEFINITIONS, OF_CHANCE, OF_PAIRS, OF_VALUES, Counts, comparable, measure_names, passes
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role


def mine_pairs(job: Job, options: PairOptions) -> MinedTable:
    return PairMiner(job, options).mine()


class PairMiner:
    def __init__(self, job: Job, options: PairOptions) -> None:
        self._job, self._options, self.ranked = job, options, job.ranked
        self._measures = measure_names(options.added_measures, OF_PAIRS)
        needed = {*self._measures, options.rank_by}
        if options.max_q is not None:
            needed.add("q_value")
        check_values(job.baskets, needed)
        self._layout = self._make_layout()
        self._buyers = Buyers.if_asked(job, needed) or (Buyers.if_known(job) if "q_value" in needed else None)
        # Both must see the thresholds before a search for the commonest pairs raises them.
        self._model = fit_chance(job) if needed & set(OF_CHANCE) else None
        self._tests = None
        if self._model and "q_value" in needed:
            self._tests = UpperTailTests(job, self._source, self._model, self._buyers)

    def _make_layout(self) -> Layout:
        job, options = self._job, self._options
        columns = [*PAIR_COLUMNS, *measure_columns(self._measures, job.baskets.amounts)]
        if options.per_item:
            columns.append(Column("rank", Role.RANK))
            return Layout(job.catalog, PAIRS, columns, key=("left_item", "rank"), is_ranked=True)
        return Layout(job.catalog, PAIRS, columns, key=("left_item", "right_item"), is_directed=options.is_directed)

    @cached_property
    def _source(self) -> PairSource:
        return pair_source(self._job)

    def mine(self) -> MinedTable:
        job, options = self._job, self._options
        if options.per_item:
            pairs = self._partner_lists(options.per_item)
            places = places_in_groups(pairs.left) + 1
            batches = self._batches(pairs, places=places)
            return job.finish(self._layout.schema, batches, int(np.count_nonzero(places == 1)))
        in_scan_order = not options.is_directed and options.orient == "rarer"
        if options.top:
            pairs = commonest_pairs(job, self._source, options.top, self._select, in_scan_order)
        else:
            pairs = collect_pairs(job, self._source, "keep only the best with per_item= or top=", self._select)
        return job.finish(self._layout.schema, self._batches(pairs, commonest_first(job, pairs, in_scan_order)))

    def _select(self, pairs: Pairs) -> Pairs:
        """Turn some frequent pairs the way that the options ask for, and keep those that pass every filter."""
        job, options, rank_items = self._job, self._options, self.ranked.rank_items
        if options.min_customers is not None:
            pairs = pairs.take(self._measure("customers", pairs) >= options.min_customers)
        if options.max_q is not None:
            pairs = pairs.take(self._measure("q_value", pairs) <= options.max_q)
        if options.is_directed:
            pairs = pairs.both_ways()
        elif options.orient == "value":
            pairs = pairs.by_value(self.ranked)
        if not job.allowed.allows_all:
            pairs = pairs.take(job.allowed.allows(rank_items.take(pairs.left), rank_items.take(pairs.right)))
        if options.min_confidence or options.min_lift:
            pairs = pairs.take(passes(pairs.counts(job), options.min_confidence or 0, options.min_lift or 0))
        return pairs

    def _partner_lists(self, n: int) -> Pairs:
        """Each item's `n` best partners, item by item and best first."""
        job, options = self._job, self._options
        if options.rank_by in DEFINITIONS and options.max_q is None and options.min_customers is None:
            top = TopPartners(job, n, min_confidence=options.min_confidence or 0, min_lift=options.min_lift or 0)
            lists = top.find(scoring_by(options.rank_by, self.ranked))
            return Pairs(lists.owners(), lists.candidates["item"], lists.candidates["count"])
        # That kernel sees only a pair's four counts. For anything more, all the candidates are listed and sorted.
        pairs = collect_pairs(job, self._source, "rank by a measure of the counts", self._select)
        scores = comparable(options.rank_by, self._as_doubles(options.rank_by, pairs))
        order = np.lexsort((pairs.right, ~pairs.both, -scores, pairs.left))
        return pairs.take(order[first_of_each(pairs.left[order], n)])

    def _as_doubles(self, measure: str, pairs: Pairs) -> NDArray:
        if measure in OF_VALUES:
            return as_doubles(pair_values(self._job, pairs.left, pairs.right)[measure])
        return self._measure(measure, pairs, on_threads=True)

    def _measure(self, name: str, pairs: Pairs, counts: Counts | None = None, on_threads: bool = False) -> NDArray:
        if name in DEFINITIONS:
            return DEFINITIONS[name](counts or pairs.counts(self._job))
        if name == "customers":
            assert self._buyers is not None
            return self._buyers.customers(RankSets.of_pairs(pairs.left, pairs.right), pairs.both, on_threads)
        if name == "q_value":
            assert self._tests is not None
            return self._tests.q_values(pairs, on_threads)
        assert self._model is not None
        expected = self._model.expected(pairs.left, pairs.right)
        return expected if name == "expected_count" else adjusted_lift(pairs.both, expected)

    def _batches(
        self, pairs: Pairs, order: NDArray[np.int64] | None = None, places: NDArray[np.int64] | None = None
    ) -> list[pa.RecordBatch]:
        """The result's rows. `places` is each pair's place in its left item's list, where there are lists."""
        job, rank_items = self._job, self.ranked.rank_items
        # Values and buyers take a pass over the baskets, so they are found for all the rows at once.
        values = pair_values(job, pairs.left, pairs.right) if set(self._measures) & set(OF_VALUES) else {}
        if self._buyers:
            for name in {"customers", "q_value"}.intersection(self._measures):
                values[name] = as_arrow(self._measure(name, pairs, on_threads=True))

        def batch(run: slice) -> pa.RecordBatch:
            rows = np.arange(run.start, run.stop) if order is None else order[run]
            part = pairs.take(run if order is None else rows)
            counts = part.counts(job)
            columns: dict[str, Values] = {
                "left_item": rank_items.take(part.left),
                "right_item": rank_items.take(part.right),
                **{name: self._measure(name, part, counts) for name in self._measures if name not in values},
                **{name: column.take(as_arrow(rows)) for name, column in values.items()},
            }
            if places is not None:
                columns["rank"] = places[rows]
            return self._layout.batch(part.segments(job), columns)

        return job.batches(len(pairs.left), batch)
