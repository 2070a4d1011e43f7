"""Spares the search for partners most of the items that are only in one huge basket.

Twins tie in every list, so no bound can turn them away, and each of their pairs would be scored. But a tie goes to the
lower rank. So of twins that obey the same limits, only the first N can be in any list of N. The next one is scanned
too, and *stands in* for all the later ones, whose lists are the same as its own.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, new_rows, places_in_groups
from fpcore.columnar.ordering import order_by
from fpcore.mining.itemsets.plan import Twins
from fpcore.mining.job import Job
from fpcore.model.ranked import lay_out


@dataclass(frozen=True)
class FewerTwins:
    #: For each rank, the one that stands in for it, which is mostly itself.
    stand_ins: Codes
    #: The job with only the stand-ins in its baskets. Every rank keeps its number and its count.
    job: Job

    @classmethod
    def of(cls, job: Job, per_item: int, block_starts: NDArray[np.int64], blocked: Codes) -> Self | None:
        """None if no item is spared. A shard cannot tell twins, since it lacks some of their baskets."""
        ranked, allowed = job.ranked, job.allowed
        if not ranked.has_all_baskets or (twins := Twins.of(ranked)) is None:
            return None
        ranks, codes = np.arange(len(ranked.rank_items), dtype=np.int32), ranked.rank_items
        is_in_a_block = (np.diff(block_starts) > 0) | np.isin(ranks, blocked)
        keys = [
            np.where(is_in_a_block, ~ranks, twins.first),
            allowed.categories_of(codes),
            allowed.lefts_among(codes).view(np.uint8),
            allowed.rights_among(codes).view(np.uint8),
        ]
        order = order_by(*keys)
        places = places_in_groups(np.cumsum(new_rows(*(key[order] for key in keys))))
        if places.max() <= per_item:
            return None
        stand_ins = np.empty_like(ranks)
        stand_ins[order] = order[ranks - np.maximum(places - per_item, 0)]

        is_spared = np.append(stand_ins != ranks, False)[ranked.paths]
        _, starts = lay_out(ranked.sizes() - ranked.per_basket(is_spared))
        fewer = replace(ranked, paths=ranked.paths[~is_spared], starts=starts)
        return cls(stand_ins, Job(replace(job.baskets, ranked=fewer, amounts=None), job.options, allowed))
