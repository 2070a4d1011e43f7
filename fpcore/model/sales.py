"""What `evaluate` must know of the mined baskets: what sold of late, and whether it is being given them again."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fpcore.columnar.arrays import Codes
from fpcore.columnar.ordering import order_by
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.sampling import Hashes, basket_sums, key_hashes, mix
from fpcore.model.times import DAY, LATEST_FOR_SALES

#: The recent best sellers are those of this last stretch.
RECENT_MICROS = 14 * DAY
#: A file keeps this many fingerprints. They are the lowest, so other baskets can be sampled in the same way.
SAMPLE_SIZE = 1024
#: Fewer baskets than this may well be the mined ones but for a new item, so in them every item counts.
_FEW_BASKETS = 20


@dataclass(frozen=True, eq=False)
class Sales:
    #: The baskets' fingerprints, without their times and, if they have any, with them.
    untimed: Hashes
    timed: Hashes | None
    #: Each segment's ranks in the order of their recent sales, if the baskets have times.
    recent_ranks: Codes | None

    @classmethod
    def of(cls, baskets: EncodedBaskets) -> Self:
        ranked = baskets.ranked
        places = np.arange(len(ranked.rank_items)) - ranked.segment_ranks[ranked.rank_segments]
        return cls(*_fingerprints(baskets, places), recent_ranks(baskets))

    def sampled(self) -> Self:
        return replace(self, untimed=_lowest(self.untimed), timed=None if self.timed is None else _lowest(self.timed))

    def share_mined(self, baskets: EncodedBaskets, places: Codes) -> float:
        """The share of other baskets that were mined. `places` has each of their ranks' mined place, or -1."""
        untimed, timed = _fingerprints(baskets, places)
        ours, theirs = (self.untimed, untimed) if self.timed is None or timed is None else (self.timed, timed)
        if len(ours) == SAMPLE_SIZE:
            theirs = theirs[theirs <= ours.max()]
        # NumPy 2.0 would choose a lookup table for a single hash, and overflow in it.
        return np.count_nonzero(np.isin(theirs, ours, kind="sort")) / max(len(theirs), 1)


def _lowest(hashes: Hashes) -> Hashes:
    """The sample of the distinct hashes. Unless many are alike, only the lowest few have to be sorted."""
    few = hashes if len(hashes) <= SAMPLE_SIZE else np.partition(hashes, SAMPLE_SIZE)[:SAMPLE_SIZE]
    lowest = np.unique(few)
    return lowest if len(lowest) == len(few) else np.unique(hashes)[:SAMPLE_SIZE]


def _fingerprints(baskets: EncodedBaskets, places: Codes) -> tuple[Hashes, Hashes | None]:
    """A hash of each basket's key and items, and one that has its time too.

    An item goes by its place among its segment's best sellers, so its spelling and the items that were not mined make
    no difference. Two baskets with no key may be alike by chance, so those all get the hash of their whole segment.
    """
    by_rank = mix((places + 2).astype(np.uint64))
    if len(baskets) >= _FEW_BASKETS:
        by_rank[places < 0] = 0
    contents, keys = mix(basket_sums(baskets.ranked, by_rank)), key_hashes(baskets, "fingerprint")

    def with_keys(hashes: Hashes) -> Hashes:
        if baskets.catalog.has_keys:
            return mix(hashes + keys)
        sums = np.zeros(len(baskets.ranked.totals), np.uint64)
        np.add.at(sums, baskets.ranked.basket_segments, hashes + keys)
        return sums[baskets.ranked.basket_segments]

    times = baskets.catalog.times
    return with_keys(contents), None if times is None else with_keys(mix(contents + times.micros.view(np.uint64)))


def recent_ranks(baskets: EncodedBaskets) -> Codes | None:
    """Each segment's ranks in the order of their recent sales, or None if no basket has a time."""
    ranked, times = baskets.ranked, baskets.catalog.times
    if times is None or not times.present.any():
        return None
    latest = np.quantile(times.micros[times.present], LATEST_FOR_SALES, method="higher")
    is_recent = times.present & (times.micros > latest - RECENT_MICROS)
    cells = ranked.paths[1:][np.repeat(is_recent, np.diff(ranked.starts))]
    counts = np.bincount(cells[cells >= 0], minlength=len(ranked.rank_items))
    return order_by(ranked.rank_segments, ~counts).astype(np.int32)
