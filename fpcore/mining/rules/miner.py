"""Association rules: all that pass, or the best few. docs/search.md describes the steps."""

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import as_doubles
from fpcore.mining.itemsets.recording import find_cutoff
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.kinds import RULES
from fpcore.mining.layout import Layout, measure_columns
from fpcore.mining.options import RuleOptions
from fpcore.mining.rules.best import BestRules, best_rows
from fpcore.mining.rules.filters import RuleFilter
from fpcore.mining.rules.search import RuleSearch
from fpcore.mining.rules.splitting import NO_RULES, RuleMaker, Rules, Splits
from fpcore.mining.sets.values import check_values, rule_values
from fpcore.model.measures import DEFINITIONS, OF_VALUES, measure_names
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role

ADVICE = "set max_size=, lower max_right_size=, raise min_confidence=, keep only the best with top="
SIDES = (Column("left_items", Role.ITEM, label="left_labels"), Column("right_items", Role.ITEM, label="right_labels"))

#: By these measures, the best rules are those of the commonest itemsets.
COUNT_MEASURES = ("support_count", "support")
#: If some of the commonest itemsets give too few rules, this many times more are tried next.
GROWTH = 8
#: This many rules may be laid out before it is known that there are not too many.
FEW_RULES = 250_000


def mine_rules(job: Job, options: RuleOptions) -> MinedTable:
    rule_filter = RuleFilter.of(job, options)
    search = RuleSearch(job, rule_filter)
    result = RuleTable(job, options)
    if options.top is not None and options.rank_by in COUNT_MEASURES:
        return result.of_ranked(_commonest_rules(search, rule_filter, options.top))
    unions, rests = search.record(job.min_counts)
    if options.top is None and rule_filter.keeps_certain_rules and unions.certain_rules > job.max_results:
        job.refuse(unions.fullest_segment(), ADVICE)
    return result.of(RuleMaker(search.job, rule_filter, unions, rests))


def _commonest_rules(search: RuleSearch, rule_filter: RuleFilter, top: int) -> Rules:
    """Lower each segment's threshold in steps, until it has `top` rules or the job's own threshold is reached."""
    job = search.job
    plan = search.union_plan.with_sizes(min_size=2, max_size=rule_filter.max_size)
    n_unions = top
    while True:
        floors = find_cutoff(plan, n_unions).floors
        unions, rests = search.record(floors)
        rules = _best_rules(job, RuleMaker(search.job, rule_filter, unions, rests), top, "support_count")
        has_enough = np.bincount(rules.segments, minlength=len(floors)) == top
        if (has_enough | (floors == job.min_counts)).all():
            return rules
        n_unions *= GROWTH


def _best_rules(job: Job, maker: RuleMaker, top: int, measure: str) -> Rules:
    best = BestRules(job, top, measure)
    maker.map_splits(best.offer)
    return best.in_order()


class RuleTable:
    """Lays a job's rules out as its result."""

    def __init__(self, job: Job, options: RuleOptions) -> None:
        self._job, self._options = job, options
        self._measures = measure_names([*(options.measures or ()), options.rank_by], OF_VALUES)
        check_values(job.baskets, self._measures)
        self._has_values = any(name in OF_VALUES for name in self._measures)
        columns = [*SIDES, *measure_columns(self._measures, job.baskets.amounts)]
        self._layout = Layout(job.catalog, RULES, columns, is_ranked=options.top is not None)

    def of(self, maker: RuleMaker) -> MinedTable:
        """The result, from all of the maker's rules or from its best."""
        job, options = self._job, self._options
        if options.top is not None and options.rank_by not in OF_VALUES:
            return self.of_ranked(_best_rules(job, maker, options.top, options.rank_by))
        if self._has_values:
            return self.of_ranked(self._all_at_once(maker))
        batches = self._count_and_keep_few(maker) if maker.could_exceed(job.max_results) else None
        if batches is None:
            batches = maker.map_splits(lambda splits: self._batch(Rules.of(splits)))
        return self._finish(batches)

    def _all_at_once(self, maker: RuleMaker) -> Rules:
        """The result's rules all together, since their values take a pass over the baskets.

        No count bounds a value. So to rank by one, every rule that passes is listed first.
        """
        job, options = self._job, self._options

        def listed(splits: Splits) -> Rules:
            job.spend(len(splits.rows), splits.segments[-1], "set max_size=, raise min_confidence=")
            return Rules.of(splits)

        rules = Rules.join([NO_RULES, *maker.map_splits(listed)])
        if options.top is None:
            return rules
        values = rule_values(job, rules.segments, rules.left, rules.right)[options.rank_by]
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
        values = rule_values(self._job, rules.segments, rules.left, rules.right) if self._has_values else {}
        parts = [slice(start, start + BATCH_ROWS) for start in range(0, max(len(rows), 1), BATCH_ROWS)]
        return self._finish(
            [
                self._batch(rules.take(rows[part]), **{name: each[part] for name, each in values.items()})
                for part in parts
            ]
        )

    def _batch(self, rules: Rules, **values: pa.Array) -> pa.RecordBatch:
        counts = rules.counts(self._job)
        numbers = {name: DEFINITIONS[name](counts) for name in self._measures if name in DEFINITIONS} | values
        return self._layout.batch(rules.segments, {"left_items": rules.left, "right_items": rules.right, **numbers})

    def _finish(self, batches: list[pa.RecordBatch]) -> MinedTable:
        return self._job.finish(self._layout.schema, batches or [self._batch(NO_RULES)])
