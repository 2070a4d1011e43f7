"""Splits cells that hold several items: a JSON array, a Python list, or names between separators.

A list is only cut into its elements as they are written. `decode_elements` then reads each distinct one, once.
"""

import ast
import json
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from fpcore.columnar.arrays import is_text, null_unless, plain, text_array, text_scalar
from fpcore.columnar.printable import shortened
from fpcore.errors import InputError, warn
from fpcore.model.columns import DecodedValues

_BARE = r"""[^\s,"'\[\]{}()](?:[^,"'\[\]{}]*[^\s,"'\[\]{}])?"""
_ELEMENT = rf"""(?:u?"(?:[^"\\]|\\.)*"|u?'(?:[^'\\]|\\.)*'|{_BARE})"""
_ELEMENT_WITHOUT_COMMA = rf"""(?:u?"[^",\\]*"|u?'[^',\\]*'|{_BARE})"""
#: `[SALE]` and `(2, 3)` could be an item's name, but a cell that starts like this could not.
_SURELY_A_LIST = r"""^\s*(?:[\[{(]\s*u?["']|\[[\s\d.-]*\]|[\[{].*,)"""
_NO_ITEM = ("", "null", "NULL", "None", "nan", "NaN")
_QUANTITY = r"\s*\d+ ?[\x{d7}x][ \x{a0}]"
#: `split_at` leaves this in the place of each quantity, so that `decode_pieces` can tell how a cell was split.
_HAD_QUANTITY = "\x01"
_WHOLE_NUMBER = r"^(0|-?[1-9]\d{0,17})$"
#: How many of the first cells show whether a column is meant to hold lists.
_CELLS_CHECKED = 100


@dataclass(frozen=True)
class CellSplitter:
    """How one column's cells become lists of items."""

    #: Turns text cells into a list array, which an `Encoder` takes as its item column.
    split: Callable[[pa.Array], pa.Array]
    #: The item column's decoder, for `Encoder.finish`.
    decode: Callable[[pa.Array], DecodedValues]
    description: str


def choose_splitter(
    first_cells: pa.Array, column: str, item_sep: str | None, check_layout: bool
) -> CellSplitter | None:
    """Decide from a column's first cells how to split it. Return None if each cell is one item."""
    if holds_lists(first_cells):
        return CellSplitter(lambda cells: split_lists(cells, column), decode_elements, "a list of items in each cell")
    if check_layout:
        _refuse_broken_lists(first_cells[:_CELLS_CHECKED], column)
    if item_sep is None:
        return None
    description = f"items separated by {item_sep!r} in each cell"
    # A few names may start like a quantity, and some batch could hold only those.
    is_counted = is_text(first_cells.type) and _share_with_quantity(first_cells) > 1 / 2
    return CellSplitter(lambda cells: split_at(cells, column, item_sep, is_counted), decode_pieces, description)


def _list_of(element: str) -> str:
    """Return a pattern for a cell that is blank, a JSON null, or such elements between brackets."""
    elements = rf"\s*(?:{element}\s*,\s*)*(?:{element}\s*)?"
    return rf"^\s*(?:\[{elements}\]|\{{{elements}\}}|\({elements}\)|null)?\s*$"


def holds_lists(cells: pa.Array) -> bool:
    """Tell whether these cells are text, and each is blank or a list such as `["tea", "jam"]` or `{tea,jam}`."""
    cells = plain(cells)
    if not is_text(cells.type) or not pc.match_substring_regex(cells, _SURELY_A_LIST).true_count:
        return False
    return not pc.match_substring_regex(cells, _list_of(_ELEMENT)).false_count


def _refuse_broken_lists(cells: pa.Array, column: str) -> None:
    """If most of these cells are lists, refuse the first that is not, since the column is then no column of items."""
    if is_text((cells := plain(cells)).type) and pc.match_substring_regex(cells, _SURELY_A_LIST).true_count:
        lists = pc.and_(
            pc.match_substring_regex(cells, _SURELY_A_LIST), pc.match_substring_regex(cells, _list_of(_ELEMENT))
        )
        if 2 * lists.true_count > len(cells) - cells.null_count:
            split_lists(cells, column)


