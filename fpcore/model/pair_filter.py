"""Which pairs of items a result may hold."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, group_of_each, starts_of
from fpcore.columnar.ordering import order_by

CategoryRule = Literal["different", "same"]


@dataclass(frozen=True, eq=False)
class ItemPairs:
    """Distinct pairs of item codes, such as pins, in the order that they were given."""

    lefts: Codes = field(default_factory=lambda: np.zeros(0, np.int32))
    rights: Codes = field(default_factory=lambda: np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.lefts)

    def keys(self) -> NDArray[np.uint64]:
        """One number for each pair."""
        return np.column_stack((self.lefts, self.rights)).view(np.uint64).ravel()

    def only(self, kept: NDArray) -> Self:
        return type(self)(self.lefts[kept], self.rights[kept])

    def rights_of(self, codes: Codes) -> tuple[NDArray[np.int64], Codes]:
        """The right items of each of these left items, end to end, after where each one's start."""
        if not len(self):
            return np.zeros(len(codes) + 1, np.int64), self.rights
        starts = starts_of(np.bincount(self.lefts, minlength=codes.max(initial=0) + 1))
        offsets, rights = take_runs(starts, self.rights[order_by(self.lefts)], codes)
        return offsets.astype(np.int64), rights

    def numbered(
        self, segments: Codes, codes: Codes, number_of: Callable[[Codes, Codes], Codes]
    ) -> tuple[NDArray[np.int64], Codes]:
        """Like `rights_of`, with the right items' numbers in those segments, ascending. Any of -1 are left out."""
        starts, rights = self.rights_of(codes)
        if not len(rights):
            return starts, rights
        owners = group_of_each(np.diff(starts))
        numbers = number_of(segments[owners], rights)
        owners, numbers = owners[numbers >= 0], numbers[numbers >= 0]
        return starts_of(np.bincount(owners, minlength=len(codes))), numbers[order_by(owners, numbers)]


@dataclass(frozen=True, eq=False)
class PairFilter:
    """The limits on pairs, and on lists of them. Each array has an entry for each item code.

    An array is None where there is no such limit.
    """

    may_be_left: NDArray[np.bool_] | None = None
    may_be_right: NDArray[np.bool_] | None = None
    category_rule: CategoryRule | None = None
    #: Each item's category code, or -1 for none. An item with none is in the same category as no other.
    #: It is None only if the baskets have no categories, since `recommend` may be given a cap later.
    categories: Codes | None = None
    #: These three are for lists alone, and the methods below leave them aside.
    pins: ItemPairs = field(default_factory=ItemPairs)
    blocks: ItemPairs = field(default_factory=ItemPairs)
    max_per_category: int | None = None

    @property
    def allows_all(self) -> bool:
        return self.may_be_left is None and self.may_be_right is None and self.category_rule is None

    def lefts_among(self, codes: Codes) -> NDArray[np.bool_]:
        """Mark those of these item codes that may be on the left."""
        return np.ones(len(codes), np.bool_) if self.may_be_left is None else self.may_be_left.take(codes)

    def rights_among(self, codes: Codes) -> NDArray[np.bool_]:
        """Mark those of these item codes that may be on the right."""
        return np.ones(len(codes), np.bool_) if self.may_be_right is None else self.may_be_right.take(codes)

    def categories_of(self, codes: Codes) -> Codes:
        return np.full(len(codes), -1, np.int32) if self.categories is None else self.categories.take(codes)

    def allows(self, lefts: Codes, rights: Codes) -> NDArray[np.bool_]:
        """Mark the pairs of item codes that pass."""
        allowed = self.lefts_among(lefts) & self.rights_among(rights)
        if self.category_rule is not None:
            categories = self.categories_of(lefts)
            is_same = (categories >= 0) & (categories == self.categories_of(rights))
            allowed &= is_same if self.category_rule == "same" else ~is_same
        return allowed
