"""Makes new baskets from part of some others."""

from dataclasses import replace
from typing import Any

import numpy as np

from fpcore.model.catalog import KeyColumn
from fpcore.model.encoded import EncodedBaskets
from fpcore.runtime.arguments import check_int


def filter_baskets(
    baskets: EncodedBaskets, exclude_items: Any, exclude_baskets: Any, max_basket_size: int | None
) -> EncodedBaskets:
    ranked, catalog = baskets.ranked, baskets.catalog
    items = ~catalog.mark_items("exclude_items", [] if exclude_items is None else exclude_items)
    sizes = ranked.per_basket(ranked.cells_of(items))
    dropped = {"excluded item": int(ranked.sizes().sum() - sizes.sum())}
    kept = np.ones(len(baskets), np.bool_)
    if exclude_baskets is not None:
        kept = ~catalog.mark_baskets("exclude_baskets", exclude_baskets)
        dropped["excluded basket"] = int(sizes[~kept].sum())
    if max_basket_size is not None:
        too_large = kept & (sizes > check_int("max_basket_size", max_basket_size))
        dropped["basket too large"] = int(sizes[too_large].sum())
        kept &= ~too_large
    keys = {name: KeyColumn(column.values, column.places[kept]) for name, column in catalog.keys.items()}
    dropped = {reason: rows + catalog.dropped.get(reason, 0) for reason, rows in dropped.items() if rows}
    return EncodedBaskets(
        ranked.select(kept, items), replace(catalog, keys=keys, dropped={**catalog.dropped, **dropped})
    )
