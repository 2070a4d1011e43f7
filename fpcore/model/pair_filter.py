"""Which pairs of items a result may hold."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes

CategoryRule = Literal["different", "same"]


@dataclass(frozen=True, eq=False)
class PairFilter:
    """The limits that `left_only`, `right_only` and `category_rule` set. Each array has an entry for each item code.

    An array is None where there is no such limit.
    """

    may_be_left: NDArray[np.bool_] | None = None
    may_be_right: NDArray[np.bool_] | None = None
    category_rule: CategoryRule | None = None
    #: Each item's category code, or -1 for none. An item with none is in the same category as no other.
    categories: Codes | None = None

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
