"""Judges a text file's layout, and refuses what is ambiguous."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.errors import InputError

_NAMES = {",": "commas", ";": "semicolons", "\t": "tabs", " ": "spaces", "|": "bars"}
_COLUMN_NAME = re.compile(
    r"(?i)(order|basket|invoice|transaction|receipt|ticket|cart|item|product|article|sku|stock|customer|member|user|"
    r"description|quantity|date|t?id)s?[ _-]?(id|no|num|number|code|name|key|description|list|\d+)?|unnamed: \d+"
)
_NOT_A_KEY = r"(?i)^[^\pL\pN]+$|^[(\[]|^(grand |sub)?totals?\b"
_NUMBERED = re.compile(r"(\D{0,20})(\d{1,18})")
_OVERRIDE = "If the file is right as it is, pass check_layout=False."


def choose_separator(lines: Sequence[str], source: str, is_dat: bool) -> str:
    bare = [line for each in lines if (line := re.sub(r'"[^"]*"', "x", each).strip(" \t\r\n"))]
    uses = Counter({sep: sum(sep in line for line in bare) for sep in _NAMES})
    if is_dat and uses[" "] >= max(uses[","], uses[";"]):
        return " "
    (sep, most), (other, fewer) = Counter({sep: uses[sep] for sep in ",;\t"}).most_common(2)
    if uses["\t"] and 2 * uses["\t"] >= most:  # names hold commas, but not tabs
        return "\t"
    if 4 * fewer > most:
        raise InputError(
            f"{source} has both {_NAMES[sep]} and {_NAMES[other]}. Say which separates items: sep={sep!r}."
        )
    for other in "| ":
        if 2 * uses[other] > len(bare) and (not most or (other == "|" and uses[other] > most)):
            raise InputError(
                f"{source} has {_NAMES[other]} in its lines. If they separate items, pass "
                f"sep={other!r}; if not, sep=','."
            )
    return sep


def check_layout(rows: Sequence[Sequence[str]], source: str, skip_rows: int, skip_columns: int) -> None:
    """`rows` are the file's first, blank ones too, without the skipped columns."""
    filled = [(n, cells) for n, row in enumerate(rows) if (cells := [cell.strip() for cell in row if cell.strip()])]
    baskets = [cells for _, cells in filled]
    if len(baskets) < 2:
        return
    seen = Counter(cell for cells in baskets for cell in set(cells))
    # A line is strange if none of its cells occurs on another.
    strange = [all(seen[cell] == 1 for cell in cells) for cells in baskets]
    (line, first), lead = filled[0], _leading_column(baskets)
    shown = ", ".join(first[:4]) + ", ..." * (len(first) > 4)

    if strange[0] and (
        _names_columns(first)
        or (len(first) == 1 and _stands_out(first[0], strange, [n for n, _ in filled]))
        or (len(baskets) > 30 and not any(strange[1:]))
        or (not lead and _leading_column(baskets[1:]))
    ):
        lead = _leading_column(baskets[1:])
        is_table = (
            len(first) > 1 and {len(rows[n]) for n, _ in filled} == {len(rows[line])} and not _counts_up(first[-2:])
        )
        fix = f"pass skip_rows={skip_rows + line + 1}" + (
            f" and, for {lead}, skip_columns={skip_columns + 1}" if lead else ""
        )
        table = "If it is a table of order lines, name its columns with basket= and item=. " * is_table
        raise InputError(
            f"{source} seems to start with a header or a title ({shown}). "
            f"{table}For one basket a line, {fix}. {_OVERRIDE}"
        )
    if lead:
        raise InputError(
            f"The first column of {source} seems to hold {lead}, not items. Pass skip_columns={skip_columns + 1}. "
            f"If it is a table of order lines, give it a header and use basket= and item=. {_OVERRIDE}"
        )
    if all(len(cells) == 1 for cells in baskets) and 2 * sum("," in cells[0] for cells in baskets) > len(baskets):
        raise InputError(
            f"Each line of {source} is one field with commas inside it. Remove the quotes around them. {_OVERRIDE}"
        )


def _stands_out(cell: str, strange: Sequence[bool], lines: Sequence[int]) -> bool:
    """Whether a first line of one cell, which occurs nowhere else, is more likely a title than a rare item."""
    gaps = [later > earlier + 1 for earlier, later in pairwise(lines)]
    only_one_set_apart = any(gaps[:3]) and 2 * sum(gaps) <= len(gaps)
    rare_words = len(strange) > 30 and 20 * sum(strange) <= len(strange) and not re.fullmatch(r"[\w-]*\d[\w-]*", cell)
    return cell.startswith(("# ", "```")) or only_one_set_apart or rare_words


def check_keys(empty_baskets: pa.Array, source: str) -> None:
    """A line of units or totals would count as a basket with no item. These are such baskets' keys."""
    odd = empty_baskets.filter(pc.match_substring_regex(empty_baskets, _NOT_A_KEY))
    if len(odd):
        raise InputError(
            f"{source} has a line with no item whose basket is {odd[0].as_py()!r}, like a line of units or totals. "
            f"Remove it. {_OVERRIDE}"
        )


def _names_columns(cells: Sequence[str]) -> bool:
    return any(map(_COLUMN_NAME.fullmatch, cells)) or (len(cells) > 2 and _counts_up(cells) and not cells[0].isdigit())


def _numbered(cells: Sequence[str]) -> list[int]:
    """The numbers in cells such as T1, T2, T5, if all have that one form."""
    parts = [(match[1], match[2]) for cell in cells if (match := _NUMBERED.fullmatch(cell))]
    return [int(number) for _, number in parts] if len(parts) == len(cells) and len(dict(parts)) == 1 else []


def _counts_up(cells: Sequence[str]) -> bool:
    numbers = _numbered(cells)
    return bool(numbers) and all(later == earlier + 1 for earlier, later in pairwise(numbers))


def _leading_column(baskets: Sequence[Sequence[str]]) -> str | None:
    """What the first column holds, if not items."""
    leads, rest = [cells[0] for cells in baskets], {cell for cells in baskets for cell in cells[1:]}
    numbers = _numbered(leads)
    if len(numbers) < 2 or not rest or len(set(numbers)) == 1:
        return None
    # Among items that are numbers too, only a longer run is more than chance.
    stands_apart = not any(_numbered([leads[0], cell]) for cell in rest)
    if len(numbers) < 8 and not stands_apart:
        return None
    if all(number == len(cells) - 1 for number, cells in zip(numbers, baskets, strict=True)):
        return "each line's item count"
    if _counts_up(leads) or (stands_apart and (numbers == sorted(numbers) or len(set(numbers)) == len(numbers) > 8)):
        return "row numbers or basket keys"
    return None
