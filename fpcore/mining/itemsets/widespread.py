"""Finds the *widespread* itemsets: the frequent ones that reach `min_customers` too.

No set has more customers than baskets. So the search runs at that count, and each itemset's customers are then counted.
But one household that always buys the same 40 items makes 2⁴⁰ such candidates. A set has the same baskets, and so the
same customers, as its closure. So where the candidates are many, only the closed ones are counted, and the itemsets are
mined again from those that pass, as if they were the baskets.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import first_of_each, inverse, starts_of
from fpcore.columnar.ordering import order_by
from fpcore.mining.itemsets.plan import Plan
from fpcore.mining.itemsets.recording import NO_ITEMSETS, Itemsets, Recording, find_cutoff
from fpcore.mining.job import Job
from fpcore.mining.options import ItemsetKind, MiningOptions
from fpcore.mining.sets.buyers import Buyers
from fpcore.mining.sets.trie import RankSets
from fpcore.model import limits
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets
from fpcore.runtime import parallel

Converted = TypeVar("Converted")
#: Makes the search for one kind of itemset in some baskets, with no limit on their size.
Planner = Callable[[Job, ItemsetKind], Plan]

#: With more candidates than this, it is worth going by the closed ones.
MANY_CANDIDATES = 1_000_000
#: If some of the commonest itemsets give too few rows, this many times more are tried next.
GROWTH = 8


def most_itemsets(job: Job) -> int:
    """How many itemsets a result may rest on. Few rows can rest on many, so a low `max_results` is no bound."""
    return max(job.max_results, limits.DEFAULT_MAX_RESULTS)


def check_room(recording: Recording, job: Job, room: int, advice: str = "set max_size=") -> Recording:
    if recording.n_rows > room:
        excess = f"The result rests on more than {most_itemsets(job):,} frequent itemsets"
        job.refuse(recording.fullest_segment(), advice, excess)
    return recording


def falling_floors(plan: Plan, top: int) -> Iterator[NDArray[np.int64]]:
    """Each segment's threshold for the plan's `top` commonest itemsets, then for ever more, down to the job's own."""
    while top <= limits.MAX_RESULTS:
        yield find_cutoff(plan, top).floors
        top *= GROWTH
    yield plan.job.min_counts


@dataclass(frozen=True)
class Listed:
    """Itemsets that have been listed, in batches and by segment. Rules can be made from them as from a `Recording`."""

    job: Job
    batches: list[Itemsets]

    @property
    def n_rows(self) -> int:
        return sum(len(batch.counts) for batch in self.batches)

    def column(self, of_batch: Callable[[Itemsets], NDArray]) -> NDArray:
        return np.concatenate([of_batch(batch) for batch in (NO_ITEMSETS, *self.batches)])

    def per_segment(self) -> NDArray[np.int64]:
        return np.bincount(self.column(lambda batch: batch.segments), minlength=len(self.job.ranked.totals))

    def fullest_segment(self) -> int:
        return int(self.per_segment().argmax())

    def map_batches(self, convert: Callable[[Itemsets], Converted]) -> list[Converted]:
        return parallel.run(convert, self.batches, self.job.threads_for(self.n_rows), self.job.stop)

    def commonest(self, top: int) -> "Listed":
        """Each segment's `top` commonest. Ties go to the earlier."""
        segments = self.column(lambda batch: batch.segments)
        order = order_by(segments, ~self.column(lambda batch: batch.counts))
        is_kept = first_of_each(segments[order], top)[inverse(order)]
        parts = np.split(is_kept, np.cumsum([len(batch.counts) for batch in self.batches], dtype=np.int64))
        return Listed(
            self.job, [each.take(np.flatnonzero(kept)) for each, kept in zip(self.batches, parts[:-1], strict=True)]
        )

    def as_baskets(self) -> Job:
        """A job with no threshold, in which each itemset is a basket."""
        catalog = self.job.catalog
        sizes, codes = self.column(lambda batch: np.diff(batch.offsets)), self.column(lambda batch: batch.codes)
        ranked = RankedBaskets.of_lists(sizes, codes, starts_of(self.per_segment()), len(catalog.items))
        return Job(EncodedBaskets(ranked, catalog), MiningOptions(threads=self.job.options.threads))


def widespread_among(recording: Recording, buyers: Buyers) -> Listed:
    job = buyers.job

    def kept(batch: Itemsets) -> Itemsets:
        customers = buyers.customers(RankSets.of_items(job.ranked, batch.segments, batch.items), batch.counts)
        return batch.take(np.flatnonzero(customers >= (job.options.min_customers or 0)))

    return Listed(job, [batch for batch in recording.map_batches(kept) if len(batch.counts)])


def by_closures(
    buyers: Buyers, planner: Planner, kind: ItemsetKind, floors: NDArray[np.int64], min_size: int, max_size: int | None
) -> Listed:
    """The widespread itemsets that reach `floors`, or the maximal ones among them, mined from the closed ones."""
    job, room = buyers.job, most_itemsets(buyers.job)
    candidates = Recording.of(replace(planner(job, "closed"), min_counts=floors), room)
    advice = "use kind='all' with max_size=" if kind == "maximal" else "set a low max_size="
    closed = widespread_among(check_room(candidates, job, room, advice), buyers)
    if not closed.n_rows:
        return closed
    found = Recording.of(planner(closed.as_baskets(), kind).with_sizes(min_size, max_size), room)

    def counted(batch: Itemsets) -> Itemsets:
        return batch._replace(counts=buyers.baskets(RankSets.of_items(job.ranked, batch.segments, batch.items)))

    return Listed(job, check_room(found, job, room).map_batches(counted))


def find_widespread(
    buyers: Buyers, planner: Planner, kind: ItemsetKind, min_size: int, max_size: int | None, top: int | None
) -> Listed:
    """The widespread itemsets of a kind, or each segment's `top` commonest of them."""
    job, room = buyers.job, most_itemsets(buyers.job)
    if kind == "maximal":
        found = by_closures(buyers, planner, kind, job.min_counts, min_size, max_size)
        return found if top is None else found.commonest(top)
    plan = planner(job, kind).with_sizes(min_size, max_size)
    # Closures have no limit on their size, so with one they may be the more numerous.
    most_candidates = MANY_CANDIDATES if kind == "all" and max_size is None else room

    def reaching(floors: NDArray[np.int64]) -> Listed:
        candidates = Recording.of(replace(plan, min_counts=floors), most_candidates)
        if kind == "all" and candidates.n_rows > most_candidates:
            return by_closures(buyers, planner, kind, floors, min_size, max_size)
        return widespread_among(check_room(candidates, job, room), buyers)

    if top is None:
        return reaching(job.min_counts)
    for floors in falling_floors(plan if max_size else planner(job, "closed").with_sizes(min_size), top):
        found = reaching(floors)
        if ((found.per_segment() >= top) | (floors == job.min_counts)).all():
            break
    return found.commonest(top)
