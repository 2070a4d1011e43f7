"""Association rules. See _rules.pyx."""

from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar._codebook import Codebook
from fpcore.columnar._take import take_runs
from fpcore.columnar.arrays import Codes, starts_of
from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets, Recording
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.layout import ItemLists, Layout, measure_columns
from fpcore.mining.rules import RULES
from fpcore.mining.rules._scan import RuleScan, fingerprints
from fpcore.mining.rules.options import RuleOptions
from fpcore.model import limits
from fpcore.model.measures import DEFINITIONS, Counts, measure_names, passes
from fpcore.model.mined import MinedTable
from fpcore.model.schema import Column, Role
from fpcore.runtime import parallel

ADVICE = "set max_size=, lower max_right_size=, raise min_confidence="
SIDES = (Column("left_items", Role.ITEM, label="left_labels"), Column("right_items", Role.ITEM, label="right_labels"))

#: The itemsets that are each rule's left side, right side and union.
Rules = tuple[Codes, Codes, Codes]


@dataclass(frozen=True)
class RuleFilter:
    min_confidence: float
    min_lift: float
    max_size: int | None
    max_right_size: int
    #: By item code.
    may_be_left: NDArray[np.bool_]
    may_be_right: NDArray[np.bool_]
    non_redundant: bool
    measures: tuple[str, ...]

    @classmethod
    def of(cls, job: Job, options: RuleOptions) -> Self:
        return cls(
            options.min_confidence or 0,
            options.min_lift or 0,
            options.max_size,
            min(options.max_right_size or 64, 64),
            job.catalog.mark_items("left_only", options.left_only),
            job.catalog.mark_items("right_only", options.right_only),
            bool(options.non_redundant),
            measure_names(options.measures),
        )

    @property
    def keeps_certain_rules(self) -> bool:
        """Whether every rule with a confidence of 1 passes."""
        return not (self.min_lift or self.non_redundant) and bool((self.may_be_left & self.may_be_right).all())


class ItemsetIndex:
    """Every frequent itemset, and a codebook from its fingerprint to its place."""

    def __init__(self, job: Job, batches: list[Itemsets]) -> None:
        """Empties `batches`, to free them."""
        batches.append(NO_ITEMSETS)
        self.offsets = starts_of(np.concatenate([np.diff(batch.offsets) for batch in batches]))
        self.codes = np.concatenate([batch.codes for batch in batches])
        self.counts = np.concatenate([batch.counts for batch in batches])
        self.segments = np.concatenate([batch.segments for batch in batches])
        batches.clear()
        for seed in count():
            random = np.random.default_rng(seed)
            self.item_prints = random.integers(2**64, size=len(job.catalog.items), dtype=np.uint64)
            self.segment_prints = random.integers(2**64, size=len(job.ranked.totals), dtype=np.uint64)
            prints = fingerprints(self.offsets, self.codes, self.segments, self.item_prints, self.segment_prints)
            self.codebook = Codebook()
            for first in range(0, len(prints), 16 * BATCH_ROWS):  # in parts, to take Ctrl-C between them
                self.codebook.encode_integers(prints[first : first + 16 * BATCH_ROWS].view(np.int64))
            if self.codebook.size == len(prints) and not self.codebook.tags_clash:
                break


def frequent_itemsets(job: Job, options: RuleFilter) -> list[Itemsets]:
    """The itemsets that the job's rules are made from."""
    # Few rules can rest on many itemsets, so a low max_results does not bound those.
    most = max(job.max_results, limits.DEFAULT_MAX_RESULTS)
    excess = f"The rules rest on more than {most:,} frequent itemsets"
    recorded = Recording.of(Plan.of(job).with_sizes(max_size=options.max_size), most)
    if recorded.n_rows > most:
        job.refuse(recorded.fullest_segment(), "set max_size=", excess)
    if options.keeps_certain_rules and sum(each.certain_rules for each in recorded.recorders) > job.max_results:
        job.refuse(recorded.fullest_segment(), ADVICE)
    return recorded.map_batches(lambda batch: batch)


def mine_rules(job: Job, given: RuleOptions) -> MinedTable:
    options = RuleFilter.of(job, given)
    if not (usable := options.may_be_left | options.may_be_right).all():
        job = job.among(usable)
    index = ItemsetIndex(job, frequent_itemsets(job, options))
    return split_into_rules(job, options, index, len(index.counts))


def split_into_rules(job: Job, options: RuleFilter, index: ItemsetIndex, n_itemsets: int) -> MinedTable:
    """The rules of the index's first `n_itemsets` itemsets. It must hold all their subsets too."""
    layout = Layout(job.catalog, RULES, [*SIDES, *measure_columns(options.measures)])

    def counts_of(rules: Rules) -> Counts:
        left, right, union = rules
        return job.counts(index.segments.take(union), *(index.counts.take(side) for side in (union, left, right)))

    def generate(run: tuple[int, int]) -> list[Rules]:
        scan = RuleScan(index, *run, options, job.stop)
        found = []
        while rules := scan.next_batch(BATCH_ROWS):
            segment = index.segments[rules[2][-1]]
            if options.min_lift:
                passing = passes(counts_of(rules), 0, options.min_lift)
                rules = rules[0][passing], rules[1][passing], rules[2][passing]
            job.spend(len(rules[0]), segment, ADVICE)
            found.append(rules)
        return found

    def batch(rules: Rules) -> pa.RecordBatch:
        counts = counts_of(rules)
        items = {
            "left_items": ItemLists(*take_runs(index.offsets, index.codes, rules[0])),
            "right_items": ItemLists(*take_runs(index.offsets, index.codes, rules[1])),
        }
        numbers: dict[str, NDArray] = {name: DEFINITIONS[name](counts) for name in options.measures}
        return layout.batch(index.segments.take(rules[2]), {**items, **numbers})

    runs = parallel.split_evenly(
        index.offsets[: n_itemsets + 1], min(8 * job.threads, 1 + len(index.codes) // (BATCH_ROWS // 2))
    )
    found = [
        rules
        for run in parallel.run(generate, runs, job.threads, job.stop if n_itemsets > 1000 else None)
        for rules in run
    ]
    threads = parallel.threads_for(sum(len(rules[0]) for rules in found), job.threads)
    return job.finish(layout.schema, parallel.run(batch, found or [(np.empty(0, np.int32),) * 3], threads))
