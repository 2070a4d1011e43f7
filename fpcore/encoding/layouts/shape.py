"""Decides the layout of a text file or a sheet whose columns the user has not named, by three rules.

1. Names over columns of flags are a one-hot table.
2. Rows that all have the same number of fields are a table, of a layout that only the user knows.
3. Other rows are baskets, unless the first row or the first column stands apart from the items.
"""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, zip_longest
from typing import Literal, NoReturn

from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.one_hot import KEY_NAME, are_flags, is_key, key_candidates, quantity_in
from fpcore.errors import InputError

#: A row's line number, from 1, and its fields.
NumberedRow = tuple[int, list[str]]

#: The header must be among this many first rows.
HEADER_WITHIN = 100
#: Up to this many rows have the same number of fields by chance, whatever they hold.
TOO_FEW_TO_TELL = 3
#: Fewer rows than this are baskets too if their items move from column to column.
FEW_ROWS = 10
#: A table may have a footer, or a few rows that end in blank cells. At least this share of its rows are alike.
NEARLY_ALL = 0.9
#: What pandas, R and others write in the cells that a short basket leaves over.
_PADDING = ("NaN", "nan", "NA", "N/A", "None", "null", "#N/A")
_UNCLOSED_LIST = re.compile(r"""[\[({]\s*["'][^\])}]*""")
_ITEM_COUNTS = "each line's item count"
#: A number, which may follow a few letters, as in `T17` or `Item 3`.
_NUMBERED = re.compile(r"(\D{0,20})(\d{1,18})")

#: Among this many rows, a row or a column that shares no item with the others is no accident.
MANY_ROWS = 30
#: Among items that are numbers too, fewer numbers than this could count up by chance.
LONG_RUN = 8
MOST_TITLE_ROWS = 10
_COLUMN_NAME = re.compile(
    rf"{KEY_NAME.pattern}|quantity|date|unnamed: \d+"
    r"|(item|product|article|sku|stock|description)s?[ _-]?(id|no|number|code|name|description|list|\d+)?",
    re.IGNORECASE,
)
#: The flags that are not also answers to a question.
_PLAIN_FLAGS = {"0", "1", "true", "false"}
_CELLS_SHOWN, _COLUMNS_SHOWN, _CHARACTERS_SHOWN = 5, 30, 40


@dataclass(frozen=True)
class FirstRows:
    """The first rows of a file that are not blank, without the columns that the user skips."""

    rows: Sequence[NumberedRow]
    source: str
    skip_columns: int
    #: Whether spaces separate the fields.
    is_spaced: bool = False


def filled_fields(fields: Sequence[str]) -> list[str]:
    return [text for text in map(str.strip, fields) if text]


def first_wide_row(rows: Sequence[NumberedRow]) -> NumberedRow | None:
    """Return the first row that fills more than half as many fields as the fullest, as a title does not."""
    if rows and 2 * len(filled_fields(rows[0][1])) > max(len(fields) for _, fields in rows):
        return rows[0]  # This usual case needs no look at the other rows' fields.
    widths = [len(filled_fields(fields)) for _, fields in rows]
    most = max(widths, default=0)
    return next((row for row, width in zip(rows, widths, strict=True) if 2 * width > most), None)


