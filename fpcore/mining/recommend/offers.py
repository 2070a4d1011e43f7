"""Reads a mined table's rows as offers: "to a cart that holds these items, suggest that one"."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, as_doubles, as_numpy, group_of_each, is_list, list_offsets
from fpcore.errors import ArgumentError
from fpcore.mining.recommend.numbering import ItemNumbers
from fpcore.model.measures import DEFINITIONS, Counts, comparable
from fpcore.model.mined import MinedTable
from fpcore.model.mined_items import MinedItems
from fpcore.model.schema import Role
from fpcore.model.top import check_rank_by

#: The measures that a recommendation from pairs or rules shows, besides the one that it is ranked by.
SHOWN_MEASURES = ("support_count", "confidence", "lift")
#: A sum of p-values means nothing. The other two may be infinite, which would drown every other score in a sum.
NEVER_SUMMED = ("p_value", "conviction", "odds_ratio")


@dataclass(frozen=True)
class Offers:
    """Parallel arrays, with an entry for each offer. Items go by their `ItemNumbers`."""

    triggers: Codes
    items: Codes
    #: The columns that a recommendation shows of its best offer.
    measures: Mapping[str, NDArray]
    #: Sort keys that put the best offer first.
    order_keys: tuple[NDArray, ...]
    #: The measure whose values are added up over a cart. If it is None, only an item's best offer counts.
    summed: str | None = None
    is_filled: NDArray[np.bool_] | None = None
    #: For rules, each offer's rule, and those rules' left sides as `conditions[condition_starts[i]:...]`.
    rules: Codes | None = None
    condition_starts: NDArray[np.int64] = field(default_factory=lambda: np.zeros(1, np.int64))
    conditions: Codes = field(default_factory=lambda: np.zeros(0, np.int32))


def read_offers(mined: MinedTable, mined_items: MinedItems, numbers: ItemNumbers, rank_by: str | None) -> Offers:
    rows = mined.rows
    segments = mined_items.find_segments({name: rows[name].combine_chunks() for name in mined.schema.by}, len(rows), {})
    lefts, rights = (rows[name].combine_chunks() for name in mined.schema.names(Role.ITEM))
    if is_list(lefts.type):
        return _of_rules(mined, numbers, segments, lefts, rights, _checked(mined, rank_by))
    triggers, items = numbers.of_rows(segments, lefts), numbers.of_rows(segments, rights)
    if (is_filled := mined.filled()) is None:
        return _of_pairs(mined, triggers, items, _checked(mined, rank_by))
    if rank_by not in (None, "score"):
        raise ArgumentError(
            f"Partners are recommended by their score, not by {rank_by!r}. Pass rank_by= to partners()."
        )
    return _of_partners(mined, triggers, items, is_filled)


def _checked(mined: MinedTable, rank_by: str | None) -> str:
    return check_rank_by(mined.schema, rank_by or "confidence")


def _numbers(mined: MinedTable, name: str) -> NDArray:
    """A column's values. NumPy has no decimals, so those stay as their bytes."""
    column = mined.rows[name].combine_chunks()
    if pa.types.is_decimal(column.type):
        return as_numpy(column, f"V{column.type.byte_width}")
    return as_numpy(column, np.int64 if pa.types.is_integer(column.type) else np.float64)


def _best_first(rank_by: str, values: NDArray, counts: NDArray) -> tuple[NDArray, NDArray]:
    """Integer sort keys for the best value first, and then the highest count."""
    return ~np.unique(comparable(rank_by, values), return_inverse=True)[1], ~counts


def _ranked_by(
    mined: MinedTable, triggers: Codes, items: Codes, measures: Mapping[str, NDArray], rank_by: str
) -> Offers:
    values = as_doubles(as_arrow(measures[rank_by], mined.rows[rank_by].type))
    return Offers(triggers, items, measures, _best_first(rank_by, values, measures["support_count"]))


def _of_pairs(mined: MinedTable, lefts: Codes, rights: Codes, rank_by: str) -> Offers:
    measures = {name: _numbers(mined, name) for name in (*SHOWN_MEASURES, rank_by)}
    if mined.schema.is_directed:
        return _ranked_by(mined, lefts, rights, measures, rank_by)

    # Each row stands for the opposite direction too, if that is confident enough.
    if rank_by not in DEFINITIONS:
        raise ArgumentError(f"To recommend by {rank_by!r}, mine the pairs with directed=True.")
    both = measures["support_count"]
    # This total is exact, because the support is the nearest double to a ratio of integers below 2**31.
    totals = np.rint(both / _numbers(mined, "support")).astype(np.int64)
    turned = Counts(both, _numbers(mined, "right_count"), _numbers(mined, "left_count"), totals)
    kept = DEFINITIONS["confidence"](turned) >= float(mined.run.arguments.get("min_confidence", 0))
    measures = {name: np.append(values, DEFINITIONS[name](turned)[kept]) for name, values in measures.items()}
    return _ranked_by(mined, np.append(lefts, rights[kept]), np.append(rights, lefts[kept]), measures, rank_by)


def _of_rules(
    mined: MinedTable, numbers: ItemNumbers, segments: Codes, lefts: pa.Array, rights: pa.Array, rank_by: str
) -> Offers:
    """A rule offers each item on its right. Its trigger is its rarest left item, which the fewest carts hold."""
    left_starts, right_sizes = list_offsets(lefts).astype(np.int64), np.diff(list_offsets(rights))
    conditions = numbers.of_rows(np.repeat(segments, np.diff(left_starts)), lefts.flatten())
    rules = group_of_each(right_sizes)
    triggers = np.maximum.reduceat(conditions, left_starts[:-1])[rules]
    measures = {name: _numbers(mined, name)[rules] for name in (*SHOWN_MEASURES, rank_by)}
    offers = _ranked_by(mined, triggers, numbers.of_rows(segments[rules], rights.flatten()), measures, rank_by)
    return replace(offers, rules=rules, condition_starts=left_starts, conditions=conditions)


def _of_partners(mined: MinedTable, lefts: Codes, rights: Codes, is_filled: NDArray[np.bool_]) -> Offers:
    scores, measure = _numbers(mined, "score"), mined.schema["score"].measure_name
    if measure not in NEVER_SUMMED:
        return Offers(
            lefts, rights, {"score": scores}, order_keys=(_numbers(mined, "rank"),), summed="score", is_filled=is_filled
        )
    by_score, by_count = _best_first(measure, scores, _numbers(mined, "support_count"))
    keys = is_filled.view(np.uint8), by_score, np.where(is_filled, 0, by_count), rights
    return Offers(lefts, rights, {"score": scores}, order_keys=keys, is_filled=is_filled)
