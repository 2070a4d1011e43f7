"""Association rules. See _rules.pyx."""

from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore import limits, parallel
from fpcore._codebook import Codebook
from fpcore._rules import RuleScan, fingerprints
from fpcore._take import take_runs
from fpcore.arguments import ratio, whole
from fpcore.arrays import Codes, starts_of
from fpcore.errors import ArgumentError
from fpcore.measures import DEFINITIONS, Counts, measure_columns, passes
from fpcore.mining.itemsets import size_limits
from fpcore.mining.job import BATCH_ROWS, Job
from fpcore.mining.search import NO_ITEMSETS, Itemsets, Plan, Recorded
from fpcore.result import Result

ADVICE = "set max_size=, lower max_right_size=, raise min_confidence="

#: The itemsets that are each rule's left side, right side and union.
Rules = tuple[Codes, Codes, Codes]


@dataclass(frozen=True)
class RuleOptions:
    min_confidence: float
    min_lift: float
    max_size: int | None
    max_right_size: int
    #: By item code.
    may_be_left: NDArray[np.bool_]
    may_be_right: NDArray[np.bool_]
    non_redundant: bool
    columns: tuple[str, ...]

    @classmethod
    def of(cls, job: Job) -> Self:
        given = job.arguments.get
        if given("min_confidence") is None:
            raise ArgumentError("rules needs min_confidence=, a number from 0 to 1.")
        return cls(
            ratio("min_confidence", given("min_confidence"), most=1),
            ratio("min_lift", given("min_lift", 0)),
            size_limits(job.arguments, least_max=2)[1],
            min(whole("max_right_size", given("max_right_size", 64)), 64),
            job.catalog.mark_items("left_only", given("left_only")),
            job.catalog.mark_items("right_only", given("right_only")),
            bool(given("non_redundant")),
            measure_columns(given("measures")),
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


def frequent_itemsets(job: Job, options: RuleOptions) -> list[Itemsets]:
    """The itemsets that the job's rules are made from."""
    # Few rules can rest on many itemsets, so a low max_results does not bound those.
    most = max(job.max_results, limits.DEFAULT_MAX_RESULTS)
    excess = f"The rules rest on more than {most:,} frequent itemsets"
    plan = Plan(job, max_size=options.max_size)
    recorded = Recorded.search(plan, most, lambda segment: job.refuse(segment, "set max_size=", excess))
    if options.keeps_certain_rules and sum(each.certain_rules for each in recorded.recorders) > job.max_results:
        job.refuse(recorded.pieces[recorded.pieces[:, 3].argmax(), 1], ADVICE)
    return recorded.expand(lambda batch: batch)


def mine_rules(job: Job) -> Result:
    options = RuleOptions.of(job)
    if not (usable := options.may_be_left | options.may_be_right).all():
        job = job.among(usable)
    index = ItemsetIndex(job, frequent_itemsets(job, options))
    return split_into_rules(job, options, index, len(index.counts))


def split_into_rules(job: Job, options: RuleOptions, index: ItemsetIndex, n_itemsets: int) -> Result:
    """The rules of the index's first `n_itemsets` itemsets. It must hold all their subsets too."""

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
            "left_items": take_runs(index.offsets, index.codes, rules[0]),
            "right_items": take_runs(index.offsets, index.codes, rules[1]),
        }
        numbers: dict[str, NDArray] = {name: DEFINITIONS[name](counts) for name in options.columns}
        return job.batch(index.segments.take(rules[2]), items, numbers)

    runs = parallel.split_evenly(
        index.offsets[: n_itemsets + 1], min(8 * job.threads, 1 + len(index.codes) // (BATCH_ROWS // 2))
    )
    found = [
        rules
        for run in parallel.run(generate, runs, job.threads, job.stop if n_itemsets > 1000 else None)
        for rules in run
    ]
    threads = parallel.threads_for(sum(len(rules[0]) for rules in found), job.threads)
    return job.result(parallel.run(batch, found or [(np.empty(0, np.int32),) * 3], threads))
