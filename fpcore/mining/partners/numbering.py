"""Numbers the items of a mined table, and finds the items of other baskets among them."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, is_text
from fpcore.columnar.codes import ColumnCodes, TupleCodes, recode
from fpcore.columnar.equality import check_type
from fpcore.columnar.values import Named
from fpcore.errors import ArgumentError, InputError
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.mined_items import MinedItems
from fpcore.model.names import warn_of_misses
from fpcore.model.ranked import SegmentLookup


class Carts(NamedTuple):
    """Baskets in an index's terms, laid out as `RankedBaskets.paths` is. What the index does not know is -1."""

    items: Codes
    starts: NDArray[np.uint32]
    #: Each basket's segment in the mined table.
    segments: Codes

    def sizes(self) -> NDArray[np.int64]:
        return np.diff(self.starts).astype(np.int64) - 1


class ItemNumbers:
    """Gives each item a number in each segment: its rank if it was sold there, and otherwise one after all ranks.

    A cart may hold an item that has a category but no number. Its category still limits what fills that cart, so each
    category has a number too, which stands in for such items. Its code comes after all the items'.
    """

    def __init__(self, mined_items: MinedItems) -> None:
        self._mined_items = mined_items
        self._codes = ColumnCodes("item")
        self._codes.encode(mined_items.items)
        self._numbers = TupleCodes(2)
        self._numbers.encode([mined_items.rank_segments, mined_items.rank_items])
        self._has_stand_ins = mined_items.fills and mined_items.allowed.category_rule is not None
        if self._has_stand_ins:
            stand_ins = self._stand_ins(mined_items.rank_items)
            self._numbers.encode([mined_items.rank_segments[stand_ins >= 0], stand_ins[stand_ins >= 0]])
        # An item blocks others in a cart of any segment, even one that never sold it.
        blockers = np.unique(mined_items.allowed.blocks.lefts)
        segments = np.arange(mined_items.n_segments, dtype=np.int32)
        self._numbers.encode([np.repeat(segments, len(blockers)), np.tile(blockers, len(segments))])

    def _stand_ins(self, codes: Codes) -> Codes:
        categories = recode(codes, self._mined_items.allowed.categories)
        return np.where(categories < 0, np.int32(-1), categories + self._mined_items.n_codes)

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

    def categories(self) -> Codes:
        """Each number's category code, or -1."""
        categories, is_item = self.codes - self._mined_items.n_codes, self.codes < self._mined_items.n_codes
        categories[is_item] = self._mined_items.allowed.categories_of(self.codes[is_item])
        return categories

    def look_up(self, segments: NDArray, codes: Codes) -> Codes:
        """The number of each item code in its segment, or -1 if it has none or either of them is -1."""
        numbers = self.own_numbers(segments, codes)
        if not self._has_stand_ins:
            return numbers
        return np.where(numbers < 0, self._lookup.places_of(segments, self._stand_ins(codes)), numbers)

    def own_numbers(self, segments: NDArray, codes: Codes) -> Codes:
        """Like `look_up`, but no category stands in for an item."""
        return self._lookup.places_of(segments, codes)

    @cached_property
    def _lookup(self) -> SegmentLookup:
        return SegmentLookup(self.segments, self.codes)

    def codes_of_cart(self, cart: list[Any]) -> Codes:
        """The code of each item that a user listed. It is -1, with a warning, for one that is unknown."""
        mined = self._mined_items
        usual_type = str if is_text(mined.items.type) else int if pa.types.is_integer(mined.items.type) else None
        codes = np.array(
            [self._code_by_value.get(item, -1) if type(item) is usual_type else -1 for item in cart], np.int32
        )
        for search in (mined.find_unnamed, mined.find_items):  # The second takes time in the number of items.
            if (codes < 0).any():
                codes = np.where(codes < 0, search(cart), codes)
        if (codes < 0).all():
            check_type("cart", cart, mined.items)
        self._warn_of_unknown("cart", cart, codes < 0)
        return codes

    def _warn_of_unknown(self, argument: str, items: Named, is_unknown: NDArray[np.bool_]) -> None:
        mined = self._mined_items
        if mined.n_codes and is_unknown.any():
            # A search for near misses takes far longer than a cart does, so it is for a cart with nothing right.
            candidates = mined.items if is_unknown.all() else mined.items[:0]
            warn_of_misses(argument, items, is_unknown, "mined item", candidates, mined.labels)

    @cached_property
    def _code_by_value(self) -> dict[Any, int]:
        """A search in Arrow would hash all the items again for each cart."""
        return {item: code for code, item in enumerate(self._mined_items.items.to_pylist())}

    def locate(self, baskets: EncodedBaskets, what: str, *, warns: bool) -> tuple[Carts, Codes]:
        """Restate other baskets in these numbers, and give the number of each of their ranks.

        `what` says in an error what the baskets are.
        """
        mined, ranked, catalog = self._mined_items, baskets.ranked, baskets.catalog
        if missing := [name for name in mined.segments if name not in catalog.segments]:
            raise ArgumentError(
                f"The result was mined by {missing[0]!r}, so read the {what} with by={missing[0]!r} too."
            )
        segments = mined.find_segments(catalog.segments, len(ranked.totals), catalog.equalities)
        codes = mined.find_items(catalog.items, catalog.item_equality)
        numbers = self.look_up(segments[ranked.rank_segments], codes[ranked.rank_items])
        if len(numbers) and len(mined.rank_items) and (numbers < 0).all():
            raise InputError(self._no_match(baskets, what, has_known_items=bool((codes >= 0).any())))
        if warns:
            self._warn_of_unknown(what, catalog.items, (codes < 0) & (baskets.item_counts > 0))
        return Carts(recode(ranked.paths, numbers), ranked.starts, np.repeat(segments, ranked.totals)), numbers

    def _no_match(self, baskets: EncodedBaskets, what: str, *, has_known_items: bool) -> str:
        mined = self._mined_items
        if has_known_items and mined.segments:
            return f"No item of the {what} was mined in the same segment. Check their by= columns."
        theirs = baskets.catalog.items[int(baskets.ranked.rank_items[0])].as_py()
        named = mined.rank_items[mined.rank_items < len(mined.items)]
        ours = f", and the result has items such as {mined.items[int(named[0])].as_py()!r}" if len(named) else ""
        return (
            f"No item of the {what} is among the mined items: they hold items such as {theirs!r}{ours}. "
            "Check their item= column."
        )
