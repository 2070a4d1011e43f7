"""Finds keys that join the rows of many baskets into one: a placeholder for no key, or a number that is used again."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_numpy, is_text
from fpcore.encoding.basket_columns import DAY, LONGER_THAN_A_VISIT
from fpcore.errors import warn
from fpcore.model.catalog import Catalog
from fpcore.model.columns import Roles
from fpcore.model.encoded import EncodedBaskets

#: What programs and people write for a missing value, perhaps in brackets.
_PLACEHOLDER = (
    r"(?i)^[\s(\[<#_]*("
    r"n[/.]?a\.?|na[nt]|nil|none|null|\\n|blank|empty|missing|undefined|unknown|unassigned|anonymous|guest"
    r"|not[ _]?(set|available|applicable|provided)|[-\x{2013}\x{2014}?.]*|0{8}(-0+){4}"
    r")[\s)\]>_]*$"
)
#: These stand for no key too, but may as well be real ones.
_STAND_IN_NUMBER = re.compile(r"(0+|-1)(\.0+)?")
#: Such a number is in doubt if its basket has this many items, and this many times those of any other.
_GIANT_SIZE, _GIANT_RATIO = 100, 1.5
#: The name of a key whose baskets are meant to span days, such as `CustomerID` or `stay_no`.
_LASTING_KEY = re.compile(
    r"(?i)(customer|cust|client|user|member|household|account|visitor|buyer|shopper|card|e-?mail"
    r"|person|patient|subject|stay|admission|encounter|episode)[\W_]*(unique|pseudo)?[\W_]*"
    r"(id|uuid|key|no|nr|num|number|code|name)?\W*$"
)
_MONTH = 28 * DAY
#: Up to this share of the baskets may have late rows, such as refunds.
_MOST_LATE_SHARE = 0.2


def placeholder_key(baskets: EncodedBaskets) -> str | None:
    """Say so if the largest basket's whole key is a placeholder. Of a number such as 0, only warn."""
    catalog = baskets.catalog
    if not catalog.has_keys or not len(baskets):
        return None
    sizes = baskets.ranked.sizes()
    basket = int(sizes.argmax())
    key, size = catalog.basket_key(basket), int(sizes[basket])
    fault = f"The largest basket of {catalog.source}, with {size:,} items, has the key {key!r}"
    if size >= _GIANT_SIZE and _STAND_IN_NUMBER.fullmatch(str(key)):
        if np.count_nonzero(sizes * _GIANT_RATIO > size) == 1 < len(sizes):
            warn(f"{fault}. If that stands for no key, leave its rows out with where=.")
        return None
    if size < 2 or not _are_placeholders(catalog, np.array([basket])):
        return None
    if not _are_placeholders(catalog, np.flatnonzero(sizes == size)):
        return None
    return f"{fault}, which seems to stand for no key, and so joins rows that do not belong together."


def _are_placeholders(catalog: Catalog, baskets: np.ndarray) -> bool:
    keys = (column.values.take(as_arrow(column.places[baskets])) for column in catalog.keys.values())
    return all(len(_placeholders_among(values)) == len(baskets) for values in keys)


def _placeholders_among(values: pa.Array) -> list[str]:
    if pa.types.is_union(values.type):  # A frame's keys may be numbers, but for the placeholder.
        values = pa.array([value for value in values.to_pylist() if isinstance(value, str)], pa.string())
    return values.filter(pc.match_substring_regex(values, _PLACEHOLDER)).to_pylist() if is_text(values.type) else []


def placeholder_advice(catalog: Catalog, null_values: Sequence[str] | None) -> str:
    """`null_values` is what the source takes for missing now, or None if it has no such argument."""
    name, column = next(iter(catalog.keys.items()))
    found = sorted(_placeholders_among(column.values))
    # `null_values=` holds for every column, and NA may be a good item or segment.
    others = (catalog.items, *catalog.segments.values())
    if null_values is not None and not any(set(found).intersection(_placeholders_among(each)) for each in others):
        return f"To leave those rows out, pass null_values={[*null_values, *found]}."
    texts = ", ".join("'" + text + "'" for text in found)
    condition = '"{}" NOT IN ({})'.format(name.replace('"', '""'), texts)
    return f"To leave those rows out, pass where={condition!r}."


def reused_keys(baskets: EncodedBaskets, roles: Roles) -> str | None:
    """Say so if many keys come back on another day: a month later, or in a separate run of rows."""
    catalog = baskets.catalog
    times, last_times, runs = catalog.times, catalog.last_times, catalog.runs
    if times is None or last_times is None or runs is None or not catalog.has_keys:
        return None
    if any(map(_LASTING_KEY.search, roles.basket)):
        return None
    first, last = times.micros, last_times.micros
    spans = last - first
    # Stays that overlap are in separate runs too. But they begin and end, where a till's numbers keep coming back.
    period = int(last[times.present].max()) - int(first[times.present].min())
    is_scattered = as_numpy(runs.values, np.int32)[runs.places] > 1
    comes_back = is_scattered & (first // DAY != last // DAY) & (spans >= max(LONGER_THAN_A_VISIT, period // 2))
    n_reused, n_timed = int((comes_back | (spans >= _MONTH)).sum()), int(times.present.sum())
    if n_reused <= _MOST_LATE_SHARE * n_timed or n_reused < min(2, n_timed):
        return None
    basket = int(spans.argmax())
    return (
        f"In {catalog.source}, {n_reused:,} of {n_timed:,} keys come back on another day, as a till's numbers do: "
        f"{catalog.basket_key(basket)!r} has rows on {times.day(basket)} and on {last_times.day(basket)}. "
        f"To keep the days apart, make the date part of the key: pass basket={[*roles.basket, roles.time]}, "
        "or name a column of dates there if a basket's rows differ in their time of day."
    )


def warn_of_false_baskets(baskets: EncodedBaskets, roles: Roles) -> None:
    """A database's keys are more often what they seem than a file's, so they are not refused."""
    if fault := placeholder_key(baskets):
        warn(f"{fault} To leave those rows out, make that key NULL with NULLIF, or use where=.")
    elif fault := reused_keys(baskets, roles):
        warn(fault)
