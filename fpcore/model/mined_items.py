"""What a mined table remembers of the items that it came from, so that it can recommend and be evaluated."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_mask, group_of_each
from fpcore.columnar.codes import TupleCodes, recode
from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import EXACT, Equality, find
from fpcore.columnar.values import Named
from fpcore.model.catalog import Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.pair_filter import PairFilter
from fpcore.model.sales import Sales, recent_ranks
from fpcore.model.sampling import Hashes, value_hashes


class VariantHashes(NamedTuple):
    """The hashes of the items that were rolled up, in order, and the code of each one's parent."""

    hashes: Hashes
    parents: Codes

    @classmethod
    def of(cls, catalog: Catalog) -> Self | None:
        """No file may hold an excluded item in any form, so those are left out, with their variants."""
        if catalog.variants is None:
            return None
        variants, parents = catalog.variants.items, catalog.find_items(catalog.variants.parents)
        is_kept = ~catalog.mark_excluded()[parents]
        if catalog.excluded is not None:
            is_kept &= find(variants, catalog.excluded, catalog.item_equality) < 0
        hashes = value_hashes(catalog.item_equality.fold(variants))[is_kept]
        order = np.argsort(hashes, kind="stable")
        return cls(hashes[order], parents[is_kept][order])


@dataclass(frozen=True, eq=False)
class MinedItems:
    """The items of the mined baskets, with each segment's best sellers first."""

    #: An item's code is its place here.
    items: pa.Array
    #: Each rank's item code, and each segment's first rank, as in `RankedBaskets`.
    rank_items: Codes
    segment_ranks: NDArray[np.int64]
    labels: pa.Array | None = None
    #: A file names only the items that it can offer. It has the others' hashes, in order, with the codes that follow.
    unnamed: Hashes = field(default_factory=lambda: np.zeros(0, np.uint64))
    #: The items that no file may hold in any form.
    excluded: pa.Array | None = None
    variants: VariantHashes | None = None
    #: Each `by` column's value for each segment.
    segments: Mapping[str, pa.Array] = field(default_factory=dict)
    equality: Equality = EXACT
    segment_equalities: Mapping[str, Equality] = field(default_factory=dict)
    allowed: PairFilter = field(default_factory=PairFilter)
    #: Whether short lists are completed with best sellers.
    fills: bool = False
    #: It is False if the items were only gathered from a table's rows, so that their ranks say nothing of sales.
    knows_best_sellers: bool = True
    #: The mined baskets, or what a file kept of them. Most jobs never need `sales`, so mining does not work it out.
    origin: EncodedBaskets | Sales | None = None

    @classmethod
    def of(cls, baskets: EncodedBaskets, allowed: PairFilter, *, fills: bool = False) -> Self:
        """The items of some baskets. It shares their arrays, and so costs nothing."""
        catalog, ranked = baskets.catalog, baskets.ranked
        return cls(
            items=catalog.items,
            rank_items=ranked.rank_items,
            segment_ranks=ranked.segment_ranks,
            labels=catalog.labels,
            excluded=catalog.excluded,
            variants=VariantHashes.of(catalog),
            segments=catalog.segments,
            equality=catalog.item_equality,
            segment_equalities={name: catalog.equality(name) for name in catalog.segments},
            allowed=allowed,
            fills=fills,
            origin=baskets,
        )

    def __getstate__(self) -> dict[str, Any]:
        """A pickle of a result holds no basket."""
        sales = self.sales and self.sales.sampled()
        return vars(self) | {"origin": sales, "sales": sales}

    @property
    def n_codes(self) -> int:
        return len(self.items) + len(self.unnamed)

    @property
    def n_segments(self) -> int:
        return len(self.segment_ranks) - 1

    @cached_property
    def rank_segments(self) -> Codes:
        return group_of_each(np.diff(self.segment_ranks))

    @cached_property
    def sales(self) -> Sales | None:
        return Sales.of(self.origin) if isinstance(self.origin, EncodedBaskets) else self.origin

    def recent_ranks(self) -> Codes | None:
        """Those of `sales`, without the cost of its fingerprints."""
        if isinstance(self.origin, EncodedBaskets):
            return recent_ranks(self.origin)
        return None if self.origin is None else self.origin.recent_ranks

    def hashes_of(self, items: pa.Array) -> Hashes:
        """Items that the source calls equal have one hash."""
        return value_hashes(self.equality.fold(items))

    def find_items(self, wanted: Named, theirs: Equality = EXACT) -> Codes:
        """The code of each item of a source that has this equality, or -1."""
        codes = find(wanted, self.items, self.equality | theirs)
        return np.where(codes >= 0, codes, self.find_unnamed(wanted))

    def find_unnamed(self, wanted: Named) -> Codes:
        """The code of each item that is known only by its hash, or -1. A variant has its parent's."""
        places = self._places_among(self.unnamed, wanted)
        codes = np.where(places < 0, places, len(self.items) + places)
        if self.variants is None:
            return codes
        parents = recode(self._places_among(self.variants.hashes, wanted), self.variants.parents)
        return np.where(codes < 0, parents, codes)

    def _places_among(self, known: Hashes, wanted: Named) -> Codes:
        if not len(known):
            return np.full(len(wanted), -1, np.int32)
        items = convert(wanted, self.items.type)
        hashes = self.hashes_of(items)
        places = known[:-1].searchsorted(hashes).astype(np.int32)
        return np.where((known[places] == hashes) & as_mask(items.is_valid()), places, np.int32(-1))

    def find_segments(self, columns: Mapping[str, pa.Array], n_rows: int, theirs: Mapping[str, Equality]) -> Codes:
        """For rows that have the mined `by` columns, each one's segment, or -1 if it was not mined."""
        if not self.segments:
            return np.zeros(n_rows, np.int32)
        mined, given = [], []
        for name, values in self.segments.items():
            mined.append(find(values, values))
            given.append(
                find(columns[name], values, self.segment_equalities.get(name, EXACT) | theirs.get(name, EXACT))
            )
        # A constant column comes first, so that even one `by` column is numbered in the segments' own order.
        tuples = TupleCodes(len(mined) + 1)
        tuples.encode([np.zeros(self.n_segments, np.int32), *mined])
        segments = tuples.encode([np.zeros(n_rows, np.int32), *given])
        return np.where(segments < self.n_segments, segments, np.int32(-1))
