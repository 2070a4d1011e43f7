"""Tells whether the first rows, or the first column, of a file of baskets hold something other than items."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise, zip_longest

from fpcore.files.fields import NumberedRow
from fpcore.files.readings import COLUMN_NAME

ITEM_COUNTS = "each line's item count"
#: A number, which may follow a few letters, as in `T17` or `Item 3`.
NUMBERED = re.compile(r"(\D{0,20})(\d{1,18})")

#: Among this many rows, a row or a column that shares no item with the others is no accident.
MANY_ROWS = 30
#: Among items that are numbers too, fewer numbers than this could count up by chance.
LONG_RUN = 8
MOST_TITLE_ROWS = 10


def count_heading_rows(rows: Sequence[NumberedRow], baskets: Sequence[list[str]]) -> int:
    """Return how many of the first rows are a header or a title. `baskets` has each row's filled fields."""
    first, others = baskets[0], baskets[1:]
    _, first_fields = rows[0]
    if is_numbered_header(first) and len(first_fields) >= max(map(len, others)):
        return 1
    # Some one-hot tables mark an item by its own name, so that only the header stands out, by being full.
    is_fullest = len(others) > LONG_RUN and len(first) > max(map(len, others))
    if is_fullest and all(cell in ("", name) for _, fields in rows for name, cell in zip_longest(first, fields)):
        return 1
    seen = Counter(cell for basket in baskets for cell in set(basket))
    # A row is strange if none of its cells occurs in another.
    strange = [all(seen[cell] == 1 for cell in basket) for basket in baskets]
    if not strange[0]:
        return 0
    # A title ends at the only blank line, or at one of very few.
    gaps = [place for place, ((line, _), (next_line, _)) in enumerate(pairwise(rows), 1) if next_line > line + 1]
    if gaps and gaps[0] <= MOST_TITLE_ROWS and 2 * len(gaps) < len(rows) and all(strange[: gaps[0]]):
        return gaps[0]
    fills_every_column = len(first) > 1 and all(len(fields) == len(first) for _, fields in rows)
    is_heading = (
        _names_columns(first)
        or (len(first) == 1 and _is_title(first[0], strange))
        or (len(baskets) > MANY_ROWS and not any(strange[1:]))
        or (len(baskets) > LONG_RUN and fills_every_column and 2 * sum(strange) < len(strange))
        or (describe_first_column(others) is not None and describe_first_column(baskets) is None)
    )
    return 1 if is_heading else 0


def is_numbered_header(cells: Sequence[str]) -> bool:
    """Tell whether the cells are `0`, `1`, `2` and so on, as pandas calls columns that have no names."""
    return len(cells) > 1 and cells[0] == "0" and _counts_up(cells)


def _names_columns(cells: Sequence[str]) -> bool:
    ends_numbered = len(cells) > 2 and not cells[-1].isdigit() and _counts_up(cells[-3:])
    return ends_numbered or any(map(COLUMN_NAME.fullmatch, cells))


def _is_title(cell: str, strange: Sequence[bool]) -> bool:
    """Tell whether a first line of one cell, which occurs nowhere else, is more likely a title than a rare item."""
    is_code = re.fullmatch(r"[\w-]*\d[\w-]*", cell)
    has_few_strangers = len(strange) > MANY_ROWS and 20 * sum(strange) <= len(strange)
    return cell.startswith(("# ", "```")) or (has_few_strangers and not is_code)


def describe_first_column(baskets: Sequence[list[str]]) -> str | None:
    """Return what the first column holds, if that is not items."""
    firsts, laters = [basket[0] for basket in baskets], {cell for basket in baskets for cell in basket[1:]}
    numbers = _numbers_in(firsts)
    if not laters or len(set(numbers or firsts)) < 2:
        return None
    if not numbers:
        is_varied = len(set(firsts)) >= LONG_RUN
        is_seldom_alone = 10 * sum(len(basket) == 1 for basket in baskets) < len(baskets)
        return "basket keys" if is_varied and is_seldom_alone and laters.isdisjoint(firsts) else None
    stands_apart = not any(_numbers_in([firsts[0], cell]) for cell in laters)
    if len(numbers) < LONG_RUN and not stands_apart:
        return None
    if all(number == len(basket) - 1 for number, basket in zip(numbers, baskets, strict=True)):
        return ITEM_COUNTS
    are_keys = numbers == sorted(numbers) or len(set(numbers)) == len(numbers) > LONG_RUN or len(baskets) > MANY_ROWS
    return "row numbers or basket keys" if _counts_up(firsts) or (stands_apart and are_keys) else None


def _numbers_in(cells: Sequence[str]) -> list[int]:
    """Return the numbers in cells such as T1, T2, T5, if all have that one form."""
    matches: list[re.Match[str]] = []
    for cell in cells:
        if (match := NUMBERED.fullmatch(cell)) is None or (matches and match[1] != matches[0][1]):
            return []
        matches.append(match)
    return [int(match[2]) for match in matches]


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = _numbers_in(cells)
    return bool(numbers) and all(later == earlier + 1 for earlier, later in pairwise(numbers))
