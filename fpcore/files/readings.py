"""Words the refusal of a table whose layout is not plain: each sensible reading, its first basket, and its options."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise, takewhile, zip_longest
from typing import Any, NamedTuple, NoReturn

from fpcore.columnar.arrays import text_array
from fpcore.encoding.layouts.cells import holds_lists
from fpcore.encoding.layouts.one_hot import KEY_NAME, is_key, key_candidates, quantity_in
from fpcore.errors import InputError
from fpcore.files.fields import FirstRows

_ITEM_NAME = re.compile(
    r"(item|product|article|sku|stock|description)s?[ _-]?(id|no|number|code|name|description|list|\d+)?", re.IGNORECASE
)
COLUMN_NAME = re.compile(rf"{KEY_NAME.pattern}|{_ITEM_NAME.pattern}|quantity|date|unnamed: \d+", re.IGNORECASE)
#: The flags that are not also answers to a question.
PLAIN_FLAGS = {"0", "1", "true", "false"}
_ITEMS_SHOWN = 5
#: A reading that names more columns than this is too long to advise.
_COLUMNS_NAMED = 12
#: Order lines with no header have at most this many columns, and at least this many keys and items.
_NARROW, _MANY_VALUES = 4, 30


class Reading(NamedTuple):
    layout: str
    first_basket: Sequence[str]
    options: Mapping[str, Any]


class Column(NamedTuple):
    name: str
    cells: Sequence[str]


def shown(items: Sequence[str]) -> str:
    return ", ".join(repr(item[:30]) for item in items[:_ITEMS_SHOWN]) + (", ..." if len(items) > _ITEMS_SHOWN else "")


def refuse_table(
    start: FirstRows, has_header: bool, skipped: Mapping[str, int], first_basket: Sequence[str]
) -> NoReturn:
    """Refuse, with the likeliest reading first. `skipped` has the options that leave only items in the rows."""
    first, *rows = ([cell.strip() for cell in row] for _, row in start.rows)
    if any(map(COLUMN_NAME.fullmatch, first)):  # Where exports were joined, the columns may move under a later header.
        names = set(map(str.casefold, first))
        rows = list(takewhile(lambda row: set(map(str.casefold, row)) != names, rows)) or rows
    cells = list(zip_longest(first, *rows, fillvalue=""))
    has_header = has_header or _has_names(cells)
    columns = [
        Column(column[0], column[1:]) if has_header else Column(str(number), column)
        for number, column in enumerate(cells, start.skip_columns + 1)
    ]
    columns = [column for column in columns if column.name]
    header = {} if has_header else {"header": False}
    baskets = Reading("one basket a line", first_basket, {"layout": "baskets", **skipped})
    lines = []
    for layout, basket, options in _readings(columns, baskets):
        options = options if options is baskets.options else {**header, **options}
        advice = ", ".join(f"{name}={value!r}" for name, value in options.items())
        lines.append(f"- As {layout}, it starts with {shown(basket) or 'an empty basket'}: pass {advice}")
    all_names = shown([column.name for column in columns])
    lines.append(f"{'Its' if has_header else 'With header=False, its'} columns are {all_names}.")
    raise InputError(
        "\n".join([f"{start.source} is a table, and can be read in more than one way.", *lines])
        + " Name any of them with basket= and item=."
    )


def _has_names(columns: Sequence[Sequence[str]]) -> bool:
    """Tell whether the first row is a header: no cell of it is a number, a list, or like a cell below it."""

    def is_name(cell: str, below: Sequence[str]) -> bool:
        forms = {re.sub(r"\d+", "0", other) for other in below}
        return not re.fullmatch(r"[-\d./: ]+|[\[{].*|.*[,;|].*", cell) and re.sub(r"\d+", "0", cell) not in forms

    return all(is_name(column[0], column[1:]) for column in columns if column[0])


def _readings(columns: Sequence[Column], baskets: Reading) -> list[Reading]:
    """Return the readings that suit these columns, the likeliest first."""
    if not columns:
        return [baskets]
    keys = [columns[at] for at in key_candidates(range(len(columns))) if is_key(*columns[at])]
    others = [column for column in columns if column not in keys] or list(columns)
    named_cells = [f"{name}={cells[0]}" for name, cells in columns if cells[0]]
    attributes = [Reading("a table of attributes", named_cells, {"layout": "attributes"})] if columns[1:] else []
    rows = zip(*(column.cells for column in columns), strict=True)
    patterns = {tuple(map(bool, row)) for row in rows}
    is_padded = len(patterns) > 1 and all(list(filled) == sorted(filled, reverse=True) for filled in patterns)
    cells = {cell for column in others for cell in column.cells}
    quantities = set(map(quantity_in, cells - {""} if is_padded else cells))
    # A stray word among the flags is likelier than a table of attributes, and reading it as one-hot will name the cell.
    n_plain_flags = sum(cell.lower() in PLAIN_FLAGS for column in others for cell in column.cells)
    is_mostly_flags = 4 * n_plain_flags > 3 * len(others) * len(others[0].cells)
    if len(others) > 1 and 0 in quantities and (None not in quantities or is_mostly_flags):
        marked = [name for name, cells in others if quantity_in(cells[0])]
        one_hot = Reading("a column for each item", marked, {"layout": "one_hot"})
        are_answers = any(map(str.isalpha, cells)) and not is_mostly_flags
        return [*attributes, one_hot, baskets] if are_answers else [one_hot, *attributes, baskets]
    orders = list(_order_readings(columns, keys, is_padded))
    holds_own_names = all(set(cells) <= {name, ""} for name, cells in columns)
    return [*orders, baskets, *attributes] if is_padded or holds_own_names else [*orders, *attributes, baskets]


def _order_readings(columns: Sequence[Column], keys: Sequence[Column], is_padded: bool) -> Iterator[Reading]:
    """Yield the likeliest reading that names the columns of items, if there is one."""
    groupings = [column for column in columns if KEY_NAME.fullmatch(column.name)]
    if not (is_padded and _items_move(columns)):  # Sorted baskets start with runs of one item too.
        groupings += [column for column in columns if _has_runs(column.cells)]
    if not groupings and 1 < len(columns) <= _NARROW and all(map(_may_be_ids, columns[:2])):
        groupings.append(columns[0])
    basket = groupings[0] if groupings else None
    candidates = [column for column in columns if column is not basket]
    candidates = [
        column for column in candidates if column not in keys or _ITEM_NAME.fullmatch(column.name)
    ] or candidates
    if not candidates:
        return
    item = max(candidates, key=_item_likeness)
    keyed = {"basket": basket.name} if basket else {}
    keys_repeat = basket is not None and len(set(basket.cells)) < len(basket.cells)
    joiners = [sep for sep in ",;|" if 2 * sum(sep in cell for cell in item.cells) > len(item.cells)]
    if holds_lists(text_array(item.cells)):
        elements = re.findall(r"""[^\s,"'\[\]{}()][^,"'\[\]{}()]*""", item.cells[0])
        yield Reading("a list in each cell", elements, {**keyed, "item": item.name})
    elif joiners and not (basket and _has_runs(basket.cells)):
        pieces = [piece.strip() for piece in item.cells[0].split(joiners[0])]
        yield Reading("several items in a cell", pieces, {**keyed, "item": item.name, "item_sep": joiners[0]})
    elif _items_move(candidates) and (not keys_repeat or _are_numbered(candidates)):
        items = [column.cells[0] for column in candidates if column.cells[0]]
        if len(candidates) <= _COLUMNS_NAMED:
            yield Reading("an item in each column", items, {**keyed, "item": [column.name for column in candidates]})
    elif basket and (keys_repeat or _ITEM_NAME.fullmatch(item.name)):
        items = [cell for key, cell in zip(basket.cells, item.cells, strict=True) if key == basket.cells[0]]
        yield Reading("order lines", items, {**keyed, "item": item.name})


def _may_be_ids(column: Column) -> bool:
    """Tell whether a column has many different values, which repeat, as those of shuffled order lines do."""
    return _MANY_VALUES <= len(set(column.cells)) < len(column.cells) and bool(re.search(r"\d", column.cells[0]))


def _are_numbered(columns: Sequence[Column]) -> bool:
    """Tell whether the columns have names such as `item1` and `item2`."""
    stems = {column.name.rstrip("0123456789") for column in columns}
    return len(stems) == 1 and stems != {""}


def _item_likeness(column: Column) -> tuple[bool, bool]:
    return bool(_ITEM_NAME.fullmatch(column.name)), not re.fullmatch(r"[-\d.,/: ]*", column.cells[0])


def _has_runs(cells: Sequence[str]) -> bool:
    """Tell whether the cells could be the keys of order lines: they have digits, and equal ones are together."""
    n_runs = 1 + sum(later != earlier for earlier, later in pairwise(cells))
    return 1 < n_runs < len(cells) and n_runs == len(set(cells)) and bool(re.search(r"\d", cells[0]))


def _items_move(columns: Sequence[Column]) -> bool:
    """Tell whether values occur in more than one column but never twice in a row, as items do."""
    rows = [list(filter(None, row)) for row in zip(*(column.cells for column in columns), strict=True)]
    n_values = len({cell for row in rows for cell in row})
    n_placed = sum(len(set(column.cells) - {""}) for column in columns)
    return n_placed > n_values and 10 * sum(len(set(row)) < len(row) for row in rows) <= len(rows)
