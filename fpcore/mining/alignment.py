"""Gives two sets of baskets, which may have been read from different sources, the same item codes and segments."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from fpcore.columnar._arrays import take_runs
from fpcore.columnar.arrays import Codes, as_arrow, inverse, starts_of, take_or_null
from fpcore.columnar.codes import ColumnCodes
from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import Equality, JoinedValues, join_values
from fpcore.columnar.ordering import order_by, sort_order
from fpcore.errors import ArgumentError, InputError
from fpcore.model.catalog import Catalog
from fpcore.model.columns import SqlType
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.ranked import RankedBaskets, lay_out


def align(now: EncodedBaskets, before: EncodedBaskets) -> tuple[EncodedBaskets, EncodedBaskets]:
    """Both baskets with one list of items and one of segments, which each has in its catalog."""
    if now.catalog.segments.keys() != before.catalog.segments.keys():
        names = [", ".join(baskets.catalog.segments) or "none" for baskets in (now, before)]
        raise ArgumentError(f"compare needs the same by= columns on both sides, not {names[0]} and {names[1]}.")
    if not (now.n_items and before.n_items):
        raise InputError(
            f"The {'earlier' if now.n_items else 'later'} baskets hold no item, so nothing can be compared."
        )
    items = _join(now.catalog.items, before.catalog.items, now.catalog.item_equality | before.catalog.item_equality)
    if not np.isin(items.ours[now.item_counts > 0], items.theirs[before.item_counts > 0]).any():
        examples = [baskets.catalog.items[int(baskets.ranked.rank_items[0])].as_py() for baskets in (now, before)]
        raise InputError(
            f"The two sets of baskets share no item: one has items like {examples[0]!r}, and the other like "
            f"{examples[1]!r}. Read the same item column for both."
        )
    segments, now_segments, before_segments = _join_segments(now.catalog, before.catalog)
    n_segments = 1 + int(max(now_segments.max(), before_segments.max()))
    labels = _labels(now.catalog, before.catalog, items)
    sql_types = _unchanged_types(now.catalog, items.values, segments)

    def aligned(baskets: EncodedBaskets, new_codes: Codes, new_segments: Codes) -> EncodedBaskets:
        # Categories and amounts play no part in a comparison, so they need not follow the items.
        catalog = replace(baskets.catalog, items=items.values, labels=labels, categories=None, known=None)
        catalog = replace(catalog, segments=segments, sql_types=sql_types)
        return _in_segments(replace(baskets, amounts=None).recoded(new_codes, catalog), new_segments, n_segments)

    return aligned(now, items.ours, now_segments), aligned(before, items.theirs, before_segments)


def _join(ours: pa.Array, theirs: pa.Array, equality: Equality) -> JoinedValues:
    """Join two lists of distinct values in our type, or as text if that cannot hold all of theirs."""
    converted = convert(theirs, ours.type)
    if not converted.null_count:
        return join_values(ours, converted, equality)
    ours = convert(ours, pa.large_string())
    order = sort_order(ours)
    joined = join_values(ours.take(as_arrow(order)), convert(theirs, pa.large_string()), equality)
    return replace(joined, ours=joined.ours[inverse(order)])


def _labels(now: Catalog, before: Catalog, items: JoinedValues) -> pa.Array | None:
    """Each item's later label, or else its earlier one."""
    sides = now.with_items(items.values, items.ours), before.with_items(items.values, items.theirs)
    columns = [catalog.labels for catalog in sides if catalog.labels is not None]
    if len(columns) < 2:
        return next(iter(columns), None)
    later, earlier = columns
    return later.fill_null(convert(earlier, later.type))


def _unchanged_types(catalog: Catalog, items: pa.Array, segments: Mapping[str, pa.Array]) -> dict[str, SqlType]:
    """The source's column types, bar those of the columns that had to become text."""
    old, new = {catalog.item_column: catalog.items, **catalog.segments}, {catalog.item_column: items, **segments}
    return {name: type for name, type in catalog.sql_types.items() if name in old and old[name].type == new[name].type}


def _join_segments(now: Catalog, before: Catalog) -> tuple[dict[str, pa.Array], Codes, Codes]:
    """Each `by` column's value in each segment that either has, and the new numbers of each side's segments."""
    if not now.segments:
        return {}, np.zeros(1, np.int32), np.zeros(1, np.int32)
    values, columns = {}, []
    n_now = len(next(iter(now.segments.values())))
    for name, ours in now.segments.items():
        column = ColumnCodes(name)
        codes = column.encode(ours)
        order = sort_order(distinct := column.distinct())
        joined = _join(
            distinct.take(as_arrow(order)), before.segments[name], now.equality(name) | before.equality(name)
        )
        values[name] = joined.values
        columns.append(np.concatenate([joined.ours[inverse(order)[codes]], joined.theirs]))
    rows, numbers = np.unique(np.column_stack(columns), axis=0, return_inverse=True)
    segments = {name: take_or_null(values[name], rows[:, place]) for place, name in enumerate(values)}
    now_numbers, before_numbers = np.split(numbers.ravel().astype(np.int32), [n_now])
    return segments, now_numbers, before_numbers


def _in_segments(baskets: EncodedBaskets, new_segments: Codes, n_segments: int) -> EncodedBaskets:
    """The baskets with each segment under its new number. The segments that they lack are there, and empty."""
    ranked = baskets.ranked
    if (np.diff(new_segments) > 0).all():
        places = np.searchsorted(new_segments, np.arange(n_segments + 1))
        ranked = replace(
            ranked, segment_baskets=ranked.segment_baskets[places], segment_ranks=ranked.segment_ranks[places]
        )
        return replace(baskets, ranked=ranked)
    # The two sources order or tell apart the segments differently, so the baskets must move.
    segments = new_segments[ranked.basket_segments]
    order = order_by(segments)
    paths, starts = lay_out(ranked.sizes()[order])
    _, paths[1:] = take_runs(ranked.starts.astype(np.int64), ranked.cell_items(), order.astype(np.int32))
    segment_baskets = starts_of(np.bincount(segments, minlength=n_segments))
    ranked = RankedBaskets.of(paths, starts, segment_baskets, len(baskets.catalog.items))
    return EncodedBaskets(ranked, baskets.catalog.of_baskets(order))
