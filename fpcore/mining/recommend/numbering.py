"""Numbers the items of a mined table, and finds the items of other baskets among them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, is_text
from fpcore.columnar.codes import ColumnCodes, TupleCodes, recode
from fpcore.columnar.equality import EXACT, find, places_in
from fpcore.errors import ArgumentError, InputError
from fpcore.model.assortment import Assortment
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.lookup import SegmentLookup


class Carts(NamedTuple):
    """Baskets in an index's terms, laid out as `RankedBaskets.paths` is. What the index does not know is -1."""

    items: Codes
    starts: NDArray[np.uint32]
    #: Each basket's segment in the mined table.
    segments: Codes


class ItemNumbers:
    """Gives each item a number in each segment: its rank if it was sold there, and otherwise one after all ranks."""

    def __init__(self, assortment: Assortment) -> None:
        self._assortment = assortment
        self._codes = ColumnCodes("item")
        self._codes.encode(assortment.items)
        self._numbers = TupleCodes(2)
        self._numbers.encode([assortment.rank_segments, assortment.rank_items])

    def of_rows(self, segments: Codes, items: pa.Array) -> Codes:
        """Number items of the mined table itself. Nothing may be looked up until all of those have been numbered."""
        return self._numbers.encode([segments, self._codes.encode(items)])

    @cached_property
    def _segments_and_codes(self) -> list[Codes]:
        return self._numbers.distinct()

    @property
    def segments(self) -> Codes:
        """Each number's segment."""
        return self._segments_and_codes[0]

    @property
    def codes(self) -> Codes:
        """Each number's item code."""
        return self._segments_and_codes[1]

    def look_up(self, segments: NDArray, codes: NDArray) -> Codes:
        """The number of each item code in its segment, or -1 if it has none or either of them is -1."""
        return self._lookup.places_of(segments, codes)

    @cached_property
    def _lookup(self) -> SegmentLookup:
        return SegmentLookup(self.segments, self.codes)

    def codes_of_cart(self, cart: list[Any]) -> list[int]:
        """The code of each item that a user listed, or -1."""
        items, equality = self._assortment.items, self._assortment.equality
        usual_type = str if is_text(items.type) else int if pa.types.is_integer(items.type) else None
        if all(type(item) is usual_type for item in cart):
            codes = [self._code_by_value.get(item, -1) for item in cart]
            if equality == EXACT or -1 not in codes:
                return codes
        return places_in("cart", cart, items, equality).tolist()

    @cached_property
    def _code_by_value(self) -> dict[Any, int]:
        """A search in Arrow would hash all the items again for each cart."""
        return {item: code for code, item in enumerate(self._assortment.items.to_pylist())}

    def locate(self, baskets: EncodedBaskets, what: str) -> Carts:
        """Restate other baskets in these numbers. `what` says in an error what the baskets are."""
        assortment, ranked = self._assortment, baskets.ranked
        if missing := [name for name in assortment.segments if name not in baskets.catalog.segments]:
            raise ArgumentError(
                f"The result was mined by {missing[0]!r}, so read the {what} with by={missing[0]!r} too."
            )
        segments = find_segments(assortment, baskets.catalog.segments, len(ranked.totals))
        codes = find(baskets.catalog.items, assortment.items, assortment.equality)
        numbers = self.look_up(segments[ranked.rank_segments], codes[ranked.rank_items])
        if len(numbers) and len(assortment.rank_items) and (numbers < 0).all():
            raise InputError(self._no_match(baskets, what, has_known_items=bool((codes >= 0).any())))
        return Carts(recode(ranked.paths, numbers), ranked.starts, np.repeat(segments, ranked.totals))

    def _no_match(self, baskets: EncodedBaskets, what: str, *, has_known_items: bool) -> str:
        if has_known_items and self._assortment.segments:
            return f"No item of the {what} was mined in the same segment. Check their by= columns."
        theirs = baskets.catalog.items[int(baskets.ranked.rank_items[0])].as_py()
        ours = self._assortment.items[int(self._assortment.rank_items[0])].as_py()
        return (
            f"No item of the {what} is among the mined items: they hold items such as {theirs!r}, "
            f"and the result has items such as {ours!r}. Check their item= column."
        )


def find_segments(assortment: Assortment, columns: Mapping[str, pa.Array], n_rows: int) -> Codes:
    """For rows that have the assortment's `by` columns, each one's segment, or -1 if it was not mined."""
    if not assortment.segments:
        return np.zeros(n_rows, np.int32)
    mined, given = [], []
    for name, values in assortment.segments.items():
        mined.append(find(values, values))
        given.append(find(columns[name], values))
    # A constant column comes first, so that even one `by` column is numbered in the segments' own order.
    tuples = TupleCodes(len(mined) + 1)
    tuples.encode([np.zeros(assortment.n_segments, np.int32), *mined])
    segments = tuples.encode([np.zeros(n_rows, np.int32), *given])
    return np.where(segments < assortment.n_segments, segments, np.int32(-1))