def choose_layout(first: FirstRows, has_header: bool, says_baskets: bool) -> Literal["baskets", "one_hot"]:
    """Return the one sensible layout, or refuse. With `says_baskets`, the user has ruled out a table."""
    rows, source = first.rows, first.source
    if len(rows) < 2:
        return "baskets"
    if has_header and not says_baskets and _is_one_hot(rows[:HEADER_WITHIN]):
        return "one_hot"
    baskets = [filled_fields(fields) for _, fields in rows]
    _refuse_decorated_items(baskets[:HEADER_WITHIN], source)
    _refuse_padding(baskets[:HEADER_WITHIN], source)

    n_heading = _count_heading_rows(rows, baskets) if has_header else 0
    first_column = _describe_first_column(baskets[n_heading:])
    skips = {"skip_rows": rows[n_heading - 1][0]} if n_heading else {}
    if first_column:
        skips["skip_columns"] = first.skip_columns + 1

    has_title = n_heading > 1 or (n_heading == 1 and len(baskets[0]) == 1 and max(map(len, baskets)) > 1)
    may_be_table = not (says_baskets or has_title or first_column == _ITEM_COUNTS)
    if may_be_table and _is_table(first, baskets, has_header=n_heading > 0):
        _refuse_table(first, has_header)
    advice = " and ".join(f"{option}={value}" for option, value in skips.items())
    if n_heading:
        also = f", and its first column holds {first_column}" if first_column else ""
        raise InputError(
            f"{source} seems to start with a header or a title ({_shown(baskets[0])}){also}. To leave that out, "
            f"pass {advice}. If it is a table of order lines, name its columns with basket= and item=. {OVERRIDE}"
        )
    if first_column:
        raise InputError(
            f"The first column of {source} seems to hold {first_column}, not items. For one basket a line, pass "
            f"{advice}. For order lines, pass header=False, basket='1' and the number of the item= column. {OVERRIDE}"
        )
    return "baskets"


def _refuse_table(first: FirstRows, has_header: bool) -> NoReturn:
    """Show each column with a value, and the options for each layout. Only the user knows the columns' roles."""
    rows = [[cell.strip() for cell in fields] for _, fields in first.rows[:HEADER_WITHIN]]
    if not has_header:
        rows.insert(0, [str(first.skip_columns + place + 1) for place in range(max(map(len, rows)))])
    columns = [
        f"  {name!r}: {next(filter(None, cells), '')[:_CHARACTERS_SHOWN]!r}"
        for name, *cells in zip_longest(*rows, fillvalue="")
        if name
    ]
    lines = [f"{first.source} is a table, whose layout you must give. These are its columns, with a value of each:"]
    lines += columns[:_COLUMNS_SHOWN]
    if more := columns[_COLUMNS_SHOWN:]:
        lines.append(f"  and {len(more):,} more")
    lines += [
        "- For order lines, name the columns of the order and the item with basket= and item=.",
        "- For a basket in each row, name the column or columns that hold its items with item=.",
        "- For a column for each item, pass layout='one_hot'.",
        "- For a table of attributes, pass layout='attributes'.",
        "- For one basket a line, in which every field is an item, pass layout='baskets'.",
    ]
    if has_header:
        lines.append("If the first row is data, pass header=False too, and the columns are called '1', '2' and so on.")
    raise InputError("\n".join(lines))


def _shown(cells: Sequence[str]) -> str:
    shown = ", ".join(repr(cell[:_CHARACTERS_SHOWN]) for cell in cells[:_CELLS_SHOWN])
    return f"{shown}, ..." if len(cells) > _CELLS_SHOWN else shown


def check_header(first: FirstRows) -> None:
    """Refuse a table of attributes or flags whose first row is data, since it would be taken for the columns' names."""
    columns = _named_columns(first.rows[:HEADER_WITHIN])
    names = [name for name, _ in columns]
    n_recurring = sum(name in map(str.strip, cells) for name, cells in columns)
    if 2 * n_recurring > len(columns) and not _is_numbered_header(names):
        raise InputError(
            f"The first row of {first.source} ({_shown(names)}) seems to be data, and not the names of its columns. "
            f"If so, pass header=False. {OVERRIDE}"
        )


def _named_columns(rows: Sequence[NumberedRow]) -> list[tuple[str, Sequence[str]]]:
    """Take the first wide row for a header, and return each name in it with the cells below."""
    if (header := first_wide_row(rows)) is None:
        return []
    line, names = header
    body = [fields for number, fields in rows if number > line and fields != names]
    if min(map(len, body[:FEW_ROWS]), default=0) < len(filled_fields(names)):
        return []
    columns = zip(map(str.strip, names), zip(*body, strict=False), strict=False)
    return [(name, cells) for name, cells in columns if name]


