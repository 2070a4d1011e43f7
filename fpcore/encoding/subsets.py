"""Makes new baskets from part of some others."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import marks_of
from fpcore.columnar.conversion import convert
from fpcore.columnar.values import as_named
from fpcore.encoding.times import MICROSECOND, bound_micros
from fpcore.errors import ArgumentError
from fpcore.model.catalog import BasketTimes
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.sampling import hashed_share
from fpcore.runtime.arguments import check_int, check_number

Marks = NDArray[np.bool_]

#: Changing it would move baskets from one side of a user's split to the other.
_SPLIT_SALT = "split"


def filter_baskets(
    baskets: EncodedBaskets,
    exclude_items: Any = None,
    exclude_baskets: Any = None,
    max_basket_size: int | None = None,
    *,
    since: Any = None,
    until: Any = None,
) -> EncodedBaskets:
    """The baskets that pass every filter given. A basket's size is taken without its excluded items."""
    unwanted = {}
    if exclude_baskets is not None:
        unwanted["excluded basket"] = baskets.catalog.mark_baskets("exclude_baskets", exclude_baskets)
    if since is not None or until is not None:
        times = _times_of(baskets, "since=" if since is not None else "until=")
        unwanted["missing time"] = ~times.present
        unwanted["outside the time range"] = ~_within(times, since, until)
    if exclude_items is not None:
        baskets = _exclude_items(baskets, exclude_items)
    if max_basket_size is not None:
        unwanted["basket too large"] = baskets.ranked.sizes() > check_int("max_basket_size", max_basket_size)
    return _drop_baskets(baskets, unwanted)


def split_baskets(
    baskets: EncodedBaskets, *, last: timedelta | None = None, share: float | None = None
) -> tuple[EncodedBaskets, EncodedBaskets]:
    """The past and the held-out baskets. Those held out are later than `last` before the latest, or a hashed share."""
    if (last is None) == (share is None):
        raise ArgumentError("split takes either last=, such as timedelta(days=14), or share=, such as 0.1.")
    unwanted = {}
    if share is not None:
        if check_number("share", share, most=1, above_zero=True) == 1:
            raise ArgumentError("share= must be below 1, or no basket would be left to mine.")
        held_out = hashed_share(baskets, float(share), _SPLIT_SALT)
    else:
        if not isinstance(last, timedelta) or last <= timedelta(0):
            raise ArgumentError(f"last= must be a positive timedelta, such as timedelta(days=14), not {last!r}.")
        times = _times_of(baskets, "last=")
        unwanted["missing time"] = ~times.present
        latest = int(times.micros[times.present].max()) if times.present.any() else 0
        held_out = times.micros > latest - last // MICROSECOND
    past = _drop_baskets(baskets, unwanted | {"held out": held_out})
    return past, _drop_baskets(baskets, unwanted | {"not held out": ~held_out})


def _times_of(baskets: EncodedBaskets, argument: str) -> BasketTimes:
    if baskets.catalog.times is None:
        raise ArgumentError(f"{argument} needs each basket's time. Name its column with time= when you read them.")
    return baskets.catalog.times


def _within(times: BasketTimes, since: Any, until: Any) -> Marks:
    """Marks the baskets with `since <= time < until`."""
    if not times.present.any():  # A column with no value has no known zone to check the bounds against.
        return times.present
    first = -np.inf if since is None else bound_micros("since", since, times.zone)
    end = np.inf if until is None else bound_micros("until", until, times.zone)
    if first > end:
        raise ArgumentError(f"since= ({since}) is later than until= ({until}). Swap them.")
    return (first <= times.micros) & (times.micros < end)


def _exclude_items(baskets: EncodedBaskets, given: Any) -> EncodedBaskets:
    catalog, named = baskets.catalog, as_named("exclude_items", given)
    kept = ~marks_of(catalog.item_codes("exclude_items", named), len(catalog.items))
    excluded = convert(named, catalog.items.type).drop_null()
    catalog = replace(
        catalog,
        excluded=excluded if catalog.excluded is None else pa.concat_arrays([catalog.excluded, excluded]),
        known=None if catalog.known is None else catalog.known & kept,
    )
    rest = replace(baskets, catalog=catalog).select(items=kept)
    return with_dropped(rest, {"excluded item": int(baskets.item_counts[~kept].sum())})


def _drop_baskets(baskets: EncodedBaskets, unwanted: Mapping[str, Marks]) -> EncodedBaskets:
    """Drop the baskets that are marked for any reason. Their rows are counted under the first reason that applies."""
    sizes = baskets.ranked.sizes()
    kept = np.ones(len(baskets), np.bool_)
    dropped = {}
    for reason, marks in unwanted.items():
        dropped[reason] = int(sizes[kept & marks].sum())
        kept &= ~marks
    return baskets if kept.all() else with_dropped(baskets.select(kept), dropped)


def with_dropped(baskets: EncodedBaskets, rows: Mapping[str, int]) -> EncodedBaskets:
    """The same baskets, with these rows added to those that their catalog reports as dropped."""
    dropped = Counter(baskets.catalog.dropped) + Counter(rows)
    return replace(baskets, catalog=replace(baskets.catalog, dropped=dict(dropped)))
