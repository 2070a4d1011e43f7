"""Which rules a job keeps, in the terms of its item codes."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.mining.job import Job
from fpcore.mining.options import RuleOptions

#: No side is ever this large, since all of its subsets would have to be listed.
UNLIMITED_SIDE = 64


@dataclass(frozen=True)
class RuleFilter:
    min_confidence: float
    min_lift: float
    #: The most items on both sides together.
    max_size: int | None
    max_right_size: int
    #: These two mark the item codes that are allowed on each side.
    may_be_left: NDArray[np.bool_]
    may_be_right: NDArray[np.bool_]
    non_redundant: bool

    @classmethod
    def of(cls, job: Job, options: RuleOptions) -> Self:
        codes = np.arange(len(job.catalog.items), dtype=np.int32)
        return cls(
            min_confidence=options.min_confidence or 0,
            min_lift=options.min_lift or 0,
            max_size=options.max_size,
            max_right_size=min(options.max_right_size or UNLIMITED_SIDE, UNLIMITED_SIDE),
            may_be_left=job.allowed.lefts_among(codes),
            may_be_right=job.allowed.rights_among(codes),
            non_redundant=bool(options.non_redundant),
        )

    @property
    def usable(self) -> NDArray[np.bool_]:
        """Marks the item codes that are allowed on some side."""
        return self.may_be_left | self.may_be_right

    @property
    def restricts_sides(self) -> bool:
        return not (self.may_be_left.all() and self.may_be_right.all())

    @property
    def keeps_certain_rules(self) -> bool:
        """Whether every rule with a confidence of 1 passes."""
        return not (self.min_lift or self.non_redundant or self.restricts_sides)
