"""Chooses baskets by a hash, so that the same ones are chosen on every run and from every kind of source."""

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar._arrays import hash_strings
from fpcore.columnar.arrays import over_union, places_in_groups, string_buffers, text_array
from fpcore.columnar.text import plain_text
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets

Hashes = NDArray[np.uint64]


def basket_hashes(baskets: EncodedBaskets, salt: str) -> Hashes:
    """An evenly spread hash of each basket's customer, or else of its key. Those under two salts are independent.

    Where the source has no key, a basket's position would make the hash depend on the input's order. Such a basket
    is hashed by its items instead.
    """
    catalog, customers = baskets.catalog, baskets.catalog.customers
    if catalog.has_keys and catalog.unit == "baskets":
        hashes = key_hashes(baskets, salt)
    else:
        contents = basket_sums(baskets.ranked, mix(value_hashes(catalog.items))[baskets.ranked.rank_items])
        hashes = _combined(salt, [contents, _copy_numbers(baskets, contents)])
    if customers is not None:
        hashes[customers.present] = _combined(salt, [value_hashes(customers.values)])[
            customers.places[customers.present]
        ]
    return hashes


def key_hashes(baskets: EncodedBaskets, salt: str) -> Hashes:
    """A hash of each basket's key, or of its position if it has none."""
    return _combined(salt, [value_hashes(column.values)[column.places] for column in baskets.catalog.keys.values()])


def _combined(salt: str, parts: list[Hashes]) -> Hashes:
    hashes = value_hashes(text_array([salt]))
    for part in parts:
        hashes = mix(hashes + mix(part))
    return hashes


def hashed_share(baskets: EncodedBaskets, share: float, salt: str) -> NDArray[np.bool_]:
    """Marks about this share of the baskets. It keeps each customer whole, and holds all of any smaller share."""
    return basket_hashes(baskets, salt) < share * 2.0**64


def value_hashes(values: pa.Array) -> Hashes:
    """A hash of each value's text. Result files hold these, so they must stay as they are."""
    if not len(values):
        return np.empty(0, np.uint64)
    if pa.types.is_union(values.type):
        return over_union(values, value_hashes)
    return hash_strings(*string_buffers(plain_text(values)))


def basket_sums(ranked: RankedBaskets, by_rank: Hashes) -> Hashes:
    """The sum of each basket's items' hashes, which does not depend on their order."""
    return np.add.reduceat(np.append(by_rank, np.uint64(0))[ranked.paths], ranked.starts[:-1])


def _copy_numbers(baskets: EncodedBaskets, contents: Hashes) -> Hashes:
    """Number the copies of each basket from 0. Otherwise all the copies of a common basket would be chosen together."""
    times = baskets.catalog.times
    # The sort is stable and baskets come segment by segment, so only copies that are alike in every way can swap.
    order = np.argsort(contents, kind="stable") if times is None else np.lexsort((times.micros, contents))
    if (customers := baskets.catalog.customers) is not None:  # Only the guests' numbers are used, so they come first.
        order = order[np.lexsort((customers.present[order], contents[order]))]
    numbers = np.empty(len(order), np.uint64)
    numbers[order] = places_in_groups(contents[order])
    return numbers


def mix(hashes: Hashes) -> Hashes:
    """SplitMix64's finaliser (Steele, Lea and Flood, 2014), which lets every bit of a number affect every other."""
    hashes = (hashes ^ (hashes >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    hashes = (hashes ^ (hashes >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return hashes ^ (hashes >> np.uint64(31))
