"""Encodes baskets that are Python collections of items."""

import time
from collections.abc import Hashable, Iterable, Mapping, Sized
from typing import NoReturn

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow
from fpcore.columnar.codes import recode
from fpcore.columnar.values import is_frame, is_missing, ordered_array
from fpcore.encoding._lists import ListEncoder
from fpcore.encoding.canonical import canonicalize, decode_plain
from fpcore.encoding.grouping import GroupedRows, finish_encoding
from fpcore.errors import ArgumentError, InputError
from fpcore.model import limits
from fpcore.model.catalog import ROW_NUMBER, BasketColumn, Catalog
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import lay_out

Lists = Iterable[Iterable[Hashable]]

#: The room for items that encoding starts with, when nothing is known of the baskets, and the most it starts with.
_FEWEST_CELLS, _MOST_CELLS = 1 << 16, 1 << 26
_SAMPLE_BASKETS = 64
#: Rows of flags that are narrower than this could as well be baskets of the items 0 and 1.
_NARROWEST_ONE_HOT = 3


def read_lists(baskets: Lists) -> EncodedBaskets:
    """Read Python collections of items, once."""
    if is_frame(baskets) or isinstance(baskets, str | bytes | Mapping) or not isinstance(baskets, Iterable):
        raise ArgumentError(
            f"from_lists takes an iterable of baskets, not a {type(baskets).__name__}. "
            "Use from_frame for a data frame, read_file for a path, or .values() for a dict."
        )
    if hasattr(baskets, "nnz"):
        _refuse_one_hot("a sparse matrix")
    encoded = _encode(baskets)
    if _is_one_hot(baskets, encoded):
        _refuse_one_hot("rows of 0 and 1, or of True and False")
    return encoded


def _is_one_hot(baskets: Lists, encoded: EncodedBaskets) -> bool:
    """Whether the baskets are really the rows of a table of flags, which has a column for each item."""
    items = encoded.catalog.items
    if not 0 < len(items) <= 2 or not set(items.to_pylist()) <= {0, 1}:
        return False
    if isinstance(baskets, np.ndarray) and baskets.ndim == 2:
        return baskets.shape[1] > 1
    width, remainder = divmod(encoded.catalog.rows_read, len(encoded))
    if isinstance(baskets, list | tuple) and any(len(row) != width for row in baskets if isinstance(row, Sized)):
        return False
    return len(items) == 2 and len(encoded) > 1 and width >= _NARROWEST_ONE_HOT and not remainder


def _refuse_one_hot(found: str) -> NoReturn:
    raise InputError(
        f"from_lists takes the items of each basket, and was given {found}. For a table with a column for each item, "
        "use from_frame(pandas.DataFrame(table, columns=item_names))."
    )


def _encode(baskets: Lists) -> EncodedBaskets:
    started = time.perf_counter()
    encoder = ListEncoder(is_missing, _expected_cells(baskets))
    paths, starts = encoder.encode(baskets, limits.MAX_ROWS, limits.MAX_BASKETS)
    limits.check_limit(encoder.n_rows, limits.MAX_ROWS, "rows")
    read_seconds = time.perf_counter() - started

    items = canonicalize("item", ordered_array("Items", encoder.items), decode_plain, in_order=True)
    if items.merges:
        paths, starts = _merge_items(paths, starts, items.places)
    n_baskets = len(starts) - 1
    positions = np.arange(n_baskets, dtype=np.int32)
    catalog = Catalog(
        items=items.values,
        keys={ROW_NUMBER: BasketColumn(as_arrow(positions), positions)},
        source="lists",
        rows_read=encoder.n_rows,
        equalities={"item": items.equality},
    )
    rows_with_item = len(paths) - len(starts)
    return finish_encoding(
        GroupedRows(paths, starts, no_basket=0, no_item=encoder.n_rows - rows_with_item),
        np.array([0, n_baskets], np.int64),
        None if items.merges else items.places,
        catalog,
        started=started,
        read_seconds=read_seconds,
    )


def _expected_cells(baskets: Lists) -> int:
    """A generous guess at the length of the paths, since growing them costs a copy.

    It goes by a sample's median size, which one huge basket cannot move.
    """
    if not isinstance(baskets, list):
        return _FEWEST_CELLS
    sizes = [len(basket) for basket in baskets[:: 1 + len(baskets) // _SAMPLE_BASKETS] if isinstance(basket, list)]
    return min(len(baskets) * 2 * (1 + sorted(sizes)[(len(sizes) - 1) // 2]), _MOST_CELLS) if sizes else _FEWEST_CELLS


def _merge_items(paths: Codes, starts: NDArray[np.uint32], places: Codes | None) -> tuple[Codes, NDArray[np.uint32]]:
    """Give raw items their canonical codes, and take out those that turned out to be missing."""
    codes = recode(paths, places)
    present = codes >= 0
    _, new_starts = lay_out(np.add.reduceat(present, starts[:-1], dtype=np.uint32))
    return codes[present | (paths < 0)], new_starts
