"""Association rules: all that pass, or the best few. docs/search.md describes the steps."""

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_arrow, as_doubles
from fpcore.mining.itemsets.recording import Recording
from fpcore.mining.job import Job
from fpcore.mining.kinds import RULES
from fpcore.mining.layout import Layout, measure_columns
from fpcore.mining.options import RuleOptions
from fpcore.mining.rules.best import BestRules, best_rows
from fpcore.mining.rules.commonest import commonest_rules
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import NO_RULES, RuleMaker, Rules, Splits
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets
from fpcore.mining.sets.values import check_values, joined_sides, rule_values
from fpcore.model.measures import DEFINITIONS, OF_RULES, OF_VALUES, measure_names
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

ADVICE = "set max_size=, lower max_right_size=, raise min_confidence=, keep only the best with top="
SIDES = (Column("left_items", Role.ITEM, label="left_labels"), Column("right_items", Role.ITEM, label="right_labels"))

#: By these measures, the best rules are those of the commonest itemsets.
COUNT_MEASURES = ("support_count", "support")
#: This many rules may be laid out before it is known that there are not too many.
FEW_RULES = 250_000


def mine_rules(job: Job, options: RuleOptions) -> MinedTable:
    rule_filter = RuleFilter.of(job, options)
    result = RuleTable(job, options)
    search = RuleSearch(job, rule_filter, None if options.min_customers is None else result.buyers)
    if options.top is not None and options.rank_by in COUNT_MEASURES:
        return result.of_ranked(commonest_rules(search, rule_filter, options.top))
    found = search.record(job.min_counts)
    assert found is not None
    unions, rests = found
    keeps_certain_rules = options.top is None and rule_filter.keeps_certain_rules
    if keeps_certain_rules and isinstance(unions, Recording) and unions.certain_rules > job.max_results:
        job.refuse(unions.fullest_segment(), ADVICE)
    return result.of(RuleMaker(search.job, rule_filter, unions, rests))


class RuleTable:
    """Lays a job's rules out as its result."""

    def __init__(self, job: Job, options: RuleOptions) -> None:
        self._job, self._options = job, options
        self._measures = measure_names([*options.added_measures, options.rank_by], OF_RULES)
        check_values(job.baskets, self._measures)
        self.buyers = Buyers.if_asked(job, self._measures)
        self._needs_baskets = any(name in OF_RULES for name in self._measures)
        columns = [*SIDES, *measure_columns(self._measures, job.baskets.amounts)]
        self._layout = Layout(job.catalog, RULES, columns, is_ranked=options.top is not None)

    def of(self, maker: RuleMaker) -> MinedTable:
        """The result, from all of the maker's rules or from its best."""
        job, options = self._job, self._options
        if options.top is not None and options.rank_by in DEFINITIONS:
            best = BestRules(job, options.top, options.rank_by)
            maker.map_splits(best.offer)
            return self.of_ranked(best.in_order())
        if self._needs_baskets:
            return self.of_ranked(self._all_at_once(maker))
        batches = self._count_and_keep_few(maker) if maker.could_exceed(job.max_results) else None
        if batches is None:
            batches = maker.map_splits(lambda splits: self._batch(Rules.of(splits)))
        return self._finish(batches)

    def _all_at_once(self, maker: RuleMaker) -> Rules:
        """The result's rules all together, since their values and customers take a pass over the baskets.

        To rank by one of those, every rule that passes is listed first.
        """
        job, options = self._job, self._options

        def listed(splits: Splits) -> Rules:
            job.spend(len(splits.rows), splits.segments[-1], "set max_size=, raise min_confidence=")
            return Rules.of(splits)

        rules = Rules.join([NO_RULES, *maker.map_splits(listed)])
        if options.top is None:
            return rules
        values = self._from_baskets(rules)[options.rank_by]
        return rules.take(best_rows(rules, as_doubles(values), options.top))

    def _count_and_keep_few(self, maker: RuleMaker) -> list[pa.RecordBatch] | None:
        """Refuse too many rules before they fill the memory. Returns their batches if they are few, or else None."""
        sizes: list[int] = []

        def count(splits: Splits) -> pa.RecordBatch | None:
            self._job.spend(len(splits.rows), splits.segments[-1], ADVICE)
            sizes.append(len(splits.rows))
            return self._batch(Rules.of(splits)) if sum(sizes) <= FEW_RULES else None

        kept = [batch for batch in maker.map_splits(count) if batch is not None]
        return kept if len(kept) == len(sizes) else None

    def of_ranked(self, rules: Rules) -> MinedTable:
        rows = np.arange(len(rules.segments), dtype=np.int32)
        values = self._from_baskets(rules)

        def batch(run: slice) -> pa.RecordBatch:
            return self._batch(rules.take(rows[run]), **{name: each[run] for name, each in values.items()})

        return self._finish(self._job.batches(len(rows), batch))

    def _from_baskets(self, rules: Rules) -> dict[str, pa.Array]:
        """The measures that take a pass over the baskets."""
        job, columns = self._job, {}
        if any(name in OF_VALUES for name in self._measures):
            columns = rule_values(job, rules.segments, rules.left, rules.right)
        if self.buyers:
            unions, _ = joined_sides(rules.left, rules.right)
            sets = RankSets.of_items(job.ranked, rules.segments, unions)
            columns["customers"] = as_arrow(self.buyers.customers(sets, rules.both_counts, on_threads=True))
        return columns

    def _batch(self, rules: Rules, **values: pa.Array) -> pa.RecordBatch:
        counts = rules.counts(self._job)
        numbers = {name: DEFINITIONS[name](counts) for name in self._measures if name in DEFINITIONS} | values
        return self._layout.batch(rules.segments, {"left_items": rules.left, "right_items": rules.right, **numbers})

    def _finish(self, batches: list[pa.RecordBatch]) -> MinedTable:
        return self._job.finish(self._layout.schema, batches or [self._batch(NO_RULES)])
