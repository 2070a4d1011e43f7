"""Cuts a mined table down to what a file of it may tell, since files are sent on to other people."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, marks_of, renumbered, starts_of
from fpcore.columnar.equality import Equality, find
from fpcore.model.mined import MinedTable, Run
from fpcore.model.mined_items import MinedItems, VariantHashes
from fpcore.model.pair_filter import ItemPairs, PairFilter
from fpcore.model.schema import Column

#: The arguments whose values are items.
ITEM_ARGUMENTS = ("left_only", "right_only", "containing", "starts_with", "ends_with")


def source_name(run: Run) -> str:
    """The source without its folders. If it is a folder itself, its name ends in a slash."""
    name = re.split(r"[/\\]", run.source)[-1]
    return re.sub(r"^(?=$| and )", "a folder", name)


def shared_run(mined: MinedTable) -> Run:
    """The run with no folder. A list that names an item which the rows do not have is given by its length."""

    def shared(name: str, value: Any) -> Any:
        is_hidden = name in ITEM_ARGUMENTS and isinstance(value, list) and (find(value, mined.distinct_items) < 0).any()
        return f"{len(value)} items" if is_hidden else value

    arguments = {name: shared(name, value) for name, value in mined.run.arguments.items()}
    return replace(mined.run, source=source_name(mined.run), arguments=arguments)


def shared_column(column: Column) -> Column:
    """The column without a type that spells out all its values, as an enum's does."""
    return replace(column, sql_type=None) if column.sql_type and "'" in column.sql_type.name else column


def shared_items(mined: MinedTable, whole: MinedItems) -> MinedItems:
    """What `recommend` and `evaluate` need, in the segments that have rows.

    It names the items in the rows, and the best sellers that may fill a list. The rest need only be recognised.
    """
    has_rows = np.ones(whole.n_segments, np.bool_)
    if whole.segments:
        by = {name: mined.rows[name].combine_chunks() for name in whole.segments}
        has_rows = marks_of(whole.find_segments(by, len(mined), {}), whole.n_segments)
    kept_ranks, allowed = has_rows[whole.rank_segments], whole.allowed
    sold = whole.rank_items[kept_ranks]
    is_named = marks_of(find(mined.distinct_items, whole.items), whole.n_codes)
    is_kept = marks_of(sold, whole.n_codes)
    if whole.fills:
        is_named[sold[allowed.rights_among(sold)]] = True
        if allowed.category_rule is not None:
            is_kept |= _is_unsold_with_category(whole)
    blocks = allowed.blocks.only(is_named[allowed.blocks.rights])
    is_kept[blocks.lefts] = True
    if whole.variants is not None:
        is_kept[whole.variants.parents] = True

    named, unnamed = np.flatnonzero(is_named), np.flatnonzero(is_kept & ~is_named)
    hashes = np.append(whole.hashes_of(whole.items), whole.unnamed)[unnamed]
    old_codes = np.append(named, unnamed[np.argsort(hashes, kind="stable")]).astype(np.int32)
    new_codes = np.full(whole.n_codes, -1, np.int32)
    new_codes[old_codes] = np.arange(len(old_codes))
    items = whole.items.take(as_arrow(named))
    segments = {name: values.take(as_arrow(np.flatnonzero(has_rows))) for name, values in whole.segments.items()}
    categories = None if allowed.categories is None else allowed.categories_of(old_codes)
    if categories is not None and allowed.category_rule is None:  # A cap needs only those of the items on offer.
        categories[len(named) :] = -1
    sales = whole.sales and whole.sales.sampled()
    if sales and sales.recent_ranks is not None:
        sales = replace(sales, recent_ranks=renumbered(kept_ranks)[sales.recent_ranks[kept_ranks]])
    return MinedItems(
        items=items,
        rank_items=new_codes[sold],
        segment_ranks=starts_of(np.diff(whole.segment_ranks)[has_rows]),
        labels=None if whole.labels is None else whole.labels.take(as_arrow(named)),
        unnamed=np.sort(hashes),
        variants=whole.variants and VariantHashes(whole.variants.hashes, new_codes[whole.variants.parents]),
        segments=segments,
        equality=_for_only(items, whole.equality),
        segment_equalities={name: _for_only(segments[name], each) for name, each in whole.segment_equalities.items()},
        allowed=PairFilter(
            may_be_right=None if allowed.may_be_right is None else allowed.rights_among(old_codes),
            category_rule=allowed.category_rule,
            categories=categories,
            blocks=ItemPairs(new_codes[blocks.lefts], new_codes[blocks.rights]),
            max_per_category=allowed.max_per_category,
        ),
        fills=whole.fills,
        knows_best_sellers=whole.knows_best_sellers,
        origin=sales,
    )


def _is_unsold_with_category(whole: MinedItems) -> NDArray[np.bool_]:
    """Marks the items that no segment sold, and whose category limits what fills a cart of them."""
    codes: Codes = np.arange(whole.n_codes, dtype=np.int32)
    marks = (whole.allowed.categories_of(codes) >= 0) & ~marks_of(whole.rank_items, whole.n_codes)
    if whole.excluded is not None:
        marks &= ~marks_of(whole.find_items(whole.excluded), whole.n_codes)
    return marks


def _for_only(values: pa.Array, equality: Equality) -> Equality:
    """The equality with only the other spellings of these values."""
    if not equality.spellings:
        return equality
    kept = set(values.to_pylist())
    return replace(equality, spellings={other: shown for other, shown in equality.spellings.items() if shown in kept})