def split_lists(cells: pa.Array, column: str) -> pa.Array:
    """Return each cell's elements as they are written, for `decode_elements`. A cell that is no list is refused."""
    cells = plain(cells).cast(pa.large_string())
    cells = pc.ascii_trim_whitespace(cells)
    if pc.starts_with(cells, "null").true_count:
        cells = null_unless(pc.not_equal(cells, text_scalar("null")), cells)
    inside = pc.utf8_slice_codeunits(cells, 1, -1)
    if not pc.match_substring_regex(cells, _list_of(_ELEMENT_WITHOUT_COMMA)).false_count:
        return pc.split_pattern(inside, ",")
    others = cells.filter(pc.invert(pc.match_substring_regex(cells, _list_of(_ELEMENT))))
    if len(others):
        raise InputError(f"{column!r} holds lists, but {shortened(others[0].as_py())!r} is not a list of items.")
    # Some element holds a comma, so the commas between elements become NUL, which JSON and Python always escape.
    return pc.split_pattern(pc.replace_substring_regex(inside, rf"\s*({_ELEMENT})\s*(?:,|$)", "\\1\0"), "\0")


def decode_elements(raw: pa.Array) -> DecodedValues:
    """Read the distinct elements of `split_lists`. They are integers if all are written as such, and else text."""
    written = pc.utf8_trim_whitespace(raw).cast(pa.string())
    written = null_unless(pc.invert(pc.is_in(written, text_array(_NO_ITEM))), written)
    if written.null_count < len(raw) and not pc.match_substring_regex(written, _WHOLE_NUMBER).false_count:
        numbers = written.cast(pa.int64())
        return DecodedValues(numbers, same=numbers)
    is_quoted = pc.match_substring_regex(written, r"""(?s)^u?["'].*["']$""")
    texts = pc.if_else(is_quoted, pc.utf8_slice_codeunits(pc.ascii_ltrim(written, "u"), 1, -1), written)
    escaped = pc.match_substring_regex(written, r"""(?s)^u?["'].*\\""")
    if escaped.true_count:
        unescaped = text_array([_unescape(element) for element in written.filter(escaped).to_pylist()])
        texts = pc.replace_with_mask(texts, escaped, unescaped)
    return DecodedValues(texts, same=texts)


def _share_with_quantity(cells: pa.Array) -> float:
    """Return the share of the filled cells that begin with a quantity."""
    n_counted = pc.match_substring_regex(cells, f"^{_QUANTITY}").true_count
    return n_counted and n_counted / pc.match_substring_regex(cells, r"\S").true_count


def split_at(cells: pa.Array, column: str, separator: str, may_have_quantities: bool = True) -> pa.Array:
    """Return each cell's pieces between separators, for `decode_pieces`.

    If every cell begins with a quantity, as in `1x Tea, 2x Jam`, only a separator before another one counts.
    """
    cells = plain(cells)
    if not (is_text(cells.type) or cells.null_count == len(cells)):
        raise InputError(f"item_sep= splits text, but column {column!r} holds {cells.type}.")
    cells = cells.cast(pa.large_string())
    if may_have_quantities and _share_with_quantity(cells) == 1:
        marked = pc.replace_substring_regex(cells, f"(?:^|{re.escape(separator)}){_QUANTITY}", f"\0{_HAD_QUANTITY}")
        return pc.split_pattern(pc.utf8_slice_codeunits(marked, 1), "\0")
    return pc.split_pattern(cells, separator)


def decode_pieces(raw: pa.Array) -> DecodedValues:
    """Read the distinct pieces of `split_at`. They are trimmed, and an empty one is no item."""
    had_quantity = pc.starts_with(raw, _HAD_QUANTITY)
    texts = pc.utf8_trim_whitespace(pc.utf8_ltrim(raw, _HAD_QUANTITY)).cast(pa.string())
    texts = null_unless(pc.not_equal(texts, text_scalar("")), texts)
    advice = "Give every cell one, or leave the other rows out with where=."
    if had_quantity.true_count and len(texts.filter(pc.invert(had_quantity)).drop_null()):
        raise InputError(f"Only some cells of the items begin with a quantity, such as '2x '. {advice}")
    if _share_with_quantity(texts) > 1 / 2:
        warn(f"Most items keep a quantity in their names, since some cell does not begin with one. {advice}")
    return DecodedValues(texts, same=texts)


def _unescape(quoted: str) -> str:
    with suppress(ValueError):
        return json.loads(quoted).encode().decode()  # Half a surrogate pair fails here.
    try:
        with warnings.catch_warnings(action="ignore"):  # Python warns of an escape that it does not know.
            return ast.literal_eval(quoted).encode().decode()
    except (SyntaxError, ValueError) as error:
        raise InputError(f"The list element {shortened(quoted)} is not valid text in JSON or in Python.") from error
