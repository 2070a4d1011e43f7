"""Checks the pairs that a user pins and blocks, and finds their items."""

import numpy as np

from fpcore.columnar.arrays import as_arrow
from fpcore.columnar.values import NamedPairs
from fpcore.errors import ArgumentError
from fpcore.model.catalog import Catalog
from fpcore.model.names import warn_of_misses
from fpcore.model.pair_filter import ItemPairs


def pins_and_blocks(
    catalog: Catalog, pin: NamedPairs | None, block: NamedPairs | None, n: int
) -> tuple[ItemPairs, ItemPairs]:
    pins, blocks = _find_pairs(catalog, "pin", pin), _find_pairs(catalog, "block", block)

    def shown(place: int) -> str:
        return repr(tuple(catalog.items[side[place]].as_py() for side in (pins.lefts, pins.rights)))

    if len(in_both := np.flatnonzero(np.isin(pins.keys(), blocks.keys()))):
        raise ArgumentError(f"The pair {shown(in_both[0])} is in both pin= and block=. Take it out of one.")
    if len(to_itself := np.flatnonzero(pins.lefts == pins.rights)):
        raise ArgumentError(f"pin= has the pair {shown(to_itself[0])}, but no item is its own partner. Take it out.")
    counts = np.bincount(pins.lefts, minlength=1)
    if counts.max() > n:
        raise ArgumentError(
            f"pin= gives {catalog.items[counts.argmax()].as_py()!r} {counts.max():,} partners, but a list has only "
            f"n={n:,}. Pin fewer, or ask for longer lists."
        )
    return pins, blocks


def _find_pairs(catalog: Catalog, argument: str, named: NamedPairs | None) -> ItemPairs:
    """The distinct pairs whose items both match. An excluded item matches nothing."""
    if named is None:
        return ItemPairs()
    codes = catalog.find_products(argument, named.items)
    is_excluded = catalog.mark_excluded()
    is_missed = np.append(is_excluded, True)[codes]
    if len(catalog.items) and is_missed.any():
        others = as_arrow(np.flatnonzero(~is_excluded))
        labels = None if catalog.labels is None else catalog.labels.take(others)
        warn_of_misses(argument, named.items, is_missed, "item", catalog.items.take(others), labels)
    left_is_missed, right_is_missed = is_missed.reshape(2, -1)
    pairs = ItemPairs(*codes.reshape(2, -1)).only(~(left_is_missed | right_is_missed))
    return pairs.only(np.sort(np.unique(pairs.keys(), return_index=True)[1]))
