"""How often one item would follow another by chance, if every window kept its size and every item its windows.

This is the model of `chance/model.py`, with the windows as its baskets. B's expected count after A is the sum of its
chances in A's windows. So an item whose buyers go on to buy a great deal does not seem to lead to everything.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, group_of_each, inverse, starts_of
from fpcore.columnar.codes import TupleCodes
from fpcore.columnar.ordering import order_by
from fpcore.mining.chance._fit import fill_table
from fpcore.mining.sequences.timelines import TimeJob, Timelines
from fpcore.runtime import parallel

#: Windows whose sizes are within about a tenth form a class, and so do items whose counts are within a 25th.
_SIZE_PARTS, _COUNT_PARTS = 10, 25
#: The windows of a few long histories are nested, and the classes' rounded margins may then rule out what did happen.
#: So an item's chance is at least this much of what the plain product of the margins gives.
_LEAST_SHARE = 0.05


class _RoughClasses(NamedTuple):
    """Windows or items with like margins, within each segment, from the smallest margin up."""

    #: Each one's class, or -1 if its margin is 0.
    of_each: Codes
    segments: Codes
    segment_starts: NDArray[np.int64]
    members: NDArray[np.float64]
    sums: NDArray[np.float64]


def _classes(segments: Codes, margins: NDArray[np.integer], parts: int, n_segments: int) -> _RoughClasses:
    bounds, largest = [0, 1], int(margins.max(initial=0))
    while bounds[-1] <= largest:
        bounds.append(bounds[-1] + 1 + bounds[-1] // parts)
    present = margins > 0
    margins, tuples = margins[present], TupleCodes(2)
    found = tuples.encode([segments[present], group_of_each(np.diff(bounds)).take(margins)])
    class_segments, bands = tuples.distinct()
    order = order_by(class_segments, bands)
    of_each = np.full(len(segments), -1, np.int32)
    of_each[present] = inverse(order).take(found)
    starts = starts_of(np.bincount(class_segments, minlength=n_segments))
    members, sums = (np.bincount(found, weights).astype(np.float64)[order] for weights in (None, margins))
    return _RoughClasses(of_each, class_segments[order], starts, members, sums)


class WindowChance:
    """The fitted model, as the arrays that `fill_expected` reads."""

    def __init__(
        self, job: TimeJob, timelines: Timelines, window_sizes: Codes, windows_holding: NDArray[np.int64]
    ) -> None:
        n_segments, segments = len(job.totals), timelines.segments
        by_size = _classes(np.repeat(segments, np.diff(timelines.item_starts)), window_sizes, _SIZE_PARTS, n_segments)
        by_count = _classes(segments, windows_holding, _COUNT_PARTS, n_segments)
        self.window_classes = by_size.of_each
        n_sizes = np.diff(by_size.segment_starts)
        #: The first class of windows in each item's segment, and the most that any segment has.
        self.first_classes = by_size.segment_starts[segments].astype(np.int32)
        self.most_classes = int(n_sizes.max(initial=1))
        #: Each class of items has a row in `table`, with its chance in each of its segment's classes of windows.
        row_starts = starts_of(n_sizes[by_count.segments])
        self.table, self.item_origins = np.zeros(row_starts[-1]), row_starts[by_count.of_each]

        # The fit takes whole sizes. A class stands in as so many windows of its rounded size as have its members.
        sizes, counts = np.round(by_size.sums / by_size.members), by_count.sums / by_count.members
        stand_ins = by_size.sums / sizes

        def fit(_: None) -> None:
            fill_table(
                *(sizes, stand_ins, by_size.segment_starts),
                *(counts, by_count.members, by_count.segment_starts),
                self.table,
                job.stop,
                of_pairs=False,
            )

        parallel.run(fit, [None], 1, job.stop)
        shifts = row_starts[:-1] - by_size.segment_starts[by_count.segments]
        entry_counts = group_of_each(np.diff(row_starts))
        entry_sizes = np.arange(len(self.table)) - shifts[entry_counts]
        self.table *= (stand_ins / by_size.members)[entry_sizes]
        shares = counts / np.bincount(by_count.segments, by_count.sums)[by_count.segments]
        np.maximum(self.table, _LEAST_SHARE * np.minimum(shares[entry_counts] * sizes[entry_sizes], 1), out=self.table)
        #: Each item's count over the mean of its class.
        self.item_scales = windows_holding / np.append(counts, 1)[by_count.of_each]
