"""The counts of the itemsets that rules are made from, by fingerprint. `_counts.pyx` holds the table."""

import threading
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.itemsets.recording import Itemsets
from fpcore.mining.job import Job
from fpcore.mining.rules._counts import CountTable, fingerprints

Converted = TypeVar("Converted")


class ItemsetSource(Protocol):
    """Itemsets that can be listed in batches, as often as needed. A `Recording` is one."""

    @property
    def n_rows(self) -> int: ...

    def map_batches(self, convert: Callable[[Itemsets], Converted]) -> list[Converted]: ...


class FingerprintTerms(NamedTuple):
    """The random numbers that add up to fingerprints."""

    items: NDArray[np.uint64]
    segments: NDArray[np.uint64]

    @classmethod
    def draw(cls, job: Job, seed: int) -> Self:
        random = np.random.default_rng(seed)
        return cls(
            items=random.integers(2**64, size=len(job.catalog.items), dtype=np.uint64),
            segments=random.integers(2**64, size=len(job.ranked.totals), dtype=np.uint64),
        )


def tabulate(sources: Sequence[ItemsetSource], terms: FingerprintTerms) -> CountTable:
    """Put every itemset of the sources in one table."""
    table = CountTable(sum(source.n_rows for source in sources))
    lock = threading.Lock()

    def add(batch: Itemsets) -> None:
        sums = fingerprints(batch.offsets, batch.codes, batch.segments, terms.items, terms.segments)
        with lock:
            table.add(sums, batch.counts)

    for source in sources:
        source.map_batches(add)
    return table


def index_itemsets(job: Job, sources: Sequence[ItemsetSource]) -> tuple[CountTable, FingerprintTerms]:
    """A table that tells all of the sources' itemsets apart, with the terms that it uses. No itemset may come twice.

    The first terms nearly always do. Among 50 million itemsets, two clash about once in 200 draws.
    """
    seed = 0
    while True:
        terms = FingerprintTerms.draw(job, seed)
        table = tabulate(sources, terms)
        if not table.has_clash:
            return table, terms
        del table  # This frees it before the next one is made.
        seed += 1