def _is_one_hot(rows: Sequence[NumberedRow]) -> bool:
    """Tell whether names stand over columns that use one word for yes and one for no, apart from any key."""
    columns = _named_columns(rows)
    keys = [place for place in key_candidates(range(len(columns))) if is_key(*columns[place])]
    flags = [cells for place, (_, cells) in enumerate(columns) if place not in keys]
    words = set().union(*flags)
    if len(flags) < 2 or not are_flags(words) or are_flags(name for name, _ in columns):
        return False
    spellings = {word.strip().casefold().removesuffix(".0") for word in words} - {""}
    if len(spellings) > 2 or spellings <= _PLAIN_FLAGS:
        return len(spellings) <= 2
    # Answers to questions look the same, unless some row has two marks and there are more than two columns.
    marks = {word for word in words if quantity_in(word)}
    return len(flags) > 2 and any(sum(cell in marks for cell in row) > 1 for row in zip(*flags, strict=True))


def _is_table(first: FirstRows, baskets: Sequence[list[str]], has_header: bool) -> bool:
    widths = [_width(fields) for _, fields in first.rows]
    if max(widths) == 1:  # One column is a table if its cells hold several items each.
        return 2 * sum(bool(re.search("[,;|]", basket[0])) for basket in baskets) > len(baskets)
    ((width, n_alike),) = Counter(widths).most_common(1)
    if n_alike < NEARLY_ALL * len(widths) or width == 1:
        # Under a header, or with gaps between their cells, padded rows are a table however they end.
        is_padded = len({len(fields) for _, fields in first.rows}) == 1
        n_with_gaps = sum(len(basket) < width for basket, width in zip(baskets, widths, strict=True))
        return is_padded and (has_header or 2 * n_with_gaps > len(widths))
    if has_header or are_flags(cell for basket in baskets[1:] for cell in basket):
        return True
    repeats_in_a_row = any(len(set(basket)) < len(basket) for basket in baskets)
    # The FIMI repository has tables whose attributes were numbered as items already.
    is_fimi = first.is_spaced and width > TOO_FEW_TO_TELL and not repeats_in_a_row
    if len(baskets) <= TOO_FEW_TO_TELL or is_fimi:
        return False
    return len(baskets) >= FEW_ROWS or repeats_in_a_row or not _are_a_few_baskets(baskets, first.is_spaced)


def _are_a_few_baskets(baskets: Sequence[list[str]], is_spaced: bool) -> bool:
    """Tell whether items move between the columns, and neither the first row nor the first column could be a margin."""
    firsts, laters = {basket[0] for basket in baskets}, {cell for basket in baskets for cell in basket[1:]}
    may_be_keys = not is_spaced and all(map(_NUMBERED.fullmatch, firsts))
    may_be_header = set(baskets[0]).isdisjoint(cell for basket in baskets[1:] for cell in basket)
    return bool(firsts & laters) and not (may_be_keys or may_be_header)


def _width(fields: Sequence[str]) -> int:
    """Count the fields up to the last that is filled."""
    width = len(fields)
    while not fields[width - 1].strip():
        width -= 1
    return width


def _refuse_decorated_items(baskets: Sequence[list[str]], source: str) -> None:
    """Refuse lines whose items carry something more: Orange's `tea=2`, a key as in `T1: tea`, or a bracket."""
    cells = {cell for basket in baskets for cell in basket}
    counted = [match[1] for cell in sorted(cells) if "=" in cell and (match := re.fullmatch(r"(.+?) *= *[\d.]+", cell))]
    if counted and (source.lower().endswith(".basket") or not cells.isdisjoint(counted)):
        raise InputError(
            f"{source} is in Orange's basket format, with a quantity such as {counted[0]}=2, which fpcore does not "
            f"read. Remove each = and the number after it. {OVERRIDE}"
        )
    keys = {match[1] for basket in baskets if (match := re.match(r"(\w*\d) *: *[^\d\s]", basket[0]))}
    if len(keys) == len(baskets):
        raise InputError(
            f"Each line of {source} seems to start with a key and a colon, as in {baskets[0][0]!r}. If commas separate "
            f"the items after it, pass header=False, sep=':', basket='1', item='2', item_sep=','. {OVERRIDE}"
        )
    if 2 * sum(any(map(_UNCLOSED_LIST.fullmatch, basket)) for basket in baskets) > len(baskets):
        raise InputError(
            f"{source} has lists that are cut at their commas. Put double quotes around each list, as a CSV writer "
            f"does, or save the rows as JSON Lines. {OVERRIDE}"
        )


