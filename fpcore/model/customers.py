"""Groups baskets by who bought them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, new_rows, take_or_null
from fpcore.columnar.ordering import order_by
from fpcore.errors import InputError
from fpcore.model.catalog import BasketColumn
from fpcore.model.encoded import EncodedBaskets


@dataclass(frozen=True)
class Histories:
    """A history is the baskets of one customer in one segment. Each guest's basket is a history of its own.

    Within a segment, their order follows the input's, so no result may depend on it.
    """

    #: Every basket's number, history by history and so segment by segment. With times, a history is in their order.
    baskets: Codes
    #: Where each history starts in `baskets`, then the length of that.
    starts: NDArray[np.int64]
    #: Each history's place among the catalog's customers, or -1 for a guest's.
    customers: Codes
    #: Each segment's first history, then the number of histories.
    segment_starts: NDArray[np.int64]

    @classmethod
    def of(cls, baskets: EncodedBaskets, purpose: str) -> Self:
        """`purpose` says in an error what needs the customers."""
        places, times = baskets.catalog.require_customers(purpose).places, baskets.catalog.times
        segments = baskets.ranked.basket_segments
        order = order_by(segments, places, *([] if times is None else [times.micros]))
        ordered = places[order]
        firsts = np.flatnonzero(new_rows(segments, ordered) | (ordered < 0))
        segment_starts = firsts.searchsorted(baskets.ranked.segment_baskets)
        return cls(order.astype(np.int32), np.append(firsts, len(order)), ordered[firsts], segment_starts)

    def __len__(self) -> int:
        return len(self.customers)


def by_customer(baskets: EncodedBaskets) -> EncodedBaskets:
    """One basket for each history, with the customer as its key. A guest's key is NULL."""
    histories, catalog = Histories.of(baskets, "by_customer"), baskets.catalog
    values, places = catalog.require_customers("by_customer").values, histories.customers
    with_null = take_or_null(values, np.append(np.arange(len(values), dtype=np.int32), np.int32(-1)))
    catalog = replace(
        catalog.of_baskets(histories.baskets[histories.starts[:-1]].astype(np.int64)),
        keys={catalog.customer_column: BasketColumn(with_null, np.where(places < 0, np.int32(len(values)), places))},
        unit="customers",
        times=None,
        last_times=None,
        runs=None,
        attributes=None,
    )
    merged = baskets.merged(histories.baskets, histories.starts, catalog)
    n_repeats = int(baskets.item_counts.sum() - merged.item_counts.sum())
    return merged.with_dropped({"repeat purchase": n_repeats})


def known_in_time(baskets: EncodedBaskets, purpose: str) -> EncodedBaskets:
    """The baskets that have a customer and a time, for a method that follows customers. The rest are reported."""
    customers, times = baskets.catalog.require_customers(purpose), baskets.catalog.require_times(purpose)
    if len(baskets) and not customers.present.any():
        raise InputError(
            f"{purpose} follows customers through time, but all {len(baskets):,} baskets are guests': "
            f"{baskets.catalog.customer_column!r} has no value in any of them. Check customer=."
        )
    return baskets.without({"guest": ~customers.present, "missing time": ~times.present})
