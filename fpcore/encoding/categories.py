"""Gives items their categories, and makes baskets of those categories."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from fpcore.columnar.arrays import Codes, as_arrow, as_mask, is_text, marks_of, renumbered, value_of_each
from fpcore.columnar.codes import ColumnCodes, recode
from fpcore.columnar.conversion import convert
from fpcore.columnar.equality import EXACT
from fpcore.columnar.values import Named, as_array, as_list, mapping_columns
from fpcore.encoding.canonical import CanonicalValues, canonicalize, decode_plain
from fpcore.encoding.variants import merge_variants
from fpcore.errors import InputError, warn
from fpcore.model.catalog import Catalog, Categories
from fpcore.model.columns import DecodedValues, SqlType
from fpcore.model.encoded import EncodedBaskets

#: The name that the item column has once categories are the items. No source's column is likely to have it.
_CATEGORY_COLUMN = "(category)"


def categories_of(column: CanonicalValues, codes: Codes, sql_type: SqlType | None = None) -> Categories:
    """The categories that some item has, from each item's place among the column's values."""
    used = marks_of(codes, len(column.values))
    values = column.values.take(as_arrow(np.flatnonzero(used)))
    return Categories(values, recode(codes, renumbered(used)), sql_type, column.equality)


def by_category(baskets: EncodedBaskets) -> EncodedBaskets:
    """The same baskets, with each item replaced by its category."""
    catalog = baskets.catalog
    categories = catalog.require_categories("Mining by category")
    sql_type = {} if categories.sql_type is None else {_CATEGORY_COLUMN: categories.sql_type}
    catalog = replace(
        catalog,
        items=categories.values,
        item_column=_CATEGORY_COLUMN,
        sql_types={name: type for name, type in catalog.sql_types.items() if name != _CATEGORY_COLUMN} | sql_type,
        equalities={**catalog.equalities, _CATEGORY_COLUMN: categories.equality},
        labels=None,
        categories=None,
        known=None,
        excluded=None,
        variants=None,
    )
    merged = baskets.recoded(categories.codes, catalog)
    no_category = int(baskets.item_counts[categories.codes < 0].sum())
    repeated = len(baskets.ranked.paths) - len(merged.ranked.paths) - no_category
    return merged.with_dropped({"item with no category": no_category, "repeated category": repeated})


def with_categories(baskets: EncodedBaskets, given: Any) -> EncodedBaskets:
    """The baskets with these categories in place of any that they had. Items that were never sold become known."""
    usage = "with_categories takes a mapping or a frame of two columns, the item and its category"
    named_items, named_categories = mapping_columns(usage, given, baskets.catalog.item_column)
    if not len(baskets.catalog.items):  # A source with no item may not even have said what type its items are.
        own_type = as_array("Items", named_items).type
        baskets = baskets.with_catalog(items=pa.nulls(0, own_type))
    items = convert(named_items, baskets.catalog.items.type)
    _check_items(baskets, named_items, items)
    baskets = baskets.with_items(items)

    catalog = baskets.catalog
    item_codes = catalog.find_items(items)
    known = marks_of(item_codes, len(catalog.items)) & ~catalog.mark_excluded()
    categories = _one_category_each(catalog, item_codes, as_array("Categories", named_categories))
    return merge_variants(baskets.with_catalog(categories=categories, known=known))


def _check_items(baskets: EncodedBaskets, named: Named, converted: pa.Array) -> None:
    """Refuse a mapping that is for other items altogether, and report the entries that can be no item."""
    catalog = baskets.catalog
    sold = np.flatnonzero(baskets.item_counts)
    if len(sold) and not marks_of(catalog.find_products("categories", converted), len(catalog.items))[sold].any():
        theirs = f"Theirs are like {as_list(named[:1])[0]!r}" if len(named) else "They name no item"
        raise InputError(
            f"The categories match no item that was sold. {theirs}, and the baskets' are like "
            f"{catalog.items[sold[0]].as_py()!r}. Give each item as the item column has it, and then its category."
        )
    if converted.null_count:
        first = int(np.argmax(as_mask(converted.is_null())))
        warn(
            f"with_categories left out {converted.null_count:,} of its entries, since their item is missing or is not "
            f"of type {catalog.items.type}, such as {as_list(named[first : first + 1])[0]!r}."
        )


def _decode_names(names: pa.Array) -> DecodedValues:
    """A list that people typed may spell one category in two ways that look the same."""
    return DecodedValues(names, same=EXACT.fold(names)) if is_text(names.type) else decode_plain(names)


def _one_category_each(catalog: Catalog, item_codes: Codes, named: pa.Array) -> Categories:
    column = ColumnCodes("category")
    raw_codes = column.encode(named)
    categories = canonicalize("category", column.distinct(), _decode_names, in_order=True)
    codes = recode(raw_codes, categories.places)
    by_item, clashes = value_of_each(len(catalog.items), item_codes, codes)
    if len(clashes):
        item = item_codes[clashes[0]]
        one, other = (categories.values[code].as_py() for code in (codes[clashes[0]], by_item[item]))
        raise InputError(
            f"The item {catalog.items[item].as_py()!r} has two categories, {one!r} and {other!r}. Give each item one."
        )
    return categories_of(categories, by_item)
