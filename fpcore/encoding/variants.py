"""Makes each variant, such as a size or a colour, into its parent product."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fpcore.columnar.arrays import Codes, as_arrow, is_text, marks_of, renumbered, take_or_null, value_of_each
from fpcore.columnar.codes import recode
from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import EXACT, join_values
from fpcore.columnar.ordering import best_of_each, distinct_rows
from fpcore.columnar.text import plain_text
from fpcore.columnar.values import as_array, mapping_columns
from fpcore.errors import InputError
from fpcore.model.catalog import Catalog, Variants
from fpcore.model.encoded import EncodedBaskets
from fpcore.model.names import warn_of_misses

_USAGE = "roll_up takes a mapping or a frame of (item, parent) or (item, parent, label)"


def roll_up(baskets: EncodedBaskets, given: Any) -> EncodedBaskets:
    """The baskets with each variant replaced by its parent. An item whose parent is missing, or is itself, stays."""
    named_items, named_parents, *named_labels = mapping_columns(_USAGE, given, baskets.catalog.item_column, most=3)
    parents = as_array("Parents", named_parents)
    if convert(parents, baskets.catalog.items.type).null_count > parents.null_count:
        baskets = _with_text_items(baskets)
    before = baskets.catalog
    is_unknown = before.find_products("parents", named_items) < 0
    if len(before.items) and is_unknown.all():  # A list of products normally names some that were never sold.
        warn_of_misses("parents", named_items, is_unknown, "item", before.items, before.labels)
    items, parents = convert(named_items, before.items.type), convert(parents, before.items.type)
    baskets = baskets.with_items(pa.concat_arrays([items, parents]))

    catalog = baskets.catalog
    item_codes, parent_codes = catalog.find_items(items), catalog.find_items(parents)
    catalog = replace(catalog, variants=_variants(catalog, _one_parent_each(catalog, item_codes, parent_codes)))
    if is_text(catalog.items.type):  # A parent may not fit the item column's length, or be one of its enum's values.
        catalog = _without_item_type(catalog)
    if named_labels:
        catalog = _with_labels(catalog, parent_codes, as_array("Labels", named_labels[0]))
    return merge_variants(replace(baskets, catalog=catalog))


def merge_variants(baskets: EncodedBaskets) -> EncodedBaskets:
    """Take the catalog's variants out of its items. Their parents get their lines, their category and their label."""
    catalog = baskets.catalog
    if catalog.variants is None:
        return baskets
    n_items = len(catalog.items)
    variants, parents = catalog.find_items(catalog.variants.items), catalog.find_items(catalog.variants.parents)
    variants, parents = variants[variants >= 0], parents[variants >= 0]
    stays, is_excluded, sales = ~marks_of(variants, n_items), catalog.mark_excluded(), baskets.item_counts[variants]
    products = np.arange(n_items, dtype=np.int32)
    products[variants] = parents

    def of_variants(values: Codes) -> Codes:
        return _commonest(parents, values[variants], sales, n_items)

    labels, categories, known = catalog.labels, catalog.categories, catalog.known
    if labels is not None:
        texts = join_values(labels[:0], labels, EXACT)
        labels = take_or_null(texts.values, _or_else(texts.theirs, of_variants(texts.theirs))[stays])
    if categories is not None:
        categories = replace(categories, codes=_or_else(of_variants(categories.codes), categories.codes)[stays])
    if known is not None:
        known = (marks_of(products[known], n_items) & ~is_excluded)[stays]
    items = catalog.items.take(as_arrow(np.flatnonzero(stays)))
    merged = baskets.recoded(
        np.where(is_excluded[products], np.int32(-1), renumbered(stays)[products]),
        replace(catalog, items=items, labels=labels, categories=categories, known=known),
    )
    excluded = int(baskets.item_counts[is_excluded[products]].sum())
    repeated = len(baskets.ranked.paths) - len(merged.ranked.paths) - excluded
    return merged.with_dropped({"excluded item": excluded, "repeated parent": repeated})


def _one_parent_each(catalog: Catalog, items: Codes, parents: Codes) -> Codes:
    """Each item code's parent, or -1."""
    by_item, clashes = value_of_each(len(catalog.items), items, parents)

    def shown(code: int) -> str:
        return repr(catalog.items[code].as_py())

    if len(clashes):
        item, one = items[clashes[0]], parents[clashes[0]]
        raise InputError(
            f"The variant {shown(item)} has two parents, {shown(one)} and {shown(by_item[item])}. Give each one."
        )
    by_item[by_item == np.arange(len(by_item))] = -1
    above = by_item
    if catalog.variants is not None:
        above = _or_else(by_item, catalog.find_items(catalog.variants.parents_of(catalog.items, EXACT)))
    if len(chained := np.flatnonzero(recode(by_item, above) >= 0)):
        item, parent = chained[0], by_item[chained[0]]
        raise InputError(
            f"The parent of {shown(item)}, {shown(parent)}, is itself a variant of {shown(above[parent])}. "
            "Give each variant its topmost parent."
        )
    return by_item


def _variants(catalog: Catalog, parents: Codes) -> Variants:
    """The variants that have these parents, after those of any earlier roll-up."""
    codes = np.flatnonzero(parents >= 0)
    items, parents_now = [catalog.items.take(as_arrow(codes))], parents[codes]
    if catalog.variants is not None:
        earlier = catalog.find_items(catalog.variants.parents)
        items.append(convert(catalog.variants.items, catalog.items.type))
        parents_now = np.append(parents_now, _or_else(parents[earlier], earlier))
    return Variants(pa.concat_arrays(items), catalog.items.take(as_arrow(parents_now)))


def _with_labels(catalog: Catalog, parents: Codes, given: pa.Array) -> Catalog:
    """The catalog in which each parent has the label that it is given most often, if any."""
    own = pa.nulls(len(catalog.items), pa.string()) if catalog.labels is None else plain_text(catalog.labels)
    texts = join_values(own[:0], pa.concat_arrays([convert(given, own.type), own]), EXACT)
    chosen = _commonest(parents, texts.theirs[: len(given)], np.zeros(len(given), np.int64), len(own))
    return replace(catalog, labels=take_or_null(texts.values, _or_else(chosen, texts.theirs[len(given) :])))


def _commonest(parents: Codes, values: Codes, sales: NDArray[np.int64], n_items: int) -> Codes:
    """For each item, the value that most of its rows have, or -1. A tie goes to the most sales, then to the least."""
    is_given = (parents >= 0) & (values >= 0)
    parents, values = parents[is_given], values[is_given]
    firsts, places = distinct_rows(parents, values)
    votes, sold = np.bincount(places), np.bincount(places, sales[is_given]).astype(np.int64)
    return best_of_each(n_items, parents[firsts], values[firsts], ~votes, ~sold)


def _or_else(codes: Codes, others: Codes) -> Codes:
    return np.where(codes >= 0, codes, others)


def _with_text_items(baskets: EncodedBaskets) -> EncodedBaskets:
    """One column holds both parents and other items, so a parent such as "T-SHIRT" makes all numeric items text."""
    catalog, texts = baskets.catalog, plain_text(baskets.catalog.items)
    joined = join_values(texts[:0], texts, EXACT)
    excluded = None if catalog.excluded is None else convert(catalog.excluded, texts.type)
    return baskets.recoded(joined.theirs, replace(catalog.with_items(joined.values, joined.theirs), excluded=excluded))


def _without_item_type(catalog: Catalog) -> Catalog:
    others = {name: type for name, type in catalog.sql_types.items() if name != catalog.item_column}
    return replace(catalog, sql_types=others)
