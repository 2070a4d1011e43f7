"""Refuses a table that can be read as the options say, but plainly means something else."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import pyarrow as pa

from fpcore.columnar.arrays import is_text
from fpcore.encoding.false_baskets import placeholder_advice, placeholder_key, reused_keys
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Sample, Table
from fpcore.errors import InputError
from fpcore.model.encoded import EncodedBaskets

OVERRIDE = "If it is right as it is, pass check_layout=False."

#: How many of the distinct items are looked at.
SAMPLE_ITEMS = 500
_ITEM_SEPARATORS = (",", ";", "|", "\n", "\t", "+", "/", " ")
_STARTS_A_LIST = re.compile(r"""\s*(\w+\()?[\[{(]+\s*["']""")


def check_first_lines(
    sample: Sample, options: TableOptions, places: Mapping[str, int], filtered: Mapping[str, int], source: str
) -> None:
    """Refuse a column that is filled only on each order's first line, since the other lines would be lost.

    `filtered` has the places of the columns in `where`.
    """
    if not options.roles.basket or not options.has_one_item_column:
        return
    unfilled = {} if options.fill_down else {name: places[name] for name in options.roles.key}
    others = {name: place for name, place in filtered.items() if place not in places.values()}
    for name, place in (unfilled | others).items():
        values = sample.values(place)
        if not values.null_count:
            continue
        keys = sample.values(places[name if name in options.roles.basket else options.roles.basket[0]])
        if not _only_on_first_lines(values.to_pylist(), keys.to_pylist()):
            continue
        advice = "fill_down=True" if name in unfilled else f"basket={[*options.roles.basket, name]} and fill_down=True"
        raise InputError(
            f"Column {name!r} of {source} is filled only on the first line of each order, so the other lines would be "
            f"lost. To give a blank cell the value above it, pass {advice}. {OVERRIDE}"
        )


def _only_on_first_lines(values: Sequence[Any], keys: Sequence[Any]) -> bool:
    """Tell whether two or more orders have the value on their first line and not on the next, and none has it later."""
    gaps = 0
    for (value_above, key_above), (value, key) in pairwise(zip(values, keys, strict=False)):
        if key is None or key == key_above:
            if value is not None:
                return False
            gaps += value_above is not None
    return gaps >= 2 and 10 * gaps >= len(values) - values.count(None)


def check_keys(baskets: EncodedBaskets, table: Table, options: TableOptions) -> None:
    """Refuse keys that make one basket of many."""
    if fault := placeholder_key(baskets):
        raise InputError(f"{fault} {placeholder_advice(baskets.catalog, table.null_values)} {OVERRIDE}")
    if fault := reused_keys(baskets, options.roles):
        raise InputError(f"{fault} {OVERRIDE}")


def check_whole_items(baskets: EncodedBaskets, column: str) -> None:
    """Refuse items that are really several items in one cell."""
    items, source = baskets.catalog.items, baskets.catalog.source
    if not is_text(items.type) or len(items) < 2:
        return
    names = _spread_sample(items)
    lists = [name for name in names if _STARTS_A_LIST.match(name)]
    if 4 * len(lists) > len(names):
        raise InputError(
            f"Column {column!r} of {source} has cells such as {lists[0][:80]!r}, but not every cell is a JSON array "
            f"or a Python list of items. Make them all so. {OVERRIDE}"
        )
    has_no_pairs = len(baskets) > 1 and int(baskets.ranked.sizes().max()) < 2
    for separator in _ITEM_SEPARATORS if has_no_pairs else _ITEM_SEPARATORS[:3]:
        if _joins_items(names, separator, has_no_pairs):
            example = next(name for name in names if separator in name)
            raise InputError(
                f"Column {column!r} of {source} seems to hold several items in a cell, such as {example[:80]!r}. "
                f"To split them, pass item_sep={separator!r}. {OVERRIDE}"
            )


def _spread_sample(items: pa.Array) -> list[str]:
    return items[:: 1 + len(items) // SAMPLE_ITEMS].to_pylist()


def _joins_items(names: Sequence[str], separator: str, has_no_pairs: bool) -> bool:
    """Joined items come now first and now later. The parts of a name such as `Shirt, red` keep their places."""
    joined = [[piece.strip() for piece in name.split(separator)] for name in names if separator in name]
    if 2 * len(joined) < len(names) and not (has_no_pairs and separator in ",;|"):
        return False
    firsts = {pieces[0] for pieces in joined}
    laters = Counter(piece for pieces in joined for piece in pieces[1:])
    if has_no_pairs and separator in ",;|" and joined:
        return 2 * len(joined) >= len(names) or any(piece in laters for piece in (*firsts, *names))
    return bool(firsts) and 3 * len(firsts & laters.keys()) >= len(firsts)