def _refuse_padding(baskets: Sequence[list[str]], source: str) -> None:
    for word in _PADDING:
        if any(basket[-2:] == [word, word] for basket in baskets):
            raise InputError(
                f"{source} seems to fill up short rows with {word!r}. If so, pass null_values={[word]}. {OVERRIDE}"
            )


def _count_heading_rows(rows: Sequence[NumberedRow], baskets: Sequence[list[str]]) -> int:
    """Return how many of the first rows are a header or a title. `baskets` has each row's filled fields."""
    first, others = baskets[0], baskets[1:]
    _, first_fields = rows[0]
    if _is_numbered_header(first) and len(first_fields) >= max(map(len, others)):
        return 1
    # Some one-hot tables mark an item by its own name, so that only the header stands out, by being full.
    is_fullest = len(others) > LONG_RUN and len(first) > max(map(len, others))
    if is_fullest and all(cell in ("", name) for _, fields in rows for name, cell in zip_longest(first, fields)):
        return 1
    seen = Counter(cell for basket in baskets for cell in set(basket))
    shares_no_item = [all(seen[cell] == 1 for cell in basket) for basket in baskets]
    if not shares_no_item[0]:
        return 0
    # A title ends at the only blank line, or at one of very few.
    gaps = [place for place, ((line, _), (next_line, _)) in enumerate(pairwise(rows), 1) if next_line > line + 1]
    if gaps and gaps[0] <= MOST_TITLE_ROWS and 2 * len(gaps) < len(rows) and all(shares_no_item[: gaps[0]]):
        return gaps[0]
    fills_every_column = len(first) > 1 and all(len(fields) == len(first) for _, fields in rows)
    is_heading = (
        _names_columns(first)
        or (len(first) == 1 and _is_title(first[0], shares_no_item))
        or (len(baskets) > MANY_ROWS and not any(shares_no_item[1:]))
        or (len(baskets) > LONG_RUN and fills_every_column and 2 * sum(shares_no_item) < len(shares_no_item))
        or (_describe_first_column(others) is not None and _describe_first_column(baskets) is None)
    )
    return 1 if is_heading else 0


def _is_numbered_header(cells: Sequence[str]) -> bool:
    """Tell whether the cells are `0`, `1`, `2` and so on, as pandas calls columns that have no names."""
    return len(cells) > 1 and cells[0] == "0" and _counts_up(cells)


def _names_columns(cells: Sequence[str]) -> bool:
    ends_numbered = len(cells) > 2 and not cells[-1].isdigit() and _counts_up(cells[-3:])
    return ends_numbered or any(map(_COLUMN_NAME.fullmatch, cells))


def _is_title(cell: str, shares_no_item: Sequence[bool]) -> bool:
    """Tell whether a first line of one cell, which occurs nowhere else, is more likely a title than a rare item."""
    is_code = re.fullmatch(r"[\w-]*\d[\w-]*", cell)
    few_rows_share_no_item = len(shares_no_item) > MANY_ROWS and 20 * sum(shares_no_item) <= len(shares_no_item)
    return cell.startswith(("# ", "```")) or (few_rows_share_no_item and not is_code)


def _describe_first_column(baskets: Sequence[list[str]]) -> str | None:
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
        return _ITEM_COUNTS
    are_keys = numbers == sorted(numbers) or len(set(numbers)) == len(numbers) > LONG_RUN or len(baskets) > MANY_ROWS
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
