"""Refuses data that can be read as the options say, but plainly means something else.

That is so of cells on an order's first line only, of several items in a cell, of keys and items that a spreadsheet has
spoilt, and of keys that join many baskets into one. `shape.py` judges a file whose columns were not named.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import as_arrow, as_numpy, is_text, string_buffers
from fpcore.columnar.printable import shortened
from fpcore.encoding.basket_columns import LONGER_THAN_A_VISIT
from fpcore.encoding.keys import PLACEHOLDER, STAND_IN_NUMBER
from fpcore.encoding.layouts.options import TableOptions
from fpcore.encoding.layouts.table import Sample, Table
from fpcore.errors import InputError, warn
from fpcore.model.catalog import ROW_NUMBER, BasketColumn, Catalog
from fpcore.model.columns import Roles, quote
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.times import DAY

OVERRIDE = "If it is right as it is, pass check_layout=False."

#: How many of the distinct items are looked at.
SAMPLE_ITEMS = 500
_USUAL_SEPARATORS = (",", ";", "|")
_ITEM_SEPARATORS = (*_USUAL_SEPARATORS, "\n", "\t", "+", "/", " ")
#: A column is filled only on first lines if a blank cell of the same order follows at least this share of its values.
_LEAST_GAP_SHARE = 0.1
#: Up to this share of the items may start like a list, and still be names.
_MOST_LIST_SHARE = 0.25
#: Cells hold several items if at least this share of their first pieces also come later in a cell.
_LEAST_MOVING_SHARE = 1 / 3
_STARTS_A_LIST = re.compile(r"""\s*(\w+\()?[\[{(]+\s*["']""")

#: The key of a line of units or notes, if it has no item.
_NOT_A_KEY = r"(?i)^[^\pL\pN]+$|^[(\[]|^(grand |sub-?)?totals?\b"
#: The key of a line of units, if it has one item.
_UNIT = r"(?i)^[(\[]\pL.*[)\]]$|^#$|^(id|n[or]\.?|text|string|int(eger)?|number|units?)$"
#: Words, as in a title, where other keys are numbers or codes.
_WORDS = r"\pL.*\s|\s.*\pL|^\D+$"
_TOTAL = r"(?i)^((grand |sub-?)?totals?|sum|summe|gesamt|totale|totaal)( general| g.n.ral| result)?:?$|\d total$"
_ROUNDED = r"^\d([.,]\d+)?[Ee]\+\d\d$"
_EXAMPLES_SHOWN = 3

#: A key such as 0 is in doubt if its basket has this many items, and this many times those of any other.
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
    return gaps >= 2 and gaps / (len(values) - values.count(None)) >= _LEAST_GAP_SHARE


def check_keys(baskets: EncodedBaskets, table: Table, options: TableOptions) -> None:
    """Refuse keys that make one basket of many."""
    if fault := _placeholder_key(baskets):
        raise InputError(f"{fault} {_placeholder_advice(baskets.catalog, table.null_values)} {OVERRIDE}")
    if fault := _reused_keys(baskets, options.roles):
        raise InputError(f"{fault} {OVERRIDE}")


def check_whole_items(baskets: EncodedBaskets, roles: Roles) -> None:
    """Refuse items that are really several items in one cell."""
    items, source, column = baskets.catalog.items, baskets.catalog.source, roles.item
    if not is_text(items.type) or len(items) < 2:
        return
    names = _spread_sample(items)
    lists = list(filter(_STARTS_A_LIST.match, names))
    if len(lists) > _MOST_LIST_SHARE * len(names):
        raise InputError(
            f"Column {column!r} of {source} has cells such as {shortened(lists[0])!r}, but not every cell is a JSON "
            f"array or a Python list of items. Make them all so. {OVERRIDE}"
        )
    has_no_pairs = not roles.has_events and len(baskets) > 1 and int(baskets.ranked.sizes().max()) < 2
    for separator in _ITEM_SEPARATORS if has_no_pairs else _USUAL_SEPARATORS:
        joined = [name for name in names if separator in name]
        is_suspect = has_no_pairs and separator in _USUAL_SEPARATORS
        is_common = 2 * len(joined) >= len(names)
        example = shortened(next(iter(joined), ""))
        moving_share = _share_that_moves(joined, separator, names if is_suspect else ())
        if (is_suspect and moving_share > 0) or (is_common and moving_share >= _LEAST_MOVING_SHARE):
            raise InputError(
                f"Column {column!r} of {source} seems to hold several items in a cell, such as {example!r}. "
                f"To split them, pass item_sep={separator!r}. {OVERRIDE}"
            )
        if is_suspect and is_common:
            raise InputError(
                f"No basket of {source} has two items, and column {column!r} has cells such as {example!r}. "
                "If that is one item's name, basket= must name the column of the order, and not of the line. "
                f"If it is several items, say what separates them with item_sep=. {OVERRIDE}"
            )


def _spread_sample(items: pa.Array) -> list[str]:
    return items[:: 1 + len(items) // SAMPLE_ITEMS].to_pylist()


def _share_that_moves(joined: Sequence[str], separator: str, others: Sequence[str]) -> float:
    """Return the share of the cells' first pieces, and of `others`, that also come later in a cell.

    Joined items come now first and now later. The parts of a name such as `Shirt, red` keep their places.
    """
    cells = [[piece.strip() for piece in name.split(separator)] for name in joined]
    firsts = {first for first, *_ in cells}.union(others)
    laters = {piece for _, *rest in cells for piece in rest}
    return len(firsts & laters) / len(firsts) if firsts else 0


def check_spoilt_values(baskets: EncodedBaskets) -> None:
    """Refuse keys, customers and items that a spreadsheet or an export has spoilt."""
    catalog = baskets.catalog
    keys = {name: column.values for name, column in catalog.keys.items() if name != ROW_NUMBER}
    customers = {} if catalog.customers is None else {catalog.customer_column: catalog.customers.values}
    for name, values in {**keys, **customers, catalog.item_column: catalog.items}.items():
        if is_text(values.type) and len(values):
            _check_numbers(values, f"Column {name!r} of {catalog.source}")
    if keys:
        _check_totals(baskets, next(iter(keys)))


def _matching(texts: pa.Array, pattern: str) -> pa.Array:
    return texts.filter(pc.match_substring_regex(texts, pattern))


def _check_numbers(values: pa.Array, column: str) -> None:
    # There may be millions of keys, so a pattern is tried only if its rarest character occurs at all.
    _, data = string_buffers(values)
    if ord("+") in data and len(rounded := _matching(values, _ROUNDED)):
        raise InputError(
            f"{column} has {rounded[0].as_py()!r}: a spreadsheet has rounded its long numbers, so that different ones "
            f"are now the same. Export them again, formatted as text. {OVERRIDE}"
        )
    if ord(".") in data and len(floats := _matching(values, r"^-?\d+\.0+$")):
        both = floats.filter(pc.is_in(pc.replace_substring_regex(floats, r"\.0+$", ""), values)).to_pylist()
        if both:
            raise InputError(
                f"{column} has both {both[0].partition('.')[0]!r} and {both[0]!r}, as when some rows were saved as "
                f"floats. To read them as one, pass float_ids=True. {OVERRIDE}"
            )


def _check_totals(baskets: EncodedBaskets, name: str) -> None:
    """Refuse a line of units, totals or a title, which would count as a basket."""
    column, sizes = baskets.catalog.keys[name], baskets.ranked.sizes()
    without_items = column.values.take(as_arrow(column.places[sizes == 0]))
    found = _matching(without_items, _NOT_A_KEY)
    if not len(found):
        first_line = column.values.take(as_arrow(column.places[:1][sizes[:1] == 1]))
        found = pa.concat_arrays([_matching(first_line, _UNIT), _matching(without_items, _WORDS)])
        if len(found) and not _are_codes(column, sizes, skips_first=len(first_line) > 0):
            found = found[:0]
    if not len(found) and len(sizes) > 1:
        found = _matching(_without_final_digit(column.values), _TOTAL)
    if len(found):
        key = found[0].as_py()
        raise InputError(
            f"{baskets.catalog.source} has a line whose basket is {key!r}, like a line of units or totals, or a title. "
            f"Remove it, or pass where={_leaving_out(name, [key])!r}. {OVERRIDE}"
        )


def _are_codes(keys: BasketColumn, sizes: np.ndarray, skips_first: bool) -> bool:
    """Tell whether the last keys that have items are numbers or codes, among which words stand out."""
    usual = keys.places[sizes > 0][-SAMPLE_ITEMS:]
    others = keys.values.take(as_arrow(usual[usual != keys.places[0]] if skips_first else usual))
    return len(others) > 0 and not len(_matching(others, _WORDS))


def _without_final_digit(keys: pa.Array) -> pa.Array:
    """Drop the keys that end in a digit. Most do, and a pattern would take far longer to rule them out."""
    offsets, data = string_buffers(keys)
    return keys.take(as_arrow((data.take(offsets[1:] - 1) > ord("9")).nonzero()[0]))


def warn_of_lookalikes(values: pa.Array, source: str, noun: str = "items") -> None:
    if not is_text(values.type):
        return
    narrow = pc.utf8_normalize(values, "NFKC") if pc.string_is_ascii(values).false_count else values
    folded = pc.utf8_trim(pc.utf8_lower(narrow), " \t.")
    if len(folded.unique()) == len(values):
        return
    spellings, uses = pc.value_counts(folded).flatten()
    alike = spellings.take(as_arrow((as_numpy(uses, np.int64) > 1).nonzero()[0]))
    groups = (values.filter(pc.equal(folded, spelling)).to_pylist() for spelling in alike)
    examples = "; ".join(" and ".join(map(repr, group)) for group in islice(groups, _EXAMPLES_SHOWN))
    warn(
        f"{source} has {noun} that differ only in letter case, in width, or in spaces or dots at their ends "
        f"({len(alike):,} groups, such as {examples}). They are counted apart."
    )


def _placeholder_key(baskets: EncodedBaskets) -> str | None:
    """Describe the fault if the largest basket's whole key is a placeholder. A number such as 0 gets only a warning."""
    catalog = baskets.catalog
    if not catalog.has_keys or not len(baskets):
        return None
    sizes = baskets.ranked.sizes()
    basket = int(sizes.argmax())
    key, size = catalog.basket_key(basket), int(sizes[basket])
    fault = f"The largest basket of {catalog.source}, with {size:,} items, has the key {key!r}"
    if size >= _GIANT_SIZE and STAND_IN_NUMBER.fullmatch(str(key)):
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
    # A frame's keys may be numbers, but for the placeholder.
    keys = values.to_pylist() if is_text(values.type) or pa.types.is_union(values.type) else []
    return [key for key in keys if isinstance(key, str) and PLACEHOLDER.match(key)]


def _placeholder_advice(catalog: Catalog, null_values: Sequence[str] | None) -> str:
    """`null_values` is what the source takes for missing now, or None if it has no such argument."""
    name, column = next(iter(catalog.keys.items()))
    found = sorted(_placeholders_among(column.values))
    # `null_values=` holds for every column, and NA may be a good item or segment.
    others = (catalog.items, *catalog.segments.values())
    if null_values is not None and not any(set(found).intersection(_placeholders_among(each)) for each in others):
        return f"To leave those rows out, pass null_values={[*null_values, *found]}."
    return f"To leave those rows out, pass where={_leaving_out(name, found)!r}."


def _leaving_out(column: str, keys: Sequence[str]) -> str:
    """Return the `where=` that leaves out the rows with these keys."""
    texts = ", ".join("'" + key.replace("'", "''") + "'" for key in keys)
    return f"{quote(column)} NOT IN ({texts})"


def may_reuse_keys(baskets: EncodedBaskets, roles: Roles) -> bool:
    """Tell whether the keys would seem to be reused in some order of the rows."""
    return _reused_keys(baskets, roles, in_any_order=True) is not None


def _reused_keys(baskets: EncodedBaskets, roles: Roles, *, in_any_order: bool = False) -> str | None:
    """Describe the fault if many keys come back on another day: a month later, or in a separate run of rows."""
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
    is_scattered = in_any_order or as_numpy(runs.values, np.int32)[runs.places] > 1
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
    """Warn where `check_keys` refuses, since a database's keys are more often what they seem than a file's."""
    if fault := _placeholder_key(baskets):
        warn(f"{fault} To leave those rows out, make that key NULL with NULLIF, or use where=.")
    elif fault := _reused_keys(baskets, roles):
        warn(fault)
