"""Makes new baskets from part of some others."""

from dataclasses import replace
from datetime import timedelta
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import marks_of
from fpcore.columnar.conversion import convert
from fpcore.columnar.values import as_named
from fpcore.encoding.basket_columns import LONGER_THAN_A_VISIT
from fpcore.encoding.times import bound_micros
from fpcore.errors import ArgumentError, Hinted, InputError, warn
from fpcore.model.catalog import BasketTimes, Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.sampling import hashed_share
from fpcore.model.times import MICROSECOND, refuse_stray_dates
from fpcore.runtime.arguments import check_int, check_length, check_number

Marks = NDArray[np.bool_]

#: Changing it would move baskets from one side of a user's split to the other.
_SPLIT_SALT = "split"
#: Up to this share of the baskets before a cut in time may have rows after it.
_MOST_LEAKING_SHARE = 0.05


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
        times = baskets.catalog.require_times("since=" if since is not None else "until=")
        unwanted["missing time"] = ~times.present
        unwanted["outside the time range"] = ~_within(times, since, until)
    if exclude_items is not None:
        baskets = _exclude_items(baskets, exclude_items)
    if max_basket_size is not None:
        unwanted["basket too large"] = baskets.ranked.sizes() > check_int("max_basket_size", max_basket_size)
    kept = baskets.without(unwanted)
    if until is not None and len(kept):
        end = bound_micros("until", until, times)
        if leak := _leak(kept.catalog, end - 1, LONGER_THAN_A_VISIT):
            warn(
                f"until= keeps whole baskets, by their first time. {leak} To cut by each row's time, read with where=."
            )
    return kept


def split_baskets(
    baskets: EncodedBaskets, *, last: timedelta | None = None, share: float | None = None
) -> tuple[EncodedBaskets, EncodedBaskets]:
    """The past and the held-out baskets. Those held out are later than `last` before the latest, or a hashed share."""
    if (last is None) == (share is None):
        advice = "Give either share=, such as 0.1, or last=, such as"
        raise ArgumentError(Hinted(advice, python="timedelta(days=14).", command="14d."))
    unwanted = {}
    if share is not None:
        if check_number("share", share, most=1, above_zero=True) == 1:
            raise ArgumentError("share= must be below 1, or no basket would be left to mine.")
        held_out = hashed_share(baskets, float(share), _SPLIT_SALT)
    else:
        length = check_length("last", last) // MICROSECOND
        times = baskets.catalog.require_times("last=")
        unwanted["missing time"] = ~times.present
        cut = (int(times.micros[times.present].max()) if times.present.any() else 0) - length
        held_out = times.micros > cut
        if leak := _leak(baskets.catalog.of_baskets(~held_out), cut, length):
            raise InputError(
                f"last= would leave the future in the past, since a basket goes by its first time. {leak} "
                "Read the baskets with each order's own key, or with the date in basket=. Or split by share=."
            )
        refuse_stray_dates(times.micros[times.present], length, "last=")
    past = baskets.without(unwanted | {"held out": held_out})
    return past, baskets.without(unwanted | {"not held out": ~held_out})


def _leak(catalog: Catalog, cut: int, longest: int) -> str | None:
    """Say so if many of these baskets have rows after `cut`, and more than `longest` after their first."""
    times, last_times = catalog.times, catalog.last_times
    if times is None or last_times is None:
        return None
    leaking = np.flatnonzero(times.present & (last_times.micros > cut) & (last_times.micros - times.micros > longest))
    n_timed = np.count_nonzero(times.present)
    if len(leaking) <= _MOST_LEAKING_SHARE * n_timed:
        return None
    basket = int(leaking[0])
    return (
        f"Of {n_timed:,} baskets before the cut, {len(leaking):,} have rows after it, such as one that runs from "
        f"{times.day(basket)} to {last_times.day(basket)}."
    )


def _within(times: BasketTimes, since: Any, until: Any) -> Marks:
    """Marks the baskets with `since <= time < until`."""
    if not times.present.any():  # A column with no value has no known zone to check the bounds against.
        return times.present
    first = -np.inf if since is None else bound_micros("since", since, times)
    end = np.inf if until is None else bound_micros("until", until, times)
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
    return rest.with_dropped({"excluded item": int(baskets.item_counts[~kept].sum())})
