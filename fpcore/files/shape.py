"""Decides the layout of a text file or a sheet whose columns the user has not named. These are all the rules:

1. Names over columns of flags are a one-hot table.
2. Rows that all have the same number of fields are a table, of a layout that only the user knows.
3. Other rows are baskets, unless the first row or the first column stands apart from the items.

Where more than one reading is sensible, `readings.py` words the refusal.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.one_hot import are_flags, is_key, key_candidates, quantity_in
from fpcore.errors import InputError
from fpcore.files.fields import NumberedRow, filled_fields
from fpcore.files.header import HEADER_WITHIN, first_wide_row
from fpcore.files.readings import COLUMN_NAME, PLAIN_FLAGS, Grid, refuse_table, shown

#: Up to this many rows have the same number of fields by chance, whatever they hold.
TOO_FEW_TO_TELL = 3
#: Fewer rows than this are baskets too if their items move from column to column.
FEW_ROWS = 10
#: Among this many rows, a row or a column that shares no item with the others is no accident.
MANY_ROWS = 30
MOST_TITLE_ROWS = 10

_ITEM_COUNT = "each line's item count"
_NUMBERED = re.compile(r"(\D{0,20})(\d{1,18})")


@dataclass(frozen=True)
class FirstRows:
    """The first rows of a file, blank ones too, without the columns that the user skips."""

    rows: Sequence[NumberedRow]
    source: str
    skip_columns: int
    is_spaced: bool = False


def choose_layout(first: FirstRows, has_header: bool, says_baskets: bool) -> Literal["baskets", "one_hot"]:
    """Return the one sensible layout, or refuse. With `says_baskets`, the user has ruled out a table."""
    rows = [(number, fields) for number, fields in first.rows if "".join(fields).strip()]
    if not says_baskets and has_header and _is_one_hot(rows):
        return "one_hot"
    baskets = [filled_fields(fields) for _, fields in rows]
    if len(baskets) < 2:
        return "baskets"
    _refuse_quantities(baskets, first.source)
    heading = _heading([number for number, _ in rows], baskets, len(rows[0][1])) if has_header else 0
    key_column = _key_column(baskets[heading:])
    skipped = {"skip_rows": rows[heading - 1][0]} if heading else {}
    skipped |= {"skip_columns": first.skip_columns + 1} if key_column else {}

    if not says_baskets and key_column != _ITEM_COUNT and _is_table(rows, baskets, heading, first.is_spaced):
        refuse_table(
            Grid(rows, first.source, first.skip_columns), bool(heading), skipped, baskets[heading][bool(key_column) :]
        )
    fix = " and ".join(f"{option}={value}" for option, value in skipped.items())
    if heading:
        also = f", and its first column holds {key_column}" if key_column else ""
        raise InputError(
            f"{first.source} seems to start with a header or a title ({shown(baskets[0])}){also}. To leave that out, "
            f"pass {fix}. If it is a table of order lines, name its columns with basket= and item=. {OVERRIDE}"
        )
    if key_column:
        raise InputError(
            f"The first column of {first.source} seems to hold {key_column}, not items. For one basket a line, pass "
            f"{fix}. For order lines, pass header=False, basket='1' and the number of the item= column. {OVERRIDE}"
        )
    return "baskets"


def _is_one_hot(rows: Sequence[NumberedRow]) -> bool:
    """Tell whether names stand over columns that use one word for yes and one for no, apart from any key."""
    rows = rows[:HEADER_WITHIN]
    if len(rows) < 2 or not are_flags(rows[-1][1][2:-1]) or (header := first_wide_row(rows)) is None:
        return False
    names = [name.strip() for name in header[1]]
    body = [fields for number, fields in rows if number > header[0] and fields != header[1]]
    if not body or are_flags(names) or min(map(len, body)) < len(filled_fields(names)):
        return False
    columns = dict(enumerate(zip(*body, strict=False)))
    named = [place for place in columns if names[place : place + 1] not in ([], [""])]
    keys = [place for place in key_candidates(named) if is_key(names[place], columns[place])]
    flags = [columns[place] for place in named if place not in keys]
    words = set().union(*flags)
    if len(flags) < 2 or not are_flags(words):
        return False
    marks = {word for word in words if quantity_in(word)}
    spellings = {word.strip().casefold().removesuffix(".0") for word in words} - {""}
    # Answers to questions look the same, unless some row has two marks and there are more than two columns.
    has_pair = any(sum(map(marks.__contains__, row)) > 1 for row in zip(*flags, strict=True))
    return len(spellings) <= 2 and (spellings <= PLAIN_FLAGS or (has_pair and len(flags) > 2))


def _is_table(rows: Sequence[NumberedRow], baskets: Sequence[list[str]], heading: int, is_spaced: bool) -> bool:
    widths = {_width(fields) for _, fields in rows}
    if heading > 1 or (heading and len(baskets[0]) == 1 and max(widths) > 1):
        return False  # The title must go first.
    if max(widths) == 1:
        return 2 * sum(bool(re.search("[,;|]", basket[0])) for basket in baskets) > len(baskets)
    if len(widths) > 1:
        # Under a header, or with gaps between their cells, rows are a table even if some end in blank cells.
        has_gaps = 2 * sum(
            len(basket) < _width(fields) for basket, (_, fields) in zip(baskets, rows, strict=True)
        ) > len(rows)
        return len({len(fields) for _, fields in rows}) == 1 and (bool(heading) or has_gaps)
    repeats_in_a_row = any(len(set(basket)) < len(basket) for basket in baskets)
    if heading or are_flags(cell for basket in baskets[1:] for cell in basket):
        return True
    if len(rows) <= TOO_FEW_TO_TELL or (is_spaced and widths.pop() > 3 and not repeats_in_a_row):
        return False  # The second is how the FIMI repository gives tables whose attributes are items already.
    firsts, laters = {basket[0] for basket in baskets}, {cell for basket in baskets for cell in basket[1:]}
    may_be_keys = not is_spaced and all(map(_NUMBERED.fullmatch, firsts))
    may_have_header = set(baskets[0]).isdisjoint(cell for basket in baskets[1:] for cell in basket)
    return len(rows) >= FEW_ROWS or repeats_in_a_row or may_be_keys or may_have_header or firsts.isdisjoint(laters)


def _width(fields: Sequence[str]) -> int:
    """Count the fields up to the last that is filled."""
    width = len(fields)
    while not fields[width - 1].strip():
        width -= 1
    return width


def _heading(numbers: Sequence[int], baskets: Sequence[list[str]], first_width: int) -> int:
    """Return how many of the first rows are a header or a title."""
    first = baskets[0]
    if len(first) > 1 and first[0] == "0" and _counts_up(first) and first_width >= max(map(len, baskets)):
        return 1  # pandas numbers the columns from 0, and items may be numbers too.
    seen = Counter(cell for basket in baskets for cell in set(basket))
    # A row is strange if none of its cells occurs in another.
    strange = [all(seen[cell] == 1 for cell in basket) for basket in baskets]
    if not strange[0]:
        return 0
    # Lines of details end at the only blank line, or at one of very few.
    gaps = [place for place, (earlier, later) in enumerate(pairwise(numbers), 1) if later > earlier + 1]
    if gaps and gaps[0] <= MOST_TITLE_ROWS and 2 * len(gaps) < len(numbers) and all(strange[: gaps[0]]):
        return gaps[0]
    names_columns = any(map(COLUMN_NAME.fullmatch, first)) or (
        len(first) > 2 and not first[-1].isdigit() and _counts_up(first[-3:])
    )
    is_title = len(first) == 1 and _stands_out(first[0], strange)
    is_the_only_stranger = len(baskets) > MANY_ROWS and not any(strange[1:])
    tops_a_key_column = not _key_column(baskets) and _key_column(baskets[1:])
    return int(bool(names_columns or is_title or is_the_only_stranger or tops_a_key_column))


def _stands_out(cell: str, strange: Sequence[bool]) -> bool:
    """Tell whether a first line of one cell, which occurs nowhere else, is more likely a title than a rare item."""
    is_code = re.fullmatch(r"[\w-]*\d[\w-]*", cell)
    is_rare_word = len(strange) > MANY_ROWS and 20 * sum(strange) <= len(strange) and not is_code
    return cell.startswith(("# ", "```")) or is_rare_word


def _key_column(baskets: Sequence[list[str]]) -> str | None:
    """Return what the first column holds, if that is not items."""
    firsts, laters = [basket[0] for basket in baskets], {cell for basket in baskets for cell in basket[1:]}
    if len(set(firsts)) < 2 or not laters:
        return None
    numbers = _numbers_in(firsts)
    if not numbers:
        stays_apart = laters.isdisjoint(firsts) and 10 * sum(len(basket) > 1 for basket in baskets) > 9 * len(baskets)
        return "basket keys" if stays_apart and len(set(firsts)) >= min(MANY_ROWS, max(8, len(baskets) // 4)) else None
    # Among items that are numbers too, only a longer run is more than chance.
    stands_apart = not any(_numbers_in([firsts[0], cell]) for cell in laters)
    if len(set(numbers)) == 1 or (len(numbers) < 8 and not stands_apart):
        return None
    if all(number == len(basket) - 1 for number, basket in zip(numbers, baskets, strict=True)):
        return _ITEM_COUNT
    are_keys = numbers == sorted(numbers) or len(set(numbers)) == len(numbers) > 8 or len(baskets) > MANY_ROWS
    return "row numbers or basket keys" if _counts_up(firsts) or (stands_apart and are_keys) else None


def _numbers_in(cells: Sequence[str]) -> list[int]:
    """Return the numbers in cells such as T1, T2, T5, if all have that one form."""
    matches: list[re.Match[str]] = []
    for cell in cells:
        if (match := _NUMBERED.fullmatch(cell)) is None or (matches and match[1] != matches[0][1]):
            return []
        matches.append(match)
    return [int(match[2]) for match in matches]


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = _numbers_in(cells)
    return bool(numbers) and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _refuse_quantities(baskets: Sequence[list[str]], source: str) -> None:
    """Refuse Orange's format, in which `tea=2` is two of the item `tea`."""
    cells = {cell for basket in baskets[:HEADER_WITHIN] for cell in basket}
    counted = [match[1] for cell in cells if (match := re.fullmatch(r"(.+?)\s*=\s*[\d.]+", cell))]
    if counted and (source.lower().endswith(".basket") or not cells.isdisjoint(counted)):
        raise InputError(
            f"{source} is in Orange's basket format, with a quantity such as {counted[0]}=2, which fpcore does not "
            f"read. Remove each = and the number after it. {OVERRIDE}"
        )


def check_header(first: FirstRows) -> None:
    """Refuse a table of attributes or flags whose first row is data, since it would be taken for the columns' names."""
    rows = first.rows[:HEADER_WITHIN]
    if (header := first_wide_row(rows)) is None:
        return
    body = [fields for number, fields in rows if number > header[0] and fields != header[1]]
    columns = [
        (name.strip(), cells) for name, *cells in zip(header[1], *filter(None, body), strict=False) if name.strip()
    ]
    recurring = sum(name in map(str.strip, cells) for name, cells in columns)
    if 2 * recurring > len(columns) and not (columns[0][0] == "0" and _counts_up([name for name, _ in columns])):
        raise InputError(
            f"The first row of {first.source} ({shown(filled_fields(header[1]))}) seems to be data, and not the names "
            f"of its columns. If so, pass header=False. {OVERRIDE}"
        )
