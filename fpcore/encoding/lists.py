"""Baskets from Python lists."""

import time
from array import array
from collections.abc import Hashable, Iterable, Mapping

import numpy as np
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow
from fpcore.columnar.codes import recode
from fpcore.columnar.values import is_missing, ordered_array
from fpcore.encoding._lists import ListEncoder
from fpcore.encoding.canonical import Decoder, canonicalize, decode_plain
from fpcore.errors import ArgumentError
from fpcore.model import limits
from fpcore.model.catalog import ROW_NUMBER, Catalog, KeyColumn, dropped_rows
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, lay_out


def read_lists(baskets: Iterable[Iterable[Hashable]]) -> EncodedBaskets:
    """Read Python collections of items, once."""
    if hasattr(baskets, "columns") or isinstance(baskets, str | bytes | Mapping) or not isinstance(baskets, Iterable):
        raise ArgumentError(
            f"from_lists takes an iterable of baskets, not a {type(baskets).__name__}. "
            "Use from_frame for a data frame, read_file for a path, or .values() for a dict."
        )
    return encode_baskets(baskets, "lists", decode_plain)


def encode_baskets(
    baskets: Iterable[Iterable[Hashable]], source: str, decode: Decoder, keys: "array[int] | None" = None
) -> EncodedBaskets:
    """`keys` may be filled as `baskets` is read. Without it, they are the positions."""
    started = time.perf_counter()
    encoder = ListEncoder(is_missing, _expected_cells(baskets))
    paths, starts = encoder.encode(baskets, limits.MAX_ROWS, limits.MAX_BASKETS)
    n_baskets, rows_read = len(starts) - 1, encoder.n_rows
    limits.check_limit(rows_read, limits.MAX_ROWS, "rows")
    read = time.perf_counter()

    items = canonicalize("item", ordered_array("Items", encoder.items), decode, in_order=True)
    if items.merges:
        paths, starts = _merge_items(paths, starts, items.places)
    ranked = RankedBaskets.of(paths, starts, [0, n_baskets], len(items.values), None if items.merges else items.places)
    positions = np.arange(n_baskets, dtype=np.int32)
    catalog = Catalog(
        items=items.values,
        keys={ROW_NUMBER: KeyColumn(as_arrow(positions if keys is None else np.asarray(keys)), positions)},
        source=source,
        rows_read=rows_read,
        dropped=dropped_rows(0, rows_read - (len(paths) - len(starts)), len(paths) - len(ranked.paths)),
        seconds={"read": read - started, "encode": time.perf_counter() - read},
    )
    return EncodedBaskets(ranked, catalog)


def _expected_cells(baskets: Iterable[Iterable[Hashable]]) -> int:
    """A generous guess from a sample. Memory that is never written costs nothing, and growing costs a copy."""
    if not isinstance(baskets, list) or not baskets:
        return 1 << 16
    sample = [len(basket) for basket in baskets[:: 1 + len(baskets) // 64] if isinstance(basket, list)]
    return min(len(baskets) * (2 + 3 * sum(sample) // (2 * len(sample) + 1)), 1 << 28)


def _merge_items(paths: Codes, starts: NDArray[np.uint32], places: Codes | None) -> tuple[Codes, NDArray[np.uint32]]:
    """Give raw items their settled codes, and take out those that turned out to be missing."""
    settled = recode(paths, places)
    present = settled >= 0
    return settled[present | (paths < 0)], lay_out(np.add.reduceat(present, starts[:-1], dtype=np.uint32))[1]
