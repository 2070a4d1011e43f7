"""Decides the layout of a text file or a sheet whose columns the user has not named, by three rules.

1. Names over columns of flags are a one-hot table.
2. Rows that all have the same number of fields are a table, of a layout that only the user knows.
3. Other rows are baskets, unless the first row or the first column stands apart from the items.

`margins.py` judges the first row and the first column, and `readings.py` words the refusal of a table.
"""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Literal

from fpcore.encoding.layouts.checks import OVERRIDE
from fpcore.encoding.layouts.one_hot import are_flags, is_key, key_candidates, quantity_in
from fpcore.errors import InputError
from fpcore.files.fields import FirstRows, NumberedRow, filled_fields
from fpcore.files.header import HEADER_WITHIN, first_wide_row
from fpcore.files.margins import ITEM_COUNTS, NUMBERED, count_heading_rows, describe_first_column, is_numbered_header
from fpcore.files.readings import PLAIN_FLAGS, refuse_table, shown

#: Up to this many rows have the same number of fields by chance, whatever they hold.
TOO_FEW_TO_TELL = 3
#: Fewer rows than this are baskets too if their items move from column to column.
FEW_ROWS = 10
#: A table may have a footer, or a few rows that end in blank cells. At least this share of its rows are alike.
NEARLY_ALL = 0.9
#: What pandas, R and others write in the cells that a short basket leaves over.
_PADDING = ("NaN", "nan", "NA", "N/A", "None", "null", "#N/A")
_UNCLOSED_LIST = re.compile(r"""[\[({]\s*["'][^\])}]*""")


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

    n_heading = count_heading_rows(rows, baskets) if has_header else 0
    first_column = describe_first_column(baskets[n_heading:])
    skips = {"skip_rows": rows[n_heading - 1][0]} if n_heading else {}
    first_basket = baskets[n_heading]
    if first_column:
        skips["skip_columns"] = first.skip_columns + 1
        first_basket = first_basket[1:]

    has_title = n_heading > 1 or (n_heading == 1 and len(baskets[0]) == 1 and max(map(len, baskets)) > 1)
    may_be_table = not (says_baskets or has_title or first_column == ITEM_COUNTS)
    if may_be_table and _is_table(first, baskets, has_header=n_heading > 0):
        refuse_table(first, n_heading > 0, skips, first_basket)
    advice = " and ".join(f"{option}={value}" for option, value in skips.items())
    if n_heading:
        also = f", and its first column holds {first_column}" if first_column else ""
        raise InputError(
            f"{source} seems to start with a header or a title ({shown(baskets[0])}){also}. To leave that out, "
            f"pass {advice}. If it is a table of order lines, name its columns with basket= and item=. {OVERRIDE}"
        )
    if first_column:
        raise InputError(
            f"The first column of {source} seems to hold {first_column}, not items. For one basket a line, pass "
            f"{advice}. For order lines, pass header=False, basket='1' and the number of the item= column. {OVERRIDE}"
        )
    return "baskets"


def check_header(first: FirstRows) -> None:
    """Refuse a table of attributes or flags whose first row is data, since it would be taken for the columns' names."""
    columns = _named_columns(first.rows[:HEADER_WITHIN])
    names = [name for name, _ in columns]
    n_recurring = sum(name in map(str.strip, cells) for name, cells in columns)
    if 2 * n_recurring > len(columns) and not is_numbered_header(names):
        raise InputError(
            f"The first row of {first.source} ({shown(names)}) seems to be data, and not the names of its columns. "
            f"If so, pass header=False. {OVERRIDE}"
        )


def _named_columns(rows: Sequence[NumberedRow]) -> list[tuple[str, Sequence[str]]]:
    """Take the first wide row for a header, and return each name in it with the cells below."""
    if (header := first_wide_row(rows)) is None:
        return []
    line, names = header
    body = [fields for number, fields in rows if number > line and fields != names]
    if any(len(fields) < len(filled_fields(names)) for fields in body[:FEW_ROWS]):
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
    if len(spellings) > 2 or spellings <= PLAIN_FLAGS:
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
    may_be_keys = not is_spaced and all(map(NUMBERED.fullmatch, firsts))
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
